import json
from datetime import timedelta
from decimal import Decimal

import pytest

from headrace import Conflict, InvalidInput, NotFound, Unavailable
from headrace.client import Client
from headrace.client import client as client_module
from headrace_operator.local.ports import free_port
from tests.api.test_jobs import AWKWARD
from tests.client.kit import catching, everything, reviews


async def test_plain_values_come_back_exactly(client):
    await client.deploy(reviews("review"))
    variables = {"awkward": AWKWARD, "shaped": {"name": "x", "value": 1.0}, "big": 2**70, "none": None}

    started = await client.start("expense", business_key="e", variables=variables, business_value="120.50")

    read = await client.instance(started.id)
    assert json.dumps(read.variables, sort_keys=True) == json.dumps(variables, sort_keys=True)
    assert str(read.business_value) == str(Decimal("120.50"))


async def test_iterators_go_through_every_page(client, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    await client.deploy(reviews("review"))
    ids = {(await client.start("expense", business_key=str(number))).id for number in range(5)}

    assert {it.id for it in await everything(client.instances())} == ids
    tasks = await everything(client.tasks())
    assert sorted(it.instance_id for it in tasks) == sorted(ids)
    await client.complete(tasks[0].id)
    events = await everything(client.history(tasks[0].instance_id))
    assert [it.sequence for it in events] == [*range(1, len(events) + 1)]
    assert events[-1].type == "PROCESS_INSTANCE_FINISHED"


@pytest.mark.parametrize("key", ["a/b?c#d %41 é", ".."])
async def test_text_in_a_path_stays_text(client, engine, key):
    await client.deploy(catching(key))

    assert await client.correlate(key, {"early": True}, ttl=timedelta(minutes=1)) is None
    first = await client.start("payment", business_key="first")
    assert (await engine.wait(first.id)).variables == {"early": True}
    second = await client.start("payment", business_key="second")
    assert (await client.correlate(key)).id == second.id


async def test_refusals_are_headraces_own_errors(client):
    await client.deploy(reviews("review"))
    await client.start("expense", business_key="a", idempotency_key="once")

    with pytest.raises(Conflict):
        await client.start("expense", business_key="b", idempotency_key="once")
    with pytest.raises(NotFound):
        await client.instance("absent")
    with pytest.raises(InvalidInput, match="not JSON"):
        await client.start("expense", business_key="c", variables={"amount": float("nan")})
    with pytest.raises(InvalidInput, match="is empty"):
        client.instances(business_key=" ")
    async with Client.connect(f"http://127.0.0.1:{free_port()}") as lonely:
        with pytest.raises(Unavailable):
            await lonely.instance("any")
