"""One MongoDB transaction that commits several independent members."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import bson
from bson.codec_options import CodecOptions, TypeCodec, TypeRegistry
from bson.decimal128 import Decimal128
from bson.raw_bson import RawBSONDocument
from pymongo import DeleteOne, InsertOne, ReplaceOne, UpdateOne
from pymongo.asynchronous.client_session import AsyncClientSession
from pymongo.asynchronous.database import AsyncDatabase
from pymongo.errors import ClientBulkWriteException, OperationFailure, PyMongoError
from pymongo.read_concern import ReadConcern
from pymongo.results import ClientBulkWriteResult
from pymongo.write_concern import WriteConcern

from headrace.errors import LimitExceeded, Unavailable
from headrace.limits import MIB
from headrace.store import codec
from headrace.store.records import INSTANCES, OUTBOX, Change, Claim, Document, RowWrite

DOCUMENT_BYTES = 15 * MIB
UNKNOWN_RESULT_SECONDS = 20
DUPLICATE_KEY = 11000
WRITE_CONFLICT = 112

_LOCAL = ReadConcern("local")
_MAJORITY = WriteConcern("majority", wtimeout=10_000)
_ONE_TRIP_WRITES = 64

Write = InsertOne[Any] | UpdateOne | ReplaceOne[Any] | DeleteOne


class _Decimals(TypeCodec):
    python_type = Decimal
    bson_type = Decimal128

    def transform_python(self, value: Decimal) -> Decimal128:
        return Decimal128(value)

    def transform_bson(self, value: Decimal128) -> Decimal:
        return value.to_decimal()


DECIMALS = TypeRegistry([_Decimals()])
_ENCODING: CodecOptions[Document] = CodecOptions(type_registry=DECIMALS)


@dataclass(frozen=True, slots=True)
class Guard:
    """A write that succeeds only for the winner of a race."""

    id: str
    write: Write
    inserts: bool = False

    def won(self, result: ClientBulkWriteResult, index: int) -> bool:
        if isinstance(self.write, DeleteOne):
            return result.delete_results[index].deleted_count == 1
        update = result.update_results[index]
        return update.did_upsert if self.inserts else update.matched_count == 1


@dataclass(slots=True, eq=False)
class Member:
    """Changes that land together or not at all, encoded so that no bad one can fail its group."""

    instance_id: str
    commit_id: str
    guards: list[Guard] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    events: list[RawBSONDocument] = field(default_factory=list)
    size: int = 0
    lost: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, database: str, changes: Sequence[Change], claims: Sequence[Claim]) -> "Member":
        member = cls(changes[0].after.id, changes[0].after.commit_ids[-1])
        for claim in claims:
            member.guards.append(_claim_guard(f"{database}.{claim.collection}", claim))
        for change in changes:
            member._add(database, change)
        return member

    def _add(self, database: str, change: Change) -> None:
        before, after, namespace = change.before, change.after, f"{database}.{INSTANCES}"
        fields = self._encoded(codec.instance_fields(before, after))
        if before is None:
            self.writes.append(InsertOne(fields, namespace=namespace))
        else:
            # Not the revision: after a restore from a backup, two different states can share one.
            unchanged = {"_id": after.id, "commitId": before.commit_ids[-1]}
            self.guards.append(Guard(after.id, UpdateOne(unchanged, {"$set": fields}, namespace=namespace)))
        self.writes += [_row_write(f"{database}.{row.collection}", row) for row in change.rows]
        self.events += [self._encoded(codec.event_document(after, event)) for event in change.events]

    def _encoded(self, document: Document) -> RawBSONDocument:
        encoded = bson.encode(document, codec_options=_ENCODING)
        if len(encoded) > DOCUMENT_BYTES:
            raise LimitExceeded(f"The instance would take more than {DOCUMENT_BYTES // MIB} MiB to store.")
        self.size += len(encoded)
        return RawBSONDocument(encoded)


def _claim_guard(namespace: str, claim: Claim) -> Guard:
    if claim.document is None:
        return Guard(claim.id, DeleteOne({"_id": claim.id}, namespace=namespace))
    # An insert would abort the whole group on a duplicate.
    upsert = UpdateOne({"_id": claim.id}, {"$setOnInsert": claim.document}, upsert=True, namespace=namespace)
    return Guard(claim.id, upsert, inserts=True)


def _row_write(namespace: str, row: RowWrite) -> Write:
    if row.document is None:
        return DeleteOne({"_id": row.id}, namespace=namespace)
    if row.new:
        return InsertOne(row.document, namespace=namespace)
    return ReplaceOne({"_id": row.id}, row.document, upsert=True, namespace=namespace)


async def transact(database: AsyncDatabase[Document], members: list[Member]) -> None:
    """Commits those that win all their guards, and sets `lost` on the others.

    A driver error means that nothing was written. Unavailable means that nobody knows.
    """
    for member in members:
        member.lost = []
    async with database.client.start_session() as session:
        while winners := [member for member in members if not member.lost]:
            await session.start_transaction(_LOCAL, _MAJORITY)
            try:
                clean = await _write(database, session, winners)
            except ClientBulkWriteException as error:
                raise _cause(error) from None
            if clean:
                await _commit(database, session, next(it for it in winners if not it.lost))
                break
            await session.abort_transaction()


async def _write(
    database: AsyncDatabase[Document], session: AsyncClientSession, members: list[Member]
) -> bool:
    """False means that there is nothing to commit, or that a loser has left writes in the transaction."""
    client, first = database.client, members[0]
    guards = [guard.write for member in members for guard in member.guards]
    if len(members) == 1 and len(first.writes) + len(first.events) <= _ONE_TRIP_WRITES:
        outbox = f"{database.name}.{OUTBOX}"
        writes = [*guards, *first.writes, *(InsertOne(event, namespace=outbox) for event in first.events)]
        try:
            _judge(members, await client.bulk_write(writes, session, verbose_results=bool(guards)))
        except ClientBulkWriteException as error:
            # A loser's rows may be the very ones that the winner inserted.
            if error.partial_result and _first_write_error(error).get("idx", -1) >= len(guards):
                _judge(members, error.partial_result)
            if not first.lost:
                raise
        return not first.lost

    if guards:
        _judge(members, await client.bulk_write(guards, session, verbose_results=True))
    winners = [member for member in members if not member.lost]
    if not winners or any(0 < len(member.lost) < len(member.guards) for member in members):
        return False
    if writes := [write for member in winners for write in member.writes]:
        await client.bulk_write(writes, session)
    if events := [event for member in winners for event in member.events]:
        await database[OUTBOX].insert_many(events, session=session)
    return True


def _judge(members: list[Member], result: ClientBulkWriteResult) -> None:
    guards = ((member, guard) for member in members for guard in member.guards)
    for index, (member, guard) in enumerate(guards):
        if not guard.won(result, index):
            member.lost.append(guard.id)


def _cause(error: ClientBulkWriteException) -> PyMongoError:
    """A client-level bulk write wraps the error that has the code and the labels."""
    cause = error.error or _first_write_error(error)
    if isinstance(cause, PyMongoError):
        return cause
    if cause and isinstance(cause, dict):
        return OperationFailure(cause.get("errmsg", ""), cause.get("code"), cause)
    return error


def _first_write_error(error: ClientBulkWriteException) -> Document:
    first: Document = (error.details.get("writeErrors") or [{}])[0]
    return first


async def _commit(database: AsyncDatabase[Document], session: AsyncClientSession, witness: Member) -> None:
    deadline = time.monotonic() + UNKNOWN_RESULT_SECONDS
    while True:
        try:
            return await session.commit_transaction()
        except PyMongoError as error:
            if error.has_error_label("TransientTransactionError"):
                raise
            if await has_landed(database, witness):
                return None
            if time.monotonic() > deadline or not error.has_error_label("UnknownTransactionCommitResult"):
                raise Unavailable(
                    "MongoDB did not confirm the commit. It may or may not have landed."
                ) from error
        await asyncio.sleep(0.1)


async def has_landed(database: AsyncDatabase[Document], member: Member) -> bool:
    """False proves nothing."""
    try:
        stored = await database[INSTANCES].find_one({"_id": member.instance_id})
    except PyMongoError:
        return False
    return stored is not None and member.commit_id in codec.read_instance(stored).commit_ids
