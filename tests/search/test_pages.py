"""What a page holds, and how much MongoDB reads for it, with 300 namespaces and 700 versions."""

from collections import defaultdict

import pytest

from benchmarks.search_cases import SIZE, cases
from headrace import Engine
from headrace.client import Client as HeadraceClient
from headrace.common.errors import Unavailable
from headrace.common.ids import instance_of
from headrace.operations.task_search import only_for
from headrace.runtime.runtime import Runtime
from headrace.store.mongo.queries.instance_filter import InstanceFilter
from headrace.store.mongo.queries.search import Window
from headrace.store.mongo.queries.tasks import TaskFilter
from headrace.store.records import INSTANCES
from tests.api.flows import REVIEW, row
from tests.api.kit import Client

FEW, MANY, CAP = 4_000, 40_000, 100
MOST_DOCUMENTS = 800


def named(year, *names):
    found = [it for it in cases(year.now) if it.name in names]
    assert len(found) == len(names)
    return found


async def inbox(runtime, tenants, group):
    tasks = runtime.store.tasks
    query = await tasks.query(TaskFilter(tenants=tenants, human_only=True), runtime.clock.now())
    query = await only_for(runtime, query, tenants, "anonymous", [group], first=CAP, by_due_date=True)
    ids, total = await tasks.page(query, Window(0, SIZE), CAP, by_due_date=True)
    return [*map(instance_of, ids)], total


def grows(few, many):
    """Some more entries are read, since more of an index's 2,000 runs have any."""
    return many["documents"] > MOST_DOCUMENTS or many["keys"] > 3 * few["keys"] + 2_000


async def test_later_pages_follow_on_with_any_limit_to_the_count(year, server, session):
    await year.hold(FEW)
    for case in named(
        year,
        "Instances: all, in 300 namespaces",
        "Instances: overdue",
        "Instances: a common value, running",
        "Instances: by businessKey",
        "Instances: by status",
        "Instances: last ended first",
        "Instances: 300 versions, by processDefinitionId",
        "Tasks: overdue, oldest first",
        "Inbox: to do, with four eyes",
    ):
        total = case.expected(year.facts).total
        assert total > 4 * SIZE
        last = (total - 1) // SIZE
        for page, cap in (0, None), (1, 0), (last * 2 // 3, CAP), (last, CAP), (last + 1, CAP):
            found = await case.ask(session, server.url, cap, page)
            case.verify(found, case.expected(year.facts, page), cap, page)
            assert found.capped == (cap in (0, CAP) and page < last), (case.name, page, cap)


@pytest.mark.parametrize("field", ["endedAt", "status", "processDefinitionId"])
@pytest.mark.parametrize("direction", [1, -1])
async def test_every_page_is_in_the_order_that_a_plain_sort_gives(year, store, field, direction):
    await year.hold(FEW)
    order = [(field, direction), ("_id", direction)]
    for wanted in (
        InstanceFilter(tenants=["team-1", "team-2", "team-3"]),
        InstanceFilter(definition_keys=["claim"], statuses=["ACTIVE", "CANCELLED"]),
        InstanceFilter(definition_keys=["claim"], active_node="review"),
        InstanceFilter(variables={"country": '"IS"'}),
        InstanceFilter(outcome="Failed"),
        InstanceFilter(ids=[it.id for it in year.facts[::100]]),
    ):
        query = await store.queries.instances(wanted)
        expected = [it["_id"] for it in year.database[INSTANCES].find(query.filter, sort=order)]
        size = len(expected) // 5
        pages = [await store.queries.page(query, order, Window(it, size), None) for it in range(8)]
        assert [row for ids, _ in pages for row in ids] == expected, wanted
        assert {total for _, total in pages} == {(len(expected), False)}


async def test_a_migration_reads_little_for_a_page_of_400_versions(year, store):
    await year.hold(MANY)
    versions = await store.queries.version_ids(["shop"], None)
    expected = [it.id for it in reversed(year.facts) if it.is_running and it.tenant == "shop"]
    first = await store.active_on("shop", versions, None, 10)

    with year.examined() as totals:
        second = await store.active_on("shop", versions, first[-1], 10)

    assert [it.id for it in first + second] == expected[:20]
    assert totals["keys"] < len(expected) * 2 // 3


async def test_the_library_and_the_client_list_every_match_once(year, server):
    await year.hold(FEW)
    expected = [it.id for it in year.facts if it.is_running and it.country == "FR"]
    filters = {"status": "ACTIVE", "variables": {"country": "FR"}}
    assert len(expected) > 200

    async with Engine.connect(year.uri) as engine, HeadraceClient.connect(server.url) as client:
        for caller in engine, client:
            assert [it.id async for it in caller.instances(**filters)] == expected
            assert await caller.count(**filters) == len(expected)


async def test_a_search_that_takes_too_long_is_stopped_and_says_what_to_do(year, server):
    await year.hold(FEW)
    api, admin = Client(server.url), year.database.client.admin
    admin.command("configureFailPoint", "maxTimeAlwaysTimeOut", mode="alwaysOn")
    try:
        search = await api.post("/process-instances/search", tenantId="shop", processDefinitionId="any")
        replies = [
            search,
            *[await api.get(it) for it in ("/external-tasks", "/incidents/groups", "/processes")],
        ]
    finally:
        admin.command("configureFailPoint", "maxTimeAlwaysTimeOut", mode="off")
    for reply in replies:
        assert reply.status == 503
        assert reply.message.startswith("The search was stopped after 9 seconds. Narrow it")


async def test_the_four_eyes_checks_of_all_versions_share_one_time_limit(year, store, monkeypatch):
    await year.hold(FEW)
    monkeypatch.setattr("headrace.store.mongo.queries.tasks.time_limit", lambda _: 1)
    query = await store.tasks.query(TaskFilter(), year.now)
    with pytest.raises(Unavailable, match="The search was stopped"):
        await only_for(Runtime(store), query, None, "anonymous", None)


@pytest.mark.parametrize("limit", ["-1", "many", str(2**63)])
async def test_a_bad_limit_is_refused_by_its_name(server, limit):
    reply = await Client(server.url).get(f"/external-tasks?count-limit={limit}")
    assert reply.status == 400 and reply.message.startswith("count-limit: ")


async def test_a_first_page_reads_little_more_among_ten_times_the_instances(year, server, session, store):
    examined, runtime = defaultdict(list), Runtime(store)
    for size in FEW, MANY:
        await year.hold(size)
        for case in cases(year.now):
            with year.examined() as totals:
                found = await case.ask(session, server.url, CAP)
            case.verify(found, case.expected(year.facts), CAP)
            examined[case.name].append(totals)
        for group, kind in ("managers", "approve"), ("visitors", None):
            with year.examined() as totals:
                ids, _ = await inbox(runtime, None, group)
            assert ids == [it.id for it in reversed(year.facts) if it.kind == kind][:SIZE]
            examined[group].append(totals)

    assert {name: totals for name, totals in examined.items() if grows(*totals)} == {}


async def test_a_node_that_is_open_to_a_group_in_one_version_only_is_listed_only_there(mongodb_uri):
    async with Engine.connect(mongodb_uri) as engine:
        started = []
        for group in "clerks", "managers":
            await engine.deploy(
                row({"review": REVIEW | {"candidateGroups": [group]}, "file": REVIEW}), tenant="a"
            )
            started.append((await engine.start("flow", business_key=group, tenant="a")).id)

        assert await inbox(engine._runtime, ["a"], "clerks") == (started[:1], (1, False))
        assert await inbox(engine._runtime, ["a"], "managers") == (started[1:], (1, False))


async def test_instances_that_started_at_the_same_moment_are_in_the_order_of_their_ids(year, server, session):
    await year.hold(1_200)
    moments = [it.started for it in year.facts]
    tied = [it._replace(started=moments[it.number // 600 * 600]) for it in year.facts]
    await year.hold(sorted(tied, key=lambda it: (it.started, it.id), reverse=True))

    for case in named(year, "Instances: all, in 300 namespaces", "Instances: a value that 60% have"):
        for page in 0, 14, 24:
            found = await case.ask(session, server.url, CAP, page)
            case.verify(found, case.expected(year.facts, page), CAP, page)
