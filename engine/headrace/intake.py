"""Bounds the request bodies that arrive before any route can count them.

One turn of the event loop reads from every connection that has data, and only then runs their routes.
"""

from typing import ClassVar

from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from headrace.limits import MIB

BYTES_PER_TURN = 16 * MIB
ALWAYS_FITS = 16_384  # so that a few large bodies do not shut out the small ones
_DROPPED = "headrace.body_dropped"


def body_was_dropped(scope: Scope) -> bool:
    """If so, what has been received is not the whole body, and the request must be refused."""
    return _DROPPED in scope


class BoundedIntake(HttpToolsProtocol):
    _taken: ClassVar[int] = 0  # in this turn, by all connections

    def on_body(self, body: bytes) -> None:
        if self.cycle.response_complete:
            return
        if _DROPPED in self.scope or (self._taken + len(body) > BYTES_PER_TURN and len(body) > ALWAYS_FITS):
            self.scope[_DROPPED] = True  # type: ignore[literal-required]
            return
        if not self._taken:
            self.loop.call_soon(setattr, BoundedIntake, "_taken", 0)
        BoundedIntake._taken += len(body)
        super().on_body(body)

    def on_response_complete(self) -> None:
        if self.cycle.response_complete:
            self.cycle.body.clear()  # An unread body would stay until the connection's next request.
        super().on_response_complete()
