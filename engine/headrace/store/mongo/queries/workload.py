"""How much work is waiting, read from indexes alone and with a bound on every count."""

from dataclasses import dataclass
from datetime import datetime

import pymongo
from pymongo.asynchronous.database import AsyncDatabase

from headrace.store.mongo.errors import translated
from headrace.store.mongo.queries.conditions import NO_TEXT, in_tenants
from headrace.store.mongo.queries.instance_filter import InstanceFilter
from headrace.store.mongo.queries.search import Queries
from headrace.store.records import INCIDENTS, INSTANCES, JOBS, TASKS, Document, Queue

COUNT_CAP = 100_000
QUEUE_CAP = 200
_SECONDS = 10

# A queue is the JSON text of [name, tenant], and that of the engine's own work has no name.
_NAMED: Document = {"$gte": '["', "$lt": "[#"}
_WAKEUPS: Document = {"$gte": "[n", "$lt": "[o"}
_ANY_TENANT = in_tenants(None)


@dataclass(frozen=True, slots=True)
class QueueBacklog:
    count: int
    seconds: float  # since the oldest fell due


@dataclass(frozen=True, slots=True)
class Workload:
    tasks: int
    overdue_tasks: int
    overdue_instances: int
    incidents: int
    overdue_seconds: float
    jobs: dict[Queue, QueueBacklog]  # of the queues that have waited longest
    other_jobs: QueueBacklog | None


async def read_workload(database: AsyncDatabase[Document], now: datetime, queries: Queries) -> Workload:
    async def count(collection: str, index: str, match: Document) -> int:
        return await database[collection].count_documents(match, hint=index, limit=COUNT_CAP)

    async def count_due(queues: object) -> int:
        return await count(JOBS, "queue_idx", {"queue": queues, "due": {"$lte": now}})

    async def longest_waits(queues: Document, limit: int) -> list[tuple[str, float]]:
        # In this shape MongoDB reads one index entry per queue.
        heads: list[Document] = [
            {"$match": {"queue": queues}},
            {"$sort": {"queue": 1, "due": 1}},
            {"$group": {"_id": "$queue", "due": {"$first": "$due"}}},
            {"$match": {"due": {"$lte": now}}},
            {"$sort": {"due": 1}},
            {"$limit": limit},
        ]
        rows = await database[JOBS].aggregate(heads)
        return [(row["_id"], (now - row["due"]).total_seconds()) async for row in rows]

    with translated(), pymongo.timeout(_SECONDS):
        waits = await longest_waits(_NAMED, QUEUE_CAP + 1)
        listed, others = dict(waits[:QUEUE_CAP]), None
        if len(waits) > QUEUE_CAP:
            others = QueueBacklog(await count_due(_NAMED | {"$nin": list(listed)}), waits[-1][1])
        late = await queries.instances(InstanceFilter(statuses=["ACTIVE"], overdue=True, as_of=now))
        return Workload(
            tasks=await count(TASKS, "list_idx", _ANY_TENANT | {"type": NO_TEXT}),
            overdue_tasks=await count(TASKS, "due_list_idx", _ANY_TENANT | {"dueAt": {"$lt": now}}),
            overdue_instances=await count(INSTANCES, late.hint, late.filter),
            incidents=await count(INCIDENTS, "list_idx", _ANY_TENANT | {"status": "OPEN"}),
            overdue_seconds=max((wait for _, wait in await longest_waits(_WAKEUPS, 1)), default=0),
            jobs={
                Queue.of(queue): QueueBacklog(await count_due(queue), wait) for queue, wait in listed.items()
            },
            other_jobs=others,
        )
