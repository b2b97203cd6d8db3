"""The store through mongos."""

import asyncio
from datetime import UTC, datetime
from pathlib import Path

import pytest

from headrace.scenarios.runner import Runner
from headrace.store import abandoned
from headrace.store.bell import Bell
from headrace.store.mongo import MongoStore
from headrace.store.records import Queue
from headrace.store.schema import INDEXES
from tests.support import eventually_async


@pytest.mark.timeout(900)
async def test_the_conformance_suite_passes_on_two_shards(store, conformance):
    async def emptied():
        await asyncio.gather(*(store.database[name].delete_many({}) for name in INDEXES))
        return MongoStore(store.database)

    files = sorted((conformance / "scenarios").glob("*.yaml"))
    results = [it async for it in Runner(emptied).run(files)]
    print(f"{len(results)} scenarios")
    assert len(results) >= len(files) > 0
    assert [(it.name, it.failure) for it in results if it.failure] == []


def test_the_page_gives_every_collection_a_key_or_a_reason():
    page = (Path(__file__).parents[2] / "docs" / "sharding.md").read_text()
    assert [name for name in INDEXES if f"`{name}`" not in page and f'.{name}"' not in page] == []


async def test_an_abandoned_transaction_is_aborted_on_every_shard(store, monkeypatch):
    monkeypatch.setattr(abandoned, "IDLE_SECONDS", 0)
    runs, rows = store.database.runs, [{"_id": f"run-{number}"} for number in range(20)]
    async with store.database.client.start_session() as session:
        await session.start_transaction()
        await runs.insert_many(rows, session=session)
        await store.abort_abandoned()
        async with asyncio.timeout(20):  # MongoDB alone would hold these for a minute.
            await runs.insert_many(rows)
    assert await runs.count_documents({}) == len(rows)


async def test_the_bell_is_heard_through_mongos(store):
    opened, heard = asyncio.Event(), []
    listening = asyncio.create_task(Bell(store.database).listen(opened.set, lambda *it: heard.append(it)))
    try:
        await eventually_async(opened.is_set)
        queue, due = Queue("ship", "shop"), datetime(2030, 1, 1, tzinfo=UTC)
        Bell(store.database).ring(queue.text, due)
        await eventually_async(lambda: heard, equals=[(queue, due)])
    finally:
        listening.cancel()
