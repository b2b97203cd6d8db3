"""What reaches MongoDB, and what happens when MongoDB misbehaves."""

import asyncio
import random
from contextlib import asynccontextmanager

import pytest
from msgspec.structs import replace
from pymongo.errors import OperationFailure

from headrace import Unavailable
from headrace.store.mongo.commit import group_commit, transaction
from headrace.store.mongo.commit.transaction import PendingCommit
from headrace.store.records import Change
from headrace.store.variable_index import term
from tests.engine.kit import failing, human, process
from tests.support import eventually_async


async def commits(rig):
    return (await rig.store.database.command("serverStatus"))["transactions"]["totalCommitted"]


async def test_commits_that_are_ready_together_share_transactions(rig):
    await rig.deploy(process(review=human("end")))
    before = await commits(rig)

    await asyncio.gather(*(rig.start("orders", business_key=f"o-{n}") for n in range(200)))

    assert await commits(rig) - before <= 4
    assert await rig.store.database["external_tasks"].count_documents({}) == 200


async def test_a_state_change_and_its_events_land_together_or_not_at_all(rig):
    order = await rig.run(process(review=human("end")))
    history = await rig.history(order.id)
    refuse = {"eventType": {"$ne": "PROCESS_INSTANCE_FINISHED"}}
    await rig.store.database.command("collMod", "outbox_events", validator=refuse)

    with pytest.raises(Unavailable):
        await rig.complete(order.tasks[0].id)

    assert (await rig.get(order.id), await rig.history(order.id)) == (order, history)
    assert await rig.store.database["external_tasks"].count_documents({}) == 1


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        ("commitTransaction", {"closeConnection": True}),
        ("commitTransaction", {"writeConcernError": {"code": 64, "errmsg": "waiting for replication"}}),
        ("commitTransaction", {"errorCode": 251}),
        ("bulkWrite", {"closeConnection": True}),
        ("bulkWrite", {"errorCode": 112}),
    ],
)
@pytest.mark.parametrize("together", [1, 5])
async def test_a_commit_that_stumbles_lands_exactly_once(rig, command, fault, together):
    orders = [await rig.run(process(review=human("end"))) for _ in range(together)]

    async with failing(rig, command, {"times": 2}, **fault):
        await asyncio.gather(*(rig.complete(order.tasks[0].id) for order in orders))

    for order in orders:
        assert await rig.finished(order, "review") == ["SUCCESS"]


async def test_a_commit_that_stays_unknown_is_not_reported_as_done(rig, monkeypatch):
    monkeypatch.setattr(transaction, "UNKNOWN_RESULT_SECONDS", 0)
    order = await rig.run(process(review=human("end")))

    async with failing(rig, "commitTransaction", "alwaysOn", closeConnection=True):
        with pytest.raises(Unavailable, match="may or may not"):
            await rig.complete(order.tasks[0].id)

    await rig.store.database.client.admin.command("killAllSessions", [])
    assert (await rig.complete(order.tasks[0].id)).status == "COMPLETED"


async def test_a_frozen_transaction_holds_up_only_its_own_instance(rig):
    stuck, *others = [await rig.run(process(review=human("end"))) for _ in range(12)]
    database = rig.store.database
    async with database.client.start_session() as session:
        await session.start_transaction()
        await database["process_instances"].update_one({"_id": stuck.id}, {"$set": {"x": 1}}, session=session)

        waiting = asyncio.ensure_future(rig.complete(stuck.tasks[0].id))
        done = await asyncio.gather(*(rig.complete(order.tasks[0].id) for order in others))
        assert ({order.status for order in done}, waiting.done()) == ({"COMPLETED"}, False)

    assert (await waiting).status == "COMPLETED"


@asynccontextmanager
async def all_locked(rig):
    async with rig.store.database.client.start_session() as session:
        await session.start_transaction()
        await rig.store.database["process_instances"].update_many({}, {"$set": {"x": 1}}, session=session)
        yield


async def test_many_conflicts_open_few_transactions(rig, monkeypatch):
    orders = [await rig.run(process(review=human("end"))) for _ in range(40)]
    running, counts = set(), []

    async def counted(database, sessions, members):
        running.add(members[0])
        counts.append(len(running))
        try:
            await transaction.transact(database, sessions, members)
        finally:
            running.remove(members[0])

    monkeypatch.setattr(group_commit, "transact", counted)
    async with all_locked(rig):
        waiting = asyncio.gather(*(rig.complete(order.tasks[0].id) for order in orders))
        await eventually_async(lambda: len(counts) > 3 * len(orders))

    assert {order.status for order in await waiting} == {"COMPLETED"}
    assert max(counts) <= 5


async def test_a_commit_that_times_out_before_its_retry_is_refused(rig, monkeypatch):
    order = await rig.run(process(review=human("end")))
    monkeypatch.setattr(group_commit, "DEADLINE_SECONDS", 0)
    monkeypatch.setattr(rig.store._commits, "_retrying", asyncio.Semaphore(0))
    monkeypatch.setattr(rig.store._commits, "_contended", {order.id})

    with pytest.raises(Unavailable, match="was not written"):
        await rig.complete(order.tasks[0].id)

    assert await rig.get(order.id) == order


def transact(rig, members):
    return transaction.transact(rig.store.database, rig.store._sessions, members)


def renamed(instance, name):
    after = replace(instance, business_key=name, commit_ids=(*instance.commit_ids, name))
    return PendingCommit.of([Change(instance, after, [], [])], [])


async def stored_orders(rig, count):
    return [await rig.store.instance((await rig.run(process(review=human("end")))).id) for _ in range(count)]


async def names(rig, *instances):
    return [(await rig.store.instance(instance.id)).business_key for instance in instances]


async def test_a_group_commits_only_the_first_change_of_each_latest_state(rig):
    overtaken, contested, quiet = await stored_orders(rig, 3)
    await transact(rig, [renamed(overtaken, "earlier")])
    group = [
        renamed(overtaken, "late"),
        renamed(contested, "first"),
        renamed(contested, "second"),
        renamed(quiet, "only"),
    ]

    await transact(rig, group)

    assert [member.lost for member in group] == [(overtaken.id,), (), (contested.id,), ()]
    assert await names(rig, overtaken, contested, quiet) == ["earlier", "first", "only"]


async def test_a_commit_between_a_groups_read_and_its_writes_is_not_overwritten(rig, monkeypatch):
    raced, quiet = await stored_orders(rig, 2)
    judge = transaction._mark_stale

    async def judge_then_lose(database, session, members):
        await judge(database, session, members)
        await transact(rig, [renamed(raced, "rival")])

    monkeypatch.setattr(transaction, "_mark_stale", judge_then_lose)
    with pytest.raises(OperationFailure) as refusal:
        await transact(rig, [renamed(raced, "late"), renamed(quiet, "late")])

    assert refusal.value.code == transaction.WRITE_CONFLICT
    assert await names(rig, raced, quiet) == ["rival", quiet.business_key]


async def test_a_large_variable_that_stays_the_same_is_not_sent_again(rig):
    order = await rig.run(process(review=human("end")), n=0, scan="x" * 1_000_000)

    async def received():
        return (await rig.store.database.command("serverStatus"))["network"]["bytesIn"]

    before = await received()
    await rig.set_variables(order.id, {"n": 1, "added": True})

    assert await received() - before < 100_000
    assert (await rig.get(order.id)).variables == {"n": 1, "scan": "x" * 1_000_000, "added": True}


async def test_variables_are_stored_and_found_as_they_were_set_by_either_replica(rig, rival):
    order, expected, chance = await rig.run(process(review=human("end"))), {}, random.Random(1)
    names = [f"v{number}" for number in range(60)]

    for step in range(60):
        engine, chosen = chance.choice([rig, rival]), chance.sample(names, chance.choice([1, 3, 12, 40]))
        if chance.random() < 0.3:
            await engine.unset_variables(order.id, chosen)
            expected = {name: value for name, value in expected.items() if name not in chosen}
        else:
            await engine.set_variables(order.id, dict.fromkeys(chosen, step))
            expected |= dict.fromkeys(chosen, step)
        stored = await rig.store.database["process_instances"].find_one({"_id": order.id})
        assert [(it["name"], it["term"]) for it in stored["variables"]] == [
            (name, term(name, str(value))) for name, value in expected.items()
        ]
