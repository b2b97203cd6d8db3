"""Reads by id. Those that are asked for while one is in flight share the next."""

import asyncio
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from pymongo.asynchronous.collection import AsyncCollection

from headrace.store.mongo.causality import CausalSessions
from headrace.store.records import Document

IDS_PER_READ = 100
SLOW_READ_SECONDS = 0.1  # After this, the next read goes ahead of one that may be stuck.
SHARED_BYTES = 131_072  # A larger document is read alone, so that it holds up no other.
LARGE_READS = 2
_ID_CHARACTERS = 64
_UNLESS_LARGE = {"row": {"$cond": [{"$gt": [{"$bsonSize": "$$ROOT"}, SHARED_BYTES]}, None, "$$ROOT"]}}

_Result = asyncio.Future[Document | None]
_Callers = dict[str, list[_Result]]


class BatchLoader:
    """Batches reads by id. Nobody gets the result of a read that began before they asked."""

    def __init__(self, collection: AsyncCollection[Document], sessions: CausalSessions) -> None:
        self._collection = collection
        self._sessions = sessions
        self._wanted: _Callers = {}
        self._server: asyncio.Task[None] | None = None
        self._reads: set[asyncio.Task[None]] = set()
        self._large = asyncio.Semaphore(LARGE_READS)

    async def get(self, row_id: str) -> Document | None:
        if len(row_id) > _ID_CHARACTERS or not row_id.isascii():
            return None  # Not one of ours, and it could spoil the others' read.
        result: _Result = asyncio.get_running_loop().create_future()
        self._wanted.setdefault(row_id, []).append(result)
        if self._server is None or self._server.done():
            self._server = asyncio.create_task(self._serve())
        return await result

    async def _serve(self) -> None:
        while ids := list(islice(self._wanted, IDS_PER_READ)):
            read = asyncio.create_task(self._answer({row_id: self._wanted.pop(row_id) for row_id in ids}))
            self._reads.add(read)
            read.add_done_callback(self._reads.discard)
            await asyncio.wait([read], timeout=SLOW_READ_SECONDS)

    async def _answer(self, wanted: _Callers) -> None:
        for row_id in await self._answer_unless_large(wanted):
            async with self._large:
                await self._answer_unless_large({row_id: wanted.pop(row_id)})

    async def _answer_unless_large(self, wanted: _Callers) -> list[str]:
        """Returns the ids that are left."""
        try:
            found = await self._read(list(wanted))
        except Exception as error:
            for caller in _waiting(chain(*wanted.values())):
                caller.set_exception(error)
            return []
        large = [row_id for row_id, row in found.items() if row is None]
        for row_id in [it for it in wanted if it not in large]:
            for caller in _waiting(wanted.pop(row_id)):
                caller.set_result(found.get(row_id))
        return large

    async def _read(self, ids: list[str]) -> dict[str, Document | None]:
        """Reads documents by id. Among several, a large one comes back as None."""
        async with self._sessions.start() as session:
            if len(ids) == 1:
                rows = await self._collection.find({"_id": ids[0]}, session=session).to_list()
                return {row["_id"]: row for row in rows}
            rows = await self._collection.find(
                {"_id": {"$in": ids}}, _UNLESS_LARGE, session=session
            ).to_list()
        return {row["_id"]: row["row"] for row in rows}


def _waiting(callers: Iterable[_Result]) -> Iterator[_Result]:
    return (caller for caller in callers if not caller.done())
