"""The real stack. A server starts when a test first asks for it, and is shared from then on."""

import secrets
from pathlib import Path

import pytest
from pymongo import MongoClient

from tests.support import private_cluster, private_mongod


@pytest.fixture(scope="session")
def mongod():
    """A one-member replica set with fail points on and a TTL sweep every second."""
    with private_mongod() as server:
        yield server


@pytest.fixture
def mongodb_uri(mongod):
    """The address of a database that only this test uses."""
    database = f"test_{secrets.token_hex(6)}"
    yield f"{mongod.uri}/{database}"
    with MongoClient(mongod.uri) as client:
        client.admin.command("killAllSessions", [])  # A killed program's transaction would block the drop.
        client.drop_database(database)


@pytest.fixture(scope="session")
def cluster():
    """etcd and kube-apiserver, with the CRDs established."""
    with private_cluster() as running:
        yield running


@pytest.fixture
def namespace(cluster):
    """A namespace that only this test uses."""
    name = f"test-{secrets.token_hex(4)}"
    cluster.kubectl("create", "namespace", name)
    yield name
    # No namespace controller runs here, and the next test's operator would pick these up.
    cluster.kubectl("delete", "procinst,procdef", "--all", "--wait=false", "--namespace", name)


@pytest.fixture(scope="session")
def conformance():
    """The conformance suite, which lives beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "conformance"
    if not folder.is_dir():
        pytest.skip("../shared/conformance is absent")
    return folder
