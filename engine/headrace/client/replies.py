"""What the client returns. Encoded as JSON, each has the API's field names, and plain variables."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from msgspec import Struct, field


class _Reply(Struct, rename="camel", kw_only=True):
    pass


class Definition(_Reply, kw_only=True):
    id: str
    key: str
    version: int
    warnings: list[str]


class Summary(_Reply, kw_only=True):
    id: str
    tenant: str | None = field(name="tenantId")
    resource_name: str | None
    business_key: str
    definition_key: str = field(name="processDefinitionKey")
    definition_id: str = field(name="processDefinitionId")
    parent_id: str | None = field(name="parentInstanceId")
    status: str
    suspended: bool
    active_nodes: dict[str, int]
    incident_count: int
    started_at: datetime
    ended_at: datetime | None
    end_node: str | None
    outcome: str | None


class Instance(Summary, kw_only=True):
    business_value: Decimal | None
    variables: dict[str, Any]
    masked_variables: list[str]  # None in `variables`, since the caller may not see them

    def __post_init__(self) -> None:
        self.variables = {name: wrapped["value"] for name, wrapped in self.variables.items()}


class ExternalTask(_Reply, kw_only=True):
    id: str
    tenant: str | None = field(name="tenantId")
    instance_id: str = field(name="processInstanceId")
    node: str = field(name="taskDefinitionId")
    name: str | None
    type: str | None  # None, unless it waits for a message
    assignee: str | None
    business_key: str
    candidate_groups: list[str]
    writable_variables: list[str] | None
    correlation_key: str | None
    created_at: datetime


class Incident(_Reply, kw_only=True):
    id: str
    tenant: str | None = field(name="tenantId")
    definition_id: str = field(name="processDefinitionId")
    instance_id: str = field(name="processInstanceId")
    node: str = field(name="taskDefinitionId")
    type: str
    status: str
    message: str
    stack_trace: str | None
    created_at: datetime


class Event(_Reply, kw_only=True):
    id: str
    sequence: int
    type: str = field(name="eventType")
    instance_id: str = field(name="processInstanceId")
    actor: str | None = field(name="actorId")
    timestamp: datetime
    payload: dict[str, Any]
