"""Talks to Headrace over HTTP, with no database credentials. The modules below are not public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headrace.client.client import Client
    from headrace.client.worker import Worker

__all__ = ["Client", "Worker"]


def __getattr__(name: str) -> Any:
    """Loads each on first use, so that a command which needs one does not wait for the other."""
    if name not in __all__:
        raise AttributeError(f"module 'headrace.client' has no attribute {name!r}")
    return getattr(import_module(f"headrace.client.{name.lower()}"), name)
