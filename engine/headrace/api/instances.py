"""Starting, reading and administering one instance."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import Header, Response
from pydantic import Field, WithJsonSchema

from headrace.api import instance_views, replies
from headrace.api.calls import Call, routes
from headrace.api.numbers import Written
from headrace.api.shapes import Body, Name, Text, WithVariables, json_response
from headrace.api.sight import Sight
from headrace.api.task_views import TaskViews
from headrace.errors import InvalidInput, NotFound
from headrace.interpreter.state import Instance
from headrace.runtime.starts import StartRequest
from headrace.store.queries import Window
from headrace.store.records import INCIDENTS

router = routes("Instances")

RESOURCE = "processinstances"
_SNAPSHOT_INCIDENTS = Window(0, 1_000)


class Start(WithVariables):
    process_definition_key: Name
    business_key: Name
    tenant: Text | None = None
    """In place of X-Tenant-Id."""
    origin: Text | None = None
    business_value: Annotated[Any, WithJsonSchema({"type": ["number", "string", "null"]})] = None
    """A decimal of at most 34 digits."""


class Unset(Body):
    variable_names: list[Name] = Field(max_length=10_000)


async def instance_response(call: Call, instance: Instance, status: int = 200) -> Response:
    return json_response(await instance_views.in_full(Sight(call), instance), status)


@router.post("/process-instances", status_code=201, response_model=replies.Instance)
async def start_instance(
    call: Call, body: Start, idempotency_key: Annotated[Name | None, Header(alias="Idempotency-Key")] = None
) -> Response:
    """Starts the latest version. A repeated Idempotency-Key gives the same instance."""
    tenant = await call.own_tenant("create", RESOURCE, body.tenant)
    value = body.business_value
    request = StartRequest(
        key=body.process_definition_key,
        tenant=tenant,
        business_key=body.business_key,
        variables=body.values(transient=False),
        transient=body.values(transient=True),
        business_value=value.text if isinstance(value, Written) else None if value is None else str(value),
        origin=body.origin or None,
        run_key=idempotency_key,
        actor=call.caller.name,
    )
    if (sight := Sight(call)).policy:
        with suppress(NotFound):  # A repeated start needs no definition.
            process = await call.runtime.deployments.latest(tenant, request.key)
            sight.require_writable(process.id, request.variables | request.transient)
    return await instance_response(call, await call.runtime.start_once(request), 201)


@router.get("/process-instances/{id}", response_model=replies.Instance)
async def get_instance(call: Call, id: str) -> Response:
    """An instance, running or finished."""
    return await instance_response(call, await call.instance(id, "get", RESOURCE))


@router.get("/process-instances/{id}/snapshot", response_model=replies.Snapshot)
async def get_snapshot(call: Call, id: str) -> Response:
    """An instance with its jobs, tasks and latest 1,000 incidents."""
    instance, sight = await call.instance(id, "get", RESOURCE), Sight(call)
    process = await call.runtime.deployments.process(instance.definition_id)
    views = TaskViews(process, instance, await sight.concealed(instance))
    query = await call.queries.incidents([instance.tenant], instance_ids=[id])
    ids = await call.queries.ids(query, [("createdAt", -1), ("_id", -1)], _SNAPSHOT_INCIDENTS)
    return json_response(
        {
            "instance": await instance_views.in_full(sight, instance),
            "executableTasks": list(views.jobs()),
            "externalTasks": list(views.external_tasks()),
            "incidents": [instance_views.incident(row) for row in await call.queries.rows(INCIDENTS, ids)],
            "eventCatcherWaitStatus": list(views.wait_statuses()),
        }
    )


@router.put("/process-instances/{id}/variables", response_model=replies.Instance)
async def set_variables(call: Call, id: str, body: WithVariables) -> Response:
    """Merges variables into a running instance."""
    instance = await call.instance(id, "update", RESOURCE)
    if transient := body.values(transient=True):
        raise InvalidInput(f"variables.{min(transient)}.isTransient: no step runs here that could read it.")
    variables = body.values(transient=False)
    Sight(call).require_writable(instance.definition_id, variables)
    return await instance_response(
        call, await call.runtime.set_variables(id, variables, actor=call.caller.name)
    )


@router.put("/process-instances/{id}/variables/unset", response_model=replies.Instance)
async def unset_variables(call: Call, id: str, body: Unset) -> Response:
    """Removes variables from a running instance."""
    instance, names = await call.instance(id, "update", RESOURCE), body.variable_names
    Sight(call).require_writable(
        instance.definition_id, {it: instance.variables.get(it, "null") for it in names}
    )
    return await instance_response(
        call, await call.runtime.set_variables(id, {}, names, actor=call.caller.name)
    )


@router.post("/process-instances/{id}/cancel", response_model=replies.Instance)
async def cancel_instance(call: Call, id: str) -> Response:
    """Cancels an instance and its children. Repeating it is harmless."""
    return await instance_response(call, await _cancel(call, id))


@router.put("/process-instances/{id}", status_code=204)
async def delete_instance(call: Call, id: str) -> Response:
    """Cancels an instance. It stays readable until retention removes it."""
    await _cancel(call, id)
    return Response(status_code=204)


@router.post("/process-instances/{id}/suspend", response_model=replies.Instance)
async def suspend_instance(call: Call, id: str) -> Response:
    """Holds an instance. Results and messages that arrive meanwhile are kept."""
    await call.instance(id, "update", RESOURCE)
    return await instance_response(call, await call.runtime.set_suspended(id, True))


@router.post("/process-instances/{id}/resume", response_model=replies.Instance)
async def resume_instance(call: Call, id: str) -> Response:
    """Lets a suspended instance carry on."""
    await call.instance(id, "update", RESOURCE)
    return await instance_response(call, await call.runtime.set_suspended(id, False))


async def _cancel(call: Call, instance_id: str) -> Instance:
    await call.instance(instance_id, "delete", RESOURCE)
    return await call.runtime.cancel(instance_id, reason=f'It was cancelled by "{call.caller.name}".')
