"""One MongoDB transaction that commits several independent members."""

import asyncio
import time
from collections.abc import Iterable, Sequence

from msgspec import Struct
from pymongo.asynchronous.client_session import AsyncClientSession
from pymongo.asynchronous.database import AsyncDatabase
from pymongo.errors import PyMongoError
from pymongo.read_concern import ReadConcern
from pymongo.write_concern import WriteConcern

from headrace.common.errors import HeadraceError, Unavailable
from headrace.store import codec
from headrace.store.mongo.causality import CausalSessions
from headrace.store.mongo.commit import bulk_write
from headrace.store.records import INSTANCES, OUTBOX, Change, ConditionalWrite, Document, RowWrite

UNKNOWN_RESULT_SECONDS = 20
DUPLICATE_KEY = 11000
WRITE_CONFLICT = 112

_LOCAL = ReadConcern("local")
_MAJORITY = WriteConcern("majority", wtimeout=10_000)
_ONE_TRIP_WRITES = 64


class Guard(Struct, frozen=True, gc=False):
    """A write that succeeds only for the winner of a race."""

    id: str
    write: bytes
    inserts: bool = False

    def won(self, result: Document) -> bool:
        return "upserted" in result if self.inserts else bool(result["n"])


class InstanceUpdate(Struct, frozen=True, gc=False):
    """An instance's next state, which may replace only the state that it was made from."""

    id: str
    from_commit: str  # Not the revision: after a restore from a backup, two different states can share one.
    change: Document
    unguarded: bytes

    def guard(self) -> Guard:
        unchanged = {"_id": self.id, "commitId": self.from_commit}
        return Guard(self.id, bulk_write.update(INSTANCES, unchanged, self.change))


class PendingCommit(Struct, eq=False):
    """Changes that land together or not at all, encoded so that no bad one can fail its group."""

    evidence: tuple[str, str] | None  # an instance and its new commit's id, which show that this has landed
    conditions: list[Guard]
    updates: list[InstanceUpdate] = []
    writes: list[bytes] = []
    events: list[bytes] = []
    lost: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, changes: Sequence[Change], conditions: Sequence[ConditionalWrite], rows: Sequence[RowWrite] = ()
    ) -> "PendingCommit":
        evidence = (changes[0].after.id, changes[0].after.commit_ids[-1]) if changes else None
        member = cls(evidence, [*map(_guard_of, conditions)], writes=[*map(_row_write, rows)])
        for change in changes:
            member._add(change)
        return member

    @property
    def size(self) -> int:
        size = sum(map(len, self.writes + self.events))
        for update in self.updates:
            size += len(update.unguarded)
        for condition in self.conditions:
            size += len(condition.write)
        return size

    @property
    def contested(self) -> list[str]:
        """The ids that it may lose a race for."""
        return [update.id for update in self.updates] + [condition.id for condition in self.conditions]

    def _add(self, change: Change) -> None:
        before, after = change.before, change.after
        fields = codec.instance_fields(before, after)
        if before is None:
            self.writes.append(bulk_write.insert(INSTANCES, fields))
        else:
            update = {"$set": fields}
            unguarded = bulk_write.update(INSTANCES, {"_id": after.id}, update)
            self.updates.append(InstanceUpdate(after.id, before.commit_ids[-1], update, unguarded))
        self.writes += map(_row_write, change.rows)
        for event in change.events:
            self.events.append(bulk_write.insert(OUTBOX, codec.event_document(after, event)))


def _guard_of(condition: ConditionalWrite) -> Guard:
    where = (
        {"_id": condition.id}
        if condition.revision is None
        else {"_id": condition.id, "revision": condition.revision}
    )
    if condition.document is None:
        return Guard(condition.id, bulk_write.delete(condition.collection, where))
    if condition.revision is not None:
        return Guard(condition.id, bulk_write.update(condition.collection, where, condition.document))
    # An insert would abort the whole group on a duplicate.
    upsert = bulk_write.update(
        condition.collection, {"_id": condition.id}, {"$setOnInsert": condition.document}, upsert=True
    )
    return Guard(condition.id, upsert, inserts=True)


def _row_write(row: RowWrite) -> bytes:
    if row.document is None:
        return bulk_write.delete(row.collection, {"_id": row.id})
    if row.new:
        return bulk_write.insert(row.collection, row.document)
    return bulk_write.update(row.collection, {"_id": row.id}, row.document, upsert=True)


async def transact(
    database: AsyncDatabase[Document], sessions: CausalSessions, members: list[PendingCommit]
) -> None:
    """Commits those that win all their races, and sets `lost` on the others.

    A driver error means that nothing was written. Unavailable means that nobody knows.
    """
    for member in members:
        member.lost = ()
    async with database.client.start_session() as session:
        while winners := [member for member in members if not member.lost]:
            await session.start_transaction(_LOCAL, _MAJORITY)
            if await _write(database, session, winners):
                evidence = max((it for it in winners if not it.lost), key=lambda it: bool(it.evidence))
                await _commit(database, sessions, session, evidence)
                break
            await session.abort_transaction()


async def _write(
    database: AsyncDatabase[Document], session: AsyncClientSession, members: list[PendingCommit]
) -> bool:
    """Writes the members. Returns False if none is left, or if one that lost has left writes behind."""
    if len(members) == 1 and len(members[0].writes) + len(members[0].events) <= _ONE_TRIP_WRITES:
        return await _write_alone(database, session, members[0])
    await _mark_stale(database, session, members)
    conditions = [
        (member, condition) for member in members if not member.lost for condition in member.conditions
    ]
    _mark_losers(
        conditions,
        await bulk_write.send(
            database, session, [condition.write for _, condition in conditions], verbose=True
        ),
    )
    winners = [member for member in members if not member.lost]
    if any(0 < len(member.lost) < len(member.conditions) for member, _ in conditions):
        _undo_losses_to_losers(dict.fromkeys(member for member, _ in conditions))
        return False
    if not winners:
        return False
    updates = [update.unguarded for member in winners for update in member.updates]
    # MongoDB inserts neighbours of one collection together, which is cheaper.
    writes = sorted((write for member in winners for write in member.writes), key=bulk_write.target)
    events = [event for member in winners for event in member.events]
    await bulk_write.send(database, session, updates + writes + events, verbose=False)
    return True


def _undo_losses_to_losers(members: Iterable[PendingCommit]) -> None:
    """Gives another try to each member that lost a row to a loser, whose writes are rolled back."""
    rolled_back: set[str] = set()
    for member in (it for it in members if it.lost):
        written = {it.id for it in member.conditions}.difference(member.lost)
        if not rolled_back.isdisjoint(member.lost):
            member.lost = ()
        rolled_back |= written


async def _write_alone(
    database: AsyncDatabase[Document], session: AsyncClientSession, member: PendingCommit
) -> bool:
    """Writes one member in one round trip."""
    guards = [
        (member, guard) for guard in (*(update.guard() for update in member.updates), *member.conditions)
    ]
    writes = [*(guard.write for _, guard in guards), *member.writes, *member.events]
    try:
        _mark_losers(guards, await bulk_write.send(database, session, writes, verbose=bool(guards)))
    except bulk_write.WriteRefused as error:
        # A loser's rows may be the very ones that the winner inserted.
        _mark_losers(guards, error.results)
        if not member.lost:
            raise
    return not member.lost


async def _mark_stale(
    database: AsyncDatabase[Document], session: AsyncClientSession, members: list[PendingCommit]
) -> None:
    """Marks the members whose instances have changed.

    One read, and then updates by `_id` alone, spare MongoDB a query plan for each update. If an instance
    changes after this read, its update is a write conflict.
    """
    if not (ids := [update.id for member in members for update in member.updates]):
        return
    found = database[INSTANCES].find(
        {"_id": {"$in": ids}}, ["commitId"], batch_size=len(ids) + 1, session=session
    )
    latest = {row["_id"]: row["commitId"] for row in await found.to_list()}
    for member in members:
        member.lost = tuple(
            update.id for update in member.updates if latest.get(update.id) != update.from_commit
        )
        if not member.lost:
            for update in member.updates:
                latest[update.id] = None  # A later member of the group must not move it too.


def _mark_losers(guards: list[tuple[PendingCommit, Guard]], results: list[Document]) -> None:
    for (member, guard), result in zip(guards, results, strict=False):
        if not guard.won(result):
            member.lost += (guard.id,)


async def _commit(
    database: AsyncDatabase[Document],
    sessions: CausalSessions,
    session: AsyncClientSession,
    evidence: PendingCommit,
) -> None:
    deadline = time.monotonic() + UNKNOWN_RESULT_SECONDS
    while True:
        try:
            await session.commit_transaction()
            return sessions.follow(session)
        except PyMongoError as error:
            if error.has_error_label("TransientTransactionError"):
                raise
            if await has_landed(database, sessions, evidence):
                return None
            if time.monotonic() > deadline or not error.has_error_label("UnknownTransactionCommitResult"):
                raise Unavailable(
                    "MongoDB did not confirm the commit. It may or may not have landed."
                ) from error
        await asyncio.sleep(0.1)


async def has_landed(
    database: AsyncDatabase[Document], sessions: CausalSessions, member: PendingCommit
) -> bool:
    """Says whether a commit is known to be stored. If not, it may still be on its way."""
    if member.evidence is None:
        return False
    instance_id, commit_id = member.evidence
    try:
        async with sessions.start() as session:
            stored = await database[INSTANCES].find_one({"_id": instance_id}, session=session)
    except HeadraceError:
        return False
    return stored is not None and commit_id in codec.read_instance(stored).commit_ids
