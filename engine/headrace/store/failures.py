"""The driver's errors, as one line that is safe to show and the same each time it happens."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from bson.errors import InvalidDocument
from pymongo.errors import (
    ClientBulkWriteException,
    ConnectionFailure,
    DocumentTooLarge,
    OperationFailure,
    PyMongoError,
)

from headrace.errors import InvalidInput, LimitExceeded, Unavailable

UNAUTHORIZED = 13
_AUTHENTICATION_FAILED = 18
_ATLAS_ERROR = 8000

# What follows these changes from one attempt to the next, or repeats the documents that were sent.
_DETAIL = re.compile(r" \(configured timeouts|, Timeout: |, full error: | dup key: |\n")
_REFUSED_COMMAND = re.compile(r"not authorized on (\S+) to execute command \{ (\w+)")


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except DocumentTooLarge as error:
        raise LimitExceeded("This is past MongoDB's limit of 16 MiB for one document.") from error
    except InvalidDocument as error:
        raise InvalidInput("This holds a key or a value that MongoDB cannot store.") from error
    except PyMongoError as error:
        raise Unavailable(_explain(error)) from error


def _explain(error: PyMongoError) -> str:
    if isinstance(error, ClientBulkWriteException) and isinstance(error.error, PyMongoError):
        return _explain(error.error)
    cause = _DETAIL.split(str(error))[0].rstrip(".")
    code = error.code if isinstance(error, OperationFailure) else None
    if code == _AUTHENTICATION_FAILED or (code == _ATLAS_ERROR and "auth" in cause.lower()):
        return (
            "MongoDB refused the user name or password. Check both in the URI, "
            'and add "authSource=admin" to it if the user was created in the database admin.'
        )
    if code == UNAUTHORIZED:
        if refused := _REFUSED_COMMAND.search(cause):
            database, command = refused.groups()
            return f'MongoDB does not let this user run {command}. Grant it readWrite on "{database}".'
        if "requires authentication" in cause:
            return 'MongoDB wants a user name and password. Write them as "mongodb://user:password@host".'
        return "MongoDB does not let this user do that. Grant it readWrite on the database."
    if "wire version" in cause:
        return "This MongoDB is too old. Headrace needs 8.0 or later."
    if cause.startswith("No replica set members available"):
        return (
            f"MongoDB is not the replica set that the URI names ({cause}). "
            "Correct replicaSet in the URI, or start a standalone server with --replSet."
        )
    if "Primary()" in cause or cause.startswith("No primary"):
        return "MongoDB has no primary. Check rs.status(), or run rs.initiate() on a new replica set."
    if isinstance(error, ConnectionFailure):
        return f"MongoDB is unreachable ({cause}). Check that it is running, and the address in the URI."
    if error.timeout:
        return "MongoDB did not answer in time."
    return f"MongoDB failed: {cause}."
