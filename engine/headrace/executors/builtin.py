"""Built-in executors take the same path as users' handlers: they are jobs, leased to this process."""

import logging
from collections.abc import Awaitable, Callable, KeysView, Mapping

from headrace.errors import HeadraceError
from headrace.handlers import Handlers
from headrace.interpreter.failures import Failure
from headrace.interpreter.jobs import Answer, Work

log = logging.getLogger(__name__)

Executor = Callable[[Work], Awaitable[Answer]]


class BuiltIns(Handlers):
    def __init__(self, executors: Mapping[str, Executor]) -> None:
        self._executors = dict(executors)

    @property
    def names(self) -> KeysView[str]:
        return self._executors.keys()

    async def call(self, work: Work) -> Answer:
        try:
            return await self._executors[work.name](work)
        except Failure as failure:
            return Answer(failure=failure)
        except HeadraceError as error:
            return Answer(failure=Failure(str(error), type(error).__name__))
        except Exception as error:
            # Not its message, which may hold a secret or a sensitive value.
            log.error("%s failed with an unexpected %s.", work.name, type(error).__name__)
            return Answer(failure=Failure(f"{work.name} failed unexpectedly.", type(error).__name__))
