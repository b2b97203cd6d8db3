"""How far a definition's instances have got in following it to its latest version."""

from dataclasses import replace
from datetime import timedelta

from headrace.common.replies.definitions import BlockedReply, MigrationReply
from headrace.interpreter.state import Status
from headrace.runtime.version_history import VersionHistory
from headrace.store import codec
from headrace.store.mongo.queries.instance_filter import InstanceFilter
from headrace.store.mongo.store import MongoStore
from headrace.store.records import INSTANCES, MIGRATIONS, VERSIONS


async def migration_progress(store: MongoStore, tenant: str | None, key: str) -> MigrationReply | None:
    """Returns None unless the process has the strategy LATEST."""
    if (row := await store.row(MIGRATIONS, codec.key_id(tenant, key))) is None:
        return None
    *older, latest = [it.id for it in (await VersionHistory.read(store, tenant, key)).versions]
    queries, wanted = store.queries, InstanceFilter(tenants=None if tenant is None else [tenant])
    [deployed] = await queries.rows(VERSIONS, [latest], ["deployedAt"])
    before = deployed["deployedAt"] - timedelta(milliseconds=1)
    migrated = await queries.count(
        await queries.instances(replace(wanted, definition_ids=[latest], started_before=before))
    )
    left = replace(wanted, definition_ids=older, statuses=[Status.ACTIVE.value])
    remaining = await queries.count(await queries.instances(left))
    messages = dict(row["blocked"])
    listed = await queries.rows(INSTANCES, list(messages), ["businessKey", "status", "processDefinitionId"])
    blocked = [
        BlockedReply(instance_id=it["_id"], business_key=it["businessKey"], message=messages[it["_id"]])
        for it in listed
        if it["status"] == Status.ACTIVE and it["processDefinitionId"] != latest
    ]
    count = min(row["blockedCount"] - (len(messages) - len(blocked)), remaining)
    return MigrationReply(remaining=remaining, migrated=migrated, blocked=blocked, blocked_count=count)
