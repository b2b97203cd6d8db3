"""External tasks: people's tasks, and catchers that wait for a message."""

from collections.abc import AsyncIterator, Sequence
from typing import Annotated, Literal

from fastapi import Depends, Query, Response

from headrace.api.access import Permission
from headrace.api.context import RequestContext
from headrace.api.openapi import returns
from headrace.api.paging import (
    LIST_SIZE,
    CountLimit,
    PageNumber,
    PageSize,
    Several,
    list_response,
    listed,
)
from headrace.api.routes.instances import instance_response
from headrace.api.routing import before_large_body, routes
from headrace.api.schemas.bodies import Name, WithVariables
from headrace.api.schemas.forms import form_reply
from headrace.api.schemas.responses import json_response
from headrace.api.schemas.tasks import TaskViews
from headrace.api.streaming import Batched, batches
from headrace.common.errors import NotFound
from headrace.common.ids import instance_of
from headrace.common.jobs import RaisedError
from headrace.common.replies.base import CountReply
from headrace.common.replies.instances import (
    InstanceReply,
)
from headrace.common.replies.tasks import ExternalTaskReply, FormReply
from headrace.interpreter.state import Instance, token_of
from headrace.operations.task_search import may_complete, only_for
from headrace.store.mongo.queries import paging
from headrace.store.mongo.queries.conditions import Among
from headrace.store.mongo.queries.search import Window
from headrace.store.mongo.queries.tasks import TaskFilter
from headrace.store.records import INSTANCES, TASKS

router = routes("External tasks")

RESOURCE = "tasks"

ForMe = Annotated[bool, Query(alias="for-me", description="Only those that the caller may complete.")]
IfAssignee = Annotated[
    str | None,
    Query(alias="if-assignee", description="409 unless the task has this assignee. Empty is nobody."),
]


class TaskCompletionBody(WithVariables):
    error_code: Name | None = None
    """Raises this business error."""
    message: str | None = None
    """Explains the business error."""


async def _filter(
    context: RequestContext,
    definition_ids: Annotated[Several, Query(alias="process-definition-id")] = None,
    keys: Annotated[list[str] | None, Query(alias="process-definition-key")] = None,
    nodes: Annotated[Several, Query(alias="task-definition-id")] = None,
    instance_id: Annotated[Several, Query(alias="process-instance-id")] = None,
    instance_ids: Annotated[Several, Query(alias="process-instance-id-in")] = None,
    business_keys: Annotated[list[str] | None, Query(alias="business-key")] = None,
    tenant_id: Annotated[Several, Query(alias="tenant-id")] = None,
    tenant_ids: Annotated[Several, Query(alias="tenant-ids")] = None,
    assignee: str | None = None,
    human_only: Annotated[bool, Query(alias="human-only", description="Leaves out catchers.")] = False,
    for_me: ForMe = False,
    overdue: bool | None = None,
) -> TaskFilter:
    tenants: Among = await context.authorizer.require_list(RESOURCE, listed(tenant_id), listed(tenant_ids))
    if for_me and not await context.authorizer.allows(Permission("update", RESOURCE, None)):
        tenants = [
            it
            for it in await context.queries.tenants_in(TASKS, tenants)
            if await context.authorizer.allows(Permission("update", RESOURCE, it))
        ]
    return TaskFilter(
        tenants=tenants,
        definition_ids=listed(definition_ids),
        definition_keys=keys,
        nodes=listed(nodes),
        instance_ids=listed(instance_id, instance_ids),
        business_keys=business_keys,
        assignee=assignee,
        human_only=human_only or for_me,
        overdue=overdue,
    )


Filtered = Annotated[TaskFilter, Depends(_filter)]


async def _query(
    context: RequestContext,
    wanted: TaskFilter,
    for_me: bool,
    first: int | None = None,
    by_due_date: bool = False,
) -> paging.Query:
    runtime = context.runtime
    query = await runtime.store.tasks.query(wanted, runtime.clock.now())
    if not for_me:
        return query
    actor, groups = context.caller.name, context.authorizer.groups
    return await only_for(runtime, query, wanted.tenants, actor, groups, first=first, by_due_date=by_due_date)


@router.get("/external-tasks", **returns(list[ExternalTaskReply], total=True, capped=True))
async def list_tasks(
    context: RequestContext,
    wanted: Filtered,
    order_by: Annotated[Literal["createdAt", "dueAt"], Query(alias="order-by")] = "createdAt",
    for_me: ForMe = False,
    page: PageNumber = 0,
    size: PageSize = LIST_SIZE,
    count_limit: CountLimit = None,
) -> Response:
    """Open tasks, oldest or soonest due first."""
    window, by_due_date = Window(page, size), order_by == "dueAt"
    first = None if count_limit is None else max(count_limit, window.start + size) + 1
    query = await _query(context, wanted, for_me, first, by_due_date)
    ids, total = await context.runtime.store.tasks.page(query, window, count_limit, by_due_date=by_due_date)
    variables = context.variable_access.policy is not None  # Only a policy conceals by value.

    async def read(batch: Sequence[str]) -> AsyncIterator[ExternalTaskReply]:
        found = await context.queries.stored_instances(list({*map(instance_of, batch)}), variables=variables)
        owners = {it.id: (it, await _views(context, it)) for it in found}
        for task_id in batch:
            if (owner := owners.get(instance_of(task_id))) and (task := owner[1].external_task(task_id)):
                process = await context.process_of(owner[0])
                if not for_me or may_complete(process, owner[0], task.node, context.caller.name):
                    yield task

    ready = batches(context, INSTANCES, ids, None if variables else "state")
    return list_response(Batched(ready, read), total)


@router.get("/external-tasks/count", **returns(CountReply))
async def count_tasks(context: RequestContext, wanted: Filtered, for_me: ForMe = False) -> Response:
    """Counts open tasks."""
    query = await _query(context, wanted, for_me)
    return json_response(CountReply(total=await context.queries.count(query)))


@router.get("/external-tasks/{id}", **returns(ExternalTaskReply))
async def get_task(context: RequestContext, id: str) -> Response:
    """An open task."""
    if task := (await _views(context, await _owner(context, id, "get"))).external_task(id):
        return json_response(task)
    raise _not_open(id)


@router.get("/external-tasks/{id}/form", **returns(FormReply))
async def get_form(context: RequestContext, id: str) -> Response:
    """An open task's form, with the variables that it shows."""
    instance = await _owner(context, id, "get")
    if (token := token_of(instance, id)) is None or token.task_id != id:
        raise _not_open(id)
    mask = await context.variable_access.mask_for(instance)
    evaluated = await context.runtime.task_form(instance, token, mask.concealed_anywhere(instance))
    return json_response(form_reply(evaluated, instance, token, mask) if evaluated else FormReply())


@router.put("/external-tasks/{id}/claim/{assignee:path}", status_code=204)
async def claim_task(
    context: RequestContext, id: str, assignee: str, if_assignee: IfAssignee = None
) -> Response:
    """Assigns a task, in place of any earlier assignee."""
    await _owner(context, id, "update")
    await context.runtime.claim(
        id, assignee, actor=context.caller.name, groups=context.authorizer.groups, if_assignee=if_assignee
    )
    return Response(status_code=204)


@router.put("/external-tasks/{id}/unclaim", status_code=204)
async def unclaim_task(context: RequestContext, id: str, if_assignee: IfAssignee = None) -> Response:
    """Removes a task's assignee."""
    await _owner(context, id, "update")
    await context.runtime.unclaim(
        id, actor=context.caller.name, groups=context.authorizer.groups, if_assignee=if_assignee
    )
    return Response(status_code=204)


@router.post("/external-tasks/{id}/complete", **returns(InstanceReply, status=202))
@before_large_body(lambda context: _owner(context, context.path_params["id"], "update"))
async def complete_task(
    context: RequestContext, id: str, body: TaskCompletionBody, if_assignee: IfAssignee = None
) -> Response:
    """Ends a person's task with variables or a business error."""
    definition_id = (await _owner(context, id, "update")).definition_id
    variables, transient = body.values(transient=False), body.values(transient=True)
    context.variable_access.require_writable(definition_id, variables | transient)
    completing = context.runtime.complete(
        id,
        variables,
        raised=None if body.error_code is None else RaisedError.of(body.error_code, body.message),
        actor=context.caller.name,
        groups=context.authorizer.groups,
        transient=transient,
        if_assignee=if_assignee,
    )
    return await instance_response(context, await completing, 202)


async def _owner(context: RequestContext, task_id: str, verb: str) -> Instance:
    try:
        return await context.instance(instance_of(task_id), verb, RESOURCE)
    except NotFound:
        raise _not_open(task_id) from None


def _not_open(task_id: str) -> NotFound:
    return NotFound(f'The task "{task_id}" is not open.')


async def _views(context: RequestContext, instance: Instance) -> TaskViews:
    return TaskViews(
        await context.process_of(instance), instance, await context.variable_access.mask_for(instance)
    )
