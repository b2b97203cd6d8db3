"""Calls to the Kubernetes API server. Every read here is uncached."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import aiohttp
import yaml
from kubernetes.aio import config
from kubernetes.aio.client import ApiClient, Configuration
from msgspec import DecodeError, json

from headrace.errors import HeadraceError, InvalidInput, Unavailable
from headrace_operator.kube.objects import Json, Key, Kind, Resource

REQUEST_SECONDS = 15
# The server ends each watch after this long. One that outlives it by much has stalled.
WATCH_SECONDS = 20
STALLED_SECONDS = WATCH_SECONDS + 10
PAGE_SIZE = 250

_JSON = "application/json"
_METADATA = f"{_JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_METADATA_LIST = f"{_JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class Refused(HeadraceError):
    """The API server answered with an error."""

    def __init__(self, code: int, message: str) -> None:
        self.code = code
        super().__init__(f"The Kubernetes API server answered {code}: {message}")


class Outdated(HeadraceError):
    """The object has changed or gone since it was read."""


async def find_cluster() -> Configuration:
    """As kubectl does: KUBECONFIG, then ~/.kube/config, then the Pod's service account."""
    found = Configuration()
    try:
        if os.environ.get("KUBECONFIG") or Path("~/.kube/config").expanduser().exists():
            await config.load_kube_config(  # type: ignore[no-untyped-call]
                os.environ.get("KUBECONFIG") or None, client_configuration=found, persist_config=False
            )
        else:
            config.load_incluster_config(client_configuration=found)  # type: ignore[no-untyped-call]
    except yaml.YAMLError:  # Its message would quote the file, which holds credentials.
        raise InvalidInput("The kubeconfig is not valid YAML.") from None
    except (TypeError, AttributeError, KeyError):  # The loader takes the file's shape on trust.
        raise InvalidInput(
            "The kubeconfig is empty or incomplete. Set KUBECONFIG to a file that kubectl can use."
        ) from None
    except (config.ConfigException, OSError) as error:
        raise InvalidInput(
            f"No Kubernetes cluster was found. Set KUBECONFIG, or run this in a Pod. {error}"
        ) from None
    return found


@asynccontextmanager
async def connect(*, watches: int = 0) -> AsyncIterator["Api"]:
    cluster = await find_cluster()
    cluster.connection_pool_maxsize += watches  # Each holds a connection for as long as it is open.
    async with ApiClient(cluster) as client:
        yield Api(client)


class Api:
    def __init__(self, client: ApiClient) -> None:
        self._client = client

    async def get(self, path: str) -> Json | None:
        return await self._find(path, _JSON)

    async def metadata(self, path: str) -> Json | None:
        body = await self._find(path, _METADATA)
        return body and body["metadata"]

    async def resource(self, kind: Kind, key: Key) -> Resource | None:
        body = await self.get(kind.path(key))
        return Resource.of(body) if body else None

    async def pages(
        self, path: str, *, metadata_only: bool = False, size: int = PAGE_SIZE, **selectors: str
    ) -> AsyncIterator[Json]:
        query: Json = {"limit": size, **selectors}
        while True:
            accept = _METADATA_LIST if metadata_only else _JSON
            page = await self._call("GET", f"{path}?{urlencode(query)}", accept=accept)
            yield page
            if not (rest := page["metadata"].get("continue")):
                return
            query["continue"] = rest

    async def editions(self, kind: Kind, namespace: str | None) -> dict[Key, tuple[str, int]]:
        """The uid and generation of every object."""
        return {
            Key.of(body): (body["metadata"]["uid"], body["metadata"]["generation"])
            async for page in self.pages(kind.collection(namespace), metadata_only=True)
            for body in page["items"] or ()
        }

    async def watch(self, path: str, since: str, **selectors: str) -> AsyncIterator[Json]:
        query = {
            "watch": "true",
            "resourceVersion": since,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": WATCH_SECONDS,
            **selectors,
        }
        with self._reachable():
            async with await self._send(
                "GET", f"{path}?{urlencode(query)}", seconds=STALLED_SECONDS
            ) as stream:
                async for line in stream.content:
                    event = json.decode(line)
                    if event["type"] == "ERROR":
                        raise Refused(event["object"]["code"], event["object"]["message"])
                    yield event

    async def create(self, path: str, body: Json) -> Json:
        return await self._call("POST", path, body)

    async def patch(self, path: str, operations: list[Json]) -> Json:
        return await self._call("PATCH", path, operations)

    async def replace_status(self, kind: Kind, resource: Resource, status: Json) -> Resource:
        """Writes the whole status, only onto the object exactly as it was read."""
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": resource.uid},
            {"op": "test", "path": "/metadata/resourceVersion", "value": resource.version},
            {"op": "add", "path": "/status", "value": status},
        ]
        try:
            return Resource.of(await self._call("PATCH", f"{kind.path(resource.key)}/status", patch))
        except Refused as refusal:
            # A failed test and an invalid status are both 422. Only the object can tell them apart.
            if refusal.code in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY):
                current = await self.metadata(kind.path(resource.key))
                if current is None or current["resourceVersion"] != resource.version:
                    raise Outdated(f"{kind.name} {resource.key} has changed.") from None
            raise

    async def delete(self, kind: Kind, resource: Resource) -> None:
        """Deletes the object, only if it is exactly as it was read."""
        options = {"preconditions": {"uid": resource.uid, "resourceVersion": resource.version}}
        try:
            await self._call("DELETE", kind.path(resource.key), options)
        except Refused as refusal:
            if refusal.code in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise Outdated(f"{kind.name} {resource.key} has changed.") from None
            raise

    async def remove(self, path: str, uid: str) -> None:
        """Deletes the object and what it owns, unless it has gone or been replaced."""
        try:
            await self._call(
                "DELETE", path, {"preconditions": {"uid": uid}, "propagationPolicy": "Background"}
            )
        except Refused as refusal:
            if refusal.code not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise

    async def _find(self, path: str, accept: str) -> Json | None:
        try:
            return await self._call("GET", path, accept=accept)
        except Refused as refusal:
            if refusal.code == HTTPStatus.NOT_FOUND:
                return None
            raise

    async def _call(self, method: str, path: str, body: Any = None, accept: str = _JSON) -> Json:
        with self._reachable():
            async with await self._send(method, path, body, accept) as response:
                return json.decode(await response.read(), type=Json)

    async def _send(
        self, method: str, path: str, body: Any = None, accept: str = _JSON, seconds: float = REQUEST_SECONDS
    ) -> aiohttp.ClientResponse:
        headers = {
            "Accept": accept,
            "Content-Type": "application/json-patch+json" if method == "PATCH" else _JSON,
        }
        _, url, headers, _, _ = await self._client.param_serialize(
            method, path, header_params=headers, auth_settings=["BearerToken"]
        )
        timeout = aiohttp.ClientTimeout(total=seconds)
        sent = await self._client.call_api(method, url, headers, body, _request_timeout=timeout)
        response: aiohttp.ClientResponse = sent.response
        if response.ok:
            return response
        message = await response.text()
        with suppress(DecodeError, KeyError):
            message = json.decode(message, type=Json)["message"]
        if response.status == HTTPStatus.UNAUTHORIZED:  # A kubeconfig's short-lived token has run out.
            self._client.configuration.api_key.update((await find_cluster()).api_key)
        raise Refused(response.status, message.strip())

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, TimeoutError) as error:
            host = self._client.configuration.host
            reason = str(error) or "it timed out"
            raise Unavailable(f"The Kubernetes API server at {host} did not answer: {reason}") from error
