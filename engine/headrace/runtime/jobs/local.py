"""Runs this process's own handlers, as many at once as it has room for."""

import asyncio
from datetime import timedelta

from headrace.common.background import Background
from headrace.common.clock import Clock
from headrace.common.handlers import Handlers
from headrace.common.tracing import traced
from headrace.definition.job_step import JOB
from headrace.definition.steps import HTTP
from headrace.interpreter.commands import jobs
from headrace.interpreter.context import Command, ExecutionContext
from headrace.interpreter.state import Instance, Lease, Token
from headrace.runtime.command_processor import CommandProcessor
from headrace.runtime.jobs.handler_chain import HandlerChain
from headrace.runtime.jobs.heartbeat import Heartbeat
from headrace.runtime.jobs.slots import Slots
from headrace.store.records import Change

LEASE = timedelta(seconds=15)


class LocalJobExecutor:
    """Leases each due job that it has a handler and room for, in the commit that makes it due."""

    def __init__(
        self,
        commands: CommandProcessor,
        handlers: Handlers,
        slots: Slots,
        heartbeat: Heartbeat,
        clock: Clock,
        background: Background,
        concurrency: int,
    ) -> None:
        self.commands = commands
        self.handlers, self.names = handlers, handlers.names
        self.slots = slots
        self.call = traced(handlers.call)
        self.clock = clock
        self.background = background
        self.lease_time = LEASE
        self.accepting = True
        self._heartbeat = heartbeat
        self._running: dict[str, set[HandlerChain]] = {}  # by instance
        self._room = concurrency
        self._freed = asyncio.Event()

    async def room(self) -> int:
        """Waits until a job can be run, and returns how many."""
        while self._room <= 0:
            self._freed.clear()
            await self._freed.wait()
        return self._room

    def lease_jobs(self, context: ExecutionContext) -> list[HandlerChain]:
        """Leases the context's due jobs. After the first call on a context, only new ones are looked at."""
        tokens, chains = context.instance.tokens, []
        candidates = tokens if context.edited is None else context.edited
        context.edited = None
        for token in list(map(tokens.get, candidates)) if self.names else ():
            if token is not None and token.job and self._room > 0 and self.can_run(context, tokens[token.id]):
                self._room -= 1
                chains.append(HandlerChain(self, context, token))
                chains[-1].take(context)
        context.edited = []
        return chains

    def run_ahead(self, context: ExecutionContext, start: Command) -> asyncio.Future[Instance] | None:
        """Runs the first handlers of a start that nothing can refuse, before its first commit."""
        if context.must_commit or self._room <= 0:
            return None
        token = next((it for it in context.instance.tokens.values() if it.job), None)
        if token is None or not self.can_run(context, token):
            return None
        self._room -= 1
        return HandlerChain(self, context, token).begin_ahead(context, start)

    def can_run(self, context: ExecutionContext, token: Token) -> bool:
        if (job := token.job) and job.lost and jobs.has_one_lease_left(job) and self._heartbeat.is_broken:
            return False  # It must first record its outage, which may be what lost the others.
        return self.accepting and not context.held and jobs.is_offered(token, self.names, context.now)

    def lease(self, token: str, job_name: str) -> Lease:
        # Built-in steps run no user's code, so the death of their engine is an outage like any other.
        embedded = job_name not in (HTTP, JOB)
        return Lease(token, self.clock.now() + self.lease_time, self._heartbeat.epoch, embedded)

    def add(self, instance_id: str, chain: HandlerChain) -> None:
        self._running.setdefault(instance_id, set()).add(chain)

    def remove(self, instance_id: str, chain: HandlerChain) -> None:
        if chain in (siblings := self._running.get(instance_id, set())):
            siblings.remove(chain)
            if not siblings:
                del self._running[instance_id]
            self.free_room()

    def free_room(self) -> None:
        self._room += 1
        self._freed.set()

    def observe(self, context: ExecutionContext, change: Change) -> None:
        for chain in list(self._running.get(change.after.id, ())):
            chain.stop_if_withdrawn(change.after)

    async def renew_leases(self) -> None:
        self._heartbeat.tick()
        for chain in self._all():
            chain.renew_if_due()

    def give_up(self) -> None:
        for chain in self._all():
            chain.give_up()

    def _all(self) -> list[HandlerChain]:
        return [chain for chains in self._running.values() for chain in chains]
