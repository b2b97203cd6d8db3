"""A new primary answers majority reads from an old snapshot at first. Here it does so until it is let go."""

import asyncio
from datetime import timedelta

import pytest
from pymongo.errors import OperationFailure
from pymongo.read_concern import ReadConcern

from headrace.store.mongo.connection import connected
from headrace.store.mongo.store import MongoStore
from headrace.store.records import INSTANCES, ITEMS, TASKS
from tests.engine.kit import Rig, call, human, process
from tests.support import eventually, eventually_async
from tests.support.members import Member, direct, form_set


@pytest.fixture
def pair(tmp_path):
    """Gives a replica set's URI, and a client of its secondary."""
    with Member("a", "pair", tmp_path) as first, Member("b", "pair", tmp_path) as second:
        form_set([first, second], heartbeatIntervalMillis=200)
        eventually(second.is_ready)
        with direct((second if first.is_primary() else first).address) as secondary:
            yield f"mongodb://{first.address},{second.address}/headrace?replicaSet=pair", secondary


def steps_up(secondary):
    try:
        secondary.admin.command("replSetStepUp")
    except OperationFailure:  # It has yet to catch up.
        return False
    return eventually(lambda: secondary.admin.command("hello")["isWritablePrimary"])


async def test_a_new_primary_shows_an_engine_nothing_older_than_it_has_seen(pair):
    uri, secondary = pair
    async with connected(uri) as database:
        writer, reader = MongoStore(database), MongoStore(database)
        await writer.prepare()
        rig = Rig(writer)
        await rig.deploy(process("child", review=human("end")))
        each = call(
            "child", "end", collectionVariable="items", elementVariable="item", outputVariables=["ok"]
        )
        order = await rig.run(process(each=each), items=[{"line": 1}, {"line": 2}])
        row_ids = await database[ITEMS].distinct("_id")
        stale = secondary.headrace.get_collection(ITEMS, read_concern=ReadConcern("majority"))
        items = eventually(lambda: len(found := list(stale.find())) == 2 and found)
        secondary.admin.command("configureFailPoint", "disableSnapshotting", mode="alwaysOn")

        # A child's result takes the place of its item, and would be mistaken for it.
        child = await rig.get((await database[INSTANCES].find_one({"businessKey": "o-1#0"}))["_id"])
        await rig.answer(child, "review", variables={"ok": True})
        await rig.correlate("paid", ttl=timedelta(hours=1))
        version = await rig.deploy(process("later", review=human("end")))
        await rig.runtime.close(0)

        def reads(store):
            return [
                store.items(row_ids),
                store.instance(order.id),
                store.still_active([child.id]),
                store.events(child.id, 0, None),
                store.rows(TASKS, {}),
                store.version(version.id),
                store.message_buffer.oldest(None, ["paid"], rig.clock.now(), []),
            ]

        expected = await asyncio.gather(*reads(reader))
        eventually(lambda: steps_up(secondary))
        assert list(stale.find()) == items

        reading = [asyncio.create_task(it) for store in (writer, reader) for it in reads(store)]

        def have_arrived():
            waiting = secondary.admin.command(
                {"currentOp": 1, "command.readConcern.afterClusterTime": {"$exists": 1}}
            )
            return len(waiting["inprog"]) + sum(it.done() for it in reading) >= len(reading)

        await eventually_async(have_arrived)
        secondary.admin.command("configureFailPoint", "disableSnapshotting", mode="off")
        secondary.headrace.other.insert_one({})  # which moves the snapshot on

        assert await asyncio.gather(*reading) == expected * 2
