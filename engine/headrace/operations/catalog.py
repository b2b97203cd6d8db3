"""Lists the deployed processes, with how many instances each version has."""

from headrace.common.replies.definitions import ProcessReply, VersionReply
from headrace.operations.migration_status import migration_progress
from headrace.store.mongo.queries.conditions import Among
from headrace.store.mongo.queries.instance_filter import InstanceFilter
from headrace.store.mongo.store import MongoStore


async def list_processes(store: MongoStore, tenants: Among, key: str | None = None) -> list[ProcessReply]:
    """Returns them in the order of their keys. A migration's progress is read only for one `key`."""
    queries = store.queries
    headings = await store.overview.version_headings(await queries.definitions(tenants, key))
    ids = None if key is None else [row["_id"] for row in headings]
    active = await queries.instances(InstanceFilter(tenants=tenants, definition_ids=ids, statuses=["ACTIVE"]))
    running = await queries.count_by_definition(active)
    incidents = await queries.count_by_definition(
        await queries.incidents(tenants, statuses=["OPEN"], definition_ids=ids)
    )
    processes: dict[tuple[str, str], ProcessReply] = {}
    for row in headings:
        empty = ProcessReply(key=row["key"], tenant=row["tenantId"], versions=[])
        processes.setdefault((empty.key, empty.tenant or ""), empty).versions.append(
            VersionReply(
                id=row["_id"],
                version=row["version"],
                deployed_at=row["deployedAt"],
                running=running.get(row["_id"], 0),
                incidents=incidents.get(row["_id"], 0),
            )
        )
    if key is not None:
        for process in processes.values():
            process.migration = await migration_progress(store, process.tenant, key)
    return [processes[it] for it in sorted(processes)]
