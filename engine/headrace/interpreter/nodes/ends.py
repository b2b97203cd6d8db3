"""Start and end events."""

from headrace.definition.process import Node
from headrace.interpreter import events, flow
from headrace.interpreter.draft import Draft
from headrace.interpreter.state import Token


def pass_through(draft: Draft, token: Token, node: Node) -> None:
    flow.finish(draft, token)


def enter_end(draft: Draft, token: Token, node: Node) -> None:
    if node.fields.get("outcome") == "Failed" and not token.side:
        draft.instance.failing = True
    events.node_finished(draft, token)
    flow.leave(draft, token, None)
