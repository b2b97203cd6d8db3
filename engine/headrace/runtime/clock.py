"""The time, in whole milliseconds, which is all that MongoDB keeps."""

import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache

_EPOCH = datetime.fromtimestamp(0, UTC)


@lru_cache(maxsize=1)
def _moment(milliseconds: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)


class Clock:
    def now(self) -> datetime:
        return _moment(time.time_ns() // 1_000_000)


class ManualClock(Clock):
    def __init__(self, moment: datetime) -> None:
        self.moment = moment

    def now(self) -> datetime:
        return self.moment
