"""Incidents: failures that need a person."""

from typing import Annotated

import msgspec
from fastapi import Depends, Query, Response

from headrace.api.context import RequestContext
from headrace.api.openapi import TOTAL_HEADER, returns
from headrace.api.paging import (
    LIST_SIZE,
    CountLimit,
    PageNumber,
    PageSize,
    Several,
    list_response,
    listed,
    page_response,
)
from headrace.api.routing import routes
from headrace.api.schemas.instances import incident_reply
from headrace.api.schemas.responses import json_response
from headrace.api.streaming import Batched, StreamedJson, rows
from headrace.common.errors import InvalidInput, NotFound
from headrace.common.replies.incidents import IncidentGroupReply, IncidentPageReply, IncidentReply
from headrace.store.mongo.queries import paging
from headrace.store.mongo.queries.search import Window
from headrace.store.records import INCIDENTS, Document

router = routes("Incidents")

RESOURCE = "incidents"

_NEWEST_FIRST = (("createdAt", -1), ("_id", -1))


async def _query(
    context: RequestContext,
    status: Annotated[Several, Query(description="OPEN or RESOLVED. By default, both.")] = None,
    types: Annotated[Several, Query(alias="type")] = None,
    definition_ids: Annotated[Several, Query(alias="process-definition-id")] = None,
    instance_ids: Annotated[Several, Query(alias="process-instance-id")] = None,
    nodes: Annotated[Several, Query(alias="task-definition-id")] = None,
    tenant_ids: Annotated[Several, Query(alias="tenant-id")] = None,
    message: Annotated[str | None, Query(description="The whole message.")] = None,
) -> paging.Query:
    if not {"OPEN", "RESOLVED"}.issuperset(listed(status) or ()):
        raise InvalidInput('status: write "OPEN" or "RESOLVED".')
    return await context.queries.incidents(
        await context.authorizer.require_list(RESOURCE, listed(tenant_ids)),
        statuses=listed(status),
        types=listed(types),
        message=message,
        definition_ids=listed(definition_ids),
        nodes=listed(nodes),
        instance_ids=listed(instance_ids),
    )


Filtered = Annotated[paging.Query, Depends(_query)]


@router.get("/incidents", **returns(IncidentPageReply, capped=True))
async def list_incidents(
    context: RequestContext,
    query: Filtered,
    page: PageNumber = 0,
    size: PageSize = LIST_SIZE,
    count_limit: CountLimit = None,
) -> Response:
    """Incidents, newest first."""
    window = Window(page, size)
    ids, total = await context.queries.page(query, _NEWEST_FIRST, window, count_limit)
    return page_response(IncidentPageReply, rows(context, INCIDENTS, ids, incident_reply), total, window)


@router.get("/incidents/groups", **returns(list[IncidentGroupReply]))
async def group_incidents(
    context: RequestContext, query: Filtered, by_message: Annotated[bool, Query(alias="by-message")] = False
) -> Response:
    """Counts incidents by definition, node and type, and by message if asked: the 1,000 largest groups."""
    found = await context.queries.incident_groups(query, by_message=by_message)
    groups = {group.pop("latestId"): group for group in found}

    def with_latest(row: Document) -> IncidentGroupReply:
        return msgspec.convert(groups[row["_id"]] | {"latest": incident_reply(row)}, IncidentGroupReply)

    return StreamedJson(rows(context, INCIDENTS, list(groups), with_latest))


@router.get("/incidents/{id}", **returns(IncidentReply))
async def get_incident(context: RequestContext, id: str) -> Response:
    """An incident, open or resolved."""
    return json_response(incident_reply(await _row(context, id, "get")))


@router.put("/incidents/{id}/retry", status_code=204)
async def retry_incident(context: RequestContext, id: str) -> Response:
    """Resolves an open incident, and enters its node again."""
    await _row(context, id, "update")
    await context.reads.reserve_instances([id])
    await context.runtime.retry_incident(id, actor=context.caller.name)
    return Response(status_code=204)


@router.get("/process-instances/{id}/incidents", **returns(list[IncidentReply], total=True))
async def list_instance_incidents(
    context: RequestContext, id: str, page: PageNumber = 0, size: PageSize = LIST_SIZE
) -> Response:
    """An instance's incidents of any status, newest first. An unknown instance has none."""
    try:
        instance = await context.instance(id, "list", RESOURCE)
    except NotFound:
        return json_response([], headers={TOTAL_HEADER: "0"})
    query = await context.queries.incidents([instance.tenant], instance_ids=[id])
    return list_response(await find(context, query, Window(page, size)), await context.queries.count(query))


async def find(context: RequestContext, query: paging.Query, window: Window) -> Batched:
    ids = await context.queries.ids(query, _NEWEST_FIRST, window)
    return rows(context, INCIDENTS, ids, incident_reply)


async def _row(context: RequestContext, incident_id: str, verb: str) -> Document:
    found = await context.queries.rows(INCIDENTS, [incident_id])
    if not found:
        raise NotFound(f'There is no incident with the id "{incident_id}".')
    await context.authorizer.require_in_tenant(found[0]["tenantId"], verb, RESOURCE)
    return found[0]
