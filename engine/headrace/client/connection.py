"""Calls to the HTTP API, with its refusals raised as Headrace's own errors."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import msgspec

from headrace.errors import (
    Conflict,
    Forbidden,
    HeadraceError,
    InvalidInput,
    LimitExceeded,
    NotFound,
    Unavailable,
)

REQUEST_SECONDS = 30

_DEFAULT_BASE_PATH = "/api/v1"
_REFUSALS: dict[int, type[HeadraceError]] = {
    400: InvalidInput,
    401: Forbidden,
    403: Forbidden,
    404: NotFound,
    408: Unavailable,
    409: Conflict,
    413: LimitExceeded,
    429: Unavailable,
}


class _Error(msgspec.Struct):
    code: str
    message: str


@asynccontextmanager
async def connect(url: str, token: str | Path | None, namespace: str | None) -> AsyncIterator["Connection"]:
    headers = {"Content-Type": "application/json", **({"X-Tenant-Id": namespace} if namespace else {})}
    base = _base(url)
    # Without a limit on connections, so that a renewal never queues behind other calls.
    async with aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0)) as session:
        yield Connection(session, base, token)


def _base(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username is not None:
        raise InvalidInput('The URL of the API must look like "https://host:port", with no user or password.')
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/') or _DEFAULT_BASE_PATH}"


class Connection:
    def __init__(self, session: aiohttp.ClientSession, base: str, token: str | Path | None) -> None:
        self._session = session
        self._base = base
        self._token = token

    async def post(self, path: str, body: Any, *, seconds: float = REQUEST_SECONDS) -> bytes:
        try:
            async with self._session.post(
                self._base + path,
                data=aiohttp.BytesPayload(msgspec.json.encode(body)),
                headers=self._authorization(),
                timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=5),
                allow_redirects=False,
            ) as response:
                content = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(f"{self._base} did not answer: {str(error) or 'it timed out'}") from None
        if response.status >= 300:
            raise self._refusal(response, content)
        return content

    def _authorization(self) -> dict[str, str]:
        token = self._token
        if isinstance(token, Path):  # Read each time, since the kubelet replaces it.
            try:
                token = token.read_text(encoding="utf-8-sig")
            except (OSError, UnicodeError) as error:
                raise Forbidden(f"The token file {token} cannot be read: {error}") from None
        return {"Authorization": f"Bearer {token.strip()}"} if token else {}

    def _refusal(self, response: aiohttp.ClientResponse, content: bytes) -> HeadraceError:
        try:
            message = msgspec.json.decode(content, type=_Error).message
        except msgspec.DecodeError:  # A proxy answered, or something other than Headrace.
            message = f"{self._base} answered {response.status} {response.reason}."
        kind = Unavailable if response.status >= 500 else _REFUSALS.get(response.status, HeadraceError)
        return kind(message)
