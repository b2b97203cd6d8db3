"""External tasks: people's tasks, and catchers that wait for a message."""

from typing import Annotated

from fastapi import Depends, Query, Response

from headrace.api import replies
from headrace.api.calls import Call, routes
from headrace.api.instances import instance_response
from headrace.api.paging import LIST_SIZE, Count, PageNumber, PageSize, Several, list_response, listed
from headrace.api.shapes import Name, WithVariables, json_response
from headrace.api.sight import Sight
from headrace.api.task_views import TaskViews
from headrace.errors import NotFound
from headrace.ids import instance_of
from headrace.interpreter.state import Instance, Raised
from headrace.store import queries
from headrace.store.records import Document

router = routes("External tasks")

RESOURCE = "tasks"


class TaskCompletion(WithVariables):
    error_code: Name | None = None
    """Raises this business error."""
    message: str | None = None
    """Explains the business error."""


async def _query(
    call: Call,
    definition_ids: Annotated[Several, Query(alias="process-definition-id")] = None,
    nodes: Annotated[Several, Query(alias="task-definition-id")] = None,
    instance_id: Annotated[Several, Query(alias="process-instance-id")] = None,
    instance_ids: Annotated[Several, Query(alias="process-instance-id-in")] = None,
    tenant_id: Annotated[Several, Query(alias="tenant-id")] = None,
    tenant_ids: Annotated[Several, Query(alias="tenant-ids")] = None,
    assignee: str | None = None,
    human_only: Annotated[bool, Query(alias="human-only", description="Leaves out catchers.")] = False,
) -> queries.Query:
    return await call.queries.tasks(
        await call.tenants(RESOURCE, listed(tenant_id), listed(tenant_ids)),
        definition_ids=listed(definition_ids),
        nodes=listed(nodes),
        instance_ids=listed(instance_id, instance_ids),
        assignee=assignee,
        human_only=human_only,
    )


Filtered = Annotated[queries.Query, Depends(_query)]


@router.get("/external-tasks", response_model=list[replies.ExternalTask])
async def list_tasks(
    call: Call, query: Filtered, page: PageNumber = 0, size: PageSize = LIST_SIZE
) -> Response:
    """Open tasks, oldest first."""
    ids = await call.queries.ids(query, [("createdAt", 1), ("_id", 1)], queries.Window(page, size))
    tasks: dict[str, Document] = {}
    for instance in (await call.runtime.store.instances({instance_of(it) for it in ids})).values():
        tasks |= await _open_tasks(call, instance)
    return list_response([tasks[it] for it in ids if it in tasks], await call.queries.count(query))


@router.get("/external-tasks/count", response_model=Count)
async def count_tasks(call: Call, query: Filtered) -> Response:
    """Counts open tasks."""
    return json_response({"total": await call.queries.count(query)})


@router.get("/external-tasks/{id}", response_model=replies.ExternalTask)
async def get_task(call: Call, id: str) -> Response:
    """An open task."""
    if task := (await _open_tasks(call, await _owner(call, id, "get"))).get(id):
        return json_response(task)
    raise _not_open(id)


@router.put("/external-tasks/{id}/claim/{assignee:path}", status_code=204)
async def claim_task(call: Call, id: str, assignee: str) -> Response:
    """Assigns a task, in place of any earlier assignee."""
    await _owner(call, id, "update")
    await call.runtime.claim(id, assignee, actor=call.caller.name, groups=call.groups)
    return Response(status_code=204)


@router.put("/external-tasks/{id}/unclaim", status_code=204)
async def unclaim_task(call: Call, id: str) -> Response:
    """Removes a task's assignee."""
    await _owner(call, id, "update")
    await call.runtime.unclaim(id, actor=call.caller.name, groups=call.groups)
    return Response(status_code=204)


@router.post("/external-tasks/{id}/complete", status_code=202, response_model=replies.Instance)
async def complete_task(call: Call, id: str, body: TaskCompletion) -> Response:
    """Ends a person's task with variables or a business error."""
    owner = await _owner(call, id, "update")
    variables, transient = body.values(transient=False), body.values(transient=True)
    Sight(call).require_writable(owner.definition_id, variables | transient)
    instance = await call.runtime.complete(
        id,
        variables,
        raised=None if body.error_code is None else Raised.of(body.error_code, body.message),
        actor=call.caller.name,
        groups=call.groups,
        transient=transient,
    )
    return await instance_response(call, instance, 202)


async def _owner(call: Call, task_id: str, verb: str) -> Instance:
    try:
        return await call.instance(instance_of(task_id), verb, RESOURCE)
    except NotFound:
        raise _not_open(task_id) from None


def _not_open(task_id: str) -> NotFound:
    return NotFound(f'The task "{task_id}" is not open.')


async def _open_tasks(call: Call, instance: Instance) -> dict[str, Document]:
    process = await call.runtime.deployments.process(instance.definition_id)
    views = TaskViews(process, instance, await Sight(call).concealed(instance))
    return {task["id"]: task for task in views.external_tasks()}
