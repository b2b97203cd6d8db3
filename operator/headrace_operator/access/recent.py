"""Remembers answers for a short while."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from functools import partial
from typing import Any, Generic, TypeVar

from cachetools import TTLCache

T = TypeVar("T")


class Recent(Generic[T]):
    """Those who ask the same question at once share one answer. A failure is not remembered."""

    def __init__(self, size: int, seconds: float, clock: Callable[[], float]) -> None:
        self._answers = TTLCache[Hashable, asyncio.Task[T]](size, seconds, clock)

    async def get(self, key: Hashable, ask: Callable[[], Coroutine[Any, Any, T]]) -> T:
        try:
            answer = self._answers[key]
        except KeyError:
            answer = self._answers[key] = asyncio.create_task(ask())
            answer.add_done_callback(partial(self._forget_failure, key))
        return await asyncio.shield(answer)

    def _forget_failure(self, key: Hashable, answer: asyncio.Task[T]) -> None:
        if answer.cancelled() or answer.exception() is not None:
            self._answers.pop(key, None)
