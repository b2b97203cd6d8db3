"""Servers of a test's own, for tests that break them or need them set up differently."""

import secrets
import tempfile
from contextlib import contextmanager
from pathlib import Path

from pymongo import MongoClient

from headrace_operator.local.cluster import Cluster, write_private
from headrace_operator.local.mongod import Mongod

_FOR_TESTS = ["--setParameter=enableTestCommands=1", "--setParameter=ttlMonitorSleepSecs=1"]


@contextmanager
def private_mongod(*, replica_set=True, root_password=None):
    """A running `Mongod`, with `.uri`, `.address`, `.stop()`, `.kill()` and `.start()`.

    With `root_password` it demands authentication, and has the user `root` in the database `admin`.
    """
    with tempfile.TemporaryDirectory(prefix="headrace-mongod-") as directory:
        arguments = list(_FOR_TESTS)
        if root_password:
            key_file = Path(directory, "key")
            write_private(key_file, secrets.token_hex(32))
            arguments += ["--auth", f"--keyFile={key_file}"]
        with Mongod(Path(directory), replica_set=replica_set, arguments=arguments) as server:
            if root_password:
                with MongoClient(server.uri) as client:
                    client.admin.command("createUser", "root", pwd=root_password, roles=["root"])
            yield server
            server.kill()  # Its data is thrown away, so skip the final checkpoint.


@contextmanager
def private_cluster(*, crds=True):
    """A running `Cluster`, with Headrace's CRDs established unless `crds` is false."""
    with (
        tempfile.TemporaryDirectory(prefix="headrace-cluster-") as directory,
        Cluster(Path(directory)) as cluster,
    ):
        if crds:
            cluster.install_crds()
        yield cluster
