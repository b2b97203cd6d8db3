"""What has to be known of an expression's text before the CEL library may see it."""

import re
from dataclasses import dataclass

from headrace import limits
from headrace.errors import InvalidInput

LOOPS = ("all", "exists", "exists_one", "existsOne", "filter", "map")
STEP, WEIGH = "headrace_step", "headrace_weigh"

TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*)
    |(?P<text>[bB]?[rR](?:\"{3}.*?\"{3}|'{3}.*?'{3}|"[^"\n]*"|'[^'\n]*')
      |[bB]?(?:\"{3}(?:\\.|[^\\])*?\"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'))
    |\w+|==|!=|<=|>=|&&|\|\||\S""",
    re.VERBOSE | re.DOTALL,
)


class ExpressionError(InvalidInput):
    """An expression cannot be compiled, or has no result."""


def tokens_of(source: str) -> list[re.Match[str]]:
    """The library recurses without a limit of its own, and a stack overflow would end the process."""
    if len(source) > limits.EXPRESSION_CHARACTERS:
        raise ExpressionError(f"an expression may have at most {limits.EXPRESSION_CHARACTERS:,} characters.")
    tokens = [token for token in TOKEN.finditer(source) if not token["comment"]]
    if len(tokens) > limits.EXPRESSION_TOKENS:
        raise ExpressionError(
            f"an expression may have at most {limits.EXPRESSION_TOKENS} names, values and symbols. "
            "Compute a part of it in an earlier headrace/set."
        )
    depth = 0
    for token in tokens:
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if depth > limits.EXPRESSION_DEPTH:
            raise ExpressionError(f"an expression may nest brackets at most {limits.EXPRESSION_DEPTH} deep.")
    return tokens


def closing_brace(text: str, start: int) -> int:
    """Where the expression that begins at `start` ends."""
    depth = 0
    for token in TOKEN.finditer(text, start, start + limits.EXPRESSION_CHARACTERS + 1):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth < 0:
            return token.start()
    raise ExpressionError(
        f'"${{" has no closing "}}" within {limits.EXPRESSION_CHARACTERS:,} characters. '
        'For the text itself, write "$${".'
    )


@dataclass(slots=True)
class _Bracket:
    loop: str | None
    argument: int | None = None  # where the loop's present argument begins


def metered(source: str, tokens: list[re.Match[str]]) -> str:
    """The same valid expression, with loops that report each turn: the library has no cost limit."""
    inserts: list[tuple[int, str]] = []
    brackets: list[_Bracket] = []
    for index, token in enumerate(tokens):
        if token[0] in ("(", "[", "{"):
            method = tokens[index - 1][0] if index > 1 and tokens[index - 2][0] == "." else None
            brackets.append(_Bracket(method if token[0] == "(" and method in LOOPS else None))
        elif token[0] in (",", ")", "]", "}") and brackets:
            bracket = brackets[-1] if token[0] == "," else brackets.pop()
            if bracket.argument is not None:
                weigh = WEIGH if bracket.loop == "map" and token[0] == ")" else ""
                inserts += [(bracket.argument, f"{STEP}() ? {weigh}("), (token.start(), ") : false")]
            if bracket.loop:
                bracket.argument = token.end()
    for position, text in sorted(inserts, reverse=True):
        source = source[:position] + text + source[position:]
    return source
