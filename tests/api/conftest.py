import secrets

import pytest
from pymongo import MongoClient

from headrace import Engine
from tests.api.kit import Client
from tests.support import Program


@pytest.fixture(scope="module")
def database(mongod):
    name = f"api_{secrets.token_hex(6)}"
    yield f"{mongod.uri}/{name}"
    with MongoClient(mongod.uri) as client:
        client.drop_database(name)


@pytest.fixture(scope="module")
def server(database):
    with Program("serve", {"HEADRACE_MONGODB_URI": database, "HEADRACE_AUTH": "none"}) as program:
        yield program
        assert "Traceback" not in program.log


@pytest.fixture
async def engine(database):
    """Deploys and starts. It has no handlers, so every job is left to workers."""
    async with Engine.connect(database) as connected:
        yield connected


@pytest.fixture
def tenant():
    return f"tenant-{secrets.token_hex(4)}"


@pytest.fixture
def api(server, tenant):
    return Client(server.url, tenant)
