"""A definition with live counts. The routes call this its pulse."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace

from fastapi import Response
from fastapi.responses import StreamingResponse

from headrace.api.authorization import ALL_TENANTS
from headrace.api.context import RequestContext
from headrace.api.openapi import returns, returns_text
from headrace.api.routes.definitions import document_of, readable_version
from headrace.api.routing import routes
from headrace.api.schemas.responses import encode_json, json_response
from headrace.common.errors import HeadraceError
from headrace.common.replies.definitions import (
    MetricsReply,
    StatisticsReply,
)
from headrace.interpreter.process import BEHAVIOURS
from headrace.store.mongo.queries.instance_filter import InstanceFilter
from headrace.store.mongo.queries.tasks import TaskFilter
from headrace.store.records import Document

router = routes("Pulse")


class _EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("/pulse/process-definition/{id}/snapshot", name="get_pulse", **returns(StatisticsReply))
async def get_statistics(context: RequestContext, id: str) -> Response:
    """Counts running instances and open incidents, in all and at each node that can wait."""
    return json_response(await _statistics(context, id))


@router.get(
    "/pulse/process-definition/{id}/snapshot/stream",
    name="stream_pulse",
    **returns_text(_EventStream.media_type),
)
async def stream_statistics(context: RequestContext, id: str) -> Response:
    """Sends the same counts as server-sent events, for as long as the token and the grant hold."""

    async def events(encoded: bytes) -> AsyncIterator[bytes]:
        # The status has been sent. A client that connects again is told the cause.
        with suppress(HeadraceError):
            while True:
                yield b"data: " + encoded
                del encoded  # Between events, a stream holds nothing.
                context.reads.release()
                yield b"\n\n"
                await asyncio.sleep(context.app.state.statistics_seconds)
                await context.authenticate()
                encoded = encode_json(await _statistics(context, id))

    return _EventStream(
        events(encode_json(await _statistics(context, id))), headers={"Cache-Control": "no-store"}
    )


async def _statistics(context: RequestContext, definition_id: str) -> Document:
    version, queries = await readable_version(context, definition_id), context.queries
    tenant = version.tenant or context.tenant
    tenants = None if tenant in (None, ALL_TENANTS) else [tenant]
    now, store = context.runtime.clock.now(), context.runtime.store
    active = InstanceFilter(tenants=tenants, definition_ids=[version.id], statuses=["ACTIVE"])
    incidents = await queries.incidents(tenants, statuses=["OPEN"], definition_ids=[version.id])
    failing = Counter[str]()
    for group in await queries.incident_groups(incidents):
        failing[group["taskDefinitionId"]] += group["count"]
    document = document_of(version)
    running = await queries.count(await queries.instances(active))
    late = await queries.count(await queries.instances(replace(active, overdue=True, as_of=now)))
    document["metrics"] = _metrics(running, failing.total(), late, running)

    nodes, members = document["flowNodes"], _members(document["flowNodes"])
    always = {
        it
        for it, node in nodes.items()
        if BEHAVIOURS[node["type"]].is_activity or node["type"] == "EVENT_GATEWAY"
    }
    # Instances seldom rest at the other nodes, so those are first counted together.
    elsewhere = await queries.count_at_nodes(tenants, version.id, nodes.keys() - always)
    for name in nodes if elsewhere else always | (failing.keys() & nodes.keys()):
        here, late, tasks = await queries.count_at_nodes(tenants, version.id, [name, *members[name]]), 0, 0
        if here and nodes[name].get("sla"):
            open_here = TaskFilter(
                tenants=tenants, definition_ids=[version.id], nodes=[name], human_only=True
            )
            tasks = await queries.count(await store.tasks.query(open_here, now))
            late = await queries.count(await store.tasks.query(replace(open_here, overdue=True), now))
        if here or name in always or name in failing:
            nodes[name]["metrics"] = _metrics(here, failing[name], late, tasks)
    return document


def _metrics(running: int, failing: int, overdue: int, timed: int) -> MetricsReply:
    in_time = round(100 * max(timed - overdue, 0) / timed, 1) if timed else 100.0
    return MetricsReply(running=running, fail=failing, overdue=overdue, sla=in_time)


def _members(nodes: dict[str, Document]) -> dict[str, list[str]]:
    """Returns the nodes in each sub-process, at any depth. An instance at one of them is in it."""
    members = defaultdict(list)
    for name, node in nodes.items():
        while scope := node.get("parentId"):
            members[scope].append(name)
            node = nodes[scope]
    return members
