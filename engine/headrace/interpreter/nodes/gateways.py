"""Exclusive gateways, splits and joins."""

from headrace.definition.process import Flow, Node
from headrace.interpreter import events, flow
from headrace.interpreter.draft import Draft
from headrace.interpreter.failures import Failure
from headrace.interpreter.sources import as_text, describe_source, provided_value
from headrace.interpreter.state import Token


def enter_exclusive(draft: Draft, token: Token, node: Node) -> None:
    if not node.flows:
        flow.finish(draft, token)
        return
    visit = (token.id, token.turn, node.id)
    if visit in draft.choices:
        answer = draft.choices[visit]
    else:
        value = provided_value(draft, token, node)
        answer = None if value is None else as_text(value)
    chosen = flow_for(node, answer)
    draft.choices[visit] = answer
    events.node_finished(draft, token)
    events.gateway_answered(draft, node, answer, chosen)
    flow.leave(draft, token, chosen)


def flow_for(node: Node, answer: str | None) -> Flow:
    if answer is None:
        candidates = [way for way in node.flows if way.handles_null]
        problem = "is missing or null, and no flow has handlesNull"
    else:
        candidates = [way for way in node.flows if way.answer == answer]
        candidates += [way for way in node.flows if way.is_default]
        problem = f'is "{answer}", which no flow expects, and none has isDefault'
    if not candidates:
        raise Failure(
            f'The gateway "{node.id}" has no way out: the answer of {describe_source(node)} {problem}.'
        )
    return candidates[0]


def enter_split(draft: Draft, token: Token, node: Node) -> None:
    if not node.flows:
        flow.finish(draft, token)
        return
    events.node_finished(draft, token)
    flow.fork(draft, token, node.flows, node.fields["targetJoinId"])


def enter_join(draft: Draft, token: Token, node: Node) -> None:
    if token.parent is None and not token.side:
        flow.finish(draft, token)
        return
    if token.parent is not None:
        forked = draft.edit(token.parent)
        forked.join = forked.join or node.id
    flow.end_path(draft, token)
