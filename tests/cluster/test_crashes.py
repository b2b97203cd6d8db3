"""Programs that are killed, stopped, cut off or doubled."""

import asyncio
import random
from collections import Counter

import aiohttp
import pytest

from headrace import Engine
from headrace_operator.local.child import answers
from tests.cluster.kit import APPROVED, Tenant, definition, holding, human, instance, job, node, running
from tests.support import eventually, eventually_async, private_mongod

ORDER = {
    "split": node("PARALLEL_GATEWAY", "stock", "credit", targetJoinId="join"),
    "stock": job("check", "join"),
    "credit": job("check", "join"),
    "join": node("JOIN_GATEWAY", "pause", sourceSplitId="split"),
    "pause": node("TIMER_TASK", "review", providerType="STATIC", staticValue="PT0.2S"),
    "review": human("ship"),
    "ship": job("ship", "done"),
}
BUSY, STANDING_BY = "is at work", "stands by"


async def work(url, namespace):
    """A remote worker that outlasts its engine."""
    async with aiohttp.ClientSession(f"{url}/api/v1/", headers={"X-Tenant-Id": namespace}) as session:
        wanted = {"names": ["check", "ship"], "max": 5, "leaseSeconds": 3, "waitSeconds": 1}
        while True:
            try:
                async with session.post("jobs/fetch", json=wanted, raise_for_status=True) as fetched:
                    jobs = await fetched.json()
                for taken in jobs:
                    done = await session.post(f"jobs/{taken['id']}/complete", json={"token": taken["token"]})
                    done.release()
            except aiohttp.ClientError:
                await asyncio.sleep(0.1)


@pytest.mark.parametrize("victim", ["operator", "sidecar", "serve"])
async def test_after_kills_every_status_converges_and_nothing_has_happened_twice(unserved, victim):
    tenant, chance, rounds, batch = unserved, random.Random(victim), 4, 15

    def crash_in_each_round(program):
        for turn in range(rounds):
            events = tenant.database.outbox_events
            # The kill lands after a random share of this round's events, wherever the programs then are.
            mark = events.estimated_document_count() + chance.randrange(1, 8 * batch)
            orders = [instance(f"order-{turn}-{index}", completions=APPROVED) for index in range(batch)]
            applying = loop.run_in_executor(None, tenant.apply, definition(nodes=ORDER), *orders)
            eventually(
                lambda mark=mark, events=events: events.estimated_document_count() >= mark, interval=0.002
            )
            program.restart()
            eventually(applying.done)

    loop = asyncio.get_running_loop()
    with running(tenant.cluster, tenant.mongodb_uri, ("operator", "sidecar", "serve")) as programs:
        worker = asyncio.create_task(work(programs.serve.url, tenant.namespace))
        try:
            await asyncio.to_thread(crash_in_each_round, getattr(programs, victim))
            await eventually_async(
                lambda: asyncio.to_thread(
                    lambda: Counter(it["status"].get("phase") for it in tenant.all().values())
                ),
                equals={"Completed": rounds * batch},
                timeout=90,
                interval=0.3,
            )
        finally:
            worker.cancel()

    stored = tenant.stored()
    assert stored == {it["status"]["instanceId"]: "COMPLETED" for it in tenant.all().values()}
    assert len(stored) == rounds * batch
    async with Engine.connect(tenant.mongodb_uri) as engine:
        for instance_id in stored:
            history = await engine.history(instance_id)
            assert [entry["sequence"] for entry in history] == list(range(1, len(history) + 1))
            finished = [it["payload"] for it in history if it["eventType"] == "FLOW_NODE_FINISHED"]
            assert sorted(it["flowNodeDefinitionId"] for it in finished) == sorted([*ORDER, "start", "done"])


def test_a_large_definition_is_deployed_once_and_idle_resources_are_never_written(unserved):
    tenant = unserved
    nodes = {f"step{index}": human(f"step{index + 1}", description="x" * 2_000) for index in range(300)}
    large = definition("large", nodes | {"step300": human("done")})
    assert len(str(large)) > 600 * 1024

    def writes():
        metrics = tenant.kubectl("get", "--raw", "/metrics").splitlines()
        ours = [it for it in metrics if it.startswith("apiserver_request_total") and "headrace.io" in it]
        assert ours
        return [it for it in ours if not any(f'verb="{verb}"' in it for verb in ("GET", "LIST", "WATCH"))]

    def reads_of_runs():
        return tenant.database.client.admin.command("top")["totals"][f"{tenant.database.name}.runs"][
            "queries"
        ]["count"]

    with running(tenant.cluster, tenant.mongodb_uri, HEADRACE_RESYNC_SECONDS=0.3) as programs:
        tenant.apply(large, instance("waiting", "large"), instance("pending", "absent"), server_side=True)
        tenant.apply(definition(outputs=["total"]), instance(variables={"total": 1.0}, completions=APPROVED))
        tenant.until("waiting", phase="Running")
        tenant.until("pending", phase="Pending")
        tenant.until(phase="Completed")
        tenant.deployed()
        deployed = tenant.deployed("large", version=1)
        before = writes()

        for program in (programs.operator, programs.sidecar):
            program.restart()
        resynced = reads_of_runs() + 60
        eventually(lambda: reads_of_runs() > resynced)

        assert writes() == before
    tenant.deployed("large", version=1, definitionId=deployed["definitionId"])
    assert "annotations" not in tenant.get("large", "procdef")["metadata"]


def test_what_changed_while_the_operator_was_down_is_found_at_its_start(unserved):
    tenant = unserved
    with running(tenant.cluster, tenant.mongodb_uri) as programs:
        deleted, replaced = tenant.start(), tenant.start("replaced")
        orphan = tenant.start("orphan", deletionPolicy="Orphan")
        tenant.start("approved")
        programs.operator.kill()
        tenant.kubectl("delete", "procinst", "claim", "replaced", "orphan")
        tenant.kubectl("delete", "procdef", "expense")
        tenant.apply(instance("replaced", runId="2"))
        tenant.approve("approved")
        approved = tenant.get("approved")["status"]
        assert approved["observedGeneration"] == 1

        programs.operator.start()

        tenant.until("approved", phase="Completed")
        tenant.until("replaced", reason="DefinitionNotFound")
        expected = {
            deleted: "CANCELLED",
            replaced: "CANCELLED",
            orphan: "ACTIVE",
            approved["instanceId"]: "COMPLETED",
        }
        eventually(tenant.stored, equals=expected)


def test_what_was_applied_while_mongodb_was_down_is_done_when_it_returns(cluster, namespace):
    with (
        private_mongod() as mongod,
        Tenant(cluster, namespace, f"{mongod.uri}/outage") as tenant,
        running(cluster, tenant.mongodb_uri) as programs,
    ):
        tenant.start()
        mongod.kill()
        tenant.approve()
        tenant.apply(instance("later"))
        for program in vars(programs).values():
            eventually(program.is_ready, equals=False)
            assert answers(f"{program.url}/healthz")

        mongod.start()

        tenant.until(phase="Completed")
        tenant.until("later", phase="Running")


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_one_replica_is_busy_and_the_other_takes_over(unserved, ending):
    tenant = unserved
    with (
        running(tenant.cluster, tenant.mongodb_uri) as first,
        running(tenant.cluster, tenant.mongodb_uri) as second,
    ):
        tenant.start()
        for busy, spare in zip(vars(first).values(), vars(second).values(), strict=True):
            assert BUSY in busy.log
            assert STANDING_BY in spare.log
            assert BUSY not in spare.log
            assert getattr(busy, ending)() in (0, None)
            assert "Traceback" not in busy.log

        tenant.approve()

        assert "Succeeded" in holding(tenant.until(phase="Completed"))
