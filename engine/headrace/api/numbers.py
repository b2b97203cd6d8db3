"""Keeps numbers as the caller wrote them, also those that a float cannot hold."""

from collections.abc import Mapping
from typing import Any

import msgspec

from headrace.variables import encode_variables


class Written(float):
    """A number that remembers its digits."""

    text: str


_encode = msgspec.json.Encoder(enc_hook=lambda number: msgspec.Raw(number.text)).encode


def read_number(text: str) -> float:
    number = Written(text)
    number.text = text
    return number


def exact_variables(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: _encode(values[name]).decode() for name in encode_variables(values)}
