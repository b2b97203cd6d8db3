"""Keeps a process from reading anything older than what it has already read or written.

A majority read can go back in time. A new primary answers from an older snapshot until its own first write
has reached a majority, and one shard shows a commit before another does.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from bson import Timestamp
from pymongo import AsyncMongoClient
from pymongo.asynchronous.client_session import AsyncClientSession

from headrace.store.mongo.errors import translated


class CausalSessions:
    """Starts sessions whose reads wait until MongoDB shows all that the earlier ones have seen."""

    def __init__(self, client: AsyncMongoClient[Any]) -> None:
        self._client = client
        self._latest: Timestamp | None = None

    @asynccontextmanager
    async def start(self) -> AsyncIterator[AsyncClientSession]:
        """Also translates the driver's errors."""
        with translated():
            async with self._client.start_session(causal_consistency=True) as session:
                if self._latest is not None:
                    session.advance_operation_time(self._latest)
                yield session
                self.follow(session)

    def follow(self, session: AsyncClientSession) -> None:
        """Makes later reads show what this session has seen or committed."""
        if (seen := session.operation_time) is not None and (self._latest is None or seen > self._latest):
            self._latest = seen
