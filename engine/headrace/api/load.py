"""Answers overload with 429, so that waiting requests cannot fill the memory."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fastapi import HTTPException

from headrace.intake import ALWAYS_FITS
from headrace.limits import MIB

# A long poll costs little and lasts long, so idle workers do not use up the room of commands.
OPEN_REQUESTS = {"command": 1_000, "poll": 2_000}
BODY_BYTES = 16 * MIB  # each is held several times over while it is parsed, committed and answered


class Load:
    def __init__(self) -> None:
        self._open: Counter[str] = Counter()
        self._bytes = 0

    @contextmanager
    def request(self, kind: str) -> Iterator[Callable[[int], None]]:
        """Gives a function to call with the size of each piece of the body, before keeping it."""
        if self._open[kind] >= OPEN_REQUESTS[kind]:
            raise overloaded()
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            if self._bytes + size > BODY_BYTES and held + size > ALWAYS_FITS:
                raise overloaded()
            held += size
            self._bytes += size

        self._open[kind] += 1
        try:
            yield hold
        finally:
            self._open[kind] -= 1
            self._bytes -= held


def overloaded() -> HTTPException:
    message = "Headrace has too many requests in hand, and has not acted on this one. Send it again."
    return HTTPException(429, message, {"Retry-After": "1"})
