"""Finds external tasks."""

import json
import re
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime

from pymongo import UpdateOne
from pymongo.asynchronous.database import AsyncDatabase

from headrace.store.mongo.admin.schema import ANY_DATE
from headrace.store.mongo.errors import translated
from headrace.store.mongo.queries.conditions import NO_TEXT, Among, among, in_tenants
from headrace.store.mongo.queries.paging import (
    Order,
    PageReader,
    Query,
    Scan,
    Total,
    page_total,
    stopped,
    time_limit,
)
from headrace.store.mongo.queries.search import Queries, Window, rows_of
from headrace.store.mongo.queries.sections import Section, read_sections
from headrace.store.records import INSTANCES, TASKS, Document

OLDEST_FIRST: Order = (("createdAt", 1), ("_id", 1))
_SOONEST_FIRST: Order = (("dueAt", 1), ("_id", 1))
_BY_DUE_DATE = {"list_idx": "due_list_idx", "assignee_list_idx": "assignee_due_idx"}
_ROWS_AT_ONCE = 1_000


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskFilter:
    """The conditions of a search for open tasks. All must hold."""

    tenants: Among = None
    definition_ids: Among = None
    definition_keys: Among = None
    nodes: Among = None
    instance_ids: Collection[str] | None = None
    business_keys: Among = None
    assignee: str | None = None
    human_only: bool = False
    overdue: bool | None = None


class TaskQueries:
    """Builds and orders queries on the rows of open tasks."""

    def __init__(self, database: AsyncDatabase[Document], queries: Queries) -> None:
        self._database = database
        self._queries = queries

    async def query(self, wanted: TaskFilter, now: datetime) -> Query:
        tenants, ids = wanted.tenants, wanted.definition_ids
        if wanted.definition_keys is not None:
            in_use = await self._queries.tenants_in(TASKS, tenants)
            versions = await self._queries.version_ids(in_use, wanted.definition_keys)
            ids = versions if ids is None else set(ids).intersection(versions)
        query = in_tenants(tenants) | among(
            processDefinitionId=ids,
            taskDefinitionId=wanted.nodes,
            assignee=[wanted.assignee] if wanted.assignee else None,
        )
        if wanted.human_only:
            query["type"] = NO_TEXT
        if wanted.overdue is not None:
            query["dueAt"] = {"$lt": now} if wanted.overdue else {"$not": {"$lt": now}}
        instance_ids = wanted.instance_ids or None
        if wanted.business_keys is not None:
            named = among(tenantId=tenants, businessKey=wanted.business_keys, _id=instance_ids)
            active = Query(INSTANCES, "business_key_idx", named | {"status": "ACTIVE"})
            instance_ids = await self._queries.ids(active, [("_id", 1)], Window(0, _ROWS_AT_ONCE))
            if not instance_ids:
                return Query(TASKS, "_id_", among(_id=[]))
        index = "assignee_list_idx" if wanted.assignee else "list_idx"
        if wanted.overdue and not instance_ids:
            return Query(TASKS, _BY_DUE_DATE[index], query, [Scan(_BY_DUE_DATE[index]), Scan(index)])
        return rows_of(TASKS, index, query, instance_ids)

    async def page(
        self, query: Query, window: Window, cap: int | None, *, by_due_date: bool
    ) -> tuple[list[str], Total]:
        """Returns a page of ids, oldest or soonest due first, and the total."""
        if not by_due_date:
            return await self._queries.page(query, OLDEST_FIRST, window, cap)
        ids = await self.ids(query, window.start, window.size + 1, by_due_date=True)
        readers = [PageReader(self._database, query, OLDEST_FIRST)]
        return ids[: window.size], await page_total(readers, window.start, window.size, len(ids), cap)

    async def ids(self, query: Query, skip: int, limit: int, *, by_due_date: bool) -> list[str]:
        """Returns ids, oldest or soonest due first. Tasks without a due date come last, oldest first."""
        if not by_due_date:
            return await self._ids(query, OLDEST_FIRST, skip, limit)
        index = _BY_DUE_DATE.get(query.hint, query.hint)
        dated = Query(TASKS, index, query.filter).narrowed(dueAt=ANY_DATE)
        sections = [Section(dated, _SOONEST_FIRST)]
        if "$lt" not in dated.filter["dueAt"]:
            sections.append(Section(query.narrowed(dueAt={"$exists": False}), OLDEST_FIRST))
        return [row["_id"] for row in await read_sections(self._database, sections, skip, limit)]

    async def _ids(self, query: Query, order: Order, skip: int, limit: int) -> list[str]:
        return [row["_id"] for row in await PageReader(self._database, query, order).rows(skip, limit)]

    async def definitions_with_tasks(self, tenants: Among) -> list[str]:
        """Returns the versions in which people have open tasks."""
        people = in_tenants(tenants) | {"type": NO_TEXT}
        return await self._queries.distinct(TASKS, "processDefinitionId", people)

    async def instances_naming(
        self, actor: str, nodes: Mapping[str, Collection[str]], limit: int
    ) -> AsyncIterator[list[str]]:
        """Yields, for each version, instances at its `nodes` whose state has this name anywhere."""
        began, milliseconds = time.monotonic(), time_limit(self._database)
        for definition_id, names in nodes.items():
            if (time.monotonic() - began) * 1000 > milliseconds:
                raise stopped(milliseconds)
            at_nodes = among(activeNodes=names) | {"processDefinitionId": definition_id} | _naming(actor)
            yield await self._ids(Query(INSTANCES, "node_idx", at_nodes), [("_id", 1)], 0, limit)

    async def those_naming(self, actor: str, instance_ids: Collection[str]) -> list[str]:
        """Returns those of these instances whose state has this name anywhere."""
        named = Query(INSTANCES, "_id_", among(_id=instance_ids) | _naming(actor))
        return await self._queries.ids(named, [("_id", 1)], Window(0, len(instance_ids) + 1))

    async def add_due_dates(self, query: Query, due_at: Callable[[datetime], datetime | None]) -> None:
        """Gives a due date, made from its creation, to each row that the query finds without one."""
        tasks, undated = self._database[TASKS], query.filter | {"dueAt": {"$exists": False}}
        with translated():
            async with tasks.find(undated, ["createdAt"], hint=query.hint) as found:
                while rows := await found.to_list(_ROWS_AT_ONCE):
                    dates = {row["_id"]: due_at(row["createdAt"]) for row in rows}
                    writes = [
                        UpdateOne(undated | {"_id": it}, {"$set": {"dueAt": due}})
                        for it, due in dates.items()
                        if due
                    ]
                    if writes:
                        await tasks.bulk_write(writes)


def _naming(actor: str) -> Document:
    return {"state": re.compile(re.escape(json.dumps(actor, ensure_ascii=False)))}
