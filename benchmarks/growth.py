"""The same work, as waiting instances pile up in the database."""

from collections.abc import Iterator

from benchmarks import embedded, remote
from benchmarks.measuring import Plan, Row, alone, check, medians, peak_mib
from benchmarks.stack import mongodb, program, worker
from headrace.store.connection import connected
from headrace.store.records import TASKS


async def _open_tasks(uri: str) -> int:
    async with connected(uri) as database:
        return await database[TASKS].count_documents({})


def _measure(uri: str, plan: Plan) -> tuple[dict[str, float], float]:
    peaks: list[float] = []

    def through_the_api() -> float:
        with program("serve", uri) as serve, worker(serve):
            rate = alone(remote.per_second, uri, serve.url, plan.size(2_000))
            peaks.append(peak_mib(serve.pid))
        return rate

    def with_commit_points() -> float:
        return alone(embedded.pace, uri, "committing", embedded.IN_FLIGHT, plan.seconds).per_second

    return medians(plan, embedded=with_commit_points, remote=through_the_api), max(peaks)


def growth(plan: Plan) -> Iterator[Row]:
    with mongodb() as uri:
        first, memory = _measure(uri, plan)
        yield Row("No waiting instance: peak memory of serve", memory, " MiB", at_most=200)
        waiting = 0
        for wanted in plan.size(100_000), plan.size(1_000_000):
            alone(remote.fill, uri, "waiting", "shop", wanted - waiting)
            check("Open tasks", waiting := alone(_open_tasks, uri), wanted)
            rates, memory = _measure(uri, plan)
            for name, rate in rates.items():
                yield Row(f"{waiting:,} waiting: {name}", rate, "/s", ("None", first[name]), at_least=0.8)
            yield Row(f"{waiting:,} waiting: peak memory of serve", memory, " MiB", at_most=200)
