"""Finds the stack's programs: on PATH when recent enough, otherwise fetched from conda-forge."""

import asyncio
import fcntl
import functools
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from headrace.errors import Unavailable


@dataclass(frozen=True, slots=True)
class Binary:
    name: str
    package: str
    release: str
    oldest: tuple[int, int]
    version_arguments: tuple[str, ...] = ("--version",)


MONGOD = Binary("mongod", "mongodb", "8.0", oldest=(8, 0))
ETCD = Binary("etcd", "etcd", "3", oldest=(3, 4))
API_SERVER = Binary("kube-apiserver", "kubernetes-server", "1.34", oldest=(1, 32))
# kubectl is supported within one minor version of the server.
KUBECTL = Binary("kubectl", "kubernetes-client", "1.34", (1, 33), ("version", "--client"))


@functools.cache
def locate(binary: Binary) -> Path:
    return on_path(binary) or fetch(binary)


def on_path(binary: Binary) -> Path | None:
    """The program that PATH offers, provided that it runs and is recent enough."""
    found = shutil.which(binary.name)
    if found is None:
        return None
    try:
        answer = subprocess.run(
            [found, *binary.version_arguments],
            env={**os.environ, "KUBECONFIG": os.devnull},  # Some wrappers would call the user's cluster.
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=20,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    version = re.search(rb"(\d+)\.(\d+)\.\d+", answer.stdout)
    usable = version is not None and (int(version[1]), int(version[2])) >= binary.oldest
    return Path(found).absolute() if usable else None


def fetch(binary: Binary) -> Path:
    """The program in the user's cache, which is filled first if need be."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "headrace"
    prefix = cache / f"{binary.package}-{binary.release}"
    program, finished = prefix / "bin" / binary.name, prefix / ".finished"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{prefix.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (finished.exists() and program.exists()):
            shutil.rmtree(prefix, ignore_errors=True)  # What an interrupted fetch left.
            print(f"Fetching {binary.name} from conda-forge into {cache}, once.", file=sys.stderr)
            install(binary, prefix)
            finished.touch()
    return program


def install(binary: Binary, prefix: Path) -> None:
    # A loop of its own, since the caller may be inside one already.
    loop = asyncio.new_event_loop()
    installation = loop.create_task(_solve_and_install(binary, prefix))
    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(loop.run_until_complete, installation).result()
        finally:
            loop.call_soon_threadsafe(installation.cancel)
    loop.close()


async def _solve_and_install(binary: Binary, prefix: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(
            ["conda-forge"],
            [f"{binary.package} {binary.release}.*"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, show_progress=True)
    except Exception as error:  # rattler's errors share no base class.
        major, minor = binary.oldest
        raise Unavailable(
            f"Could not fetch {binary.name} from conda-forge: {str(error).strip()}\n"
            f"Try again, or put {binary.name} {major}.{minor} or later on PATH."
        ) from error
