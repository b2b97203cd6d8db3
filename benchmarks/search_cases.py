"""The measured searches, each with what it must find."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import aiohttp

from benchmarks.measuring import check
from benchmarks.processes import Json
from benchmarks.search_data import NAMESPACES, REVIEW_DAYS, SLA_DAYS, Fact

SIZE = 25
_SEARCH, _TASKS, _INCIDENTS = "/process-instances/search", "/external-tasks", "/incidents"


class Page(NamedTuple):
    ids: list[str]  # of instances
    total: int
    capped: bool = False


@dataclass(frozen=True)
class Case:
    name: str
    path: str
    matches: Callable[[Fact], object]
    fields: Json = field(default_factory=dict)
    order: Callable[[Fact], Any] | None = None  # by default, newest first

    def expected(self, facts: Sequence[Fact], page: int = 0) -> Page:
        found = list(filter(self.matches, facts))
        if self.order:
            found.sort(key=self.order)
        return Page([it.id for it in found[page * SIZE : (page + 1) * SIZE]], len(found))

    async def ask(self, session: aiohttp.ClientSession, url: str, cap: int | None, page: int = 0) -> Page:
        fields, query = (
            self.fields | {"size": SIZE, "page": page},
            {} if cap is None else {"count-limit": cap},
        )
        address = f"{url}/api/v1{self.path}"
        if self.path == _SEARCH:
            request = session.post(address, json=fields, params=query)
        else:
            request = session.get(address, params=fields | query)
        async with request as reply:
            body = await body_of(reply)
        if self.path == _TASKS:
            body = {"content": body, "totalElements": int(reply.headers["X-Total-Count"])}
        ids = [it["id"].partition(".")[0] for it in body["content"]]
        return Page(ids, body["totalElements"], "X-Total-Capped" in reply.headers)

    def verify(self, found: Page, expected: Page, cap: int | None, page: int = 0) -> None:
        check(self.name, found.ids, expected.ids)
        if found.capped and cap is not None:
            end = (page + 1) * SIZE
            within = end < found.total <= min(expected.total, max(cap, end + 1))
            check(f"{self.name}: at least {found.total} of {expected.total}", within, True)
        else:
            check(f"{self.name}: the total", found, expected)


async def body_of(reply: aiohttp.ClientResponse) -> Any:
    body = await reply.json()
    if reply.status == 503 and body["message"].startswith("The search was stopped"):
        raise TimeoutError(body["message"])
    check(f"{reply.url}: {body if reply.status != 200 else ''}", reply.status, 200)
    return body


def cases(now: datetime) -> list[Case]:
    return [*_instances(now), *_variables(), *_orders(), *_tasks(), *_incidents()]


def _search(name: str, matches: Callable[[Fact], object], **fields: Any) -> Case:
    return Case(f"Instances: {name}", _SEARCH, matches, fields)


def _instances(now: datetime) -> Iterator[Case]:
    yield _search("all, in 300 namespaces", bool)
    yield _search("1 namespace", lambda it: it.tenant == "team-1", tenantId="team-1")
    for count in 9, 50:
        names = NAMESPACES[:count]
        yield _search(
            f"{count} namespaces", lambda it, ours=frozenset(names): it.tenant in ours, tenantIds=names
        )
    yield _search(
        "100 versions", lambda it: it.key == "claim", tenantId="shop", processDefinitionKeys=["claim"]
    )
    yield _search(
        "300 versions", lambda it: it.key == "order", tenantId="shop", processDefinitionKeys=["order"]
    )
    yield _search(
        "an old version",
        lambda it: (it.key, it.version) == ("claim", 7),
        processDefinitionKeys=["claim"],
        processDefinitionVersions=[7],
    )
    yield _search("running", lambda it: it.is_running, statuses=["ACTIVE"])
    yield _search("cancelled", lambda it: it.kind == "cancelled", statuses=["CANCELLED"])
    yield _search("at a node", lambda it: it.node == "approve", activeNodeId="approve")
    yield _search("a business key", lambda it: it.number == 77, businessKey="order-0000077")
    before = now - timedelta(days=200)
    yield _search("started before a date", lambda it: it.started <= before, startedBefore=before.isoformat())
    yield _search("with an incident", lambda it: it.kind == "incident", hasIncident=True)
    yield _search("without one", lambda it: it.kind != "incident", hasIncident=False)
    yield _search("suspended", lambda it: it.kind == "suspended", suspended=True)
    yield _search("failed", lambda it: it.kind == "failed", outcome="Failed")
    yield _search("overdue", lambda it: it.is_running and it.days_old >= SLA_DAYS[it.key], overdue=True)


def _variables() -> Iterator[Case]:
    common = {"variables": {"country": "DE"}}
    yield _search("a value that 60% have", lambda it: it.country == "DE", **common)
    yield _search("that 1% have", lambda it: it.country == "IS", variables={"country": "IS"})
    yield _search("that 0.1% have", lambda it: it.customer == 7, variables={"customer": 7}, matchText=True)
    yield _search("that one has", lambda it: it.number == 77, variables={"order": 77})
    yield _search("that none has", lambda it: False, variables={"country": "AQ"})
    yield _search("that only old ones have", lambda it: it.channel, variables={"channel": "fax"})
    yield _search(
        "a common value, in 1 namespace",
        lambda it: it.country == "DE" and it.tenant == "shop",
        tenantId="shop",
        **common,
    )
    yield _search(
        "a common value, running",
        lambda it: it.country == "DE" and it.is_running,
        statuses=["ACTIVE"],
        **common,
    )
    yield _search(
        "a common value and a rare one",
        lambda it: it.country == "DE" and it.customer == 7,
        variables={"country": "DE", "customer": 7},
    )
    yield _search("a variable that all have", bool, variablesExist=["order"])
    yield _search("a variable that none has", lambda it: False, variablesExist=["colour"])


def _orders() -> Iterator[Case]:
    def ordered(name: str, order: Callable[[Fact], Any]) -> Case:
        return Case(f"Instances: by {name}", _SEARCH, bool, {"orderBy": name, "ascending": True}, order)

    yield ordered("startedAt", _oldest)
    yield ordered("id", lambda it: it.id)
    yield ordered("businessKey", lambda it: it.number)
    yield ordered("status", lambda it: (it.status, it.id))
    yield ordered("endedAt", lambda it: (not it.is_running, it.id))
    yield Case(
        "Instances: last ended first",
        _SEARCH,
        bool,
        {"orderBy": "endedAt", "ascending": False},
        lambda it: (it.is_running, it.number),
    )
    yield Case(
        "Instances: 300 versions, by processDefinitionId",
        _SEARCH,
        lambda it: it.key == "order",
        {"processDefinitionKeys": ["order"], "orderBy": "processDefinitionId", "ascending": True},
        lambda it: (it.version, it.id),
    )


def _tasks() -> Iterator[Case]:
    def both(name: str, matches: Callable[[Fact], object], **fields: str) -> Iterator[Case]:
        query = {key.replace("_", "-"): value for key, value in fields.items()} | {"human-only": "true"}

        def is_open(it: Fact) -> object:
            return it.node in ("review", "approve") and matches(it)

        yield Case(f"Tasks: {name}, oldest first", _TASKS, is_open, query, _oldest)
        yield Case(f"Inbox: {name}", _TASKS, is_open, query | {"order-by": "dueAt"}, _soonest_due)

    yield from both("all", bool)
    yield from both("to do, with four eyes", lambda it: it.kind != "own", for_me="true")
    yield from both("a busy assignee", lambda it: it.kind == "ana", assignee="ana")
    yield from both(
        "300 versions", lambda it: it.key == "order", tenant_id="shop", process_definition_key="order"
    )
    yield from both("overdue", lambda it: it.node == "review" and it.days_old >= REVIEW_DAYS, overdue="true")
    yield from both("without a due date", lambda it: it.node == "approve", task_definition_id="approve")


def _incidents() -> Iterator[Case]:
    yield Case("Incidents: open", _INCIDENTS, lambda it: it.kind == "incident", {"status": "OPEN"})


def _oldest(fact: Fact) -> int:
    return -fact.number


def _soonest_due(fact: Fact) -> tuple[bool, int]:
    return fact.node != "review", -fact.number
