"""Headrace: business processes on MongoDB. These names are the library; the modules below are not."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from headrace.errors import (
    BusinessError,
    Conflict,
    Forbidden,
    HeadraceError,
    InvalidDefinition,
    InvalidInput,
    LimitExceeded,
    NotFound,
    Unavailable,
)

if TYPE_CHECKING:
    from headrace.engine import Engine
    from headrace.handlers import Handlers, Task
    from headrace.listeners import NodeFinished, SyncContinuationFailed
    from headrace.relay.reader import OutboxEvent, OutboxReader
    from headrace.snapshot import ProcessInstance

__all__ = [
    "BusinessError",
    "Conflict",
    "Engine",
    "Forbidden",
    "Handlers",
    "HeadraceError",
    "InvalidDefinition",
    "InvalidInput",
    "LimitExceeded",
    "NodeFinished",
    "NotFound",
    "OutboxEvent",
    "OutboxReader",
    "ProcessInstance",
    "SyncContinuationFailed",
    "Task",
    "Unavailable",
]

# Loaded on first use, so that the command line starts quickly.
_MODULES = {
    "Engine": "engine",
    "Handlers": "handlers",
    "NodeFinished": "listeners",
    "OutboxEvent": "relay.reader",
    "OutboxReader": "relay.reader",
    "ProcessInstance": "snapshot",
    "SyncContinuationFailed": "listeners",
    "Task": "handlers",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'headrace' has no attribute {name!r}")
    return getattr(import_module(f"headrace.{_MODULES[name]}"), name)
