"""Messages that came before their catcher, on MongoDB."""

from collections.abc import Collection
from datetime import datetime

from pymongo.asynchronous.database import AsyncDatabase

from headrace.store import codec
from headrace.store.mongo.causality import CausalSessions
from headrace.store.records import MESSAGES, RECEIPTS, BufferedMessage, Document, MessageAddress

_AT_ONCE = 500


class MongoMessageBuffer:
    """Implements `MessageBuffer`."""

    def __init__(self, database: AsyncDatabase[Document], sessions: CausalSessions) -> None:
        self._sessions = sessions
        self._database = database
        self._messages = database[MESSAGES]

    async def keep(self, message: BufferedMessage, now: datetime) -> None:
        async with self._sessions.start() as session:
            if message.identified:  # MongoDB sweeps only once a minute.
                await self._messages.delete_one(
                    {"_id": message.id, "expiresAt": {"$lte": now}}, session=session
                )
            document = {"$setOnInsert": codec.message_document(message)}
            await self._messages.update_one({"_id": message.id}, document, upsert=True, session=session)

    async def drop(self, message_id: str) -> None:
        async with self._sessions.start() as session:
            await self._messages.delete_one({"_id": message_id}, session=session)

    async def receiver(self, message_id: str) -> str | None:
        async with self._sessions.start() as session:
            receipt = await self._database[RECEIPTS].find_one({"_id": message_id}, session=session)
        return receipt["processInstanceId"] if receipt else None

    async def unmatched(self, collection: str) -> dict[str, MessageAddress]:
        async with self._sessions.start() as session:
            rows = self._database[collection].find(
                {"unmatched": True}, ["tenantId", "correlationKey"], session=session
            )
            return {
                it["_id"]: MessageAddress(it["tenantId"], it["correlationKey"])
                async for it in rows.limit(_AT_ONCE)
            }

    async def mark_matched(self, collection: str, ids: Collection[str]) -> None:
        async with self._sessions.start() as session:
            await self._database[collection].update_many(
                {"_id": {"$in": [*ids]}}, {"$unset": {"unmatched": 1}}, session=session
            )

    async def with_messages(self, addresses: Collection[MessageAddress]) -> set[MessageAddress]:
        heads: list[Document] = [
            {"$match": {"correlationKey": {"$in": [it.key for it in addresses]}}},
            {"$group": {"_id": ["$tenantId", "$correlationKey"]}},
        ]
        async with self._sessions.start() as session:
            rows = await self._messages.aggregate(heads, session=session)
            found = {MessageAddress(*row["_id"]) async for row in rows}
        return found.intersection(addresses)

    async def oldest(
        self, tenant: str | None, keys: Collection[str], now: datetime, but: Collection[str]
    ) -> BufferedMessage | None:
        query = {
            "correlationKey": {"$in": [*keys]},
            "tenantId": tenant,
            "expiresAt": {"$gt": now},
            "_id": {"$nin": [*but]},
        }
        async with self._sessions.start() as session:
            document = await self._messages.find_one(query, sort=[("createdAt", 1)], session=session)
        return codec.read_message(document) if document else None

    async def take(self, ids: Collection[str]) -> dict[str, int]:
        among = {"_id": {"$in": [*ids]}}
        async with self._sessions.start() as session:
            await self._messages.update_many(among, {"$inc": {"takes": 1}}, session=session)
            rows = self._messages.find(among, ["takes"], session=session)
            return {row["_id"]: row.get("takes", 0) async for row in rows}
