"""Splits an order that no index has into sections that one has, and reads them one after another."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pymongo.asynchronous.database import AsyncDatabase

from headrace.interpreter.state import Status
from headrace.store.mongo.admin.schema import ANY_DATE
from headrace.store.mongo.queries.conditions import among
from headrace.store.mongo.queries.paging import Order, PageReader, Query, Scan
from headrace.store.records import INSTANCES, Document

_INDEX_OF = {"_id": "_id_", "businessKey": "business_key_idx"}


class Section(NamedTuple):
    """The matches that follow those of the section before, in an order of their own."""

    query: Query
    order: Order


async def read_sections(
    database: AsyncDatabase[Document], sections: Iterable[Section], skip: int, limit: int
) -> list[Document]:
    rows: list[Document] = []
    for section in sections:
        reader = PageReader(database, *section)
        rows += await reader.rows(skip, limit - len(rows))
        if len(rows) == limit:
            break
        skip = 0 if rows or not skip else max(skip - (await reader.total(None)).value, 0)
    return rows


def whole(query: Query, order: Order) -> Section:
    """Returns all of a query as one section, with any further index that has its order."""
    if query.collection == INSTANCES and query.scans and (index := _INDEX_OF.get(order[0][0])):
        query = query._replace(scans=[*query.scans, Scan(index)])
    return Section(query, order)


def sections_of(query: Query, order: Order) -> list[Section] | None:
    """Splits a search for instances, or returns None if that would not help."""
    if query.collection == INSTANCES and query.scans:
        if order[0][0] == "endedAt":
            return list(_by_end(query, order))[:: order[0][1]]
        if order[0][0] in ("status", "processDefinitionId"):
            return list(_by_value(query, order))
    return None


def _values(query: Query, field: str) -> set[str]:
    # Only a search at a node leaves the status out, and it finds running instances.
    return set(query.filter.get(field, {"$in": [Status.ACTIVE.value]})["$in"])


def _by_end(query: Query, order: Order) -> Iterator[Section]:
    """Yields the running instances, which have no end and so sort first, and then the others."""
    statuses = _values(query, "status")
    if Status.ACTIVE in statuses:
        yield _with_value(query, "status", Status.ACTIVE.value, order)
    if ended := statuses - {Status.ACTIVE}:
        *narrower, widest = query.scans
        query = query.narrowed(**among(status=ended), endedAt=ANY_DATE)
        yield Section(query._replace(scans=[*narrower, Scan("ended_idx"), widest]), order)


def _by_value(query: Query, order: Order) -> Iterator[Section]:
    """Yields one value at a time, and then ever more, so that many versions make few sections."""
    (field, direction), _ = order
    values, done = sorted(_values(query, field), reverse=direction < 0), 0
    while group := values[done : done + max(done // 2, 1)]:
        if len(group) == 1:
            yield _with_value(query, field, group[0], order)
        else:
            yield Section(query.narrowed(**among(**{field: group})), order)
        done += len(group)


def _with_value(query: Query, field: str, value: str, order: Order) -> Section:
    if field in query.filter:
        query = query.narrowed(**among(**{field: [value]}))
    return whole(query, order[1:])
