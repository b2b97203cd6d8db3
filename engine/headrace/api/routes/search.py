"""Finding and counting instances."""

import json
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Annotated

from fastapi import Query, Response

from headrace.api.authorization import ALL_TENANTS
from headrace.api.context import RequestContext
from headrace.api.openapi import returns
from headrace.api.paging import (
    LARGEST_PAGE,
    LIST_SIZE,
    CountLimit,
    PageNumber,
    PageSize,
    Several,
    list_response,
    listed,
    page_response,
)
from headrace.api.routes.instances import RESOURCE
from headrace.api.routing import before_large_body, routes
from headrace.api.schemas.bodies import Text, instant
from headrace.api.schemas.instances import instance_reply, summary_reply
from headrace.api.schemas.responses import json_response
from headrace.api.schemas.search import DEFAULT_SIZE, FilterBody, SearchBody
from headrace.api.streaming import Batched, batches
from headrace.api.variable_access import VariableAccess
from headrace.common.replies.base import CountReply
from headrace.common.replies.instances import (
    InstanceReply,
    SummaryPageReply,
    SummaryReply,
)
from headrace.store.mongo.queries.instance_filter import InstanceFilter
from headrace.store.mongo.queries.search import NEWEST_FIRST, Window
from headrace.store.records import INSTANCES

router = routes("Instances")

_LARGEST_SIZE = 100

DefinitionIds = Annotated[Several, Query(alias="process-definition-id")]
TenantIds = Annotated[Several, Query(alias="tenant-id")]


async def may_search(context: RequestContext) -> None:
    if context.tenant not in (None, ALL_TENANTS):  # Otherwise the body may name some.
        await context.authorizer.require_list(RESOURCE)


@router.post("/process-instances/search", **returns(SummaryPageReply, capped=True))
@before_large_body(may_search)
async def search_instances(
    context: RequestContext, body: SearchBody, count_limit: CountLimit = None
) -> Response:
    """Finds running and finished instances, newest first unless `orderBy` says otherwise."""
    wanted = await instance_filter(context, body)
    order = NEWEST_FIRST
    if body.order_by:
        fields = ["_id"] if body.order_by == "id" else [body.order_by, "_id"]
        order = [(name, 1 if body.ascending else -1) for name in fields]
    window = Window(max(body.page, 0), min(body.size, _LARGEST_SIZE) if body.size > 0 else DEFAULT_SIZE)
    query = await context.queries.instances(wanted)
    ids, total = await context.queries.page(query, order, window, count_limit)

    async def read(batch: Sequence[str]) -> AsyncIterator[SummaryReply]:
        for instance in await context.queries.stored_instances(batch, variables=False):
            yield summary_reply(await context.process_of(instance), instance)

    return page_response(
        SummaryPageReply, Batched(batches(context, INSTANCES, ids, "state"), read), total, window
    )


@router.get("/process-instances/summary", deprecated=True, **returns(SummaryPageReply))
async def summarise_instances(
    context: RequestContext,
    definition_id: Annotated[Text | None, Query(alias="processDefinitionId")] = None,
    node: Annotated[Text | None, Query(alias="activeNodeId")] = None,
    tenant: Annotated[Text | None, Query(alias="tenantId")] = None,
    page: Annotated[int, Query(le=LARGEST_PAGE)] = 0,
    size: int = DEFAULT_SIZE,
) -> Response:
    """A search with fewer filters."""
    filters = {"processDefinitionId": definition_id, "activeNodeId": node, "tenantId": tenant}
    return await search_instances(context, SearchBody.model_validate(filters | {"page": page, "size": size}))


@router.get("/process-instances", **returns(list[InstanceReply], total=True, capped=True))
async def list_instances(
    context: RequestContext,
    ids: Annotated[Several, Query()] = None,
    definition_ids: DefinitionIds = None,
    tenant_ids: TenantIds = None,
    page: PageNumber = 0,
    size: PageSize = LIST_SIZE,
    count_limit: CountLimit = None,
) -> Response:
    """Instances with their variables, newest first."""
    tenants = await context.authorizer.require_list(RESOURCE, listed(tenant_ids))
    wanted = InstanceFilter(tenants=tenants, ids=listed(ids), definition_ids=listed(definition_ids))
    query = await context.queries.instances(wanted)
    ids, total = await context.queries.page(query, NEWEST_FIRST, Window(page, size), count_limit)

    async def read(batch: Sequence[str]) -> AsyncIterator[InstanceReply]:
        for instance in await context.queries.stored_instances(batch, variables=True):
            yield instance_reply(
                await context.process_of(instance), instance, await context.variable_access.mask_for(instance)
            )

    return list_response(Batched(batches(context, INSTANCES, ids), read), total)


@router.get("/process-instances/count", **returns(CountReply))
async def count_instances(
    context: RequestContext, definition_ids: DefinitionIds = None, tenant_ids: TenantIds = None
) -> Response:
    """Counts running instances. A search counts finished ones too."""
    tenants = await context.authorizer.require_list(RESOURCE, listed(tenant_ids))
    wanted = InstanceFilter(tenants=tenants, definition_ids=listed(definition_ids), statuses=["ACTIVE"])
    return json_response(
        CountReply(total=await context.queries.count(await context.queries.instances(wanted)))
    )


async def instance_filter(context: RequestContext, body: FilterBody) -> InstanceFilter:
    """Returns a search's conditions, confined to the tenants and the values that its caller may see."""
    wanted = InstanceFilter(
        tenants=await context.authorizer.require_list(
            RESOURCE, _intersect(body.tenant_id, []), _intersect(None, body.tenant_ids)
        ),
        ids=_intersect(None, body.ids),
        definition_ids=_intersect(body.process_definition_id, body.process_definition_ids),
        definition_keys=_intersect(None, body.process_definition_keys),
        versions=body.process_definition_versions or None,
        business_keys=_intersect(body.business_key, body.business_keys),
        statuses=set(body.statuses),
        parent_id=body.parent_instance_id,
        resource_name=body.resource_name,
        active_node=body.active_node_id,
        started_after=instant("startedAfter", body.started_after),
        started_before=instant("startedBefore", body.started_before),
        has_incident=body.has_incident,
        suspended=body.suspended,
        outcome=body.outcome,
        overdue=body.overdue,
        as_of=context.runtime.clock.now(),
        variables={name: text for name, text in body.variables.items() if body.match_text or text != "null"},
        match_text=body.match_text,
        variables_exist=body.variables_exist,
    )
    if wanted.variables:
        wanted = await _restricted_to_readable(context.variable_access, wanted)
    return wanted


async def _restricted_to_readable(variable_access: VariableAccess, wanted: InstanceFilter) -> InstanceFilter:
    """Keeps a search from matching, and so revealing, a value that the caller may not read."""
    values = [wanted.variables]
    if wanted.match_text:
        values.append({name: json.dumps(text) for name, text in wanted.variables.items()})
    grants = [await variable_access.may_read_sensitive(tenant) for tenant in wanted.tenants or [None]]
    return replace(
        wanted,
        match_sensitive=all(grants),
        accepts_definition=lambda it: all(variable_access.apply_policy(it, each) == each for each in values),
    )


def _intersect(one: str | None, several: list[str]) -> list[str] | None:
    """Returns the values that satisfy both filters, or None if neither is set."""
    several = [it for it in several if it.strip()]
    if one is None:
        return several or None
    return [one] if one in several or not several else []
