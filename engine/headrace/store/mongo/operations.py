"""Stores operations on many instances: their progress, their instances' ids, and their failures."""

from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import datetime, timedelta

from pymongo import ReplaceOne
from pymongo.asynchronous.database import AsyncDatabase

from headrace.store.mongo.errors import translated
from headrace.store.mongo.queries.paging import Query
from headrace.store.records import INSTANCES, OPERATION_FAILURES, OPERATION_PAGES, OPERATIONS, Document

KEPT_FOR = timedelta(days=30)
_RUNNING = {"state": "RUNNING"}
# They may hold a customer's data, which must not outlive an erasure.
_INPUT = {"filter": "", "arguments": ""}


class OperationRecords:
    """Each write can be repeated, so a crash between two needs no transaction."""

    def __init__(self, database: AsyncDatabase[Document]) -> None:
        self._instances = database[INSTANCES]
        self._operations = database[OPERATIONS]
        self._pages = database[OPERATION_PAGES]
        self._failures = database[OPERATION_FAILURES]

    async def matches(self, query: Query, at_once: int) -> AsyncIterator[list[str]]:
        """Yields the ids of all the instances that a query finds."""
        with translated():
            async with self._instances.find(
                query.filter, ["_id"], hint=query.hint, batch_size=at_once
            ) as found:
                while rows := await found.to_list(at_once):
                    yield [row["_id"] for row in rows]

    async def revisions(self, query: Query, ids: Sequence[str]) -> dict[str, int]:
        """Returns the revision of each of these instances that the query still finds."""
        still = {"$and": [{"_id": {"$in": list(ids)}}, query.filter]}
        with translated():
            found = self._instances.find(still, ["revision"], hint="_id_", batch_size=len(ids) + 1)
            return {row["_id"]: row["revision"] async for row in found}

    async def sizes(self, ids: Sequence[str]) -> dict[str, int]:
        """Returns the stored bytes of each of these instances."""
        size = {"bytes": {"$bsonSize": "$$ROOT"}}
        with translated():
            found = self._instances.find({"_id": {"$in": list(ids)}}, size, batch_size=len(ids) + 1)
            return {row["_id"]: row["bytes"] async for row in found}

    async def add_pages(self, operation_id: str, pages: Mapping[int, Sequence[str]], now: datetime) -> None:
        rows = [
            {"_id": f"{operation_id}.{at}", "ids": ids, "expiresAt": now + KEPT_FOR}
            for at, ids in pages.items()
        ]
        with translated():
            await self._pages.insert_many(rows)

    async def page(self, operation_id: str, number: int) -> list[str]:
        with translated():
            row = await self._pages.find_one({"_id": f"{operation_id}.{number}"})
        return row["ids"] if row else []

    async def insert(self, operation: Document) -> None:
        with translated():
            await self._operations.insert_one(operation)

    async def get(self, operation_id: str, *, with_input: bool = False) -> Document | None:
        with translated():
            return await self._operations.find_one(
                {"_id": operation_id}, None if with_input else dict.fromkeys(_INPUT, False)
            )

    async def running(self) -> list[str]:
        with translated():
            return sorted(await self._operations.distinct("_id", _RUNNING))

    async def advance(
        self,
        operation_id: str,
        page: int,
        counts: Mapping[str, int],
        failures: Mapping[str, str],
        now: datetime,
    ) -> None:
        """Records what became of a page, unless another replica has."""
        rows = [
            {
                "_id": f"{operation_id}.{it}",
                "processInstanceId": it,
                "message": text,
                "expiresAt": now + KEPT_FOR,
            }
            for it, text in failures.items()
        ]
        with translated():
            if rows:
                await self._failures.bulk_write(
                    [ReplaceOne({"_id": it["_id"]}, it, upsert=True) for it in rows]
                )
            await self._operations.update_one(
                {"_id": operation_id, "page": page}, {"$inc": {"page": 1, **counts}}
            )

    async def end(self, operation_id: str, state: str, now: datetime) -> None:
        ended = {"$set": {"state": state, "endedAt": now, "expiresAt": now + KEPT_FOR}, "$unset": _INPUT}
        with translated():
            await self._operations.update_one({"_id": operation_id, **_RUNNING}, ended)
            await self._pages.delete_many(_rows_of(operation_id))

    async def failures(self, operation_id: str, skip: int, limit: int) -> list[Document]:
        with translated():
            return await self._failures.find(
                _rows_of(operation_id), sort=[("_id", 1)], skip=skip, limit=limit
            ).to_list()


def _rows_of(operation_id: str) -> Document:
    return {"_id": {"$gt": f"{operation_id}.", "$lt": f"{operation_id}/"}}  # "/" follows the dot.
