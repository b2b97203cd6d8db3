"""Carries JSON values into CEL and back."""

import math
from datetime import UTC, datetime, timedelta
from typing import Any

from headrace.definition.expressions.syntax import ExpressionError


class Crossing:
    """CEL would round a whole number beyond 64 bits, so it goes in as bytes: exact, but not for sums."""

    def __init__(self) -> None:
        self.huge: dict[bytes, int] = {}

    def inward(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.inward(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.inward(item) for item in value]
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            self.huge[digits := str(value).encode()] = value
            return digits
        return value

    def outward(self, value: Any) -> Any:
        match value:
            case float() if not math.isfinite(value):
                raise ExpressionError(f"the result holds {value}, which is not JSON. Is a divisor 0?")
            case None | str() | int() | float():
                return value
            case list():
                return [self.outward(item) for item in value]
            case dict() if all(isinstance(key, str) for key in value):
                return {key: self.outward(value[key]) for key in sorted(value)}  # CEL's order is random.
            case dict():
                raise ExpressionError("the result has a key that is not text. Convert it with string().")
            case datetime():
                return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
            case timedelta():
                seconds = f"{abs(value).total_seconds():.6f}".rstrip("0").rstrip(".")
                return f"{'-' if value < timedelta(0) else ''}PT{seconds}S"
            case bytes() if value in self.huge:
                return self.huge[value]
        raise ExpressionError("the result holds bytes, which are not JSON. Use string() or base64.encode().")
