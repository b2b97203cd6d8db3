"""The `with` of a `headrace/job` step."""

import json
import re
from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from headrace.definition.times import parse_duration
from headrace.definition.wording import quote

JOB = "headrace/job"
LONGEST_TIMEOUT = timedelta(days=365)


def _matching(pattern: str, what: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"{quote(text)} is not {what}.")
        return text

    return AfterValidator(check)


def _as_text(value: Any) -> str:
    if value is None:
        raise ValueError('has no value. Write "" for empty text.')
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if "\0" in text:
        raise ValueError("holds a NUL character, which cannot be passed to a program.")
    return text


def _duration(value: Any) -> timedelta:
    duration = parse_duration(str(value))
    if not timedelta(seconds=1) <= duration <= LONGEST_TIMEOUT:
        raise ValueError(f'{quote(value)} is out of range. Write "PT1S" to "P{LONGEST_TIMEOUT.days}D".')
    return duration


Text = Annotated[str, BeforeValidator(_as_text)]
Duration = Annotated[timedelta, BeforeValidator(_duration)]
Image = Annotated[str, _matching(r"\w[\w.:/@+-]*", 'an image, such as "busybox:1.37"')]
ObjectName = Annotated[str, _matching(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", "a Kubernetes object's name")]
EnvName = Annotated[
    str,
    _matching(r"(?!HEADRACE_)[A-Za-z_][\w.-]*", "a name of letters, digits and _ that is outside HEADRACE_*"),
]
ExitCode = Annotated[str, _matching(r"[1-9]\d?|1\d\d|2[0-4]\d|25[0-5]", "an exit code from 1 to 255")]
Quantity = Annotated[
    Text, _matching(r"(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?", 'an amount, such as "256Mi"')
]


class _Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True, strict=True)


class SecretKey(_Shape):
    name: ObjectName
    key: Annotated[str, _matching(r"[\w.-]+", "a key of a Secret")]


class Resources(_Shape):
    requests: dict[str, Quantity] = {}
    limits: dict[str, Quantity] = {}


class JobStep(_Shape):
    image: Image
    command: list[Text] = []
    args: list[Text] = []
    env: dict[EnvName, Text] = {}
    secret_env: dict[EnvName, SecretKey] = {}
    service_account_name: ObjectName = "default"
    # Most images would run as root, which `restricted` forbids.
    run_as_user: int = Field(default=65532, ge=1, lt=2**31)
    resources: Resources = Resources()
    errors: dict[ExitCode, Annotated[str, _matching(r".*\S.*", "an error code")]] = {}
    timeout: Duration = timedelta(hours=1)
    start_timeout: Duration = timedelta(minutes=5)

    @model_validator(mode="after")
    def _one_source_each(self) -> Self:
        if both := sorted(self.env.keys() & self.secret_env.keys()):
            raise ValueError(f"{quote(both[0])} is in both env and secretEnv. Remove one.")
        return self
