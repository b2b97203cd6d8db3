"""Wakes a step when its Job or Pod changes. Steps then read for themselves, so lost news only delays them."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from headrace.errors import Unavailable
from headrace_operator.executors.job_manifest import STEP, core, jobs_in
from headrace_operator.kube.api import Api, Refused

log = logging.getLogger(__name__)

PAUSE_SECONDS = 2


class Watch:
    """One namespace's two watches, open only while a step waits there."""

    def __init__(self, api: Api, namespace: str) -> None:
        self._api = api
        self._paths = jobs_in(namespace), core(namespace, "pods")
        self._waiting: dict[str, set[asyncio.Event]] = {}
        self._following: list[asyncio.Task[None]] = []

    @contextmanager
    def news_of(self, step: str) -> Iterator[asyncio.Event]:
        if not self._waiting:
            self._following = [asyncio.create_task(self._follow(path)) for path in self._paths]
        news = asyncio.Event()
        self._waiting.setdefault(step, set()).add(news)
        try:
            yield news
        finally:
            self._waiting[step].remove(news)
            if not self._waiting[step]:
                del self._waiting[step]
            if not self._waiting:
                for task in self._following:
                    task.cancel()

    async def _catch_up(self, path: str) -> str:
        """The version to watch from. Every step looks for what came before it."""
        page = await anext(self._api.pages(path, metadata_only=True, size=1))
        for waiting in self._waiting.values():
            for news in waiting:
                news.set()
        return str(page["metadata"]["resourceVersion"])

    async def _follow(self, path: str) -> None:
        since, complaint = "", ""
        while True:
            try:
                since = since or await self._catch_up(path)
                async for event in self._api.watch(path, since, labelSelector=STEP):
                    metadata = event["object"]["metadata"]
                    since = metadata["resourceVersion"]
                    for news in self._waiting.get(metadata.get("labels", {}).get(STEP), ()):
                        news.set()
                complaint = ""
            except (Refused, Unavailable) as error:
                if isinstance(error, Refused) and error.code == HTTPStatus.GONE:
                    since = ""
                elif str(error) != complaint:
                    complaint = str(error)
                    log.warning("Watching %s failed. %s", path, error)
                await asyncio.sleep(PAUSE_SECONDS)
