"""What request and response bodies have in common."""

from typing import Annotated, Any

import msgspec
from fastapi import Response
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator, model_validator
from pydantic.alias_generators import to_camel

from headrace import limits
from headrace.api.numbers import exact_variables

Name = Annotated[str, StringConstraints(min_length=1, max_length=limits.NAME_CHARACTERS)]
Text = Annotated[str, StringConstraints(max_length=limits.NAME_CHARACTERS)]

_encode = msgspec.json.Encoder(decimal_format="number").encode


class Reply(BaseModel):
    """Describes a response for OpenAPI. `json_response` writes it."""

    model_config = ConfigDict(alias_generator=to_camel, use_attribute_docstrings=True)


class Body(BaseModel):
    """A null is the same as leaving the field out, and unknown fields are ignored."""

    model_config = ConfigDict(
        alias_generator=to_camel, use_attribute_docstrings=True, strict=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _given_fields(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            raise ValueError("Input should be a JSON object")
        known = [field.alias or name for name, field in cls.model_fields.items()]
        # Ignoring "error_code" would turn a business error into a success.
        for key in body.keys() - known:
            for field in known:
                if key.replace("_", "").replace("-", "").lower() == field.lower():
                    raise ValueError(f'Write "{field}", not "{key}"')
        return {key: value for key, value in body.items() if value is not None}


class Variable(Body):
    """The key that it is listed under is the name that counts."""

    value: Any = None
    is_transient: bool = False
    """Seen by the steps that this request sets off, and never stored."""


class WithVariables(Body):
    variables: dict[str, Variable] = Field(default_factory=dict)

    @field_validator("variables", mode="before")
    @classmethod
    def _wrapped(cls, variables: Any) -> Any:
        # Ignoring the fields of a bare object would store null in its place.
        for name, it in variables.items() if isinstance(variables, dict) else ():
            if not isinstance(it, dict) or ("value" not in it and it.keys() - {"name", "isTransient"}):
                raise ValueError(f'Wrap the value of "{name[:80]}", as in {{"value": 10}}')
        return variables

    def values(self, *, transient: bool) -> dict[str, str]:
        return exact_variables(
            {name: it.value for name, it in self.variables.items() if it.is_transient == transient}
        )


def json_response(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Writes datetimes as RFC 3339, Decimals as numbers, and `msgspec.Raw` as it is."""
    return Response(_encode(content), status, headers, media_type="application/json")
