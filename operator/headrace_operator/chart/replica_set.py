"""Runs beside the bundled mongod: forms its replica set and creates Headrace's user, once each."""

import argparse
import signal
import sys
import time
from pathlib import Path
from typing import Any

from pymongo import MongoClient
from pymongo.errors import OperationFailure, PyMongoError

USER = "headrace"
DATABASE = "headrace"
# dbAdmin lets a changed TTL be applied with collMod.
ROLES = [{"role": role, "db": DATABASE} for role in ("readWrite", "dbAdmin")]
RETRY_SECONDS = 0.25

_AUTHENTICATION_FAILED = 18


def advance(address: str, password: str) -> bool:
    """Take the next step, and say whether the server is now ready for Headrace."""
    with _client(address) as anonymous, _client(address, username=USER, password=password) as user:
        hello = anonymous.admin.command("hello")
        if hello.get("isreplicaset"):
            # Under its loopback address the member finds itself whatever its Pod is called, and without DNS.
            anonymous.admin.command(
                "replSetInitiate", {"_id": "headrace", "members": [{"_id": 0, "host": address}]}
            )
        if not hello["isWritablePrimary"]:
            return False
        try:
            user.admin.command("ping")
        except OperationFailure as error:
            if error.code != _AUTHENTICATION_FAILED:
                raise
            anonymous.admin.command("createUser", USER, pwd=password, roles=ROLES)
    return True


def _client(address: str, **credentials: Any) -> MongoClient[dict[str, Any]]:
    return MongoClient(address, directConnection=True, serverSelectionTimeoutMS=1_000, **credentials)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--password-file", type=Path, required=True)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--ready-file", type=Path, required=True)
    given = parser.parse_args()
    # A container's first process ignores a signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    password = given.password_file.read_text()
    reported = None
    while True:
        try:
            if advance(f"127.0.0.1:{given.port}", password):
                break
        except PyMongoError as error:
            obstacle = str(error) if isinstance(error, OperationFailure) else "It does not answer yet."
            if (kind := (type(error), getattr(error, "code", None))) != reported:
                print(f"Waiting for mongod. {obstacle}", flush=True)
                reported = kind
        time.sleep(RETRY_SECONDS)
    given.ready_file.touch()
    print("MongoDB is ready.", flush=True)
    signal.pause()  # A container that ended would be restarted.


if __name__ == "__main__":
    main()
