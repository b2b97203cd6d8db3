"""The parts of a search for tasks that need their definitions: who may do them, and when they are due."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial
from itertools import islice

from headrace.common.errors import Forbidden
from headrace.common.ids import instance_of
from headrace.interpreter.nodes.external_task import ExternalTask, Groups
from headrace.interpreter.policies import due_date
from headrace.interpreter.process import Process
from headrace.interpreter.state import Instance
from headrace.interpreter.views import open_tasks
from headrace.runtime.runtime import Runtime
from headrace.store.mongo.queries.conditions import Among, among
from headrace.store.mongo.queries.paging import Query
from headrace.store.mongo.queries.tasks import TaskFilter

# Of each version. Beyond it a total may be too high, but `may_complete` still keeps a task off the page.
FOUR_EYES_CHECKS = 2_000
_INSTANCES_AT_ONCE = 50


async def only_for(
    runtime: Runtime,
    query: Query,
    tenants: Among,
    actor: str,
    groups: Groups,
    *,
    first: int | None = None,
    by_due_date: bool = False,
) -> Query:
    """Narrows a query to the tasks that candidateGroups and notActorOf let someone complete.

    With `first`, notActorOf is applied to only that many matches, the oldest or the soonest due.
    """
    ids = await runtime.store.tasks.definitions_with_tasks(tenants)
    processes = [await runtime.deployments.process(it) for it in _wanted(query, "processDefinitionId", ids)]
    query = _admitting(query, processes, groups)
    watched = {
        process.id: nodes
        for process in processes
        if (nodes := [it.id for it in _task_nodes(process) if it.admits(groups) and it.model.not_actor_of])
    }
    tasks = runtime.store.tasks
    if first is None or first > FOUR_EYES_CHECKS:
        own: list[str | None] = []
        async for suspects in tasks.instances_naming(actor, watched, FOUR_EYES_CHECKS):
            own += await _own_work(runtime, suspects, actor)
        return _without(query, own)
    checked: set[str] = set()
    asked = first + first // 4  # With some to spare, one round is usually enough.
    while watched and len(checked) < asked + FOUR_EYES_CHECKS:
        ahead = await tasks.ids(query, 0, asked, by_due_date=by_due_date)
        owners = {*map(instance_of, ahead)} - checked
        checked |= owners
        own = await _own_work(runtime, await tasks.those_naming(actor, owners), actor)
        query = _without(query, own)
        if len(ahead) < asked or len({*ahead}.difference(own)) >= first:
            break
    return query


def _admitting(query: Query, processes: Collection[Process], groups: Groups) -> Query:
    """Names the versions and nodes that are open to these groups, so that the index skips the others."""
    nodes = {process.id: _task_nodes(process) for process in processes}
    closed = {key: {it.id for it in found if not it.admits(groups)} for key, found in nodes.items()}
    if not any(closed.values()):
        return query
    ids = [key for key, found in nodes.items() if len(closed[key]) < len(found)]
    names = {it.id for key in ids for it in nodes[key] if it.id not in closed[key]}
    query = query.narrowed(
        **among(processDefinitionId=ids, taskDefinitionId=_wanted(query, "taskDefinitionId", names))
    )
    # A node can be closed in one version, and have the name of one that is open in another.
    barred = [
        {"processDefinitionId": it} | among(taskDefinitionId=closed[it]) for it in ids if closed[it] & names
    ]
    return query._replace(filter=query.filter | {"$nor": barred}) if barred else query


def _wanted(query: Query, field: str, values: Collection[str]) -> Collection[str]:
    return set(values).intersection(query.filter[field]["$in"]) if field in query.filter else values


def _without(query: Query, task_ids: list[str | None]) -> Query:
    barred = [*query.filter.get("$nor", ()), among(_id=task_ids)]
    return query._replace(filter=query.filter | {"$nor": barred}) if task_ids else query


def may_complete(process: Process, instance: Instance, node_id: str, actor: str) -> bool:
    """Says whether the four-eyes rule lets someone complete a task."""
    with suppress(Forbidden):
        if isinstance(node := process.nodes[node_id], ExternalTask):
            node.require_actor(instance, actor, None)
        return True
    return False


async def _own_work(runtime: Runtime, instance_ids: Collection[str], actor: str) -> list[str | None]:
    """Returns the open tasks of these instances that check what this actor has done."""
    found: list[str | None] = []
    suspects = iter(instance_ids)
    while ids := list(islice(suspects, _INSTANCES_AT_ONCE)):
        for instance in await runtime.store.queries.stored_instances(ids, variables=False):
            process = await runtime.deployments.process(instance.definition_id)
            tasks = open_tasks(process, instance)
            found += (it.task_id for it in tasks if not may_complete(process, instance, it.node, actor))
    return found


async def add_due_dates(runtime: Runtime) -> None:
    """Adds `dueAt` to the rows of tasks that the first release opened, so that searches find them."""
    tasks = runtime.store.tasks
    for definition_id in await tasks.definitions_with_tasks(None):
        for node in _task_nodes(await runtime.deployments.process(definition_id)):
            if node.model.sla:
                wanted = TaskFilter(definition_ids=[definition_id], nodes=[node.id], human_only=True)
                await tasks.add_due_dates(
                    await tasks.query(wanted, runtime.clock.now()), partial(due_date, node.model.sla)
                )


def _task_nodes(process: Process) -> list[ExternalTask]:
    return [it for it in process.nodes.values() if isinstance(it, ExternalTask)]
