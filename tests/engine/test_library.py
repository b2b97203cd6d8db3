"""The library as its users meet it, on the real clock."""

import asyncio
import json
import threading
from contextlib import suppress
from decimal import Decimal

import pytest

from headrace import Conflict, Engine, Handlers, InvalidDefinition, InvalidInput, LimitExceeded, NotFound
from tests.engine.kit import deadline, human, process, task

AWKWARD = {
    "a.b": {"$ref": "x", "$id": 1, "": None},
    "$set": "$100",
    "big": 2**64 + 1,
    "float": 1.0,
    "nul\0": "\0 🎉 é",
}


async def test_handlers_and_timers_run_until_the_instance_ends(mongodb_uri, tmp_path):
    handlers = Handlers()

    @handlers.task("check")
    def check(task):
        task.variables["inThread"] = threading.current_thread() is not threading.main_thread()

    file = tmp_path / "orders.kikwi"
    nodes = {
        "check": task("check", "review"),
        "review": human(on=["late"]),
        "late": deadline("PT0.1S", "end"),
    }
    file.write_text(json.dumps(process(**nodes)))
    async with Engine.connect(mongodb_uri, handlers=handlers) as engine:
        await engine.deploy(file)
        order = await engine.start("orders", business_key="o-1", business_value="120.50")
        order = await engine.wait(order.id, timeout=30)

    assert (order.status, order.variables) == ("COMPLETED", {"inThread": True})
    assert order.business_value == Decimal("120.50")


async def test_a_job_goes_to_whichever_engine_has_its_handler(mongodb_uri):
    handlers = Handlers()
    handlers.task("ship")(lambda task: task.variables.update(shipped=True))
    async with Engine.connect(mongodb_uri) as front, Engine.connect(mongodb_uri, handlers=handlers):
        await front.deploy(process(ship=task("ship", "end")))
        order = await front.start("orders", business_key="o-1")

        assert (await front.wait(order.id, timeout=30)).variables == {"shipped": True}


async def test_any_json_value_comes_back_exactly(rig, rival):
    order = await rig.run(process(review=human("end")), **AWKWARD)
    [started] = await rival.events(order, "PROCESS_INSTANCE_STARTED")

    assert json.dumps((await rival.get(order.id)).variables) == json.dumps(AWKWARD)
    assert {name: it["value"] for name, it in started["variables"].items()} == AWKWARD


@pytest.mark.parametrize(
    ("variables", "error", "words"),
    [
        ({"x": float("nan")}, InvalidInput, '"x" is not JSON'),
        ({"x": "\ud800"}, InvalidInput, "surrogate"),
        ({"x": "a" * 2**22}, LimitExceeded, "4 MiB"),
        ({"x": json.loads("[" * 65 + "]" * 65)}, LimitExceeded, "64 deep"),
    ],
)
async def test_refused_variables_change_nothing(engine, variables, error, words):
    order = await engine.run(process(review=human("end")))
    with pytest.raises(error, match=words):
        await engine.complete(order.tasks[0].id, variables=variables)

    assert await engine.get(order.id) == order


async def test_only_changed_content_makes_a_version_and_instances_keep_theirs(rig):
    first, second = process(review=human("end")), process(approve=human("end"))
    old = await rig.run(first)
    versions = [(await rig.deploy(document)).version for document in (first, second, second, first)]

    assert versions == [1, 2, 2, 3]
    assert (await rig.answer(old, "review")).definition_version == 1
    assert (await rig.start("orders", business_key="o-2")).definition_version == 3


async def test_a_tenant_falls_back_to_the_tenantless_definition_and_never_to_another_tenant(rig):
    await rig.deploy(process(theirs=human()), tenant="a")
    with pytest.raises(NotFound, match='"orders"'):
        await rig.start("orders", business_key="o-1", tenant="b")

    await rig.deploy(process(shared=human()))
    started = [await rig.start("orders", business_key="o-1", tenant=tenant) for tenant in "ab"]
    assert [order.active_nodes for order in started] == [["theirs"], ["shared"]]


async def test_an_invalid_definition_lists_every_problem(engine):
    with pytest.raises(InvalidDefinition) as refusal:
        await engine.deploy(process(pay=task("", "ende")))

    assert len(refusal.value.problems) == 2
    assert 'Did you mean "end"?' in str(refusal.value)


async def test_an_idempotency_key_with_other_input_is_refused(rig):
    await rig.deploy(process(review=human("end")))
    await rig.start("orders", business_key="o-1", idempotency_key="k", variables={"n": 1})

    with pytest.raises(Conflict, match="other input"):
        await rig.start("orders", business_key="o-1", idempotency_key="k", variables={"n": 2})


async def test_a_newer_database_format_is_refused(store, mongodb_uri):
    await store.database["meta"].update_one({"_id": "format"}, {"$inc": {"version": 1}})

    with pytest.raises(Conflict, match="Upgrade Headrace"):
        async with Engine.connect(mongodb_uri):
            pass


async def test_an_engine_stops_even_if_the_driver_swallows_a_cancellation(engine):
    watching = asyncio.Event()

    async def follow_queues(*_):
        watching.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    engine.store.follow_queues = follow_queues
    running = asyncio.create_task(engine.runtime.run())
    await watching.wait()

    running.cancel()
    await asyncio.wait([running], timeout=30)

    assert running.cancelled()
