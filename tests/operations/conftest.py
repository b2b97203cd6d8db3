import os
import secrets

import pytest
from pymongo import MongoClient

from tests.operations.kit import PASSWORD, login
from tests.support import private_mongod


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("HEADRACE_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def database(mongodb_uri):
    with MongoClient(mongodb_uri) as client:
        yield client.get_default_database()


@pytest.fixture(scope="package")
def guarded():
    """A server that demands a password."""
    with private_mongod(root_password=PASSWORD) as server:
        yield server


@pytest.fixture
def root(guarded):
    with MongoClient(login(guarded, "root", "admin")) as client:
        yield client


@pytest.fixture
def user_with(guarded, root):
    """Makes a user with these roles on a database of its own, and returns its URI."""

    def create(*roles):
        name = f"user_{secrets.token_hex(4)}"
        root.admin.command("createUser", name, pwd=PASSWORD, roles=[{"role": it, "db": name} for it in roles])
        return login(guarded, name, name)

    return create
