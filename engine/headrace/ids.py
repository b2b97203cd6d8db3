"""Identifiers. Instances and events get time-ordered UUIDs, which keep index writes close together."""

import json
import os
from datetime import datetime
from hashlib import blake2b


def new_id(moment: datetime) -> str:
    return _uuid7(moment, os.urandom(10).hex())


def derived_id(moment: datetime, *parts: object) -> str:
    """The same UUID for the same arguments."""
    return _uuid7(moment, digest(*parts))


def digest(*parts: object) -> str:
    return blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=16).hexdigest()


def instance_of(row_id: str) -> str:
    """Tasks, jobs and incidents carry their instance's id, so reaching one needs no look-up."""
    return row_id.partition(".")[0]


def _uuid7(moment: datetime, noise: str) -> str:
    time = f"{round(moment.timestamp() * 1000):012x}"
    variant = "89ab"[int(noise[3], 16) % 4]
    return f"{time[:8]}-{time[8:]}-7{noise[:3]}-{variant}{noise[4:7]}-{noise[7:19]}"
