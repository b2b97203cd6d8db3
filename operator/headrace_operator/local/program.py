"""One of Headrace's own three programs, run in the background."""

import sys
from collections.abc import Mapping
from pathlib import Path

from headrace_operator.local.child import Child
from headrace_operator.local.ports import LOOPBACK

# -P: a folder of the user's named like one of our imports must not shadow it.
HEADRACE = (sys.executable, "-P", "-m", "headrace_operator")


def spawn(name: str, port: int, env: Mapping[str, str], log: Path) -> Child:
    settings = {**env, "HEADRACE_LISTEN": f"{LOOPBACK}:{port}", "PYTHONUNBUFFERED": "1"}
    return Child(f"headrace {name}", [*HEADRACE, name], log, settings)
