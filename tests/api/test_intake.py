"""The server runs in the test's loop, so whatever a test sends without awaiting arrives in one turn."""

import asyncio
import json
import socket
from collections import Counter
from contextlib import ExitStack
from http.client import HTTPResponse

import pytest

from headrace import intake
from headrace.api.access import OpenAccess
from headrace.api.app import create_app
from headrace.listener import Listener
from headrace.settings import Address
from tests.api.kit import process
from tests.support import eventually_async

LARGE = 30_000


@pytest.fixture
async def port(engine, tenant, monkeypatch):
    monkeypatch.setattr(intake, "BYTES_PER_TURN", 3 * LARGE + 5_000)
    await engine.deploy(process("pack") | {"key": tenant}, tenant=tenant)
    app = create_app(engine._runtime, OpenAccess(), base_path="/api/v1", history_enabled=False)
    listener = Listener(app, Address("127.0.0.1", 0), None, None)
    listening = asyncio.create_task(listener.listen())
    await eventually_async(lambda: listener.started)
    yield int(listener.url.rpartition(":")[2])
    listener.should_exit = True
    await listening


def status_of(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        response.read()
        return response.status


async def send_at_once(connections, tenant, sizes):
    for connection, size in zip(connections, sizes, strict=True):
        start = {"processDefinitionKey": tenant, "tenant": tenant, "businessKey": "order"}
        body = json.dumps(start | {"variables": {"note": {"value": "x" * size}}})
        head = f"Host: here\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        connection.sendall(f"POST /api/v1/process-instances HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
    return [await asyncio.to_thread(status_of, connection) for connection in connections]


async def test_bodies_past_one_turns_bound_get_429_and_small_ones_pass(port, engine, tenant):
    with ExitStack() as stack:
        connections = [stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(10)]
        assert await send_at_once(connections, tenant, [1] * 10) == [201] * 10

        *large, small = await send_at_once(connections, tenant, [LARGE] * 9 + [1])

        assert (Counter(large), small) == ({201: 3, 429: 6}, 201)
        assert await send_at_once([connections[large.index(429)]], tenant, [LARGE]) == [201]
    stored = engine._runtime.store.database["process_instances"]
    assert await stored.count_documents({"tenantId": tenant}) == 10 + 4 + 1
