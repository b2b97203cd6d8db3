"""Tells a loop that has stalled from one that is idle, or that is retrying through an outage."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from headrace.errors import HeadraceError
from headrace.health import Health

log = logging.getLogger(__name__)

# Far longer than any request may take, and than any watch may last.
SILENCE_SECONDS = 120
RETRY_SECONDS = 1

Beat = Callable[[], None]


@dataclass(eq=False, slots=True)
class _Pulse:
    what: str
    deadline: float


class Liveness:
    """Fails /healthz while a loop is silent. A loop that dies takes the whole program with it."""

    def __init__(self, health: Health, now: Callable[[], float] = time.monotonic) -> None:
        self._health = health
        self._now = now
        self._pulses: set[_Pulse] = set()

    @contextmanager
    def expecting(self, what: str, seconds: float = SILENCE_SECONDS) -> Iterator[Beat]:
        """`what` has stalled if it goes this long without a beat, which any thread may give."""
        pulse = _Pulse(what, self._now() + seconds)

        def beat() -> None:
            pulse.deadline = self._now() + seconds

        self._pulses.add(pulse)
        self._health.watch(what, partial(self._is_beating, what))
        try:
            yield beat
        finally:
            self._pulses.remove(pulse)

    def _is_beating(self, what: str) -> bool:
        return all(pulse.deadline >= self._now() for pulse in self._pulses if pulse.what == what)


async def keep_running(what: str, work: Callable[[], Awaitable[object]]) -> None:
    """Repeats `work` for ever, and outlasts outages of either server."""
    while True:
        try:
            await work()
        except HeadraceError as error:
            log.warning("%s will be retried. %s", what, error)
            await asyncio.sleep(RETRY_SECONDS)
