"""Fills a database with a year of instances, as copies of a few that the engine has really run."""

import asyncio
import json
import random
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice, product
from typing import Any, NamedTuple

from msgspec.structs import replace
from pymongo import WriteConcern

from benchmarks.measuring import until
from benchmarks.processes import Json, in_a_row
from headrace import Engine, Handlers, PermanentError, Task
from headrace.common.ids import derived_id, new_id
from headrace.interpreter.state import Instance
from headrace.store.codec import instance_fields, read_instance
from headrace.store.mongo.admin.schema import prepare
from headrace.store.mongo.connection import connected
from headrace.store.records import INCIDENTS, INSTANCES, TASKS, VERSIONS

NAMESPACES = ["shop", *(f"team-{number}" for number in range(1, 300))]
VERSION_COUNTS = {"order": 300, "claim": 100, "request": 1}  # The first two are in "shop" alone.
SLA_DAYS = {"order": 30, "claim": 7, "request": 60}
REVIEW_DAYS = 2
CALLER = "anonymous"
_RUNNING = {"review": 45, "ana": 15, "bo": 1, "approve": 33, "own": 2, "incident": 3, "suspended": 1}
_ENDED = {"completed": 970, "cancelled": 25, "failed": 5}
_COPIED = (INSTANCES, TASKS, INCIDENTS)
_BATCH = 2_000

handlers = Handlers()


@handlers.task("check")
async def check_stock(task: Task) -> None:
    if task.business_key == "incident":
        raise PermanentError("The warehouse does not answer.")


class Fact(NamedTuple):
    """What is true of one copy. Its `kind` names the real instance that it is made from."""

    id: str
    number: int
    started: datetime
    days_old: int
    tenant: str
    key: str
    version: int
    kind: str
    country: str
    customer: int
    channel: str | None  # Only the oldest have one.

    @property
    def is_running(self) -> bool:
        return self.kind in _RUNNING

    @property
    def status(self) -> str:
        return "ACTIVE" if self.is_running else "CANCELLED" if self.kind == "cancelled" else "COMPLETED"

    @property
    def node(self) -> str | None:
        nodes = {"approve": "approve", "own": "approve", "incident": "step1"}
        return nodes.get(self.kind, "review") if self.is_running else None


def facts(total: int, now: datetime) -> list[Fact]:
    """Returns the same spread at any size, newest first. A fifth are running, most of them recent."""
    draw, found = random.Random(1), []
    running, ended = (
        [it for it, share in kinds.items() for _ in range(share)] for kinds in (_RUNNING, _ENDED)
    )
    for number in range(total):
        age, place = number / total, draw.random()
        # None starts in a day's last hours, so none becomes overdue while it is searched for.
        days, fraction = divmod(age * 365, 1)
        started = now - timedelta(days=days, milliseconds=int(fraction * 20 * 3_600_000))
        key = "order" if place < 0.3 else "claim" if place < 0.4 else "request"
        found.append(
            Fact(
                id=derived_id(started, number),
                number=number,
                started=started,
                days_old=int(days),
                tenant=NAMESPACES[1 + int(299 * draw.random() ** 2) if key == "request" else 0],
                key=key,
                version=VERSION_COUNTS[key] - int(age * VERSION_COUNTS[key]),
                kind=draw.choice(running if draw.random() < (0.6 if age < 0.25 else 0.07) else ended),
                country=draw.choices(("DE", "FR", "IS"), (60, 39, 1))[0],
                customer=draw.randrange(1_000),
                channel="fax" if age > 0.8 else None,
            )
        )
    return found


def this_second() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def definition(key: str) -> Json:
    document = in_a_row(
        key,
        {"type": "EXECUTABLE_TASK", "executor": "check"},
        review={
            "type": "EXTERNAL_TASK",
            "sla": f"P{REVIEW_DAYS}D",
            "candidateGroups": ["clerks"],
            "boundaryEventIds": ["refused"],
            "outgoing": [{"targetNodeId": "approve"}],
        },
        approve={
            "type": "EXTERNAL_TASK",
            "candidateGroups": ["managers"],
            "notActorOf": ["review"],
            "outgoing": [{"targetNodeId": "end"}],
        },
        refused={"type": "BOUNDARY_ERROR_HANDLER", "outgoing": [{"targetNodeId": "failed"}]},
        failed={"type": "DEFAULT_END_EVENT", "outcome": "Failed"},
    )
    document["flowNodes"]["step1"]["outgoing"] = [{"targetNodeId": "review"}]
    return document | {"sla": f"P{SLA_DAYS[key]}D"}


async def run_originals(uri: str) -> None:
    """Deploys each process, copies it to its other versions, and brings one instance of each kind to rest."""
    async with Engine.connect(uri, handlers=handlers) as engine, connected(uri) as database:
        for key, count in VERSION_COUNTS.items():
            tenants = NAMESPACES[1:] if key == "request" else NAMESPACES[:1]
            await engine.deploy(definition(key), tenant=tenants[0])
            [row] = await database[VERSIONS].find({"key": key}).to_list()
            _, *others = product(tenants, range(1, count + 1))
            await database[VERSIONS].insert_many(
                row
                | {
                    "_id": new_id(row["deployedAt"] + timedelta(seconds=version)),
                    "tenantId": tenant,
                    "version": version,
                }
                for tenant, version in others
            )
        await asyncio.gather(*(_run(engine, kind) for kind in _RUNNING | _ENDED))


async def _run(engine: Engine, kind: str) -> None:
    instance = await engine.start("order", business_key=kind, tenant="shop")

    async def is_at_rest() -> object:
        nonlocal instance
        instance = await engine.get(instance.id)
        return instance.tasks or instance.incidents

    await until(is_at_rest)
    if kind in ("ana", "bo"):
        await engine.claim(instance.tasks[0].id, kind)
    elif kind in ("approve", "own", "completed"):
        instance = await engine.complete(instance.tasks[0].id, actor=CALLER if kind == "own" else "cy")
        if kind == "completed":
            await engine.complete(instance.tasks[0].id, actor="di")
    elif kind == "failed":
        await engine.complete(instance.tasks[0].id, error_code="REFUSED", actor="cy")
    elif kind == "suspended":
        await engine.suspend(instance.id)
    elif kind == "cancelled":
        await engine.cancel(instance.id)


class Originals(NamedTuple):
    instances: dict[str, Instance]  # by kind
    rows: dict[str, list[tuple[str, Json]]]  # by instance, each with its collection
    versions: dict[tuple[str, str, int], str]


async def read_originals(uri: str) -> Originals:
    async with connected(uri) as database:
        rows = defaultdict(list)
        for collection in TASKS, INCIDENTS:
            async for row in database[collection].find():
                rows[row["processInstanceId"]].append((collection, row))
        return Originals(
            {it["businessKey"]: read_instance(it) async for it in database[INSTANCES].find()},
            rows,
            {(it["tenantId"], it["key"], it["version"]): it["_id"] async for it in database[VERSIONS].find()},
        )


async def fill(uri: str, originals: Originals, wanted: list[Fact], *, drop: bool = True) -> None:
    """Replaces all instances with these copies, which have no history. `drop` builds indexes last."""
    async with connected(uri) as database:
        for name in _COPIED:
            await (database[name].drop() if drop else database[name].delete_many({}))
        unjournaled = database.with_options(write_concern=WriteConcern(w=1))
        oldest_first = reversed(wanted)
        writing: asyncio.Future[Any] = asyncio.gather()
        while batch := list(islice(oldest_first, _BATCH)):
            copies = await asyncio.to_thread(_by_collection, originals, batch)
            await writing
            writing = asyncio.gather(*(unjournaled[name].insert_many(rows) for name, rows in copies.items()))
        await writing
        await prepare(database)


def _by_collection(originals: Originals, batch: list[Fact]) -> dict[str, list[Json]]:
    copies = defaultdict(list)
    for fact in batch:
        for collection, row in _copy(originals, fact):
            copies[collection].append(row)
    return copies


def _copy(originals: Originals, fact: Fact) -> Iterator[tuple[str, Json]]:
    original = originals.instances[fact.kind]
    definition_id = originals.versions[fact.tenant, fact.key, fact.version]
    variables = {"order": str(fact.number), "country": f'"{fact.country}"', "customer": str(fact.customer)}
    instance = replace(
        original,
        id=fact.id,
        tenant=fact.tenant,
        definition_id=definition_id,
        definition_key=fact.key,
        definition_version=fact.version,
        business_key=f"order-{fact.number:07}",
        started_at=fact.started,
        ended_at=original.ended_at and fact.started,
        variables=variables | ({"channel": json.dumps(fact.channel)} if fact.channel else {}),
    )
    document = instance_fields(None, instance)
    yield INSTANCES, document | {"state": document["state"].replace(original.id, fact.id)}
    for collection, row in originals.rows.get(original.id, ()):
        own = {
            "_id": row["_id"].replace(original.id, fact.id),
            "processInstanceId": fact.id,
            "processDefinitionId": definition_id,
            "tenantId": fact.tenant,
            "createdAt": fact.started,
        }
        due = {"dueAt": fact.started + timedelta(days=REVIEW_DAYS)} if "dueAt" in row else {}
        yield collection, row | own | due
