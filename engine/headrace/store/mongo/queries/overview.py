"""Summaries that leave the documents, which can be large, in the database."""

from collections.abc import Sequence

from pymongo.asynchronous.database import AsyncDatabase

from headrace.store.mongo.errors import translated
from headrace.store.mongo.queries.paging import Query
from headrace.store.records import INSTANCES, OUTBOX, VERSIONS, Document

_EVENTS_READ = 50_000


class Overview:
    """Lists tenants and versions, and sums up history."""

    def __init__(self, database: AsyncDatabase[Document]) -> None:
        self._database = database

    async def tenants_in_use(self) -> list[str]:
        with translated():
            found = [
                await self._database[it].distinct("tenantId", hint="list_idx") for it in (VERSIONS, INSTANCES)
            ]
        return sorted({tenant for tenants in found for tenant in tenants if tenant})

    async def version_headings(self, query: Query) -> list[Document]:
        """Returns the versions without their documents, highest first."""
        fields = ["tenantId", "key", "version", "deployedAt"]
        with translated():
            rows = await self._database[VERSIONS].find(query.filter, fields, hint=query.hint).to_list()
        return sorted(rows, key=lambda row: -row["version"])

    async def node_durations(self, definition_id: str, instance_ids: Sequence[str]) -> list[Document]:
        """Returns each node's `visits` in these instances, with their `mean` and `longest` milliseconds."""
        took = {"$subtract": ["$payload.finishedAt", "$payload.startedAt"]}
        stages: list[Document] = [
            {"$match": {"processInstanceId": {"$in": list(instance_ids)}}},
            {"$limit": _EVENTS_READ},
            {
                "$match": {
                    "eventType": "FLOW_NODE_FINISHED",
                    "processDefinitionId": definition_id,
                    "payload.nodeExecutionStatus": "SUCCESS",
                }
            },
            {
                "$group": {
                    "_id": "$payload.flowNodeDefinitionId",
                    "visits": {"$sum": 1},
                    "mean": {"$avg": took},
                    "longest": {"$max": took},
                }
            },
        ]
        with translated():
            return await (await self._database[OUTBOX].aggregate(stages)).to_list()

    async def task_completion(self, instance_id: str, task_id: str) -> Document | None:
        """Returns the payload of the event that completed a task."""
        event = {"eventType": "EXTERNAL_TASK_COMPLETED", "payload.externalTaskId": task_id}
        with translated():
            found = await self._database[OUTBOX].find_one({"processInstanceId": instance_id} | event)
        return found and found["payload"]
