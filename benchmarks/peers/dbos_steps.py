"""Three steps in DBOS, on a PostgreSQL with its default, durable settings."""

import asyncio
import os
import shutil
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from benchmarks.measuring import Pace, alone, check, sustain
from benchmarks.stack import scratch, stopped_after
from headrace_operator.local.binaries import Binary, install
from headrace_operator.local.child import Child
from headrace_operator.local.ports import LOOPBACK, free_port

POSTGRESQL = Binary("postgres", "postgresql", "18", oldest=(18, 0))


class Way(NamedTuple):
    asynchronous: bool
    in_flight: int

    def __str__(self) -> str:
        return f"{self.in_flight} {'async' if self.asynchronous else 'threads'}"


@contextmanager
def postgresql() -> Iterator[str]:
    with scratch() as directory:
        install(POSTGRESQL, directory / "programs")
        programs, data, port = directory / "programs" / "bin", directory / "data", free_port()
        user = []
        if os.geteuid() == 0:  # PostgreSQL wants an ordinary user.
            shutil.chown(directory, "nobody")
            user = ["setpriv", "--reuid=nobody", "--regid=65534", "--clear-groups"]
        initialise = [*user, programs / "initdb", "--auth=trust", "--username=postgres", "--no-sync", data]
        subprocess.run(initialise, check=True, capture_output=True, cwd=directory)
        address = ["-h", LOOPBACK, "-p", str(port)]
        command = [*user, programs / "postgres", "-D", data, *address, "-k", ""]
        with stopped_after(Child("PostgreSQL", command, directory / "log")) as server:
            server.wait_until(lambda: not subprocess.call([programs / "pg_isready", "-q", *address]))
            yield f"postgresql://postgres@{LOOPBACK}:{port}/dbos"


def best_way(url: str, seconds: float) -> Way:
    ways = [Way(asynchronous, in_flight) for asynchronous in (False, True) for in_flight in (2, 4, 16, 64)]
    rates = {way: alone(pace, url, way, seconds / 2).per_second for way in ways}
    print("    DBOS at", "; ".join(f"{way}: {rate:.0f}/s" for way, rate in rates.items()), flush=True)
    return max(rates, key=rates.__getitem__)


async def pace(url: str, way: Way, seconds: float) -> Pace:
    from dbos import DBOS

    DBOS(config={"name": "bench", "system_database_url": url, "sys_db_pool_size": 64, "log_level": "ERROR"})

    @DBOS.step()
    def add(n: int) -> int:
        return n + 1

    @DBOS.workflow()
    def three(n: int) -> int:
        return add(add(add(n)))

    @DBOS.step()
    async def add_async(n: int) -> int:
        return n + 1

    @DBOS.workflow()
    async def three_async(n: int) -> int:
        return await add_async(await add_async(await add_async(n)))

    threads = ThreadPoolExecutor(way.in_flight)

    async def run(_: int) -> None:
        result = three_async(0) if way.asynchronous else asyncio.wrap_future(threads.submit(three, 0))
        check("A workflow's result", await result, 3)

    DBOS.launch()
    try:
        return await sustain(run, way.in_flight, seconds)
    finally:
        DBOS.destroy()
