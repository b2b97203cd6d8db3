"""Which lost leases count towards a job's incident. Engines share a store in memory, and a moved clock."""

import asyncio
from contextlib import suppress
from datetime import timedelta

import pytest

from headrace.common.clock import ManualClock
from headrace.common.errors import Conflict, Unavailable
from headrace.common.jobs import JobResult
from headrace.definition.job_step import JOB
from headrace.definition.steps import HTTP
from headrace.runtime.jobs import handler_chain
from headrace.store.memory import MemoryStore
from tests.engine.kit import EPOCH, Rig, process, task
from tests.support import eventually_async

SHIP = process(ship=task("ship", "end", commitBefore=True))


class Link:
    """One engine's way to the store."""

    def __init__(self, store):
        self._store, self.cut, self.open = store, False, asyncio.Event()
        self.open.set()

    def __getattr__(self, name):
        if self.cut:
            raise Unavailable("MongoDB is unreachable.")
        return getattr(self._store, name)

    async def commit(self, *arguments):
        await self.open.wait()
        return await self.__getattr__("commit")(*arguments)


class Site:
    def __init__(self):
        self.store, self.clock, self.engines = MemoryStore(), ManualClock(EPOCH), []

    async def engine(self, name=None, action=None):
        self.engines.append(engine := Rig(Link(self.store), self.clock))
        if name:
            engine.handle(name, action)
        await engine.runtime.heartbeat.beat()
        return engine

    async def start(self, engine, document=SHIP):
        await engine.deploy(document)
        self.order = await engine.start("orders", business_key="o-1")

    async def passes(self, seconds, *engines, busy=()):
        """Only these run. The `busy` ones, whose handlers never return, take no work."""
        for _ in range(seconds):
            self.clock.moment += timedelta(seconds=1)
            for engine in *engines, *busy:
                engine.runtime.heartbeat.tick()
                engine.runtime.heartbeat.tick()
                with suppress(Unavailable):
                    await engine.runtime.heartbeat.beat()
            for engine in engines:
                with suppress(Unavailable):
                    await engine.runtime.run_until_idle()

    async def incidents(self):
        return [it.message for it in (await Rig(self.store, self.clock).get(self.order.id)).incidents]

    async def lease(self):
        [token] = (await self.store.instance(self.order.id)).tokens.values()
        return token.job.lease


@pytest.fixture
async def site():
    yield (site := Site())
    for engine in site.engines:
        await engine.runtime.close(0)


async def fetch(serve):
    return await serve.runtime.jobs.fetch(["ship"], None, limit=1, lease_seconds=30, wait_seconds=0)


def dies(_):
    """Leaves its lease behind, as a handler does that takes its engine down."""
    asyncio.current_task().cancel()
    return asyncio.sleep(0)


def hangs(_):
    return asyncio.Event().wait()


async def lose_workers(site, serve, count, *others):
    for _ in range(count):
        assert await site.incidents() == []
        [_] = await fetch(serve)
        await site.passes(31, *others, serve)


@pytest.mark.parametrize("expired_by_another", [False, True])
async def test_a_job_that_crashes_its_workers_gets_an_incident_at_its_third_lease(site, expired_by_another):
    serve, others = await site.engine(), [await site.engine()] * expired_by_another
    await site.start(serve)

    await lose_workers(site, serve, 3, *others)

    [message] = await site.incidents()
    assert "ran out 3 times in a row" in message


async def mongodb_is_down(site, serve):
    serve.store.cut = True
    await site.passes(40, serve)
    serve.store.cut = False
    return serve


async def mongodb_fails_over(site, serve):
    """The lease is still running when it is over, but the answer to the fetch may have been lost."""
    serve.store.cut = True
    await site.passes(2, serve)
    serve.store.cut = False
    return serve


async def serve_is_frozen(site, serve):
    await site.passes(40)
    return serve


async def serve_is_restarted(site, serve):
    await site.passes(40)
    return await site.engine()


async def only_an_embedding_engine_is_up(site, serve):
    await site.passes(40, await site.engine())
    return await site.engine()


async def serve_is_replaced_by_one_that_was_up(site, serve):
    return await site.engine()


OUTAGES = [
    mongodb_is_down,
    mongodb_fails_over,
    serve_is_frozen,
    serve_is_restarted,
    only_an_embedding_engine_is_up,
    serve_is_replaced_by_one_that_was_up,
]


@pytest.mark.parametrize("outage", OUTAGES)
@pytest.mark.parametrize("crashes_before", [0, 2])
async def test_outages_neither_use_up_a_workers_leases_nor_give_any_back(site, outage, crashes_before):
    serve = await site.engine()
    await site.start(serve)
    await lose_workers(site, serve, crashes_before)

    for _ in range(5):
        [job] = await fetch(serve)
        serve = await outage(site, serve)
        await site.passes(31, serve)
        with pytest.raises(Conflict, match="no longer leased"):
            await serve.runtime.jobs.answer(job.id, job.token, JobResult())

    await lose_workers(site, serve, 3 - crashes_before)
    assert len(await site.incidents()) == 1


@pytest.mark.parametrize("outage", [mongodb_is_down, serve_is_frozen, serve_is_restarted])
async def test_an_answer_that_waited_for_the_end_of_an_outage_is_taken(site, outage):
    serve = await site.engine()
    await site.start(serve)
    [job] = await fetch(serve)

    serve = await outage(site, serve)
    await serve.runtime.run_until_idle()  # before its heartbeat has noticed
    await site.passes(8, serve)

    assert await fetch(serve) == []
    await serve.runtime.jobs.answer(job.id, job.token, JobResult())
    assert (await serve.get(site.order.id)).status == "COMPLETED"


async def test_a_job_that_takes_down_every_serve_gets_an_incident_in_the_end(site):
    await site.start(serve := await site.engine())

    while await fetch(serve) and len(site.engines) < 50:
        await site.passes(11, serve := await serve_is_restarted(site, serve))

    [message] = await site.incidents()
    assert "lost in 27 outages" in message  # They are judged three at a time.


async def test_engines_that_never_stay_up_still_offer_a_job_again(site):
    serve = await site.engine()
    await site.start(serve)
    [first] = await fetch(serve)

    for _ in range(2):
        serve = await serve_is_restarted(site, serve)
        await site.passes(1, serve)

    assert [it.id for it in await fetch(serve)] == [first.id]


async def test_an_outage_does_not_move_a_timeout(site):
    serve = await site.engine()
    await site.start(serve, process(ship=task("ship", "end", timeout="PT35S")))
    [job] = await fetch(serve)
    await serve.runtime.jobs.extend(job.id, job.token, 36)

    await site.passes(1, await mongodb_is_down(site, serve))

    assert await site.lease() is None
    assert (await site.store.instance(site.order.id)).tokens[1].failures == 1


async def test_a_resume_leaves_it_to_a_running_engine_to_judge_a_lease(site):
    serve, operator = await site.engine(), Rig(site.store, site.clock)
    await site.start(serve)
    await lose_workers(site, serve, 2)
    await fetch(serve)
    await operator.suspend(site.order.id)
    await site.passes(40)

    await operator.resume(site.order.id)
    await site.passes(11, serve := await site.engine())

    assert (await site.incidents(), len(await fetch(serve))) == ([], 1)


@pytest.mark.parametrize("with_serve", [False, True])
async def test_a_handler_that_kills_its_engine_gets_an_incident_at_its_third_lease(site, with_serve):
    others = [await site.engine()] * with_serve
    await site.start(engine := await site.engine("ship", dies))
    await engine.runtime.run_until_idle()

    for _ in range(3):
        assert await site.incidents() == []
        await site.passes(16, *others)
        await (await site.engine("ship", dies)).runtime.run_until_idle()

    assert len(await site.incidents()) == 1
    assert sum(len(it.calls) for it in site.engines) == 3


async def take_again(site, engine):
    """Any command leases an instance's jobs to an engine that has their handler."""
    calls = len(engine.calls)
    await engine.runtime.commands.apply(site.order.id, lambda _: None)
    await eventually_async(lambda: len(engine.calls), equals=calls + 1, interval=0)


async def lose_lease_while_cut_off(site, serve, engine):
    await take_again(site, engine)
    engine.store.cut = True
    await site.passes(20, serve, busy=[engine])
    engine.store.cut = False


async def test_a_handler_keeps_its_leases_while_only_its_engine_is_cut_off(site):
    serve, engine = await site.engine(), await site.engine("ship", hangs)
    await site.start(serve)

    for _ in range(5):
        await lose_lease_while_cut_off(site, serve, engine)
        await site.passes(2, serve, busy=[engine])
        assert await site.incidents() == []
        assert await site.lease() is None


async def test_an_engine_records_its_outages_before_it_takes_a_last_lease(site):
    serve, engine = await site.engine(), await site.engine("ship", hangs)
    await site.start(serve)
    for _ in range(2):
        await lose_lease_while_cut_off(site, serve, engine)  # It is back for less than one beat.

    await engine.runtime.commands.apply(site.order.id, lambda _: None)
    assert await site.lease() is None

    await site.passes(1, busy=[engine])
    await take_again(site, engine)


async def test_a_handler_that_blocks_its_engine_gets_an_incident(site):
    serve, engine = await site.engine(), await site.engine("ship", hangs)
    await site.start(serve)

    for _ in range(3):
        await take_again(site, engine)
        await site.passes(20, serve)
        await site.passes(2, serve, busy=[engine])

    assert len(await site.incidents()) == 1


@pytest.mark.parametrize(
    ("step", "parameters"), [(JOB, {"image": "shop/report"}), (HTTP, {"url": "https://shop.example/ship"})]
)
async def test_a_built_in_step_outlives_crashes_of_serve_until_they_are_too_many(site, step, parameters):
    other = await site.engine()
    await site.start(other, process(ship=task(step, "end", **{"with": parameters})))

    while not await site.incidents() and len(site.engines) < 50:
        await take_again(site, await site.engine(step, hangs))
        await site.passes(30, other)

    [message] = await site.incidents()
    assert "lost in 27 outages" in message


async def test_a_clean_stop_gives_back_a_lease_that_is_being_renewed(site, monkeypatch):
    monkeypatch.setattr(handler_chain, "SLOW_SECONDS", 0)
    await site.start(await site.engine())
    await take_again(site, engine := await site.engine("ship", hangs))
    engine.store.open.clear()
    await site.passes(6, busy=[engine])
    await engine.runtime._local_jobs.renew_leases()

    asyncio.get_running_loop().call_later(0.01, engine.store.open.set)
    await engine.runtime.close(0)

    assert await site.lease() is None
