"""`headrace`, with a commit that no longer asks whether the instance has changed since it was read."""

from headrace.store import wire
from headrace_operator.cli import main

_update = wire.update


def _unfenced(collection, where, change, **options):
    return _update(collection, {"_id": where["_id"]}, change, **options)


if __name__ == "__main__":
    wire.update = _unfenced
    main()
