"""Runs one token's handlers in a row, from one commit point to the next, and commits them once."""

import asyncio
import logging
import time
from collections.abc import Container
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from headrace.common.errors import Conflict, HeadraceError, Unavailable
from headrace.common.ids import random_hex
from headrace.common.jobs import ActivatedJob
from headrace.common.single_flight import resolve
from headrace.common.variables import Variables
from headrace.definition.expressions.cost import BudgetExceeded
from headrace.interpreter.commands import jobs
from headrace.interpreter.context import Command, ExecutionContext
from headrace.interpreter.interpret import interpret
from headrace.interpreter.process import Process
from headrace.interpreter.state import Instance, Lease, Token, activation_id, token_at
from headrace.runtime.commands import QueuedCommand
from headrace.runtime.offload import inline_budget

if TYPE_CHECKING:
    from headrace.runtime.jobs.local import LocalJobExecutor

log = logging.getLogger(__name__)

# After this long a chain commits what it has done, and whoever waits for it gets an answer.
SLOW_SECONDS = 2


def new_lease_token() -> str:
    return random_hex(12)


class _Journal(Struct):
    """The steps that a chain has taken since its last commit, to take again if its context has gone stale."""

    migrations: int  # of its instance, when it began
    transient: Variables
    continued_task: str | None
    steps: list[tuple[Command, datetime]] = []
    choices: dict[tuple[int, int, str], str | None] = {}

    def replay(self, context: ExecutionContext) -> None:
        """Takes the same path on a newer state, as far as its token is still there."""
        # After a migration only the first step counts. Later ones ran for nodes of the old version.
        migrated = context.instance.migrations != self.migrations
        steps = self.steps[:1] if migrated else self.steps
        context.choices = {} if migrated else dict(self.choices)
        context.transient, context.continued_task = self.transient, self.continued_task
        try:
            for number, (command, moment) in enumerate(steps, 1):
                context.replaying = number < len(steps)
                interpret(context, command, moment)
        except HeadraceError as refusal:
            log.warning("A handler's result is dropped. %s", refusal)
        context.choices, context.replaying = {}, False


def _purpose(token: Token) -> object:
    """Returns the visit that a token's job is for, and the node that asks if it is a provider's."""
    return token.node, token.visits.get(token.node), token.job and token.job.provider_for


def _take_again(
    job_id: str, purpose: object, names: Container[str], lease: Lease, context: ExecutionContext
) -> None:
    """Leases a job in a replay. Its id only counts steps, and on newer variables those can lead elsewhere."""
    if (token := token_at(context.instance, job_id)) and _purpose(token) != purpose:
        raise Conflict(f'The instance has changed meanwhile, and has gone to "{token.node}" instead.')
    jobs.take(context, job_id=job_id, names=names, lease=lease)


class HandlerChain:
    """Runs handlers on a context of its own, which is committed as it is unless it has gone stale."""

    _context: ExecutionContext
    _journal: _Journal
    _job_id: str
    _job_name: str
    _lease: Lease
    _task: asyncio.Task[None]
    _committed: Instance
    _stored_lease: tuple[str, str] | None = None  # its job's id and lease token, as last committed

    def __init__(self, host: "LocalJobExecutor", context: ExecutionContext, token: Token) -> None:
        self._host = host
        self._instance_id, self._token_id = context.instance.id, token.id
        self._transient, self._continued_task = context.transient, context.continued_task
        self._awaited = not context.past_commit_point
        self._limited_job = token.job.name if token.job and token.job.slot else None
        self._unusable = False  # after a costly step or a migration, the commit has to replay the journal
        self._began = time.monotonic()
        self._renewal: asyncio.Task[None] | None = None
        self._settled: asyncio.Future[Instance] = asyncio.get_running_loop().create_future()

    def take(self, context: ExecutionContext) -> None:
        """Leases its token's job, which must be on offer."""
        token = context.instance.tokens[self._token_id]
        assert token.job is not None
        self._job_id, self._job_name = activation_id(context.instance, token), token.job.name
        self._lease = self._host.lease(new_lease_token(), self._job_name)
        jobs.take_offered(context, self._token_id, self._lease)

    def begin(self, committed: ExecutionContext) -> asyncio.Future[Instance] | None:
        if not self._rebase(committed.process, committed.instance):  # A later command took the job away.
            self.discard()
            return None
        self._launch()
        return self._settled if self._awaited else None

    def begin_ahead(self, context: ExecutionContext, start: Command) -> asyncio.Future[Instance]:
        self._context, self._committed = context, context.before
        self._journal = _Journal(0, self._transient, None, [(start, context.now)])
        self._take_next()
        self._launch()
        return self._settled

    def discard(self) -> None:
        self._host.free_room()

    def _launch(self) -> None:
        self._host.add(self._instance_id, self)
        self._task = self._host.background.spawn(self._run())
        self._task.add_done_callback(self._ended)

    def _ended(self, _: object) -> None:
        self._host.remove(self._instance_id, self)
        if self._committed.revision:
            resolve(self._settled, self._committed)
        else:
            resolve(self._settled, Unavailable("The engine stopped before the instance was stored."))

    async def _run(self) -> None:
        try:
            await self._run_handlers()
        except asyncio.CancelledError:
            if self._limited_job and self._host.handlers.can_be_stopped(self._limited_job):
                self._release_slot()
            raise
        if self._limited_job:
            self._release_slot()

    def _release_slot(self) -> None:
        """Frees the slot that a withdrawn job has kept until its handler ended."""
        if self._stored_lease is not None:
            self._host.background.spawn(self._host.slots.release(*self._stored_lease))

    async def _run_handlers(self) -> None:
        while True:
            given = await self._host.call(self._job())
            if self._renewal is not None:
                await asyncio.shield(self._renewal)
            if self._task.cancelling():
                return
            if given.deferred_until is not None:
                self._step(
                    partial(
                        jobs.extend, job_id=self._job_id, lease=Lease(self._lease.token, given.deferred_until)
                    )
                )
                break
            self._step(
                partial(jobs.answer_locally, job_id=self._job_id, lease_token=self._lease.token, given=given)
            )
            context = self._context
            token = context.instance.tokens.get(self._token_id)
            if (
                token is None
                or self._unusable
                or context.must_commit
                or not self._host.can_run(context, token)
            ):
                break
            self._take_next()
        self._host.remove(self._instance_id, self)
        # The chains of parallel tokens queue up, so as to share a commit.
        await self._commit(inline=len(self._context.instance.tokens) <= 1)

    def _job(self) -> ActivatedJob:
        context = self._context
        token = context.instance.tokens[self._token_id]
        return jobs.activated_job(context.instance, token, context.transient, context.now)

    def _take_next(self) -> None:
        """Leases the job that the last step has made. That moves no token, so nothing is interpreted."""
        self.take(self._context)
        purpose = _purpose(self._context.instance.tokens[self._token_id])
        command = partial(_take_again, self._job_id, purpose, self._host.names, self._lease)
        self._journal.steps.append((command, self._context.now))

    def _step(self, command: Command) -> None:
        self._journal.steps.append((command, now := self._host.clock.now()))
        self._context.budget = inline_budget()
        try:
            interpret(self._context, command, now)
        except BudgetExceeded:
            self._unusable = True

    async def _commit(self, *, inline: bool = False) -> None:
        context, journal = self._context, self._journal
        if context.choices:
            journal.choices = {at: it for at, it in context.choices.items() if at[0] == self._token_id}
        self._transient, self._continued_task = context.transient, context.continued_task
        unstored = None if self._committed.revision else self._committed
        queued = QueuedCommand(journal.replay, None if self._unusable else context, unstored)
        submit = self._host.commands.submit_inline if inline else self._host.commands.submit
        while True:
            try:
                self._committed = (await submit(self._instance_id, queued)).instance
                return None
            except Exception as error:
                # The handlers have run, so their results are worth an outage's wait. Steps never apply twice.
                if not isinstance(error, Unavailable) or not self._committed.revision:
                    if not self._committed.revision and not self._settled.done():
                        return resolve(self._settled, error)
                    raise
            resolve(self._settled, self._committed)
            await asyncio.sleep(1)
            queued = QueuedCommand(journal.replay)

    def _rebase(self, process: Process, committed: Instance) -> bool:
        """Goes on from a committed state. Returns whether the job is still this chain's."""
        self._committed, self._unusable = committed, False
        self._context = ExecutionContext(process, committed, self._host.commands.recording)
        self._context.now = self._host.clock.now()
        self._context.transient, self._context.continued_task = self._transient, self._continued_task
        self._journal = _Journal(committed.migrations, self._transient, self._continued_task)
        self._stored_lease = self._job_id, self._lease.token
        return jobs.holder(committed, *self._stored_lease) is not None

    def stop_if_withdrawn(self, latest: Instance) -> None:
        if self._renewal or self._stored_lease is None or latest.revision <= self._committed.revision:
            return
        if jobs.holder(latest, *self._stored_lease) is None:
            self._committed = latest
            self._withdraw()
        elif latest.migrations != self._journal.migrations:
            self._unusable = True

    def _withdraw(self) -> None:
        log.warning("The job %s was withdrawn. Its handler is stopped, and its result dropped.", self._job_id)
        self._task.cancel()
        self._ended(None)  # At once, since the handler may ignore its cancellation.

    def renew_if_due(self) -> None:
        """Commits a slow chain's steps so far, and extends its lease."""
        if self._renewal is not None or time.monotonic() < self._began + SLOW_SECONDS:
            return
        if self._journal.steps or self._lease.until - self._host.clock.now() < self._host.lease_time * 2 / 3:
            self._renewal = self._host.background.spawn(self._renew())
        else:
            resolve(self._settled, self._committed)

    async def _renew(self) -> None:
        self._lease = self._host.lease(self._lease.token, self._job_name)
        held = False
        try:
            self._step(partial(jobs.extend, job_id=self._job_id, lease=self._lease))
            await self._commit()
            held = self._rebase(await self._host.commands.process_of(self._committed), self._committed)
        finally:
            self._renewal, self._began = None, time.monotonic()
            if not held:
                self._withdraw()
        resolve(self._settled, self._committed)

    def give_up(self) -> None:
        """Stops the handler, keeps the results before it, and offers its job to others at once."""
        self._task.cancel()
        if self._renewal is not None:
            self._renewal.add_done_callback(self._release)
        else:
            self._release()

    def _release(self, renewal: asyncio.Task[None] | None = None) -> None:
        if renewal is not None and renewal.cancelled():
            return
        if self._committed.revision and jobs.holder(self._context.instance, self._job_id, self._lease.token):
            self._step(partial(jobs.release, job_id=self._job_id, lease_token=self._lease.token))
            self._host.background.spawn(self._commit())
