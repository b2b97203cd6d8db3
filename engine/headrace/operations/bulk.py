"""Applies one action to all the instances that a search finds.

Their ids are stored when the operation is accepted. Each command is committed with a receipt, so a page
that is done again after a crash acts on no instance twice.
"""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

import msgspec

from headrace.common.errors import Conflict, HeadraceError, LimitExceeded, NotFound, Unavailable
from headrace.common.ids import new_id
from headrace.common.limits import MIB
from headrace.common.replies.operations import FailureReply, OperationReply
from headrace.interpreter.commands.incidents import NoSuchIncident
from headrace.interpreter.context import Command, ExecutionContext
from headrace.operations.erasure import Eraser
from headrace.runtime.actions import Action, EraseAction
from headrace.runtime.commands import CommitConflict
from headrace.runtime.runtime import Runtime
from headrace.store.mongo.queries.instance_filter import InstanceFilter
from headrace.store.mongo.queries.paging import Query
from headrace.store.records import RECEIPTS, ConditionalWrite, Document, receipt

INSTANCES_LIMIT = 1_000_000
RUNNING_LIMIT = 100
PAGE = 1_000
# One batch at a time leaves the other slot for transactions to ordinary work.
BATCH = 100
BATCH_BYTES = 4 * MIB
_PAGES_PER_WRITE = 5
_RECHECKS = 3
_MESSAGE_CHARACTERS = 1_000


class _Changed(Conflict):
    """The instance has moved on since it was compared with the filter."""


class BulkOperations:
    """Accepts operations, reports on them, and does them a page at a time."""

    def __init__(self, runtime: Runtime, eraser: Eraser) -> None:
        self._runtime = runtime
        self._eraser = eraser
        self._records = runtime.store.operations

    async def accept(
        self, action: Action, wanted: InstanceFilter, *, actor: str | None, dry_run: bool = False
    ) -> OperationReply:
        """Stores an operation. The caller has checked its grants, and that the filter is not empty."""
        await self._runtime.deployments.require_format_2("An operation")
        await self._runtime.repairs.check(action, dry_run=dry_run)
        if len(await self._records.running()) >= RUNNING_LIMIT:
            raise Conflict(f"{RUNNING_LIMIT} operations are running. Wait for one to end, or stop it.")
        query = await self._runtime.store.queries.instances(wanted)
        if wanted.accepts_definition is not None:
            # The caller's policy cannot be stored, but its answers can.
            wanted = replace(
                wanted, accepts_definition=None, definition_ids=query.filter["processDefinitionId"]["$in"]
            )
        now = self._runtime.clock.now()
        operation_id, encoded = new_id(now), msgspec.json.encode(action)
        total, pages = await self._store_ids(operation_id, query, now)
        await self._records.insert(
            {
                "_id": operation_id,
                "action": action.__struct_config__.tag,
                "arguments": encoded,
                "filter": _encode_filter(wanted),
                "tenants": None if wanted.tenants is None else list(wanted.tenants),
                "dryRun": dry_run,
                "actorId": actor,
                "state": "RUNNING",
                "createdAt": now,
                "total": total,
                "pages": pages,
                **dict.fromkeys(("page", "succeeded", "failed", "skipped"), 0),
            }
        )
        return await self.get(operation_id)

    async def _store_ids(self, operation_id: str, query: Query, now: datetime) -> tuple[int, int]:
        total = pages = 0
        async for ids in self._records.matches(query, PAGE * _PAGES_PER_WRITE):
            if (total := total + len(ids)) > INSTANCES_LIMIT:
                await self._records.end(operation_id, "STOPPED", now)
                raise LimitExceeded(f"The filter finds more than {INSTANCES_LIMIT:,} instances. Narrow it.")
            written = dict(enumerate((ids[at : at + PAGE] for at in range(0, len(ids), PAGE)), pages))
            await self._records.add_pages(operation_id, written, now)
            pages += len(written)
        return total, pages

    async def get(self, operation_id: str) -> OperationReply:
        if (row := await self._records.get(operation_id)) is None:
            raise NotFound(f'There is no operation with the id "{operation_id}".')
        return OperationReply(
            id=row["_id"],
            dry_run=row["dryRun"],
            actor=row["actorId"],
            created_at=row["createdAt"],
            ended_at=row.get("endedAt"),
            **{
                name: row[name]
                for name in ("action", "state", "total", "succeeded", "failed", "skipped", "tenants")
            },
        )

    async def failures(self, operation_id: str, *, page: int, size: int) -> list[FailureReply]:
        """Returns a page of the instances that refused, each with its message."""
        rows = await self._records.failures(operation_id, page * size, size)
        return [FailureReply(instance_id=row["processInstanceId"], message=row["message"]) for row in rows]

    async def with_failures(self, operation_id: str, *, page: int, size: int) -> OperationReply:
        operation = await self.get(operation_id)
        operation.failures = await self.failures(operation_id, page=page, size=size)
        return operation

    async def stop(self, operation_id: str) -> OperationReply:
        """Stops an operation. The page that is under way is still finished and counted."""
        await self._records.end(operation_id, "STOPPED", self._runtime.clock.now())
        return await self.get(operation_id)

    async def running(self) -> list[str]:
        return await self._records.running()

    async def step(self, operation_id: str) -> None:
        """Does an operation's next page."""
        row = await self._records.get(operation_id, with_input=True)
        if row is None or row["state"] != "RUNNING":
            return
        if row["page"] < row["pages"] and (ids := await self._records.page(operation_id, row["page"])):
            query = await self._runtime.store.queries.instances(_decode_filter(row["filter"]))
            work = _PageWork(self._runtime, self._eraser, row, query)
            for batch in _batches(ids, await self._records.sizes(ids)):
                await work.apply(batch)
            await self._records.advance(
                operation_id, row["page"], work.counts, work.failures, self._runtime.clock.now()
            )
            if row["page"] + 1 < row["pages"]:
                return
        await self._records.end(operation_id, "DONE", self._runtime.clock.now())


def _batches(ids: Sequence[str], sizes: Mapping[str, int]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for instance_id in ids:
        batch.append(instance_id)
        size += sizes.get(instance_id, 0)
        if len(batch) == BATCH or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _PageWork:
    """Applies an operation's action to the instances of one page, and counts what becomes of them."""

    def __init__(self, runtime: Runtime, eraser: Eraser, operation: Document, query: Query) -> None:
        self.counts: Counter[str] = Counter()
        self.failures: dict[str, str] = {}
        self._runtime, self._eraser, self._query = runtime, eraser, query
        self._id, self._actor, self._dry_run = operation["_id"], operation["actorId"], operation["dryRun"]
        self._action: Action = msgspec.json.decode(operation["arguments"], type=Action)
        self._commands: dict[str, asyncio.Task[Command]] = {}  # by definition

    async def apply(self, ids: Sequence[str]) -> None:
        for rechecks_left in reversed(range(_RECHECKS + 1)):
            revisions = await self._runtime.store.operations.revisions(self._query, ids)
            outcomes = await asyncio.gather(
                *(self._outcome(it, revisions.get(it), strict=rechecks_left > 0) for it in ids),
                return_exceptions=True,
            )
            for outcome in outcomes:
                if isinstance(outcome, BaseException):
                    raise outcome
                self.counts[outcome] += 1
            del self.counts["changed"]
            if not (ids := [it for it, outcome in zip(ids, outcomes, strict=True) if outcome == "changed"]):
                return

    async def _outcome(self, instance_id: str, revision: int | None, *, strict: bool) -> str:
        """Acts on an instance that matched at `revision`. One that is always busy is not held to that."""
        once = receipt(self._runtime.clock.now(), "operation", self._id, instance_id)
        try:
            if revision is not None:
                await self._act(instance_id, revision if strict else None, once)
                return "succeeded"
        except _Changed:
            return "changed"
        except CommitConflict:  # It was done before a crash.
            return "succeeded"
        except Unavailable:
            raise
        except NoSuchIncident:
            revision = None
        except HeadraceError as refusal:
            self.failures[instance_id] = str(refusal)[:_MESSAGE_CHARACTERS]
        # Having been done before a crash may be why it no longer matches, or refuses.
        if await self._runtime.store.row(RECEIPTS, once.id):
            self.failures.pop(instance_id, None)
            return "succeeded"
        return "skipped" if revision is None else "failed"

    async def _act(self, instance_id: str, revision: int | None, once: ConditionalWrite) -> None:
        runtime, action = self._runtime, self._action
        if isinstance(action, EraseAction):
            await self._eraser.request(instance_id, self._actor, dry_run=self._dry_run)
            if not self._dry_run:
                await runtime.store.commit([], [once])
            return
        instance = await runtime.commands.read(instance_id)
        if (preparing := self._commands.get(instance.definition_id)) is None:
            preparing = asyncio.create_task(runtime.repairs.command(instance, action, self._actor))
            self._commands[instance.definition_id] = preparing
        command = await preparing

        def if_unchanged(context: ExecutionContext) -> None:
            if revision is not None and context.before.revision != revision:
                raise _Changed
            command(context)

        await runtime.repairs.run(instance, if_unchanged, dry_run=self._dry_run, conditions=[once])


def _encode_filter(wanted: InstanceFilter) -> bytes:
    return msgspec.json.encode(wanted, enc_hook=list)


def _decode_filter(stored: bytes) -> InstanceFilter:
    return msgspec.json.decode(stored, type=InstanceFilter)
