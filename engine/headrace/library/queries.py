"""The library's methods that find instances, tasks, incidents and definitions."""

from collections.abc import AsyncIterator
from typing import Any, Unpack

from headrace.common.filters import Filters, given_filters, require_given
from headrace.common.ids import instance_of
from headrace.common.replies.definitions import ProcessReply
from headrace.common.replies.instances import WaitReply
from headrace.common.variables import encode_variables
from headrace.interpreter.state import Instance
from headrace.library.snapshot import ExternalTask, Incident, ProcessInstance, snapshot
from headrace.operations.catalog import list_processes
from headrace.runtime.runtime import Runtime
from headrace.store.mongo.queries.instance_filter import InstanceFilter
from headrace.store.mongo.queries.paging import Order, Query
from headrace.store.mongo.queries.search import NEWEST_FIRST
from headrace.store.mongo.queries.tasks import OLDEST_FIRST, TaskFilter

PAGE_SIZE = 100


class EngineQueries:
    """Part of `Engine`. Without a `tenant`, a query spans all of them."""

    def __init__(self, runtime: Runtime[Any]) -> None:
        self._runtime: Runtime = runtime

    async def instances(
        self, *, tenant: str | None = None, **filters: Unpack[Filters]
    ) -> AsyncIterator[ProcessInstance]:
        """Lists the instances that match every filter, newest first."""
        query = await self._runtime.store.queries.instances(self._filter(tenant, filters))
        async for _, instance in self._with_owners(query, NEWEST_FIRST):
            yield instance

    async def count(self, *, tenant: str | None = None, **filters: Unpack[Filters]) -> int:
        queries = self._runtime.store.queries
        return await queries.count(await queries.instances(self._filter(tenant, filters)))

    async def tasks(
        self,
        *,
        tenant: str | None = None,
        instance_id: str | None = None,
        assignee: str | None = None,
        key: str | None = None,
        business_key: str | None = None,
        overdue: bool | None = None,
    ) -> AsyncIterator[ExternalTask]:
        """Lists people's open tasks, oldest first."""
        require_given(instance_id=instance_id, assignee=assignee, key=key, business_key=business_key)
        wanted = TaskFilter(
            tenants=_only(tenant),
            instance_ids=_only(instance_id),
            assignee=assignee,
            definition_keys=_only(key),
            business_keys=_only(business_key),
            overdue=overdue,
            human_only=True,
        )
        query = await self._runtime.store.tasks.query(wanted, self._runtime.clock.now())
        async for task_id, instance in self._with_owners(query, OLDEST_FIRST):
            if task := next((it for it in instance.tasks if it.id == task_id), None):
                yield task

    async def incidents(
        self,
        *,
        tenant: str | None = None,
        instance_id: str | None = None,
        key: str | None = None,
        node: str | None = None,
    ) -> AsyncIterator[Incident]:
        """Lists the open incidents that match every filter, newest first."""
        require_given(instance_id=instance_id, key=key, node=node)
        query = await self._runtime.store.queries.incidents(
            _only(tenant), statuses=["OPEN"], instance_ids=_only(instance_id), nodes=_only(node)
        )
        async for incident_id, instance in self._with_owners(query, [("createdAt", -1), ("_id", -1)]):
            incident = next((it for it in instance.incidents if it.id == incident_id), None)
            if incident and key in (None, instance.definition_key):
                yield incident

    async def definitions(self, *, tenant: str | None = None, key: str | None = None) -> list[ProcessReply]:
        """Lists the processes with their versions. With a `key`, its migration's progress is there too."""
        require_given(key=key)
        return await list_processes(self._runtime.store, _only(tenant), key)

    async def waiting(self, instance_id: str) -> list[WaitReply]:
        """Says why each of an instance's tokens waits."""
        return await self._runtime.why_waiting(await self._runtime.instance(instance_id), hidden=())

    def _filter(self, tenant: str | None, filters: Filters) -> InstanceFilter:
        given = given_filters(filters)
        return InstanceFilter(
            tenants=_only(tenant),
            definition_keys=_only(given.pop("key", None)),
            versions=_only(given.pop("version", None)),
            business_keys=_only(given.pop("business_key", None)),
            statuses=_only(given.pop("status", None)),
            active_node=given.pop("node", None),
            variables=encode_variables(given.pop("variables", None)),
            match_sensitive=True,
            as_of=self._runtime.clock.now(),
            **given,
        )

    async def _with_owners(self, query: Query, order: Order) -> AsyncIterator[tuple[str, ProcessInstance]]:
        """Yields each id with its instance, which is read only when its turn comes."""
        shown: ProcessInstance | None = None
        async for row_id in self._runtime.store.queries.every_id(query, order, PAGE_SIZE):
            if shown is None or shown.id != instance_of(row_id):
                instance = await self._runtime.store.instance(instance_of(row_id))
                shown = await self._show(instance) if instance else None
            if shown is not None:
                yield row_id, shown

    async def _show(self, instance: Instance) -> ProcessInstance:
        return snapshot(await self._runtime.deployments.process(instance.definition_id), instance)


def _only(value: Any) -> list[Any] | None:
    return None if value is None else [value]
