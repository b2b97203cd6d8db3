"""Aborts the transactions that a crashed replica left open."""

import logging
from typing import Any

from pymongo.asynchronous.database import AsyncDatabase
from pymongo.read_concern import ReadConcern

from headrace.store.failures import translated

log = logging.getLogger(__name__)

# Ours last milliseconds. Aborting one whose owner is merely slow is safe: it tries again.
IDLE_SECONDS = 5


async def abort_abandoned_transactions(database: AsyncDatabase[Any]) -> None:
    """MongoDB takes over a minute to do so, and until then every write to their documents waits.

    A user needs no role to list and end its own sessions.
    """
    client = database.client
    abandoned = {
        "type": "idleSession",
        "appName": client.options.pool_options.appname,
        "transaction.timeInactiveMicros": {"$gt": IDLE_SECONDS * 1_000_000},
    }
    pipeline: list[dict[str, Any]] = [{"$currentOp": {"idleSessions": True}}, {"$match": abandoned}]
    admin = client.get_database("admin", read_concern=ReadConcern("local"))  # $currentOp refuses "majority".
    with translated():
        async with await admin.aggregate(pipeline) as found:
            sessions = [{"id": it["lsid"]["id"]} async for it in found]
        if sessions:  # An empty list would mean all of this user's sessions.
            await admin.command("killSessions", sessions)
            log.warning("Aborted %d transactions that a replica had left open.", len(sessions))
