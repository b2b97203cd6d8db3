"""What MongoDB and its driver cost with no engine: majority transactions on collections with only `_id`."""

import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from pymongo import AsyncMongoClient
from pymongo.asynchronous.database import AsyncDatabase

from benchmarks.measuring import check, sustain
from benchmarks.processes import EVENTS, Json

GROUP = 64


@asynccontextmanager
async def bare_database(uri: str) -> AsyncIterator[AsyncDatabase[Json]]:
    async with AsyncMongoClient[Json](uri, w="majority") as client:
        await client.drop_database("bare")
        for name in "instances", "events":
            await client.bare.create_collection(name)
        yield client.bare


async def commit(database: AsyncDatabase[Json], size: int) -> None:
    now = datetime.now(UTC)
    common = {"processDefinitionId": str(uuid.uuid4()), "tenantId": "shop", "timestamp": now}
    instances = [
        {"_id": str(uuid.uuid4()), **common, "status": "COMPLETED", "variables": {"n": 3}}
        for _ in range(size)
    ]
    payload = {"flowNodeDefinitionId": "step1", "nodeExecutionStatus": "SUCCESS", "startedAt": now}
    events = [
        {"processInstanceId": instance["_id"], "sequence": sequence, **common, "payload": payload}
        for instance in instances
        for sequence in range(EVENTS)
    ]
    async with database.client.start_session() as session, await session.start_transaction():
        await database.instances.insert_many(instances, session=session)
        await database.events.insert_many(events, session=session)


async def four_commits_ms(uri: str, seconds: float) -> float:
    """The least that a start and three commit points can take: two round trips each."""
    async with bare_database(uri) as database:

        async def four(_: int) -> None:
            for _ in range(4):
                async with database.client.start_session() as session, await session.start_transaction():
                    await database.instances.insert_one({}, session=session)

        pace = await sustain(four, 1, seconds)
        check("Bare commits", await database.instances.count_documents({}), pace.done * 4)
    return pace.median_ms


async def instances_per_second(uri: str, seconds: float) -> float:
    async with bare_database(uri) as database:
        pace = await sustain(lambda _: commit(database, GROUP), 2, seconds)
        check("Bare events", await database.events.count_documents({}), pace.done * GROUP * EVENTS)
    return pace.per_second * GROUP
