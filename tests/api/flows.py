"""Processes with people and messages, driven through the API alone."""

import json
import secrets

REVIEW = {"type": "EXTERNAL_TASK"}
CATCH = {
    "type": "EVENT_CATCHER",
    "catchType": "STANDALONE",
    "providerType": "VARIABLE",
    "providerVariable": "ref",
}


def row(nodes, key="flow", **fields):
    nodes = {"begin": {"type": "DEFAULT_START_EVENT"}, **nodes}
    linked = {
        name: {**node, "outgoing": [{"targetNodeId": following}]}
        for (name, node), following in zip(nodes.items(), [*list(nodes)[1:], "done"], strict=True)
    }
    return {"key": key, "flowNodes": {**linked, "done": {"type": "DEFAULT_END_EVENT"}}, **fields}


def wrapped(**values):
    return {name: {"value": value} for name, value in values.items()}


def values(instance):
    return {name: variable["value"] for name, variable in instance["variables"].items()}


def ok(reply):
    assert reply.status < 300, reply.body
    return reply.body


async def deploy(api, nodes, **fields):
    return ok(await api.post("/process-definitions", **row(nodes, **fields)))


async def begin(api, key="flow", **variables):
    body = {
        "processDefinitionKey": key,
        "businessKey": secrets.token_hex(4),
        "variables": wrapped(**variables),
    }
    return ok(await api.post("/process-instances", **body))


async def put(api, path, **body):
    return await api.send("PUT", path, json.dumps(body))


async def task_of(api, instance):
    [task] = ok(await api.get(f"/external-tasks?process-instance-id={instance['id']}"))
    return task


async def complete(api, task, **variables):
    return await api.post(f"/external-tasks/{task['id']}/complete", variables=wrapped(**variables))


async def found(api, **filters):
    return [it["id"] for it in ok(await api.post("/process-instances/search", **filters))["content"]]


async def incident_of(api, instance):
    """Fails the job "pack" of a process that gives it one attempt."""
    ok(await api.act("fail", await api.take("pack"), message="jammed"))
    return ok(await api.get(f"/process-instances/{instance['id']}/incidents"))[0]


PACK = {
    "type": "EXECUTABLE_TASK",
    "executor": "pack",
    "retryPolicy": {"strategy": "LINEAR", "intervals": ["PT0S"], "maxAttempts": 1},
}
