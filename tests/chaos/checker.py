"""Compares what clients were told with what is stored. It imports nothing of Headrace."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from tests.chaos.journal import read
from tests.chaos.rules import RULES

WORK_ROWS = ("executable_tasks", "external_tasks", "messages", "incidents", "slots", "signals")
THIS_RELEASE = Path(__file__).parents[2] / "engine"


@dataclass
class Evidence:
    journal: list
    received: dict  # by instance id
    instances: dict  # by id
    events: dict  # by instance id, in order of sequence
    resources: dict  # by name
    rows: dict  # ids, by collection
    calls: list = field(default_factory=list)  # of handlers; `until` is when each returned or its lease ended
    answers: list = field(default_factory=list)  # that workers were told are accepted
    exceptions: list = field(default_factory=list)  # that this release logged with a traceback


def read_resources(cluster):
    listed = json.loads(cluster.kubectl("get", "procinst", "-o", "json").stdout)["items"] if cluster else []
    return {it["metadata"]["name"]: it for it in listed}


def read_calls(folder):
    calls = {it["id"]: it for it in read(folder, "calls")}
    for entry in read(folder, "returns"):
        if call := calls.get(entry["id"]):
            call["until"] = min(call["until"], entry["at"])
    return list(calls.values())


def read_exceptions(folder):
    """A program's log goes on after a restart, and each start names the release that it runs."""
    return [
        f"{log.stem}: {exception}"
        for log in sorted((folder / "logs").glob("*.log"))
        for output in log.read_text(errors="replace").split("Running /")
        if f"/{output}".startswith(f"{THIS_RELEASE}/")
        for exception in re.findall(r"^Traceback .*\n(?: .*\n)+(.*)", output, re.M)
    ]


def gather(database, stack, journal, received):
    calls, answers = read_calls(stack.folder), read(stack.folder, "answers")
    instances, events = {}, defaultdict(list)
    for row in database.process_instances.find():
        instances[row["_id"]] = {
            "key": row["businessKey"],
            "process": row["processDefinitionKey"],
            "status": row["status"],
            "parent": row.get("parentInstanceId"),
            "variables": {it["name"]: json.loads(it["json"]) for it in row["variables"]},
        }
    for row in database.outbox_events.find({}, {"payload.variables": 0, "payload.errorStackTrace": 0}):
        payload = row["payload"]
        visit = payload.get("nodeExecutionStatus") in ("SUCCESS", "INTERRUPTED")
        events[row["processInstanceId"]].append(
            {
                "id": row["_id"],
                "sequence": row["sequence"],
                "type": row["eventType"],
                "node": payload["flowNodeDefinitionId"] if visit else None,
                "interrupted": payload.get("nodeExecutionStatus") == "INTERRUPTED",
                "end": payload.get("endNode"),
            }
        )
    for history in events.values():
        history.sort(key=lambda it: it["sequence"])
    # A suspended schedule keeps its row.
    is_open = {"status": {"$ne": "RESOLVED"}, "_id": {"$not": {"$regex": "^schedule:"}}}
    rows = {name: database[name].distinct("_id", is_open) for name in WORK_ROWS}
    resources = read_resources(stack.cluster)
    logged = calls, answers, read_exceptions(stack.folder)
    return Evidence(journal, dict(received), instances, dict(events), resources, rows, *logged)


def check(evidence):
    """The violations of each rule that has any."""
    found = {rule.__name__: list(rule(evidence)) for rule in RULES}
    return {rule: violations for rule, violations in found.items() if violations}
