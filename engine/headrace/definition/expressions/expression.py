"""One CEL expression, checked and compiled. The library is slow to import, so it is loaded on first use."""

import json
import logging
import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from headrace import limits
from headrace.definition.expressions.functions import EXTENSIONS, NAMESPACES, NATIVE, Meter
from headrace.definition.expressions.syntax import STEP, ExpressionError, metered, tokens_of
from headrace.definition.expressions.values import Crossing
from headrace.definition.wording import did_you_mean, quote

Lookup = Callable[[str], str | None]
"""Gives a variable as JSON text, or None if it does not exist."""

logging.getLogger("cel").setLevel(logging.ERROR)  # It warns of each function call that fails.

_ORDERINGS = {"<", "<=", ">", ">=", "sort", "min", "max", "greatest", "least"}


class Expression:
    def __init__(self, source: str) -> None:
        import cel

        self.source = source.strip()
        tokens = tokens_of(source)
        try:
            program = cel.compile(source)
            self._program = cel.compile(metered(source, tokens))
        except ValueError as error:
            raise ExpressionError(_syntax_error(self.source, str(error))) from None
        words = [token[0] for token in tokens]
        self._extensions = _extensions(words, program.functions())
        self._named = frozenset(program.variables()) - {"variables"}
        self._mapped = _mapped(words) if "variables" in program.variables() else None
        self._mentions = Counter(words)
        self._orders = not _ORDERINGS.isdisjoint(words)
        self.reads = self._named | (self._mapped or frozenset())

    def evaluate(self, lookup: Lookup) -> Any:
        """A JSON value. Raises ExpressionError."""
        if self.source in self._named and (text := lookup(self.source)) is not None:
            return json.loads(text)  # A plain copy keeps the order of its keys.
        try:
            return self._run({name: text for name in self.reads if (text := lookup(name)) is not None})
        except ExpressionError as error:
            raise ExpressionError(f"{quote(self.source)} has no result: {error}") from None

    def _run(self, texts: dict[str, str]) -> Any:
        import cel

        copies = (len(text) * (self._mentions[n] + self._mentions["variables"]) for n, text in texts.items())
        if sum(copies) > 16 * limits.VARIABLES_BYTES:
            raise ExpressionError("it reads large variables too many times.")
        crossing, meter = Crossing(), Meter()
        values = {name: crossing.inward(json.loads(text)) for name, text in texts.items()}
        if self._orders and len(crossing.huge) > 1:
            raise ExpressionError("it orders values, and reads whole numbers that are beyond CEL's 64 bits.")
        scope = {name: value for name, value in values.items() if name in self._named}
        if self._mapped is not None:
            scope["variables"] = {name: value for name, value in values.items() if name in self._mapped}
        try:
            result = self._program.execute(cel.Context(scope, meter.functions(self._extensions)))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A panic in the library is no Exception.
            hint = " CEL cannot compute with whole numbers beyond 64 bits." if crossing.huge else ""
            raise ExpressionError(meter.exceeded or self._explain(error, meter) + hint) from None
        if meter.exceeded:
            raise ExpressionError(meter.exceeded)
        return crossing.outward(result)

    def _explain(self, error: BaseException, meter: Meter) -> str:
        message = str(error)
        if meter.complaint and STEP in message:
            return meter.complaint
        if undefined := re.match(r"Undefined variable or function: '(.*?)'", message):
            if (name := undefined[1]) in self._named:
                return f'there is no variable "{name}". Test for one with has(variables.{name}).'
            return f"{name}() does not take values of these types."
        if isinstance(error, KeyError):
            return f"there is no field {quote(str(error.args[0]))}. Test for one with has(object.field)."
        if isinstance(error, TypeError):
            return (
                "an operator got null, or types that do not go together. CEL converts nothing by itself: "
                "write double(amount) * 1.5 for a number that may be whole, and string(id) to add it to text."
            )
        return message.removesuffix(". Check function arguments and their types.").rstrip(".") + "."


@lru_cache(maxsize=4096)
def compile_expression(source: str) -> Expression:
    """Raises ExpressionError."""
    return Expression(source)


def _syntax_error(source: str, message: str) -> str:
    if "Recursion limit" in message:
        return f"{quote(source)} is nested too deeply. Compute a part of it in an earlier headrace/set."
    found = re.search(
        r"ERROR: <input>:(\d+):(\d+): (?:Syntax error: )?(.*?)(?: expecting .*)?$", message, re.M
    )
    if found is None:
        return f"{quote(source)} is not valid CEL."
    place = f"column {found[2]}" if found[1] == "1" else f"line {found[1]}, column {found[2]}"
    cause = "it ends too early" if "<EOF>" in found[3] else found[3]
    hint = " Write the expression without ${ and }." if source.startswith("${") else ""
    return f"{quote(source)} is not valid CEL: {cause}, at {place}.{hint}"


def _extensions(words: list[str], called: list[str]) -> frozenset[str]:
    """The functions that have to be supplied. Refuses those that do not exist."""
    names = set()
    for index, word in enumerate(words[:-1]):
        if words[index + 1] == "(" and word in called:
            qualified = index > 1 and words[index - 1] == "." and words[index - 2] in NAMESPACES
            full = f"{words[index - 2]}.{word}"
            names.add(full if qualified and (full in EXTENSIONS or word not in NATIVE | EXTENSIONS) else word)
    for name in sorted(names - NATIVE - EXTENSIONS):
        raise ExpressionError(f"there is no function {quote(name)}.{did_you_mean(name, NATIVE | EXTENSIONS)}")
    return frozenset(names & EXTENSIONS)


def _mapped(words: list[str]) -> frozenset[str]:
    """The names that are looked up in `variables`. Knowing them tells which results are sensitive."""
    import cel

    def is_text(word: str) -> bool:
        return word.startswith(('"', "'"))

    names = set()
    padded = ["", "", "", *words, "", "", ""]
    for index, word in enumerate(words):
        if word != "variables" or padded[index + 2] == ".":
            continue
        match padded[index : index + 7]:
            case [_, _, _, _, ".", name, after] if after != "(":
                names.add(name)
            case [_, _, _, _, "[", text, "]"] if is_text(text):
                names.add(cel.evaluate(text))
            case [before, text, "in", *_] if is_text(text) and before != "+":
                names.add(cel.evaluate(text))
            case _:
                raise ExpressionError(
                    'name the variable: write variables.name, variables["name"] or "name" in variables.'
                )
    return frozenset(names)
