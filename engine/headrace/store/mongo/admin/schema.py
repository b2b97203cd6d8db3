"""The database's format version, collections and indexes."""

import asyncio
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

from pymongo import IndexModel, ReturnDocument
from pymongo.asynchronous.collection import AsyncCollection
from pymongo.asynchronous.database import AsyncDatabase
from pymongo.errors import CollectionInvalid

from headrace.common.errors import Conflict
from headrace.store.codec import FLAG_PATTERNS
from headrace.store.mongo.admin.index_builds import build_indexes
from headrace.store.records import (
    BUSINESS_KEYS,
    ERASURES,
    FORMAT_VERSION,
    HEARTBEATS,
    INCIDENTS,
    INSTANCES,
    ITEMS,
    JOBS,
    KEYS,
    MESSAGES,
    MIGRATIONS,
    OPERATION_FAILURES,
    OPERATION_PAGES,
    OPERATIONS,
    OUTBOX,
    QUEUE_NOTICES,
    RECEIPTS,
    RELAY_HOLDS,
    RUNS,
    SIGNALS,
    SLOT_POOLS,
    SLOTS,
    START_EVENTS,
    SUBSCRIPTIONS,
    TASKS,
    VERSIONS,
    Document,
)

_NOTICES_BYTES = 2**22
_NOTICES = 2_000
_FLAGGED_AT_ONCE = 1_000


def _index(name: str, *fields: str, only: Document | None = None) -> IndexModel:
    return IndexModel(list(fields), name=name, **({"partialFilterExpression": only} if only else {}))


# Unlike $exists, this is judged in the index.
ANY_DATE: Document = {"$gte": datetime.min.replace(tzinfo=UTC)}
_PRESENT = {"$exists": True}
_ASSIGNED = {"assignee": _PRESENT}
_ENDED = {"endedAt": ANY_DATE}
_FLAGGED = {"flags": {"$gt": ""}}
_TASK_PLACE = ("tenantId", "type", "processDefinitionId", "taskDefinitionId")
_UNMATCHED = _index("unmatched_idx", "unmatched", only={"unmatched": True})
_EXPIRING = IndexModel("expiresAt", name="expiry_idx", expireAfterSeconds=0, sparse=True)

INDEXES: dict[str, list[IndexModel]] = {
    INSTANCES: [
        _index("declared_idx", "tenantId", "resource.name", only={"resource": _PRESENT, "status": "ACTIVE"}),
        _index("list_idx", "tenantId", "processDefinitionId", "status", "startedAt", "_id"),
        _index("ended_idx", "tenantId", "processDefinitionId", "status", "endedAt", "_id", only=_ENDED),
        _index("business_key_idx", "businessKey"),
        # Every variable has an entry, so this has only short fields that never change.
        _index("value_idx", "variables.term", "tenantId", "startedAt"),
        _index("parent_idx", "parentInstanceId", only={"parentInstanceId": _PRESENT}),
        _index("resource_idx", "resource.name", only={"resource.name": _PRESENT}),
        _index("schedule_idx", "scheduleId", "_id", only={"scheduleId": _PRESENT, "status": "ACTIVE"}),
        # An instance that has ended has no active node, and so no entry.
        _index(
            "node_idx",
            "activeNodes",
            "processDefinitionId",
            "tenantId",
            "startedAt",
            "_id",
            only={"activeNodes": {"$gt": ""}},
        ),
        _index("flag_idx", "flags", "tenantId", "processDefinitionId", "startedAt", "_id", only=_FLAGGED),
    ],
    OUTBOX: [
        _index("proc_inst_timestamp_idx", "processInstanceId", "timestamp"),
        _index("proc_def_idx", "processDefinitionId"),
        _index("relay_status_timestamp_idx", "relayStatus", "timestamp"),
    ],
    RELAY_HOLDS: [_index("retry_idx", "retryAt"), _index("event_idx", "eventId")],
    JOBS: [_index("queue_idx", "queue", "due")],
    TASKS: [
        _index(
            "correlation_idx", "correlationKey", "tenantId", "createdAt", only={"correlationKey": _PRESENT}
        ),
        _UNMATCHED,
        _index("list_idx", *_TASK_PLACE, "createdAt", "_id"),
        _index("due_list_idx", *_TASK_PLACE, "dueAt", "_id", only={"dueAt": _PRESENT}),
        _index("assignee_list_idx", "assignee", *_TASK_PLACE, "createdAt", "_id", only=_ASSIGNED),
        _index(
            "assignee_due_idx", "assignee", *_TASK_PLACE, "dueAt", "_id", only=_ASSIGNED | {"dueAt": _PRESENT}
        ),
    ],
    MESSAGES: [
        _index("address_idx", "correlationKey", "tenantId", "createdAt"),
        IndexModel("expiresAt", name="message_ttl_idx", expireAfterSeconds=0),
        _UNMATCHED,
    ],
    RECEIPTS: [_EXPIRING],
    HEARTBEATS: [_EXPIRING],
    BUSINESS_KEYS: [],
    START_EVENTS: [_index("signal_idx", "signal", "tenantId", "_id", only={"signal": _PRESENT})],
    SIGNALS: [],
    SUBSCRIPTIONS: [_index("signal_idx", "signal", "tenantId", "_id")],
    SLOTS: [_index("pool_idx", "pool", "held", "since", "_id")],
    MIGRATIONS: [],
    OPERATIONS: [_EXPIRING, _index("running_idx", "state", only={"state": "RUNNING"})],
    OPERATION_PAGES: [_EXPIRING],
    OPERATION_FAILURES: [_EXPIRING, _index("instance_idx", "processInstanceId")],
    ERASURES: [],
    SLOT_POOLS: [_EXPIRING],
    INCIDENTS: [
        _index(
            "list_idx",
            "tenantId",
            "status",
            "processDefinitionId",
            "taskDefinitionId",
            "type",
            "createdAt",
            "_id",
        )
    ],
    ITEMS: [],
    RUNS: [],
    KEYS: [],
    VERSIONS: [_index("list_idx", "tenantId", "key", "version", "_id")],
}
# Only the first release builds and uses these.
_SUPERSEDED = {INSTANCES: "variable_idx", TASKS: "assignee_idx"}


@cache
def index_fields(collection: str, index: str) -> tuple[str, ...]:
    if index == "_id_":
        return ("_id",)
    [model] = (it.document for it in INDEXES[collection] if it.document["name"] == index)
    return tuple(model["key"])


async def prepare(database: AsyncDatabase[Document]) -> int:
    """Creates what is missing, and returns the format. Any number of replicas may run it at once.

    An existing database keeps its format until `finish_upgrade`. A new one begins at the latest.
    """
    marker = await database["meta"].find_one_and_update(
        {"_id": "format"},
        {"$setOnInsert": {"version": FORMAT_VERSION, "flagged": True}},
        upsert=True,
        return_document=ReturnDocument.AFTER,
    )
    assert marker is not None
    if marker["version"] > FORMAT_VERSION:
        raise Conflict(
            f'The database "{database.name}" has format {marker["version"]}, and this release of Headrace '
            f"reads up to format {FORMAT_VERSION}. Upgrade Headrace."
        )
    with suppress(CollectionInvalid):
        await database.create_collection(QUEUE_NOTICES, capped=True, size=_NOTICES_BYTES, max=_NOTICES)
    await asyncio.gather(*(_prepare_collection(database, name) for name in INDEXES))
    return int(marker["version"])


async def stored_format(database: AsyncDatabase[Document]) -> int:
    marker = await database["meta"].find_one({"_id": "format"})
    return int(marker["version"]) if marker else FORMAT_VERSION


async def is_flagged(database: AsyncDatabase[Document]) -> bool:
    """Says whether every instance has its `flags`, which the first release does not set."""
    return (
        await database["meta"].find_one({"_id": "format", "version": {"$gt": 1}, "flagged": True}) is not None
    )


async def finish_upgrade(database: AsyncDatabase[Document]) -> None:
    """Sets the latest format. That comes last, so that a run that was cut short is repeated in full."""
    await _add_flags(database[INSTANCES])
    for collection, index in _SUPERSEDED.items():
        if index in await database[collection].index_information():
            await database[collection].drop_index(index)
    finished = {"$max": {"version": FORMAT_VERSION}, "$set": {"flagged": True}}
    await database["meta"].update_one({"_id": "format"}, finished)


async def _add_flags(instances: AsyncCollection[Document]) -> None:
    """Sets the flags that the first release left out, a range of ids at a time, since each call is timed."""
    ids: Document = {"$gt": ""}
    while True:
        last = await instances.find_one({"_id": ids}, ["_id"], sort=[("_id", 1)], skip=_FLAGGED_AT_ONCE - 1)
        within = ids | {"$lte": last["_id"]} if last else ids
        for flag, (status, pattern) in FLAG_PATTERNS.items():
            holds = {"_id": within, "status": status.value, "state": re.compile(pattern)}
            await instances.update_many(holds, {"$addToSet": {"flags": flag}}, hint="_id_")
        if last is None:
            return
        ids = {"$gt": last["_id"]}


async def _prepare_collection(database: AsyncDatabase[Document], name: str) -> None:
    # Created ahead, since transactions that create a collection conflict with each other.
    if INDEXES[name]:
        await build_indexes(database[name], INDEXES[name])
    else:
        with suppress(CollectionInvalid):
            await database.create_collection(name)
