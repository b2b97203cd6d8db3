"""Connecting to MongoDB, and making sure that Headrace can work with what answers."""

import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC
from typing import Any
from urllib.parse import parse_qs

import pymongo
from pymongo import AsyncMongoClient
from pymongo.asynchronous.database import AsyncDatabase
from pymongo.errors import PyMongoError

from headrace.errors import InvalidInput, Unavailable
from headrace.store.failures import translated

DEFAULT_DATABASE = "headrace"

_WIRE_VERSION_OF_8_0 = 25
_PING_SECONDS = 4

# The engine's guarantees rest on these, so they win over the URI.
_FIXED: dict[str, Any] = {
    "tz_aware": True,
    "tzinfo": UTC,
    "w": "majority",
    "readConcernLevel": "majority",
    "readPreference": "primary",
}
# The URI wins over these. Reads have no time limit: the driver breaks them off when a server goes silent.
_DEFAULTS: dict[str, Any] = {
    "appName": "headrace",
    "connectTimeoutMS": 5_000,
    "serverSelectionTimeoutMS": 10_000,
    "heartbeatFrequencyMS": 5_000,
}


@asynccontextmanager
async def connected(uri: str, name: str | None = None) -> AsyncIterator[AsyncDatabase[Any]]:
    """The database of that name, or else the URI's. InvalidInput needs another URI; Unavailable may pass."""
    database = _open(uri.strip())
    if name is not None:
        database = database.client[name]
    try:
        await _check(database)
        yield database
    finally:
        # Closing says goodbye to the server, which must not hold up a program whose server is gone.
        with pymongo.timeout(1):
            await database.client.close()


async def ping(database: AsyncDatabase[Any]) -> None:
    with translated(), pymongo.timeout(_PING_SECONDS):
        await database.command("ping")


def _open(uri: str) -> AsyncDatabase[Any]:
    if not uri.startswith(("mongodb://", "mongodb+srv://")):
        raise InvalidInput('The MongoDB URI must begin with "mongodb://" or "mongodb+srv://".')
    given = {name.lower() for name in parse_qs(uri.partition("?")[2])}
    defaults = {name: value for name, value in _DEFAULTS.items() if name.lower() not in given}
    # The driver's own words are never shown: in a malformed URI, any part may be a piece of the password.
    malformed = InvalidInput(
        'The MongoDB URI is malformed. Write "mongodb://user:password@host:27017/database?option=value", '
        "and percent-encode any of : / ? # [ ] @ % in the user name and password."
    )
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):
            client: AsyncMongoClient[Any] = AsyncMongoClient(uri, **defaults, **_FIXED)
        database = client.get_default_database(DEFAULT_DATABASE)
    except UserWarning:
        raise InvalidInput(
            'The MongoDB URI has an unknown option or a bad value after its "?". Correct or remove it.'
        ) from None
    except OSError as error:
        raise InvalidInput(
            f"A TLS file that the MongoDB URI names cannot be used ({error.strerror}). Correct its path."
        ) from None
    except (PyMongoError, ValueError, TypeError):
        raise malformed from None
    if "@" in database.name:  # "user:123/abc@host" reads as a host, a port and a database.
        raise malformed
    return database


async def _check(database: AsyncDatabase[Any]) -> None:
    with translated():
        hello = await database.command("hello")
        if hello["maxWireVersion"] < _WIRE_VERSION_OF_8_0:
            version = (await database.command("buildInfo"))["version"]
            raise Unavailable(f"MongoDB {version} is too old. Headrace needs 8.0 or later.")
        if not ("setName" in hello or hello.get("isreplicaset") or hello.get("msg") == "isdbgrid"):
            raise Unavailable(
                "MongoDB is a standalone server, which has no transactions. "
                "Start it with --replSet and run rs.initiate(); one member is enough."
            )
        # This matches nothing. It shows now, not at the first commit, whether the user may write.
        await database["process_instances"].update_many({"_id": {"$in": []}}, {"$set": {"revision": 0}})
