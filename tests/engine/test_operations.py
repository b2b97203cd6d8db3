"""Operations on many instances, and erasure."""

import pytest
from bson import encode
from msgspec.structs import astuple

from headrace import Conflict, NotFound
from headrace.operations import bulk
from headrace.operations.service import Operations
from headrace.runtime import actions
from headrace.store.mongo.queries.instance_filter import InstanceFilter
from tests.engine.kit import attempts, call, human, process, raises, task

ACTIVE = InstanceFilter(definition_keys={"orders"}, statuses=["ACTIVE"])
MARKER = "a-customer-who-left"


@pytest.fixture
def operations(rig, monkeypatch):
    monkeypatch.setattr(bulk, "PAGE", 4)
    return Operations(rig.runtime)


async def started(rig, count, document=None):
    await rig.deploy(document or process(draft=human("review"), review=human()))
    return [await rig.start("orders", business_key=f"o-{number}") for number in range(count)]


async def finished(operations, operation=None):
    while await operations.step():
        pass
    return operation and await operations.bulk.get(operation.id)


def counts(operation):
    return operation.state, operation.total, operation.succeeded, operation.failed, operation.skipped


async def test_it_acts_on_those_that_existed_and_still_match_and_lists_the_failures(rig, operations):
    ended, moved_on, *others = await started(rig, 10)
    operation = await operations.start(actions.SkipAction(node="draft"), ACTIVE, actor="clerk")
    await rig.cancel(ended.id)
    await rig.answer(moved_on, "draft")
    later = await rig.start("orders", business_key="later")

    assert counts(await finished(operations, operation)) == ("DONE", 10, 8, 1, 1)
    assert [astuple(it) for it in await operations.bulk.failures(operation.id, page=0, size=10)] == [
        (moved_on.id, 'No token is at "draft". The instance is at "review".')
    ]
    assert [(await rig.get(it.id)).active_nodes for it in (*others, later)] == [["review"]] * 8 + [["draft"]]


@pytest.mark.parametrize(
    ("action", "event"),
    [
        (actions.MoveAction(source="draft", target="draft"), "TOKEN_MOVED"),
        (actions.SkipAction(node="draft"), "NODE_SKIPPED"),
        (actions.CancelAction(), "PROCESS_INSTANCE_FINISHED"),
    ],
)
async def test_a_page_that_is_done_again_after_a_crash_acts_once(rig, operations, monkeypatch, action, event):
    orders = await started(rig, 6)
    operation = await operations.start(action, ACTIVE, actor="clerk")
    with monkeypatch.context() as crash:
        crash.setattr(rig.store.operations, "advance", None)
        assert not await operations.step()

    assert counts(await finished(operations, operation)) == ("DONE", 6, 6, 0, 0)
    assert [[it["actorId"] for it in await rig.events(order, event)] for order in orders] == [["clerk"]] * 6


async def test_an_instance_that_stops_matching_just_before_its_turn_is_left_alone(
    rig, operations, monkeypatch
):
    [order] = await started(rig, 1)
    operation = await operations.start(
        actions.CancelAction(), InstanceFilter(active_node="draft"), actor=None
    )
    revisions = rig.store.operations.revisions

    async def overtaken(query, ids):
        if found := await revisions(query, ids):
            await rig.answer(order, "draft")
        return found

    monkeypatch.setattr(rig.store.operations, "revisions", overtaken)

    assert counts(await finished(operations, operation)) == ("DONE", 1, 0, 0, 1)
    assert (await rig.get(order.id)).status == "ACTIVE"


async def test_a_stopped_operation_does_no_further_page(rig, operations):
    orders = await started(rig, 10)
    operation = await operations.start(actions.SuspendAction(), ACTIVE, actor=None)
    await operations.step()

    await operations.bulk.stop(operation.id)

    assert counts(await finished(operations, operation)) == ("STOPPED", 10, 4, 0, 0)
    assert sum([(await rig.get(it.id)).suspended for it in orders]) == 4


async def test_a_dry_run_judges_a_definition_that_is_not_deployed(rig, operations):
    fits, stuck = await started(rig, 2)
    await rig.answer(fits, "draft")
    candidate = process(check=human()) | {"migration": {"nodes": {"review": "check"}}}

    operation = await operations.start(
        actions.MigrateAction(definition=candidate), ACTIVE, actor=None, dry_run=True
    )

    assert counts(await finished(operations, operation)) == ("DONE", 2, 1, 1, 0)
    assert [it.instance_id for it in await operations.bulk.failures(operation.id, page=0, size=10)] == [
        stuck.id
    ]
    assert (await rig.get(fits.id)).definition_version == 1
    assert await rig.store.database.process_definitions.count_documents({}) == 1


async def holders_of(database, text):
    names = await database.list_collection_names()
    found = [
        (name, encode(it, codec_options=database.codec_options))
        for name in names
        async for it in database[name].find()
    ]
    return {name for name, stored in found if text.encode() in stored}


async def customer(rig):
    rig.handle("broken", raises(OSError(f"No account for {MARKER}")))
    await rig.deploy(process("leaf", pay=task("broken", retryPolicy=attempts(1))))
    await rig.deploy(process("middle", ask=call("leaf")))
    await rig.deploy(process(each=call("middle", collection="names", elementVariable="name")))
    order = await rig.start(
        "orders", business_key=MARKER, variables={"names": [MARKER] * 3}, idempotency_key="once"
    )
    return await rig.settle(order)


async def test_after_an_erasure_no_collection_holds_the_customer(rig, operations):
    order = await customer(rig)
    assert await holders_of(rig.store.database, MARKER) == {
        "process_instances",
        "outbox_events",
        "incidents",
        "call_items",
    }
    await rig.settle(await rig.cancel(order.id))
    bystander = await rig.start("orders", business_key="another", variables={"names": []})

    operation = await operations.start(
        actions.EraseAction(), InstanceFilter(business_keys=[MARKER]), actor="officer"
    )
    assert counts(await finished(operations, operation)) == ("DONE", 1, 1, 0, 0)

    assert await holders_of(rig.store.database, MARKER) == set()
    assert [(it["eventType"], it["actorId"]) for it in await rig.history(order.id)] == [
        ("PROCESS_INSTANCE_ERASED", "officer")
    ]
    assert (await rig.get(bystander.id)).business_key == "another"
    again = await rig.start(
        "orders", business_key=MARKER, variables={"names": [MARKER] * 3}, idempotency_key="once"
    )
    assert (again.id, again.status) == (order.id, "CANCELLED")
    with pytest.raises(NotFound):
        await operations.erase(order.id, actor=None)


async def test_an_erasure_waits_for_the_parent_and_every_descendant(rig, operations):
    order = await customer(rig)
    child = await rig.store.database.process_instances.find_one({"parentInstanceId": order.id})
    with pytest.raises(Conflict, match="is still active"):
        await operations.erase(order.id, actor=None)

    await rig.settle(await rig.cancel(child["_id"]))

    with pytest.raises(Conflict, match=f"Its parent {order.id} is still active"):
        await operations.erase(child["_id"], actor=None)


async def test_the_events_of_an_instance_that_has_expired_can_be_erased(rig, operations):
    await rig.deploy(process(review=human()))
    order = await rig.cancel((await rig.start("orders", business_key=MARKER)).id)
    await rig.store.database.process_instances.delete_one({"_id": order.id})

    await operations.erase(order.id, actor=None)
    await finished(operations)

    assert await holders_of(rig.store.database, MARKER) == set()
