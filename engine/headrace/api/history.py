"""An instance's history."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Query, Response

from headrace.api.access import Permission
from headrace.api.calls import Call, routes
from headrace.api.shapes import Reply, json_response
from headrace.api.sight import Sight

router = routes("History")

_LARGEST = 2**31 - 1


class Event(Reply):
    id: str
    sequence: int
    """Counts an instance's events from 1, without gaps."""
    event_type: str
    process_instance_id: str
    process_definition_id: str
    tenant_id: str | None
    actor_id: str | None
    timestamp: datetime
    payload: dict[str, Any]


@router.get("/process-instances/{id}/events", response_model=list[Event])
async def list_events(
    call: Call,
    id: str,
    after: Annotated[int, Query(ge=0, le=_LARGEST, description="Only events of a higher sequence.")] = 0,
    limit: Annotated[int | None, Query(ge=1, le=_LARGEST, description="By default, all.")] = None,
) -> Response:
    """What has happened to an instance, oldest first. Needs `get` on `history`."""
    # History outlives its instance, and an instance may have recorded none.
    first = await call.runtime.history(id, limit=1)
    tenant = first[0]["tenantId"] if first else (await call.runtime.instance(id)).tenant
    await call.require_on_object(Permission("get", "history", tenant))
    entries, sight = await call.runtime.history(id, after=after, limit=limit), Sight(call)
    return json_response([await sight.history_entry(entry) for entry in entries])
