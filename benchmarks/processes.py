"""The measured processes, and their handlers."""

from itertools import pairwise
from typing import Any

from headrace import Handlers, Task

Json = dict[str, Any]

handlers = Handlers()


@handlers.task("add")
async def add(task: Task) -> None:
    task.variables["n"] += 1


def in_a_row(key: str, *steps: Json, **others: Json) -> Json:
    nodes = {
        "start": {"type": "DEFAULT_START_EVENT"},
        **{f"step{number}": dict(step) for number, step in enumerate(steps, 1)},
        "end": {"type": "DEFAULT_END_EVENT"},
    }
    for name, following in pairwise(nodes):
        nodes[name]["outgoing"] = [{"targetNodeId": following}]
    return {"key": key, "flowNodes": nodes | others}


_ADD = {"type": "EXECUTABLE_TASK", "executor": "add"}
_SET = {"type": "EXECUTABLE_TASK", "executor": "headrace/set", "with": {"n": "${n + 1}"}}

STRAIGHT = in_a_row("straight", *[_ADD] * 3)
COMMITTING = in_a_row("committing", *[_ADD | {"commitBefore": True}] * 3)
SINGLE = in_a_row("single", _ADD)
COMPUTED = in_a_row("computed", *[_SET] * 3) | {"outputs": ["n"]}
WAITING = in_a_row(
    "waiting",
    {"type": "EXTERNAL_TASK", "boundaryEventIds": ["deadline"]},
    deadline={
        "type": "BOUNDARY_INTERRUPTIVE_TIMER",
        "providerType": "STATIC",
        "staticValue": "P30D",
        "outgoing": [{"targetNodeId": "end"}],
    },
)
FAN_OUT = in_a_row(
    "fan-out",
    {
        "type": "CALL_ACTIVITY_COORDINATOR",
        "calledElement": "single",
        "collectionVariable": "items",
        "elementVariable": "n",
        "inputVariables": [],
        "outputVariables": ["n"],
    },
)
ALL = [STRAIGHT, COMMITTING, SINGLE, COMPUTED, WAITING, FAN_OUT]

# An instance of three tasks records its start, five finished nodes and its end.
EVENTS = 7
