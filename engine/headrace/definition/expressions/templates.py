"""The values under `with`, in whose text `${…}` is an expression."""

import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from headrace import limits
from headrace.definition.expressions.expression import Expression, Lookup, compile_expression
from headrace.definition.expressions.syntax import ExpressionError, closing_brace
from headrace.definition.findings import Findings, Location
from headrace.definition.wording import quote
from headrace.errors import Problem

_OPENING = re.compile(r"\$?\$\{")


@dataclass(frozen=True, slots=True)
class Template:
    parts: tuple[str | Expression, ...]

    @property
    def whole(self) -> Expression | None:
        """The expression, if there is nothing else. Its result then keeps its type."""
        return self.parts[0] if len(self.parts) == 1 and isinstance(self.parts[0], Expression) else None

    def render(self, lookup: Lookup) -> Any:
        if self.whole:
            return self.whole.evaluate(lookup)
        spend = _allowance()
        return "".join(part if isinstance(part, str) else spend(text_of(part, lookup)) for part in self.parts)


def text_of(expression: Expression, lookup: Lookup) -> str:
    if (value := expression.evaluate(lookup)) is None:
        raise ExpressionError(f"{quote(expression.source)} is null, which cannot be part of a text.")
    return as_text(value)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def is_computed(value: object) -> bool:
    """Whether this is text that can be judged only at run time."""
    return isinstance(value, str) and "${" in _OPENING.findall(value)


def compile_text(text: str) -> Template | str:
    parts: list[str | Expression] = []
    literal, position = "", 0
    while opening := _OPENING.search(text, position):
        literal += text[position : opening.start()]
        if opening[0] == "$${":
            literal, position = literal + "${", opening.end()
            continue
        end = closing_brace(text, opening.end())
        parts += [literal, compile_expression(text[opening.end() : end])]
        literal, position = "", end + 1
    literal += text[position:]
    if len(parts) == 2 and not parts[0] and literal == "\n":  # YAML ends a block of text with a newline.
        literal = ""
    return Template(tuple(part for part in (*parts, literal) if part)) if parts else literal


def compile_value(value: Any) -> Any:
    """The same structure, with a Template in place of each text that has an expression."""
    if isinstance(value, dict):
        return {key: compile_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [compile_value(item) for item in value]
    return compile_text(value) if isinstance(value, str) else value


def check_value(value: Any, at: Location, findings: Findings) -> None:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            check_value(item, (*at, step), findings)
    elif isinstance(value, str):
        try:
            compile_text(value)
        except ExpressionError as error:
            findings.refuse(at, str(error))


def render(compiled: Any, lookup: Lookup, at: Location) -> Any:
    """Raises ExpressionError, which begins with the path of the value."""
    spend = _allowance()

    def visit(value: Any, here: Location) -> Any:
        if isinstance(value, dict):
            return {key: visit(item, (*here, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [visit(item, (*here, index)) for index, item in enumerate(value)]
        if not isinstance(value, Template):
            return value
        try:
            spend(as_text(result := value.render(lookup)))
        except ExpressionError as error:
            raise ExpressionError(str(Problem(here, str(error)))) from None
        return result

    return visit(compiled, at)


def _allowance() -> Callable[[str], str]:
    """Many expressions together get no more than one alone."""
    left, deadline = limits.VARIABLES_BYTES, time.thread_time() + limits.EXPRESSION_SECONDS

    def spend(text: str) -> str:
        nonlocal left
        if (left := left - len(text)) < 0:
            raise ExpressionError(f"the results take more than {limits.VARIABLES_BYTES // limits.MIB} MiB.")
        if time.thread_time() > deadline:
            raise ExpressionError(f"the expressions compute for more than {limits.EXPRESSION_SECONDS} s.")
        return text

    return spend
