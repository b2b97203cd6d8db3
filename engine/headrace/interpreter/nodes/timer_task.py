"""Timer tasks."""

from headrace.definition.process import Node
from headrace.interpreter.draft import Draft
from headrace.interpreter.nodes import boundaries
from headrace.interpreter.sources import due_date
from headrace.interpreter.state import Phase, Token


def enter(draft: Draft, token: Token, node: Node) -> None:
    due = due_date(draft, token, node)
    boundaries.arm(draft, token, node)
    token.phase, token.due = Phase.WAITING, due
