"""Executable tasks. Their handlers are called through jobs."""

from headrace.definition.process import Node
from headrace.interpreter.draft import Draft
from headrace.interpreter.nodes import boundaries
from headrace.interpreter.state import Job, Phase, Token


def enter(draft: Draft, token: Token, node: Node) -> None:
    boundaries.arm(draft, token, node)
    token.phase, token.job, token.due = Phase.CALLING, Job(node.fields["executor"]), draft.now
