"""The relay inside real `headrace serve` processes."""

import asyncio
import json
import sys
from contextlib import ExitStack
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from headrace import Engine
from tests.operations.kit import process, serve
from tests.relay.kit import SECRET, drained, event, record, refusing, statuses
from tests.support import eventually_async
from tests.support.program import clean_environment


async def started(stack, uri, receiver, **settings):
    program = serve(uri, relay_webhook_url=receiver.url, relay_webhook_secret=SECRET, **settings)
    return await asyncio.to_thread(stack.enter_context, program)


async def relay_command(program, *arguments):
    child = await asyncio.create_subprocess_exec(
        Path(sys.executable).with_name("headrace"),
        "relay",
        *arguments,
        env=clean_environment() | {"HEADRACE_URL": program.url},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output, _ = await child.communicate()
    return child.returncode, output.decode()


async def metrics(program):
    async with aiohttp.ClientSession() as session, session.get(f"{program.url}/metrics") as response:
        families = text_string_to_metric_families(await response.text())
    return {it.name.removeprefix("headrace_relay_"): it.value for family in families for it in family.samples}


async def test_every_event_arrives_in_order_after_a_kill_mid_batch_and_an_outage_past_the_ttl(
    store, receiver, mongodb_uri
):
    outbox = store.database.outbox_events
    async with Engine.connect(mongodb_uri) as engine:
        await engine.deploy(process("flow", {"type": "EXTERNAL_TASK"}))
        instances = await asyncio.gather(*(engine.start("flow", business_key=str(n)) for n in range(40)))
        await asyncio.gather(*(engine.set_variables(it.id, {"a": 1, "b": 2}) for it in instances))
        receiver.answer = lambda _: 204 if len(receiver.accepted) < 50 else 503
        with ExitStack() as stack:
            first = await started(stack, mongodb_uri, receiver, outbox_ttl="PT1S")
            await eventually_async(lambda: len(receiver.requests) > 50)
            first.kill()
            assert await outbox.count_documents({"relayStatus": "LOCKED"}) == 40

            await asyncio.gather(*(engine.cancel(it.id) for it in instances))
            ids = set(await outbox.distinct("_id"))
            assert len(ids) == 40 * 5
            newest = await outbox.find_one(sort=[("timestamp", -1)])
            marker = event("marker", 1) | {"relayStatus": "RELAYED", "timestamp": newest["timestamp"]}
            await outbox.insert_one(marker)
            attempts = len(receiver.requests)
            second = await started(stack, mongodb_uri, receiver, outbox_ttl="PT1S")
            await eventually_async(lambda: outbox.count_documents({"_id": marker["_id"]}), equals=0)
            await eventually_async(lambda: len(receiver.requests) > attempts)
            assert len(receiver.accepted) == 50

            receiver.answer = lambda _: 204
            await eventually_async(lambda: outbox.count_documents({}), equals=0)
            assert not any(secret in first.log + second.log for secret in (SECRET, "in-the-url"))

    assert {it["id"] for it in receiver.accepted} == ids
    first_arrivals = {id: list(dict.fromkeys(numbers)) for id, numbers in receiver.sequences().items()}
    assert first_arrivals == {it.id: [1, 2, 3, 4, 5] for it in instances}


async def test_a_held_instance_is_shown_and_can_be_retried_skipped_and_replayed(store, receiver, mongodb_uri):
    receiver.answer = refusing("a", 2, 400)
    await record(store, ["a"], 3)
    with ExitStack() as stack:
        program = await started(stack, mongodb_uri, receiver)
        await eventually_async(lambda: statuses(store, "a"), equals=["RELAYED", "HELD", "HELD"])
        status = json.loads((await relay_command(program, "status", "-o", "json"))[1])
        assert (status["sinks"], status["backlogEvents"]) == ([{"name": "webhook", "error": None}], 2)
        refused = status["held"][0]["eventId"]
        _, table = await relay_command(program, "status")
        assert refused in table and "webhook: HTTP 400" in table
        assert await relay_command(program, "retry", "a") == (0, "Retrying 1 event.\n")

        async def measured():
            now = await metrics(program)
            assert (now["held_instances"], now["backlog_events"], now["events_total"]) == (1, 2, 1)
            return now["failures_total"] > 1 and now["oldest_pending_seconds"] > 86_400

        await eventually_async(measured)
        assert await relay_command(program, "skip", refused) == (0, "Skipped event 2 (TIMER_FIRED) of a.\n")
        await eventually_async(lambda: statuses(store, "a"), equals=["RELAYED", "SKIPPED", "RELAYED"])
        code, refusal = await relay_command(program, "skip", refused)
        assert (code, refusal.startswith("No held instance")) == (1, True)

        receiver.answer = lambda _: 204
        replayed = await relay_command(program, "replay", "--since", "2024-03-01")
        assert replayed == (0, "Queued 3 events to be sent again.\n")
        await drained(store)
        assert await asyncio.to_thread(program.stop) == 0
    assert receiver.sequences() == {"a": [1, 3, 1, 2, 3]}
