"""The sidecar's two watches: on the runs in MongoDB, and on their resources."""

from http import HTTPStatus

from headrace.store.resources import ResourceRecords
from headrace_operator.kube.api import Api, Refused
from headrace_operator.kube.cache import Cache
from headrace_operator.kube.liveness import Beat
from headrace_operator.kube.objects import Resource
from headrace_operator.kube.replica import Context
from headrace_operator.sidecar.mirror import Mirror


async def watch_database(context: Context, mirror: Mirror) -> None:
    with context.liveness.expecting("the change stream") as beat:
        await ResourceRecords(context.runtime.store.database).follow(
            opened=mirror.resync, changed=mirror.run_changed, removed=mirror.run_removed, alive=beat
        )


async def watch_cluster(context: Context, cache: Cache, namespace: str | None) -> None:
    """Lists one namespace or all, then watches until the server has forgotten where we were."""
    path = cache.kind.collection(namespace)
    with context.liveness.expecting(f"the watch on {cache.kind.plural}") as beat:
        version = await _list(context.api, cache, namespace, beat)
        try:
            while True:
                beat()
                async for event in context.api.watch(path, version):
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        cache.observe(event["type"], Resource.of(event["object"]))
        except Refused as refusal:
            if refusal.code != HTTPStatus.GONE:
                raise


async def _list(api: Api, cache: Cache, namespace: str | None, beat: Beat) -> str:
    """Makes the cache equal to the cluster, and returns the version to watch from."""
    unlisted = {key for key in cache if namespace in (None, key.namespace)}
    async for page in api.pages(cache.kind.collection(namespace)):
        beat()
        for resource in map(Resource.of, page["items"]):
            unlisted.discard(resource.key)
            cache.observe(None, resource)
    for gone in filter(None, map(cache.get, unlisted)):
        cache.observe("DELETED", gone)
    return str(page["metadata"]["resourceVersion"])
