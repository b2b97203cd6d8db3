"""Grouped commits: whatever is ready while a transaction is in flight goes into the next one."""

import asyncio
import random
import time
from collections import deque
from collections.abc import Collection, Coroutine
from typing import Any

from msgspec import Struct
from pymongo.asynchronous.database import AsyncDatabase
from pymongo.errors import PyMongoError

from headrace.common.backoff import Backoff
from headrace.common.errors import Unavailable
from headrace.common.limits import MIB
from headrace.store.mongo.causality import CausalSessions
from headrace.store.mongo.commit.metrics import COMMIT_CONFLICTS, COMMIT_FAILURES, COMMIT_SECONDS, COMMIT_SIZE
from headrace.store.mongo.commit.transaction import (
    DUPLICATE_KEY,
    WRITE_CONFLICT,
    PendingCommit,
    has_landed,
    transact,
)
from headrace.store.mongo.errors import translated
from headrace.store.mongo.stalls import StallDetector
from headrace.store.records import Document

IN_FLIGHT = 2
# Without a bound, retries slow MongoDB down, and slow transactions cause more conflicts and retries.
RETRIES_IN_FLIGHT = 3
GROUP_MEMBERS = 128
GROUP_BYTES = 16 * MIB
DEADLINE_SECONDS = 20
CONTENDED_SECONDS = 2


class _Queued(Struct, frozen=True):
    member: PendingCommit
    result: asyncio.Future[Collection[str]]
    deadline: float


def _fail(group: list[_Queued], error: Exception) -> None:
    COMMIT_FAILURES.inc(len(group))
    for waiting in group:
        if not waiting.result.done():
            waiting.result.set_exception(error)


class GroupCommitter:
    """Queues commits, and writes them in a few shared transactions."""

    def __init__(self, database: AsyncDatabase[Document], sessions: CausalSessions) -> None:
        self._database = database
        self._sessions = sessions
        self._queue: deque[_Queued] = deque()
        self._in_flight = 0
        self._retrying = asyncio.Semaphore(RETRIES_IN_FLIGHT)
        self._tasks: set[asyncio.Task[None]] = set()
        self._contended: set[str] = set()
        self.answers = StallDetector()

    async def commit(self, member: PendingCommit) -> Collection[str]:
        waiting = _Queued(
            member, asyncio.get_running_loop().create_future(), time.monotonic() + DEADLINE_SECONDS
        )
        if self._contended and any(it in self._contended for it in member.contested):
            self._spawn(self._isolate([waiting]))
        else:
            self._queue.append(waiting)
            if self._in_flight < IN_FLIGHT:
                self._in_flight += 1
                self._spawn(self._drain())
        return await waiting.result

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _drain(self) -> None:
        try:
            while self._queue:
                if blocked := await self._attempt(self._next_group()):
                    self._spawn(self._isolate(blocked))
        finally:
            self._in_flight -= 1

    def _next_group(self) -> list[_Queued]:
        group: list[_Queued] = []
        size = 0
        while self._queue and len(group) < GROUP_MEMBERS and size < GROUP_BYTES:
            group.append(self._queue.popleft())
            size += group[-1].member.size
        return group

    async def _isolate(self, group: list[_Queued]) -> None:
        """Finds the commit that has a write conflict, by halving its group. New groups go on meanwhile."""
        if len(group) > 1:
            for half in (group[: len(group) // 2], group[len(group) // 2 :]):
                if blocked := await self._retry(half):
                    self._spawn(self._isolate(blocked))
            return
        pauses = Backoff(0.004, 1, jitter=1).pauses()
        while await self._retry(group):
            ids = set(group[0].member.contested) - self._contended
            self._contended |= ids
            asyncio.get_running_loop().call_later(CONTENDED_SECONDS, self._contended.difference_update, ids)
            await asyncio.sleep(next(pauses))

    async def _retry(self, group: list[_Queued]) -> list[_Queued]:
        try:
            async with asyncio.timeout(group[-1].deadline - time.monotonic()):
                await self._retrying.acquire()
        except TimeoutError:
            _fail(
                group, Unavailable("This commit timed out behind others that conflict, and was not written.")
            )
            return []
        try:
            return await self._attempt(group)
        finally:
            self._retrying.release()

    async def _attempt(self, group: list[_Queued]) -> list[_Queued]:
        """Writes a group and answers its callers. Returns the group if it had a write conflict."""
        began = time.monotonic()
        try:
            with translated(), self.answers.waiting():
                written = await self._transact(group)
            self.answers.answered()
            if not written:
                COMMIT_CONFLICTS.inc()
                return group
        except Exception as error:
            _fail(group, error)
        else:
            COMMIT_SIZE.observe(len(group))
            COMMIT_SECONDS.observe(time.monotonic() - began)
            COMMIT_CONFLICTS.inc(sum(1 for waiting in group if waiting.member.lost))
            for waiting in group:
                if not waiting.result.done():
                    waiting.result.set_result(waiting.member.lost)
        return []

    async def _transact(self, group: list[_Queued]) -> bool:
        members = [waiting.member for waiting in group]
        while True:
            try:
                await transact(self._database, self._sessions, members)
                return True
            except PyMongoError as error:
                code = getattr(error, "code", None)
                may_be_repeat = code == DUPLICATE_KEY and len(group) == 1
                if may_be_repeat and await has_landed(self._database, self._sessions, members[0]):
                    return True
                if time.monotonic() > group[-1].deadline:
                    raise
                if code == WRITE_CONFLICT or (code == DUPLICATE_KEY and len(group) > 1):
                    return False
                if not error.has_error_label("TransientTransactionError"):
                    raise
            await asyncio.sleep(random.uniform(0.02, 0.2))
