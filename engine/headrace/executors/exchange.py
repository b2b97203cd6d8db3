"""One HTTP request with its redirects. Errors name only the origin: a path or a query may be sensitive."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from urllib.parse import quote, urlencode, urlsplit

import aiohttp
from yarl import URL

from headrace import limits
from headrace.executors.hosts import AllowedHosts
from headrace.interpreter.failures import Failure
from headrace.variables import storable

MOST_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
# Any other header may be a credential.
_FOR_ANY_ORIGIN = ("accept", "content-type", "idempotency-key")
_URL_SYNTAX = "%/?:@!$&'()*+,;="


@dataclass(slots=True, repr=False)
class Request:
    method: str
    url: URL
    headers: dict[str, str] = field(default_factory=dict)  # by lower-case name
    body: bytes | None = None

    @classmethod
    def to(cls, method: str, url: str, query: list[tuple[str, str]]) -> "Request":
        """Keeps the URL's escapes as they are: undoing one could turn a value into syntax."""
        parts = urlsplit(url)
        try:
            origin = URL(f"{parts.scheme}://{parts.netloc}").origin()
        except ValueError:
            raise Failure("with.url: has no valid host and port.", "InvalidInput") from None
        search = "&".join(filter(None, [quote(parts.query, _URL_SYNTAX), urlencode(query, quote_via=quote)]))
        path = quote(parts.path, _URL_SYNTAX) or "/"
        return cls(method, URL(f"{origin}{path}{'?' if search else ''}{search}", encoded=True))

    @property
    def origin(self) -> str:
        return str(self.url.origin())

    def require(self, allowed: AllowedHosts) -> None:
        if not allowed.admit((self.url.raw_host or "").lower(), self.url.port):
            raise Failure(
                f"{self.origin} is not an allowed host. "
                "Whoever installs Headrace can add it to HEADRACE_HTTP_ALLOWED_HOSTS.",
                "HostNotAllowed",
            )

    def redirected(self, status: int, location: str) -> "Request":
        try:
            url = self.url.join(URL(location))
            if url.scheme not in ("http", "https") or not url.raw_host:
                raise ValueError
        except ValueError:
            raise Failure(f"{self.origin} redirects to something that is no HTTP URL.", "HttpReply") from None
        following = Request(self.method, url.with_user(None), dict(self.headers), self.body)
        if following.origin != self.origin:
            following.headers = {name: text for name, text in self.headers.items() if name in _FOR_ANY_ORIGIN}
        if (status == 303 and self.method != "HEAD") or (status in (301, 302) and self.method == "POST"):
            following.method, following.body = "GET", None
            following.headers.pop("content-type", None)
        return following


@dataclass(frozen=True, slots=True, repr=False)
class Reply:
    origin: str
    status: int
    headers: dict[str, str]  # by lower-case name
    body: bytes
    charset: str | None


async def exchange(
    request: Request, allowed: AllowedHosts, timeout: timedelta, may_follow: Callable[[int], bool]
) -> Reply:
    try:
        # A session of its own: namespaces share neither cookies nor connections.
        async with (
            asyncio.timeout(timeout.total_seconds()),
            aiohttp.ClientSession(
                cookie_jar=aiohttp.DummyCookieJar(),
                trust_env=False,
                timeout=aiohttp.ClientTimeout(),
                headers={"user-agent": "headrace"},
            ) as session,
        ):
            for _ in range(MOST_REDIRECTS + 1):
                request.require(allowed)
                async with session.request(
                    request.method,
                    request.url,
                    headers=request.headers,
                    data=request.body,
                    allow_redirects=False,
                ) as response:
                    location = response.headers.get("location")
                    if response.status not in _REDIRECTS or not location or not may_follow(response.status):
                        return await _reply(request, response)
                    request = request.redirected(response.status, location)
    except TimeoutError:
        message = f"{request.origin} did not answer within {timeout.total_seconds():g} s."
        raise Failure(message, "HttpTimeout") from None
    except aiohttp.ClientError as error:
        raise Failure(f"The call to {request.origin} failed: {_cause(error)}.", "HttpConnection") from None
    raise Failure(f"{request.origin} redirects more than {MOST_REDIRECTS} times.", "HttpReply")


async def _reply(request: Request, response: aiohttp.ClientResponse) -> Reply:
    body = bytearray()
    if response.status // 100 == 2:  # Nothing reads the body of any other.
        async for chunk in response.content.iter_chunked(64 * 1024):
            body += chunk
            if len(body) > limits.HTTP_REPLY_BYTES:
                size = limits.HTTP_REPLY_BYTES // limits.MIB
                raise Failure(f"The reply of {request.origin} is larger than {size} MiB.", "LimitExceeded")
    headers = {name.lower(): storable(", ".join(response.headers.getall(name))) for name in response.headers}
    return Reply(request.origin, response.status, headers, bytes(body), response.charset)


def _cause(error: aiohttp.ClientError) -> str:
    """Not the error's own text, which may quote the URL or the reply."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "its certificate is not trusted, has expired or is for another name"
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake broke off"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its name does not resolve"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return f"its reply broke off or is not HTTP ({type(error).__name__})"
