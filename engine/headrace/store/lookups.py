"""Reads by id. Those that are asked for while one is in flight share the next."""

import asyncio
from itertools import islice

from pymongo.asynchronous.collection import AsyncCollection

from headrace.store.failures import translated
from headrace.store.records import Document

IDS_PER_READ = 100
PATIENCE_SECONDS = 0.1  # After this, the next read goes ahead of one that may be stuck.
_ID_CHARACTERS = 64

_Callers = dict[str, list[asyncio.Future[Document | None]]]


class Lookups:
    """Nobody gets the result of a read that began before they asked."""

    def __init__(self, collection: AsyncCollection[Document]) -> None:
        self._collection = collection
        self._wanted: _Callers = {}
        self._server: asyncio.Task[None] | None = None
        self._reads: set[asyncio.Task[None]] = set()

    async def get(self, row_id: str) -> Document | None:
        if len(row_id) > _ID_CHARACTERS or not row_id.isascii():
            return None  # Not one of ours, and it could spoil the others' read.
        result: asyncio.Future[Document | None] = asyncio.get_running_loop().create_future()
        self._wanted.setdefault(row_id, []).append(result)
        if self._server is None or self._server.done():
            self._server = asyncio.create_task(self._serve())
        return await result

    async def _serve(self) -> None:
        while ids := list(islice(self._wanted, IDS_PER_READ)):
            read = asyncio.create_task(self._answer({row_id: self._wanted.pop(row_id) for row_id in ids}))
            self._reads.add(read)
            read.add_done_callback(self._reads.discard)
            await asyncio.wait([read], timeout=PATIENCE_SECONDS)

    async def _answer(self, wanted: _Callers) -> None:
        callers = ((row_id, caller) for row_id in wanted for caller in wanted[row_id] if not caller.done())
        try:
            found = await self._read(list(wanted))
        except Exception as error:
            for _, caller in callers:
                caller.set_exception(error)
        else:
            for row_id, caller in callers:
                caller.set_result(found.get(row_id))

    async def _read(self, ids: list[str]) -> dict[str, Document]:
        with translated():
            rows = await self._collection.find({"_id": ids[0] if len(ids) == 1 else {"$in": ids}}).to_list()
        return {row["_id"]: row for row in rows}
