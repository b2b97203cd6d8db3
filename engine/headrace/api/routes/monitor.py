"""What only the monitor asks for. These routes change with it, so OpenAPI leaves them out."""

import asyncio
from collections.abc import Sequence

from fastapi import Response

from headrace.api.access import Permission
from headrace.api.context import RequestContext
from headrace.api.routes.definitions import readable_version
from headrace.api.routing import routes
from headrace.api.schemas.responses import json_response
from headrace.common.ids import instance_of
from headrace.store.mongo.queries.instance_filter import InstanceFilter
from headrace.store.mongo.queries.search import NEWEST_FIRST, Window

router = routes("Monitor")

_LISTS = ("list processdefinitions", "list processinstances", "list tasks", "list incidents")
_GRANTS = (
    *_LISTS,
    "get processdefinitions",
    "get processinstances",
    "create processinstances",
    "update processinstances",
    "delete processinstances",
    "update tasks",
    "update incidents",
    "get history",
    "create repairs",
    "create erasures",
)
_REVIEWED_TENANTS = 100  # Each costs four access reviews in Kubernetes.
_SAMPLED_INSTANCES = 200


@router.get("/monitor/session")
async def get_session(context: RequestContext) -> Response:
    """Who is calling, and what they may list where. A namespace without such a grant is not named."""
    everywhere, tenants = (
        await _granted(context, _LISTS, None),
        await context.runtime.store.overview.tenants_in_use(),
    )
    if everywhere:
        grants = dict.fromkeys(tenants, everywhere)
    else:
        grants = {tenant: await _granted(context, _LISTS, tenant) for tenant in tenants[:_REVIEWED_TENANTS]}
    return json_response(
        {
            "name": context.caller.name,
            "anonymous": context.authorizer.groups is None,
            "everywhere": everywhere,
            "namespaces": [{"name": name, "lists": lists} for name, lists in grants.items() if lists],
        }
    )


@router.get("/monitor/grants")
async def get_grants(context: RequestContext) -> Response:
    """What the caller may do in a namespace or, without one, in all. A page offers only that."""
    return json_response(await _granted(context, _GRANTS, context.tenant))


@router.get("/monitor/durations/{id}")
async def get_durations(context: RequestContext, id: str) -> Response:
    """How long each node of a version has taken, in its latest finished and its latest active instances."""
    version, ids = await readable_version(context, id), []
    tenants = None if version.tenant is None else [version.tenant]
    for status in "COMPLETED", "ACTIVE":
        query = await context.queries.instances(
            InstanceFilter(tenants=tenants, definition_ids=[id], statuses=[status])
        )
        ids += await context.queries.ids(query, NEWEST_FIRST, Window(0, _SAMPLED_INSTANCES))
    rows = await context.runtime.store.overview.node_durations(id, ids)
    figures = ("visits", "mean", "longest")
    return json_response([{"node": row["_id"]} | {it: int(row[it] or 0) for it in figures} for row in rows])


@router.get("/monitor/task-processes")
async def list_task_processes(context: RequestContext) -> Response:
    """The processes in which people have open tasks, as pairs of a key and a name."""
    ids = await context.runtime.store.tasks.definitions_with_tasks(
        await context.authorizer.require_list("tasks")
    )
    processes = [await context.runtime.deployments.process(it) for it in sorted(ids)]
    return json_response(sorted({it.key: it.model.name or it.key for it in processes}.items()))


@router.get("/monitor/completions/{id}")
async def get_completion(context: RequestContext, id: str) -> Response:
    """Who completed a task and when, or null if history does not say."""
    instance = await context.instance(instance_of(id), "get", "tasks")
    event = await context.runtime.store.overview.task_completion(instance.id, id)
    return json_response(event and {name: event[name] for name in ("actorId", "completedAt")})


@router.get("/monitor/failing/{id}")
async def is_failing(context: RequestContext, id: str) -> Response:
    """Whether the instance of a task has a step that has failed, even if it will still be retried."""
    instance = await context.instance(instance_of(id), "get", "tasks")
    return json_response(any(it.incident or it.failures for it in instance.tokens.values()))


async def _granted(context: RequestContext, grants: Sequence[str], tenant: str | None) -> list[str]:
    pairs = (it.partition(" ") for it in grants)
    allowed = await asyncio.gather(
        *(context.authorizer.allows(Permission(verb, resource, tenant)) for verb, _, resource in pairs)
    )
    return [grant for grant, granted in zip(grants, allowed, strict=True) if granted]
