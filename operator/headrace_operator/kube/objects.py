"""Our two kinds, and the part of an object that is worth keeping in memory."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from msgspec import json

from headrace_operator.resources import names

Json = dict[str, Any]


class Key(NamedTuple):
    namespace: str
    name: str

    @classmethod
    def of(cls, body: Json) -> Self:
        return cls(body["metadata"]["namespace"], body["metadata"]["name"])

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True, slots=True)
class Kind:
    name: str
    plural: str

    def collection(self, namespace: str | None) -> str:
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"/apis/{names.API_VERSION}{scope}/{self.plural}"

    def path(self, key: Key) -> str:
        return f"{self.collection(key.namespace)}/{key.name}"

    @property
    def crd(self) -> str:
        return f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{self.plural}.{names.GROUP}"


DEFINITIONS = Kind(names.DEFINITION_KIND, names.DEFINITIONS)
INSTANCES = Kind(names.INSTANCE_KIND, names.INSTANCES)


@dataclass(frozen=True, slots=True)
class Resource:
    """Spec and status are kept as JSON text, which takes a fraction of the memory of parsed objects."""

    key: Key
    uid: str
    generation: int
    version: str
    created_at: datetime
    answered: bool  # its status is about its present spec
    spec_json: bytes
    status_json: bytes

    @classmethod
    def of(cls, body: Json) -> Self:
        metadata, status = body["metadata"], body.get("status") or {}
        return cls(
            key=Key.of(body),
            uid=metadata["uid"],
            generation=metadata["generation"],
            version=metadata["resourceVersion"],
            created_at=datetime.fromisoformat(metadata["creationTimestamp"]),
            answered=status.get("observedGeneration") == metadata["generation"],
            spec_json=json.encode(body.get("spec") or {}),
            status_json=json.encode(status),
        )

    @property
    def spec(self) -> Json:
        return json.decode(self.spec_json, type=Json)

    @property
    def status(self) -> Json:
        return json.decode(self.status_json, type=Json)

    @property
    def edition(self) -> tuple[str, int]:
        """Changes exactly when the spec does, or when the object is replaced."""
        return self.uid, self.generation


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
