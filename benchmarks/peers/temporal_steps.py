"""Three activities on Temporal's development server, which keeps its state in SQLite and is not tuned."""

import asyncio
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from temporalio.client import Client
from temporalio.worker import Worker

from benchmarks.measuring import check, run_tuned, sustain
from benchmarks.peers.temporal_workflow import Three, add
from benchmarks.stack import python, scratch, stopped_after
from headrace_operator.local.binaries import Binary, fetch
from headrace_operator.local.child import Child
from headrace_operator.local.ports import LOOPBACK, free_port

TEMPORAL = Binary("temporal", "temporalio-cli", "1.7", oldest=(1, 7))
QUEUE = "bench"
IN_FLIGHT = 32


@contextmanager
def server_and_worker() -> Iterator[str]:
    program, port = fetch(TEMPORAL), free_port()
    address = f"{LOOPBACK}:{port}"
    with scratch() as directory:
        options = ["--headless", f"--ip={LOOPBACK}", f"--port={port}", f"--db-filename={directory / 'db'}"]
        probe = [program, "operator", "namespace", "describe", "--namespace=default", f"--address={address}"]
        child = Child("Temporal", [program, "server", "start-dev", *options], directory / "log")
        with stopped_after(child):
            child.wait_until(lambda: not subprocess.run(probe, capture_output=True).returncode)
            with python("Temporal's worker", __name__, address):
                yield address


async def per_second(address: str, seconds: float) -> float:
    client = await Client.connect(address)

    async def run(_: int) -> None:
        result = await client.execute_workflow(Three.run, 0, id=str(uuid.uuid4()), task_queue=QUEUE)
        check("A workflow's result", result, 3)

    await run(0)  # The worker is up.
    return (await sustain(run, IN_FLIGHT, seconds)).per_second


async def _work(address: str) -> None:
    async with Worker(await Client.connect(address), task_queue=QUEUE, workflows=[Three], activities=[add]):
        await asyncio.Future()


if __name__ == "__main__":
    run_tuned(_work, sys.argv[1])
