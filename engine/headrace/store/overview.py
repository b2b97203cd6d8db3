"""Reads across all definitions that leave their documents, which can be large, in the database."""

from pymongo.asynchronous.database import AsyncDatabase

from headrace.store.failures import translated
from headrace.store.queries import Query
from headrace.store.records import INSTANCES, VERSIONS, Document


async def tenants_in_use(database: AsyncDatabase[Document]) -> list[str]:
    with translated():
        found = [await database[it].distinct("tenantId", hint="list_idx") for it in (VERSIONS, INSTANCES)]
    return sorted({tenant for tenants in found for tenant in tenants if tenant})


async def version_headings(database: AsyncDatabase[Document], query: Query) -> list[Document]:
    """Highest version first."""
    fields = ["tenantId", "key", "version", "deployedAt"]
    with translated():
        rows = await database[VERSIONS].find(query.filter, fields, hint=query.hint).to_list()
    return sorted(rows, key=lambda row: -row["version"])


async def count_by_definition(database: AsyncDatabase[Document], query: Query) -> dict[str, int]:
    stages: list[Document] = [
        {"$match": query.filter},
        {"$group": {"_id": "$processDefinitionId", "count": {"$sum": 1}}},
    ]
    with translated():
        groups = await database[query.collection].aggregate(stages, hint=query.hint)
        return {it["_id"]: it["count"] async for it in groups}
