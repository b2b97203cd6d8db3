"""Commands on an instance as a whole."""

from headrace.errors import Conflict
from headrace.interpreter import events, flow, sensitive
from headrace.interpreter.draft import Draft
from headrace.interpreter.state import Status, Variables


def start(draft: Draft) -> None:
    if draft.process.sensitive:
        sensitive.extend(draft.instance, draft.process.sensitive)
    events.instance_started(draft)
    flow.move(draft, draft.new_token(draft.process.start), draft.process.start)


def cancel(draft: Draft, *, reason: str) -> None:
    if draft.instance.status is not Status.CANCELLED:
        _require_active(draft)
        flow.end_instance(draft, Status.CANCELLED, reason)


def set_suspended(draft: Draft, *, suspended: bool) -> None:
    _require_active(draft)
    declaration = draft.instance.declaration
    if declaration is not None and declaration.suspend not in (None, suspended):
        raise Conflict(
            f'The ProcessInstance "{declaration.name}" sets spec.suspend to {str(not suspended).lower()}. '
            "Change or remove that field instead."
        )
    draft.instance.suspended = suspended


def set_variables(draft: Draft, *, variables: Variables, unset: tuple[str, ...], actor: str | None) -> None:
    _require_active(draft)
    draft.write(variables, unset)
    for name, text in (variables | dict.fromkeys(unset)).items():
        events.variable_changed(draft, name, text, actor)


def _require_active(draft: Draft) -> None:
    if draft.instance.status is not Status.ACTIVE:
        raise Conflict(f"The instance {draft.instance.id} has ended: it is {draft.instance.status}.")
