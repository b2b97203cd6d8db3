"""The store on MongoDB."""

import asyncio
import os
from collections.abc import Callable, Collection, Sequence
from datetime import datetime, timedelta
from typing import NoReturn

from pymongo.asynchronous.database import AsyncDatabase
from pymongo.read_concern import ReadConcern

from headrace.common.ids import instance_of
from headrace.common.limits import MIB
from headrace.common.settings import Ttl
from headrace.interpreter.state import Instance, Status
from headrace.store import codec
from headrace.store.mongo.admin import retention, schema
from headrace.store.mongo.batch_loader import BatchLoader
from headrace.store.mongo.causality import CausalSessions
from headrace.store.mongo.commit.bulk_write import DECIMALS
from headrace.store.mongo.commit.group_commit import GroupCommitter
from headrace.store.mongo.commit.stale_transactions import StaleTransactions
from headrace.store.mongo.commit.transaction import PendingCommit
from headrace.store.mongo.connection import ping
from headrace.store.mongo.erasure import ErasureRecords
from headrace.store.mongo.errors import translated
from headrace.store.mongo.leadership import Leadership
from headrace.store.mongo.message_buffer import MongoMessageBuffer
from headrace.store.mongo.operations import OperationRecords
from headrace.store.mongo.outbox.backlog import Backlog
from headrace.store.mongo.outbox.blocked_instances import BlockedInstances
from headrace.store.mongo.outbox.outbox import Outbox
from headrace.store.mongo.outbox.status import server_time
from headrace.store.mongo.queries.instance_filter import InstanceFilter
from headrace.store.mongo.queries.overview import Overview
from headrace.store.mongo.queries.resources import ResourceRecords
from headrace.store.mongo.queries.search import Queries
from headrace.store.mongo.queries.sizes import DocumentSizes
from headrace.store.mongo.queries.tasks import TaskQueries
from headrace.store.mongo.queries.workload import Workload, read_workload
from headrace.store.mongo.queue_notifier import QueueNotifier
from headrace.store.records import (
    FORMAT_VERSION,
    INSTANCES,
    ITEMS,
    JOBS,
    KEYS,
    OUTBOX,
    RUNS,
    TASKS,
    VERSIONS,
    Change,
    ConditionalWrite,
    Document,
    Position,
    ProcessKey,
    Queue,
    RowWrite,
    Run,
    Version,
)

_STATE = ["state", "variables"]
_SNAPSHOT = ReadConcern("snapshot")
_LISTENERS = 20
_TAKEN_BYTES = 4 * MIB  # of the instances whose rows are taken at once
_INLINE_ITEMS = 200  # events, rows and variables that are encoded without holding up the event loop
_ONE_TRY = timedelta(seconds=5)  # Several replicas may begin the same work at once.
_FOUND_BY_SWEEP = timedelta(seconds=8)  # what is due later than this needs no announcement


class MongoStore:
    """Implements `Store`, and hands out the queries and outbox operations that only MongoDB has."""

    def __init__(self, database: AsyncDatabase[Document]) -> None:
        self.database = database.with_options(database.codec_options.with_options(type_registry=DECIMALS))
        self._collections = {name: self.database[name] for name in schema.INDEXES}
        self._sessions = CausalSessions(database.client)
        self._instances = BatchLoader(self.database[INSTANCES], self._sessions)
        self._runs = BatchLoader(self.database[RUNS], self._sessions)
        self.message_buffer = MongoMessageBuffer(self.database, self._sessions)
        self.name = database.name
        self.queries = Queries(self.database)
        self.tasks = TaskQueries(self.database, self.queries)
        self.overview = Overview(self.database)
        self.sizes = DocumentSizes(self.database)
        self.resources = ResourceRecords(self.database)
        self.operations = OperationRecords(self.database)
        self.erasures = ErasureRecords(self.database)
        self.backlog = Backlog(self.database)
        self.blocked_instances = BlockedInstances(self.database)
        self._notifier = QueueNotifier(self.database)
        self._commits = GroupCommitter(self.database, self._sessions)
        self._format = 1
        self._stale_transactions = StaleTransactions(self.database)

    @property
    def stalled(self) -> bool:
        """Whether MongoDB leaves all commits, or the wait for jobs, unanswered."""
        return self._commits.answers.stalled or self._notifier.answers.stalled

    async def prepare(self) -> None:
        with translated():
            self._format = await schema.prepare(self.database)

    async def format(self) -> int:
        if self._format < FORMAT_VERSION:  # It can only rise.
            with translated():
                self._format = await schema.stored_format(self.database)
        return self._format

    async def finish_upgrade(self) -> None:
        """Sets the latest format, after which earlier releases refuse the database."""
        with translated():
            await schema.finish_upgrade(self.database)

    async def ping(self) -> None:
        await ping(self.database)

    async def apply_retention(
        self, outbox_ttl: Ttl | None, instance_ttl: Ttl | None, message_id_ttl: Ttl | None, *, relayed: bool
    ) -> None:
        await retention.apply_retention(self.database, outbox_ttl, instance_ttl, relayed=relayed)
        if message_id_ttl is not None:
            await retention.apply_ttl(self.database, retention.RECEIPTS, message_id_ttl)

    async def workload(self, now: datetime) -> Workload:
        return await read_workload(self.database, now, self.queries)

    def outbox(self, lock_seconds: float) -> Outbox:
        return Outbox(self.database, lock_seconds)

    def leadership(self, role: str, holder: str, seconds: float) -> Leadership:
        return Leadership(self.database, role, holder, seconds)

    async def commit(
        self, changes: Sequence[Change], conditions: Sequence[ConditionalWrite], rows: Sequence[RowWrite] = ()
    ) -> Collection[str]:
        items = 0
        for change in changes:
            items += len(change.events) + len(change.rows) + len(change.after.variables)
        if items > _INLINE_ITEMS:
            member = await asyncio.to_thread(PendingCommit.of, changes, conditions, rows)
        else:
            member = PendingCommit.of(changes, conditions, rows)
        if lost := await self._commits.commit(member):
            return lost
        if rows:
            self._notify(rows, None)
        for change in changes:
            if change.rows:
                self._notify(change.rows, change.after.updated_at + _FOUND_BY_SWEEP)
        return ()

    def _notify(self, rows: Sequence[RowWrite], before: datetime | None) -> None:
        for row in rows:
            if row.collection == JOBS and row.document and (before is None or row.document["due"] < before):
                self._notifier.notify(row.document["queue"], row.document["due"])

    async def row(self, collection: str, row_id: str) -> Document | None:
        async with self._sessions.start() as session:
            return await self._collections[collection].find_one({"_id": row_id}, session=session)

    async def put_row(self, collection: str, document: Document) -> None:
        with translated():
            await self._collections[collection].replace_one({"_id": document["_id"]}, document, upsert=True)

    async def rows(
        self,
        collection: str,
        equal: Document,
        *,
        order: str = "_id",
        after: str | None = None,
        limit: int = 0,
        fields: Sequence[str] | None = None,
    ) -> list[Document]:
        query = equal if after is None else equal | {"_id": {"$gt": after}}
        sort = [(name, 1) for name in dict.fromkeys([order, "_id"])]
        # Any other read may see a commit on one shard and miss it on another.
        at_one_instant = self._collections[collection].with_options(read_concern=_SNAPSHOT)
        async with self._sessions.start() as session:
            return await at_one_instant.find(query, fields, sort=sort, limit=limit, session=session).to_list()

    async def abort_stale_transactions(self) -> None:
        await self._stale_transactions.abort()

    async def instance(self, instance_id: str) -> Instance | None:
        document = await self._instances.get(instance_id)
        return codec.read_instance(document) if document else None

    async def instances(self, ids: Collection[str]) -> dict[str, Instance]:
        return {row["_id"]: codec.read_instance(row) for row in await self._many(INSTANCES, ids, _STATE)}

    async def still_active(self, ids: Collection[str]) -> set[str]:
        return {
            row["_id"]
            for row in await self._many(INSTANCES, ids, ["status"])
            if row["status"] == Status.ACTIVE
        }

    async def active_on(
        self, tenant: str | None, definition_ids: Collection[str], after: Position | None, limit: int
    ) -> list[Position]:
        wanted = InstanceFilter(
            tenants=None if tenant is None else [tenant],
            definition_ids=definition_ids,
            statuses=[Status.ACTIVE.value],
        )
        query, order = await self.queries.instances(wanted), [("startedAt", 1), ("_id", 1)]
        last = {"startedAt": after.started_at, "_id": after.id} if after else None
        rows = await self.queries.rows_after(query, order, last, limit)
        return [Position(row["startedAt"], row["_id"]) for row in rows]

    async def run(self, run_id: str) -> Run | None:
        document = await self._runs.get(run_id)
        return codec.read_run(document) if document else None

    async def events(self, instance_id: str, after: int, limit: int | None) -> list[Document]:
        query = {"processInstanceId": instance_id, "sequence": {"$gt": after}}
        async with self._sessions.start() as session:
            found = self._collections[OUTBOX].find(
                query, sort=[("sequence", 1)], limit=limit or 0, session=session
            )
            return await found.to_list()

    async def items(self, ids: Collection[str]) -> dict[str, str]:
        return {row["_id"]: row["json"] for row in await self._many(ITEMS, ids, ["json"])}

    async def listeners(self, tenant: str | None, key: str) -> list[str]:
        query = {"correlationKey": key, "tenantId": tenant}
        async with self._sessions.start() as session:
            rows = self._collections[TASKS].find(
                query, ["processInstanceId"], sort=[("createdAt", 1)], limit=_LISTENERS, session=session
            )
            return [row["processInstanceId"] for row in await rows.to_list()]

    async def queues(self) -> dict[Queue, datetime]:
        # In this shape MongoDB reads one index entry per queue, however long the queues are.
        heads: list[Document] = [
            {"$sort": {"queue": 1, "due": 1}},
            {"$group": {"_id": "$queue", "due": {"$first": "$due"}}},
        ]
        with translated():
            return {
                Queue.of(row["_id"]): row["due"]
                async for row in await self._collections[JOBS].aggregate(heads)
            }

    async def take_due(
        self, queue: Queue, now: datetime, hidden_until: datetime, limit: int
    ) -> tuple[dict[str, int], datetime | None]:
        jobs = self._collections[JOBS]
        async with self._sessions.start() as session:
            first = jobs.find(
                {"queue": queue.text},
                ["due", "takes"],
                sort=[("due", 1)],
                limit=limit + 1,
                batch_size=limit + 2,
                session=session,
            )
            rows = await first.to_list()
            ids = [row["_id"] for row in rows[:limit] if row["due"] <= now]
            if len(ids) > 1:
                owners = [*map(instance_of, ids)]
                ids = ids[: (await self.sizes.leading_within(INSTANCES, owners, _TAKEN_BYTES))[0]]
            later = [row["due"] for row in rows[len(ids) :]]
            if not ids:
                return {}, min(later, default=None)
            taker, among = os.urandom(8).hex(), {"_id": {"$in": ids}}
            hide = {"$set": {"due": hidden_until, "takenBy": taker}, "$inc": {"takes": 1}}
            hidden = await jobs.update_many(among | {"due": {"$lte": now}}, hide, session=session)
            if hidden.modified_count < len(ids):
                ids = await jobs.distinct("_id", among | {"takenBy": taker}, session=session)
            takes = {row["_id"]: row.get("takes", 0) + 1 for row in rows}
            return {it: takes[it] for it in ids}, min([*later, hidden_until])

    async def count_try(self, collection: str, row_id: str, now: datetime) -> int:
        untried = {"_id": row_id, "triedAt": {"$not": {"$gt": now - _ONE_TRY}}}
        with translated():
            await self._collections[collection].update_one(
                untried, {"$inc": {"tries": 1}, "$set": {"triedAt": now}}
            )
        tries: int = (await self.row(collection, row_id) or {}).get("tries", 0)
        return tries

    async def forget_tries(self, collection: str, row_id: str) -> None:
        with translated():
            await self._collections[collection].update_one({"_id": row_id}, {"$unset": {"tries": 1}})

    async def server_time(self) -> datetime:
        with translated():
            return await server_time(self.database)

    async def follow_queues(
        self, opened: Callable[[], None], due: Callable[[Queue, datetime], None]
    ) -> NoReturn:
        await self._notifier.listen(opened, due)

    async def version(self, definition_id: str) -> Version | None:
        document = await self.row(VERSIONS, definition_id)
        return codec.read_version(document) if document else None

    async def process_key(self, tenant: str | None, key: str) -> ProcessKey | None:
        document = await self.row(KEYS, codec.key_id(tenant, key))
        return codec.read_key(document) if document else None

    async def _many(self, collection: str, ids: Collection[str], fields: list[str]) -> list[Document]:
        async with self._sessions.start() as session:
            found = self._collections[collection].find({"_id": {"$in": list(ids)}}, fields, session=session)
            return await found.to_list()
