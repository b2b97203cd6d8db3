import asyncio
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from tests.api.kit import attempts, declinable, process, routed, start

AWKWARD = {
    "a.b": {"$ref": "x", "$id": 1, "": None},
    "$set": "$100",
    "big": [2**64, -(10**40)],
    "whole": 1.0,
    "small": [5e-324, -0.0, 1e300],
    "nul\0": "\0 \u2028 🙂",
    "nothing": None,
}


async def test_a_fetched_job_says_what_to_do_and_completing_it_moves_the_instance(api, engine, tenant):
    instance = await start(engine, process("pack"), tenant, variables={"item": "kettle", "note": "x"})

    job = await api.take("pack")

    expected = {"name": "pack", "kind": "task", "node": "pack", "attempt": 1, "tenant": tenant}
    assert expected.items() <= job.items()
    assert (job["instanceId"], job["variables"]) == (instance.id, {"item": "kettle", "note": "x"})
    described = (await api.get("/openapi.json")).body["components"]["schemas"]["Job"]["properties"]
    assert job.keys() == described.keys()
    assert await api.fetch("pack") == []
    assert (await api.act("complete", job, variables={"box": 3}, unset=["note"])).status == 204
    assert (await engine.wait(instance.id)).variables == {"item": "kettle", "box": 3}


async def test_any_json_value_comes_back_exactly(api, engine, tenant):
    instance = await start(engine, process("write", "read"), tenant)

    await api.act("complete", await api.take("write"), variables=AWKWARD)
    job = await api.take("read")
    await api.act("complete", job)

    assert json.dumps(job["variables"], sort_keys=True) == json.dumps(AWKWARD, sort_keys=True)
    [finished] = await api.events(instance, "PROCESS_INSTANCE_FINISHED")
    recorded = {name: wrapped["value"] for name, wrapped in finished["variables"].items()}
    assert json.dumps(recorded, sort_keys=True) == json.dumps(AWKWARD, sort_keys=True)


@pytest.mark.parametrize("value", ["NaN", "1e999", r'"\ud800"', "[" * 65 + "]" * 65])
async def test_a_value_that_could_not_come_back_is_refused_and_the_job_stays(api, engine, tenant, value):
    await start(engine, process("pack"), tenant)
    job = await api.take("pack")

    body = f'{{"token": "{job["token"]}", "variables": {{"odd": {value}}}}}'
    reply = await api.send("POST", f"/jobs/{job['id']}/complete", body)

    assert reply.refusal == (400, "BAD_REQUEST")
    assert '"odd"' in reply.message
    assert (await api.act("complete", job)).status == 204


async def test_a_waiting_fetch_gets_a_job_that_arrives_later(api, engine, tenant):
    waiting = asyncio.create_task(api.take("pack"))
    assert await api.fetch("pack", waitSeconds=0.2) == []

    instance = await start(engine, process("pack"), tenant)

    assert (await waiting)["instanceId"] == instance.id


async def test_a_worker_that_hung_up_is_leased_nothing(api, engine, tenant):
    gone = asyncio.create_task(api.take("pack", leaseSeconds=3600))
    await api.fetch("pack", waitSeconds=0.2)
    gone.cancel()
    await asyncio.wait([gone])

    instance = await start(engine, process("pack"), tenant)

    assert (await api.take("pack"))["instanceId"] == instance.id


async def test_racing_fetches_share_the_jobs_out(api, engine, tenant):
    instances = [await start(engine, process("pack"), tenant) for _ in range(12)]

    batches = await asyncio.gather(*(api.fetch("pack", max=3, waitSeconds=1) for _ in range(20)))

    assert max(map(len, batches)) <= 3
    assert sorted(job["instanceId"] for jobs in batches for job in jobs) == sorted(it.id for it in instances)


async def test_the_header_chooses_one_tenant_none_or_all(api, engine, tenant):
    name = f"job-of-{tenant}"
    everywhere, nowhere = replace(api, tenant="*"), replace(api, tenant=None)
    for owner in (tenant, None, f"{tenant}-other"):
        await start(engine, process(name), owner)

    assert [(await client.take(name, max=9))["tenant"] for client in (api, nowhere, everywhere)] == [
        tenant,
        None,
        f"{tenant}-other",
    ]


async def test_a_job_is_not_answered_under_another_tenants_name(api, engine, tenant):
    await start(engine, process("pack"), tenant)
    job = await api.take("pack")

    assert (await replace(api, tenant="other").act("complete", job)).refusal == (403, "FORBIDDEN")
    assert (await replace(api, tenant=None).act("complete", job)).status == 204


async def test_racing_and_repeated_completions_have_one_effect(api, engine, tenant):
    instance = await start(engine, process("pack"), tenant)
    job = await api.take("pack")

    replies = await asyncio.gather(*(api.act("complete", job) for _ in range(20)))

    assert {reply.status for reply in replies} == {204}
    finished = await api.events(instance, "FLOW_NODE_FINISHED")
    assert [event["flowNodeDefinitionId"] for event in finished] == ["begin", "pack", "done"]


async def test_a_lapsed_lease_goes_to_another_worker_and_the_late_answer_is_refused(api, engine, tenant):
    instance = await start(engine, process("pack"), tenant)
    late = await api.take("pack", leaseSeconds=0.2)

    second = await api.take("pack")

    assert (second["idempotencyKey"], second["attempt"]) == (late["idempotencyKey"], 1)
    for action in ("complete", "fail", "extend"):
        assert (await api.act(action, late, variables={"by": "late"})).refusal == (409, "CONFLICT")
    await api.act("complete", second, variables={"by": "second"})
    assert (await engine.wait(instance.id)).variables == {"by": "second"}


async def test_extending_counts_from_now(api, engine, tenant):
    await start(engine, process("pack"), tenant)
    job = await api.take("pack")

    reply = await api.act("extend", job, leaseSeconds=3600)

    left = datetime.fromisoformat(reply.body["leaseUntil"]) - datetime.now(UTC)
    assert timedelta(minutes=55) < left <= timedelta(hours=1)


async def test_a_failure_is_retried_and_then_opens_an_incident(api, engine, tenant):
    instance = await start(engine, process("pack", **attempts(2)), tenant)

    for attempt in (1, 2):
        job = await api.take("pack")
        assert job["attempt"] == attempt
        assert (await api.act("fail", job, message="Out of boxes", stackTrace=None)).status == 204

    [incident] = await api.events(instance, "INCIDENT_CREATED")
    assert incident["message"] == "Out of boxes"


async def test_an_error_code_takes_the_error_handlers_path(api, engine, tenant):
    instance = await start(engine, declinable("charge"), tenant)

    await api.act("complete", await api.take("charge"), errorCode="DECLINED")

    assert (await api.events(instance, "FLOW_NODE_FINISHED"))[-1]["flowNodeDefinitionId"] == "declined"


async def test_a_providers_result_decides_a_gateway(api, engine, tenant):
    instance = await start(engine, routed("risk"), tenant)
    job = await api.take("risk")

    await api.act("complete", job, result="HIGH")

    assert job["kind"] == "provider"
    assert (await api.events(instance, "FLOW_NODE_FINISHED"))[-1]["flowNodeDefinitionId"] == "high"
