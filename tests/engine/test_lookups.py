import asyncio

import pytest

from headrace import Unavailable
from headrace.store.mongo.batch_loader import BatchLoader
from headrace.store.mongo.causality import CausalSessions
from tests.engine.kit import failing


def loader(rows):
    return BatchLoader(rows, CausalSessions(rows.database.client))


@pytest.fixture
async def rows(store):
    await store.database["rows"].insert_many({"_id": str(n), "n": n} for n in range(250))
    return store.database["rows"]


async def test_reads_at_once_share_queries_and_each_gets_its_own_row(rows):
    lookups = loader(rows)
    await rows.database.command("profile", 2)

    *found, again, missing = await asyncio.gather(*map(lookups.get, [*map(str, range(250)), "7", "none"]))

    assert ([row["n"] for row in found], again["n"], missing) == (list(range(250)), 7, None)
    assert await rows.database["system.profile"].count_documents({"command.find": "rows"}) == 3


async def test_large_rows_are_read_alone_and_after_the_small_ones(rows):
    await rows.update_many({"n": {"$lt": 3}}, {"$set": {"text": "x" * 1_000_000}})
    await rows.database.command("profile", 2)

    reads = [asyncio.create_task(it) for it in map(loader(rows).get, "01234")]
    found = [await it for it in asyncio.as_completed(reads)]

    assert [(row["n"], len(row.get("text", ""))) for row in found[:2]] == [(3, 0), (4, 0)]
    assert [(row["n"], len(row["text"])) for row in found[2:]] == [(n, 1_000_000) for n in range(3)]
    assert await rows.database["system.profile"].count_documents({"responseLength": {"$gt": 1_100_000}}) == 0


async def test_a_stuck_read_neither_answers_nor_holds_up_later_callers(rows, monkeypatch):
    lookups = loader(rows)
    read, has_read, may_answer = lookups._read, asyncio.Event(), asyncio.Event()

    async def slow(ids):
        found = await read(ids)
        if not has_read.is_set():
            has_read.set()
            await may_answer.wait()
        return found

    monkeypatch.setattr(lookups, "_read", slow)
    early = asyncio.create_task(lookups.get("1"))
    await has_read.wait()
    await rows.update_one({"_id": "1"}, {"$set": {"n": -1}})
    late = await lookups.get("1")
    may_answer.set()

    assert [(await early)["n"], late["n"]] == [1, -1]


@pytest.mark.parametrize("odd", ["\ud800", "x" * 20_000_000], ids=["surrogate", "huge"])
async def test_an_id_that_mongodb_would_refuse_spoils_no_other_read(rows, odd):
    assert await asyncio.gather(*map(loader(rows).get, [odd, "1"])) == [None, {"_id": "1", "n": 1}]


async def test_a_failure_or_a_cancelled_caller_ends_with_its_own_read(rig, rows):
    lookups = loader(rows)
    async with failing(rig, "find", "alwaysOn", errorCode=8):
        failed = await asyncio.gather(lookups.get("1"), lookups.get("2"), return_exceptions=True)
    assert list(map(type, failed)) == [Unavailable, Unavailable]

    leaving, staying = (asyncio.create_task(lookups.get("1")) for _ in range(2))
    asyncio.get_running_loop().call_soon(leaving.cancel)
    assert (await staying)["n"] == 1
