"""Lists, counts and searches.

Indexes cost every commit, so each collection has one wide index that begins with the tenant, and MongoDB
skips over the fields that a query leaves open. Each query names its indexes, so the planner cannot choose
a slow one.
"""

import json
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from typing import Any, NamedTuple

from cachetools import LRUCache
from pymongo.asynchronous.database import AsyncDatabase

from headrace.interpreter.policies import due_date
from headrace.interpreter.state import Instance
from headrace.store.codec import read_instance
from headrace.store.mongo.admin.schema import is_flagged
from headrace.store.mongo.errors import translated
from headrace.store.mongo.queries.conditions import (
    Among,
    among,
    in_tenants,
    overdue_condition,
)
from headrace.store.mongo.queries.instance_filter import InstanceFilter, instance_query
from headrace.store.mongo.queries.paging import (
    Order,
    PageReader,
    Query,
    Total,
    bounded,
    page_total,
    time_limit,
)
from headrace.store.mongo.queries.sections import read_sections, sections_of, whole
from headrace.store.records import (
    INCIDENTS,
    INSTANCES,
    OUTBOX,
    START_EVENTS,
    SUBSCRIPTIONS,
    VERSIONS,
    Document,
)

NEWEST_FIRST: Order = (("startedAt", -1), ("_id", -1))
_MERGED_PARTS = 20
_MERGED_ROWS = 2_000
_GROUPS = 1_000
_CACHED_SLAS = 10_000
_EARLIEST = datetime.min.replace(tzinfo=UTC)


class Window(NamedTuple):
    """One page of a result."""

    page: int
    size: int

    @property
    def start(self) -> int:
        return self.page * self.size


class Queries:
    """Builds a `Query` for each kind of list, and counts or reads what one matches."""

    def __init__(self, database: AsyncDatabase[Document]) -> None:
        self._database = database
        self._slas: LRUCache[str, timedelta | None] = LRUCache(_CACHED_SLAS)
        self._milliseconds = time_limit(database)

    async def instances(self, wanted: InstanceFilter) -> Query:
        # With every leading field spelt out, MongoDB merges sorted runs and reads only one page of them.
        tenants = await self.tenants_in(INSTANCES, wanted.tenants)
        ids = await self._definitions(wanted, tenants)
        flagged = await self._indexed_flags(wanted)
        if wanted.overdue is None or wanted.as_of is None:
            return instance_query(wanted, tenants, ids, flagged)
        limits = await self._overdue_limits(ids, wanted.as_of)
        if not wanted.overdue:
            return instance_query(wanted, tenants, ids, flagged, overdue_condition(limits, False))
        ids = [it for versions in limits.values() for it in versions]
        query = instance_query(wanted, tenants, ids, flagged)
        parts = [
            query.narrowed(**among(processDefinitionId=versions), startedAt={"$lt": moment})
            for moment, versions in limits.items()
        ]
        if len(parts) < 2:
            return parts[0] if parts else query
        query = instance_query(wanted, tenants, ids, flagged, overdue_condition(limits, True))
        return query._replace(parts=parts if len(parts) <= _MERGED_PARTS else ())

    async def _definitions(
        self, wanted: InstanceFilter, tenants: Collection[str | None]
    ) -> Collection[str | None]:
        ids = wanted.definition_ids
        if wanted.definition_keys is not None or wanted.versions is not None:
            versions = await self.version_ids(tenants, wanted.definition_keys, wanted.versions)
            ids = versions if ids is None else set(ids).intersection(versions)
        elif ids is None:
            ids = await self._definitions_in_use(tenants)
        if wanted.accepts_definition is not None:
            ids = [it for it in ids if it and wanted.accepts_definition(it)]
        return ids

    async def _indexed_flags(self, wanted: InstanceFilter) -> list[str]:
        flags = [name for name, value in wanted.flags.items() if value]
        with translated():
            return flags if flags and await is_flagged(self._database) else []

    async def _definitions_in_use(self, tenants: Collection[str | None]) -> list[str]:
        named = [it for it in tenants if it is not None]
        ids = await self.distinct(INSTANCES, "processDefinitionId", among(tenantId=named)) if named else []
        if None in tenants:
            # Asking the instances for a null tenant would read them all. They can only run shared versions.
            ids = list({*ids, *await self.distinct(VERSIONS, "_id", {"tenantId": None})})
        return ids

    async def version_ids(
        self, tenants: Collection[str | None], keys: Among, versions: Collection[int] | None = None
    ) -> list[str]:
        """Returns the versions that these tenants can run, which include those that have no tenant."""
        return await self.distinct(
            VERSIONS, "_id", among(tenantId={*tenants, None}, key=keys, version=versions)
        )

    async def _overdue_limits(self, ids: Collection[str | None], now: datetime) -> dict[datetime, list[str]]:
        limits = defaultdict(list)
        for definition_id in filter(None, ids):
            if (sla := await self._sla(definition_id, now)) is not None and sla < now - _EARLIEST:
                limits[now - sla].append(definition_id)
        return limits

    async def _sla(self, definition_id: str, now: datetime) -> timedelta | None:
        if definition_id not in self._slas:
            rows = await self.rows(VERSIONS, [definition_id], ["json"])
            due = due_date(json.loads(rows[0]["json"]).get("sla") or "", now) if rows else None
            self._slas[definition_id] = None if due is None else due - now
        return self._slas[definition_id]

    async def incidents(
        self,
        tenants: Among,
        *,
        statuses: Among = None,
        types: Among = None,
        message: str | None = None,
        definition_ids: Among = None,
        nodes: Among = None,
        instance_ids: Collection[str] | None = None,
    ) -> Query:
        query = in_tenants(tenants) | among(
            status=statuses,
            processDefinitionId=definition_ids,
            taskDefinitionId=nodes,
            type=types,
            message=None if message is None else [message],
        )
        return rows_of(INCIDENTS, "list_idx", query, instance_ids)

    async def definitions(self, tenants: Among, key: str | None) -> Query:
        query = among(tenantId=await self.tenants_in(VERSIONS, tenants), key=[key] if key else None)
        return Query(VERSIONS, "list_idx", query)

    async def count(self, query: Query) -> int:
        return (await PageReader(self._database, query, NEWEST_FIRST).total(None)).value

    async def ids(self, query: Query, order: Order, window: Window) -> list[str]:
        """Returns one page of ids."""
        rows = await self._reader(query, order).rows(window.start, window.size)
        return [row["_id"] for row in rows]

    async def page(
        self, query: Query, order: Order, window: Window, cap: int | None
    ) -> tuple[list[str], Total]:
        """Returns one page of ids, and the total. A capped total still tells whether another page follows."""
        start, size = window.start, window.size
        if query.parts and order[0][0] == "startedAt" and start < _MERGED_ROWS:
            readers = [self._reader(it, order) for it in query.parts]
            rows = [row for it in readers for row in await it.rows(0, start + size + 1)]
            rows.sort(key=itemgetter("startedAt", "_id"), reverse=order[0][1] < 0)
            rows = rows[start : start + size + 1]
        elif (sections := sections_of(query, order)) is not None:
            readers = [self._reader(query, NEWEST_FIRST)]
            rows = await read_sections(self._database, sections, start, size + 1)
        else:
            readers = [self._reader(query, order)]
            rows = await readers[0].rows(start, size + 1)
        return [row["_id"] for row in rows[:size]], await page_total(readers, start, size, len(rows), cap)

    def _reader(self, query: Query, order: Order) -> PageReader:
        return PageReader(self._database, *whole(query, order))

    async def rows_after(
        self, query: Query, order: Order, last: Document | None, limit: int
    ) -> list[Document]:
        """Returns the rows that follow `last`, in the order of one field and the id, with those two."""
        if last is not None:
            (name, direction), _ = order
            beyond = "$gt" if direction > 0 else "$lt"
            query = query.narrowed(**{name: {f"{beyond}e": last[name]}})
            done = {name: last[name], "_id": {"$not": {beyond: last["_id"]}}}
            query.filter["$nor"] = [*query.filter.get("$nor", ()), done]
        return await self._reader(query, order).rows(0, limit)

    async def every_id(self, query: Query, order: Order, at_once: int) -> AsyncIterator[str]:
        """Yields all ids in the order of one field and the id. Rows that go meanwhile make it miss none."""
        last = None
        while True:
            rows = await self.rows_after(query, order, last, at_once)
            for row in rows:
                yield row["_id"]
            if len(rows) < at_once:
                return
            last = rows[-1]

    async def rows(
        self, collection: str, ids: Sequence[str], fields: list[str] | None = None
    ) -> list[Document]:
        """Returns documents in the order of `ids`, without those that have been deleted."""
        with translated():
            found = {it["_id"]: it async for it in self._database[collection].find(among(_id=ids), fields)}
        return [found[row_id] for row_id in ids if row_id in found]

    async def stored_instances(self, ids: Sequence[str], *, variables: bool) -> Iterator[Instance]:
        """Returns instances as `rows` does, and decodes each only when it is needed."""
        rows = await self.rows(INSTANCES, ids, ["state", "variables"] if variables else ["state"])
        return (read_instance({"variables": (), **row}) for row in rows)

    async def event_ids(self, instance_id: str, after: int, limit: int) -> dict[int, str]:
        """Returns the ids of an instance's events by their sequence, lowest first."""
        query = {"processInstanceId": instance_id, "sequence": {"$gt": after}}
        with translated():
            # Projected before the sort, which would otherwise hold whole events.
            found = await self._database[OUTBOX].aggregate(
                [
                    {"$match": query},
                    {"$project": {"sequence": 1}},
                    {"$sort": {"sequence": 1}},
                    {"$limit": limit},
                ]
            )
            return {row["sequence"]: row["_id"] async for row in found}

    async def any_event(self, instance_id: str, fields: list[str]) -> Document | None:
        with translated():
            return await self._database[OUTBOX].find_one({"processInstanceId": instance_id}, fields)

    async def incident_groups(self, query: Query, *, by_message: bool = False) -> list[Document]:
        """Counts incidents by definition, node and type, largest group first. `latestId` names an example."""
        cause = {name: f"${name}" for name in ("processDefinitionId", "taskDefinitionId", "type")}
        if by_message:
            cause["message"] = "$message"
        latest = {"$max": {"createdAt": "$createdAt", "id": "$_id"}}
        stages: list[Document] = [
            {"$group": {"_id": cause, "count": {"$sum": 1}, "latest": latest}},
            {"$sort": {"count": -1, "_id": 1}},
            {"$limit": _GROUPS},
        ]
        stages.append({"$unset": "_id.message"})
        groups = await self._grouped(query, stages, many=by_message)
        return [it["_id"] | {"count": it["count"], "latestId": it["latest"]["id"]} for it in groups]

    async def count_by_definition(self, query: Query) -> dict[str, int]:
        groups = await self._grouped(query, [{"$sortByCount": "$processDefinitionId"}])
        return {it["_id"]: it["count"] for it in groups}

    async def count_at_nodes(self, tenants: Among, definition_id: str, nodes: Collection[str]) -> int:
        """Counts the instances that are at any of these nodes."""
        query = {"processDefinitionId": definition_id} | among(activeNodes=nodes, tenantId=tenants)
        return await self.count(Query(INSTANCES, "node_idx", query))

    async def definitions_with_signal(self, tenant: str | None, name: str) -> set[str]:
        """Returns the definitions that a signal would start, and those whose instances listen for it."""
        found: set[str] = set()
        for collection in SUBSCRIPTIONS, START_EVENTS:
            listeners = Query(collection, "signal_idx", {"signal": name, "tenantId": tenant})
            found.update(await self.count_by_definition(listeners))
        return found

    async def _grouped(self, query: Query, stages: list[Document], *, many: bool = False) -> list[Document]:
        # Where it may, MongoDB spills even a few groups to disk, at ten times the cost.
        with bounded(self._milliseconds):
            groups = await self._database[query.collection].aggregate(
                [{"$match": query.filter}, *stages],
                hint=query.hint,
                allowDiskUse=many,
                maxTimeMS=self._milliseconds,
            )
            return await groups.to_list()

    async def tenants_in(self, collection: str, tenants: Among) -> Collection[str | None]:
        return await self.distinct(collection, "tenantId", {}) if tenants is None else tenants

    async def distinct(self, collection: str, name: str, query: Document) -> list[Any]:
        with bounded(self._milliseconds):
            return await self._database[collection].distinct(
                name, query, hint="list_idx", maxTimeMS=self._milliseconds
            )


def rows_of(collection: str, index: str, query: Document, instance_ids: Collection[str] | None) -> Query:
    if not instance_ids:
        return Query(collection, index, query)
    # A row's id is its instance's, a dot and more. "/" is the character after the dot.
    ranges = [{"_id": {"$gt": f"{it}.", "$lt": f"{it}/"}} for it in instance_ids]
    return Query(collection, "_id_", query | {"$or": ranges} | among(processInstanceId=instance_ids))
