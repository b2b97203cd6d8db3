"""The namespace and the token of kubectl's current context.

The Kubernetes client could find them too, but importing it takes longer than a whole command.
"""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml

from headrace.errors import Forbidden, InvalidInput

_RENEWAL_MARGIN = timedelta(seconds=30)
_UNDATED_LIFE = timedelta(minutes=5)

Entry = tuple[dict[str, Any], Path]  # with the folder that its paths are relative to


@dataclass(frozen=True, slots=True)
class Context:
    namespace: str
    token: str | Path | Callable[[], Awaitable[str]] | None


def current_context() -> Context | None:
    listed = os.environ.get("KUBECONFIG") or str(Path("~/.kube/config").expanduser())
    paths = [path for path in map(Path, listed.split(os.pathsep)) if path.is_file()]
    try:
        return _context([(yaml.safe_load(path.read_bytes()) or {}, path.absolute().parent) for path in paths])
    except (yaml.YAMLError, TypeError, AttributeError, KeyError):  # The message could quote credentials.
        raise InvalidInput(f"The kubeconfig {listed} is malformed. Check it with kubectl.") from None


def _context(files: list[Entry]) -> Context | None:
    """Where files disagree the first wins, as in kubectl."""

    def find(kind: str, name: str | None) -> Entry | None:
        for document, folder in files:
            for entry in document.get(f"{kind}s") or ():
                if entry["name"] == name:
                    return entry[kind] or {}, folder
        return None

    name = next(filter(None, (document.get("current-context") for document, _ in files)), None)
    if name is None:
        return None
    if (found := find("context", name)) is None:
        raise InvalidInput(f'The kubeconfig has no context "{name}", which it names as the current one.')
    context, _ = found
    user, folder = find("user", context.get("user")) or ({}, Path())
    token = user.get("token") or (user.get("auth-provider") or {}).get("config", {}).get("id-token")
    if user.get("tokenFile"):
        token = folder / user["tokenFile"]
    elif token:
        token = str(token)
    elif user.get("exec"):
        cluster, _ = find("cluster", context.get("cluster")) or ({}, Path())
        token = _Plugin(user["exec"], cluster, folder).token
    return Context(str(context.get("namespace") or "default"), token)


class _Plugin:
    """A credential plugin, which is run again when its token is about to expire."""

    def __init__(self, settings: dict[str, Any], cluster: dict[str, Any], folder: Path) -> None:
        program = settings["command"]
        self._command = [str(folder / program) if os.sep in program else program]
        self._command += map(str, settings.get("args") or ())
        self._interactive = settings.get("interactiveMode") != "Never" and os.isatty(0)
        spec: dict[str, Any] = {"interactive": self._interactive}
        if settings.get("provideClusterInfo"):
            spec["cluster"] = cluster
        request = {"apiVersion": settings["apiVersion"], "kind": "ExecCredential", "spec": spec}
        self._env = {entry["name"]: str(entry["value"]) for entry in settings.get("env") or ()}
        self._env["KUBERNETES_EXEC_INFO"] = json.dumps(request, default=str)
        self._token, self._expiry = "", datetime.now(UTC)
        self._lock = asyncio.Lock()

    async def token(self) -> str:
        async with self._lock:
            if datetime.now(UTC) + _RENEWAL_MARGIN >= self._expiry:
                printed = await self._run()
                try:
                    status = json.loads(printed)["status"]
                    self._token = status["token"].strip()
                    end = status.get("expirationTimestamp")
                    self._expiry = datetime.fromisoformat(end) if end else datetime.now(UTC) + _UNDATED_LIFE
                except (ValueError, TypeError, KeyError, AttributeError):
                    raise self._failure("printed no token") from None
            return self._token

    async def _run(self) -> bytes:
        try:
            process = await asyncio.create_subprocess_exec(
                *self._command,
                env={**os.environ, **self._env},
                stdin=sys.stdin if self._interactive else asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
            )
        except OSError as error:
            raise self._failure(f"cannot be run ({error.strerror})") from None
        printed, _ = await process.communicate()
        if process.returncode:
            raise self._failure(f"exited with status {process.returncode}")
        return printed

    def _failure(self, what: str) -> Forbidden:
        return Forbidden(
            f"The kubeconfig's plugin {self._command[0]} {what}. Mend it, or set HEADRACE_TOKEN."
        )
