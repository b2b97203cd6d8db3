"""Keeps the values of sensitive variables out of error messages, which reach statuses, Events and logs."""

import json
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from headrace.definition.process import Node
from headrace.errors import InvalidInput
from headrace.interpreter.state import Instance

MASK = "***"
# A shorter value, such as 1, is masked only where it is quoted: it is part of too many other words.
_DISTINCTIVE_CHARACTERS = 4
_CUT_AT = 79  # where our own messages cut a long value short


def feeds(instance: Instance, node: Node) -> bool:
    """Whether the node's answer, date or keys are made from a sensitive variable."""
    return not node.reads.isdisjoint(instance.sensitive)


def extend(instance: Instance, names: Iterable[str]) -> None:
    instance.sensitive = tuple(sorted({*instance.sensitive, *names}))


def refuse_in_spec(instance: Instance, names: Iterable[str]) -> None:
    if found := sorted(set(names).intersection(instance.sensitive)):
        raise InvalidInput(
            f'The variable "{found[0]}" is sensitive, and whoever may read a resource sees its spec. '
            "Remove it, and pass it through the API."
        )


def redacted(instance: Instance, text: str) -> str:
    stored = (instance.variables[name] for name in instance.sensitive if name in instance.variables)
    leaves = {leaf for value in stored for leaf in _leaves(json.loads(value))}
    for leaf in sorted(leaves, key=len, reverse=True):
        if len(leaf) < _DISTINCTIVE_CHARACTERS:
            text = text.replace(f'"{leaf}"', MASK).replace(f"'{leaf}'", MASK)
            continue
        escaped = json.dumps(leaf, ensure_ascii=False)[1:-1]
        forms = leaf, escaped, json.dumps(leaf)[1:-1], repr(leaf)[1:-1], quote(leaf, ""), quote_plus(leaf)
        for form in (*forms, escaped[:_CUT_AT]):
            text = text.replace(form, MASK)
    return text


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None and value != "":
        yield value if isinstance(value, str) else json.dumps(value)
