"""The phases of a ProcessInstance, and what each one means for its readiness."""

from collections.abc import Sequence
from datetime import UTC, datetime

from headrace_operator.kube.conditions import Condition, shortened, with_conditions
from headrace_operator.kube.intent import Intent
from headrace_operator.kube.objects import Json, timestamp
from headrace_operator.kube.size import fitted

LINE_CHARACTERS = 200
FINISHED = ("Completed", "Cancelled")


def readiness(intent: Intent, phase: str, message: str, *, failed: bool = False) -> Condition:
    if phase == "Incident":
        return Condition("Stalled", phase, message)
    reason = "Failed" if failed else phase
    if intent.spec.ready_when != "Succeeded" or reason == "Completed":
        return Condition("Ready", reason, message)
    return Condition("Stalled" if phase in FINISHED else "Reconciling", reason, message)


def instance_status(intent: Intent, fields: Json, generation: int, holding: Sequence[Condition]) -> Json:
    line = shortened(" ".join(holding[0].message.split()), LINE_CHARACTERS)
    fields = fields | {"runId": intent.run_id or None, "message": line}
    present = {name: value for name, value in fields.items() if value not in ([], {})}
    return fitted(with_conditions(intent.resource, present, generation, holding))


def cancelled_before_start(intent: Intent) -> Json:
    fields = {
        "phase": "Cancelled",
        "endedAt": intent.recorded_status.get("endedAt") or timestamp(datetime.now(UTC)),
    }
    why = readiness(intent, "Cancelled", "It was cancelled before it started.")
    return instance_status(intent, fields, intent.resource.generation, [why])
