"""kopf's part: it watches both kinds and hands every event to a cache."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from threading import Event
from typing import Any, cast

import aiohttp
import kopf
import uvloop

from headrace.errors import Unavailable
from headrace_operator.kube import api as kube
from headrace_operator.kube.cache import Cache
from headrace_operator.kube.liveness import Beat
from headrace_operator.kube.objects import Json, Resource
from headrace_operator.kube.replica import Context, require_kinds
from headrace_operator.resources.names import GROUP, VERSION


async def watch(context: Context, caches: Sequence[Cache], listed: Callable[[], None]) -> None:
    """Runs kopf until a watch fails for good, as it does when a CRD is deleted.

    `listed` is called whenever kopf has begun afresh from a list, and so may have missed deletions.
    """
    await require_kinds(context.api)  # Without the right to watch CRDs, kopf looks for our kinds only once.
    loop = asyncio.get_running_loop()
    registry = kopf.OperatorRegistry()
    for cache in caches:
        _forward(registry, cache, loop)
    with ExitStack() as stack:
        beats = {
            kind.collection(scope): stack.enter_context(
                context.liveness.expecting(f"the watch on {kind.plural}")
            )
            for kind in (cache.kind for cache in caches)
            for scope in context.settings.scopes
        }
        observer = _observer(beats, partial(loop.call_soon_threadsafe, listed))
        kopf.on.login(registry=registry, id="login")(partial(_login, observer))
        await _run_kopf(registry, context.settings.watch_namespaces)


async def _run_kopf(registry: kopf.OperatorRegistry, namespaces: Sequence[str]) -> None:
    logging.getLogger("kopf").setLevel(logging.WARNING)
    logging.getLogger("kopf.objects").setLevel(logging.ERROR)
    logging.getLogger("kopf._core.reactor.running").setLevel(logging.ERROR)  # "Signals are ignored"
    stop = Event()
    operator = kopf.operator(
        registry=registry,
        settings=_settings(),
        standalone=True,
        # Left to itself, kopf looks up the user's name, and a Pod's user id has none.
        identity=cast(Any, "headrace"),
        clusterwide=not namespaces,
        namespaces=namespaces,
        stop_flag=stop,
    )
    try:
        # kopf takes over the signals of the main thread, and cancels every task of its loop as it exits.
        await asyncio.to_thread(uvloop.run, operator)
    except Exception as error:
        raise Unavailable(f"The watch has failed: {error!r}") from error
    finally:
        stop.set()
    raise Unavailable("The watch has ended.")


def _observer(beats: Mapping[str, Beat], listed: Callable[[], object]) -> aiohttp.ClientMiddlewareType:
    """kopf does not say how its watches fare, but their requests do: a live one is renewed regularly."""

    async def observe(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        # The server's address may have a path of its own.
        beat = next((beat for path, beat in beats.items() if request.url.path.endswith(path)), None)
        if beat:
            beat()
        response = await send(request)
        if beat and response.ok and "watch" not in request.url.query:
            listed()
        return response

    return observe


def _forward(registry: kopf.OperatorRegistry, cache: Cache, loop: asyncio.AbstractEventLoop) -> None:
    # Only `on.event` leaves an object alone: other handlers add annotations or finalizers.
    @kopf.on.event(GROUP, VERSION, cache.kind.plural, id=cache.kind.plural, registry=registry)
    async def changed(event: kopf.RawEvent, **_: Any) -> None:
        loop.call_soon_threadsafe(cache.observe, event["type"], Resource.of(cast(Json, event["object"])))


async def _login(observer: aiohttp.ClientMiddlewareType, /, **_: Any) -> kopf.AiohttpSession:
    cluster = await kube.find_cluster()
    scheme, _space, token = (await cluster.get_api_key_with_prefix("BearerToken") or "").partition(" ")
    credentials = kopf.ConnectionInfo(
        server=cluster.host,
        ca_path=cluster.ssl_ca_cert,
        insecure=not cluster.verify_ssl,
        scheme=scheme or None,
        token=token.strip() or None,
        certificate_path=cluster.cert_file,
        private_key_path=cluster.key_file,
    )
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=credentials.as_ssl_context()),
        headers=credentials.as_http_headers(),
        proxy=cluster.proxy,
        trust_env=True,
        middlewares=[observer],
    )
    return kopf.AiohttpSession(server=cluster.host, aiohttp_session=session)


class _NoDiffs(kopf.AnnotationsDiffBaseStorage):
    """kopf would copy every object for a diff that `on.event` never looks at."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.persistence.diffbase_storage = _NoDiffs()
    settings.posting.enabled = False
    settings.process.ultimate_exiting_timeout = None
    settings.queueing.idle_timeout = 0.1  # Each object that it has heard of holds a task for this long.
    settings.networking.request_timeout = kube.REQUEST_SECONDS
    settings.networking.error_backoffs = [1] * 30
    settings.watching.server_timeout = kube.WATCH_SECONDS
    settings.watching.client_timeout = kube.STALLED_SECONDS
    settings.watching.chunk_size = kube.PAGE_SIZE
    return settings
