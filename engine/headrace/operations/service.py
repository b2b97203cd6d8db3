"""Runs operations and erasures. One replica works at a time, so that together they stay a small load."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import NoReturn

from headrace.common.background import forever, report
from headrace.common.errors import Unavailable
from headrace.common.ids import random_hex
from headrace.common.replies.operations import OperationReply
from headrace.operations.bulk import BulkOperations
from headrace.operations.erasure import Eraser
from headrace.runtime.actions import Action
from headrace.runtime.runtime import Runtime
from headrace.store.mongo.queries.instance_filter import InstanceFilter

LEASE_SECONDS = 5
POLL_SECONDS = 1


class Operations:
    """The operations and erasures of one database. Nothing relies on the lease for correctness."""

    def __init__(self, runtime: Runtime) -> None:
        self.eraser = Eraser(runtime)
        self.bulk = BulkOperations(runtime, self.eraser)
        self._lease = runtime.store.leadership("operations", random_hex(8), LEASE_SECONDS)
        self._accepted = asyncio.Event()

    async def start(
        self, action: Action, wanted: InstanceFilter, *, actor: str | None, dry_run: bool = False
    ) -> OperationReply:
        operation = await self.bulk.accept(action, wanted, actor=actor, dry_run=dry_run)
        self._accepted.set()
        return operation

    async def erase(self, instance_id: str, *, actor: str | None) -> None:
        await self.eraser.request(instance_id, actor)
        self._accepted.set()

    async def run(self) -> NoReturn:
        await forever("Running operations", self._work_or_wait)

    async def _work_or_wait(self) -> None:
        self._accepted.clear()
        if not await self.step():
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._accepted.wait()

    async def step(self) -> bool:
        """Does a little of each operation and erasure. Says whether anything was done."""
        steps = [partial(self.bulk.step, it) for it in await self.bulk.running()]
        steps += [partial(self.eraser.step, it) for it in await self.eraser.pending()]
        done = False
        for step in steps:
            if not await self._lease.take():
                return False
            try:
                await step()
                done = True
            except Unavailable:
                raise
            except Exception as error:  # A defect in one must not hold up the others.
                report("An operation or erasure", error)
        return done
