from tests.api.kit import attempts, process


def reviews(*nodes, key="expense"):
    """People's tasks that are all open at once, or a single one."""
    flow = {
        "begin": {"type": "DEFAULT_START_EVENT", "outgoing": [{"targetNodeId": "fork"}]},
        "fork": {
            "type": "PARALLEL_GATEWAY",
            "targetJoinId": "join",
            "outgoing": [{"targetNodeId": node} for node in nodes],
        },
        "join": {"type": "JOIN_GATEWAY", "outgoing": [{"targetNodeId": "done"}]},
        "done": {"type": "DEFAULT_END_EVENT"},
    }
    for node in nodes:
        flow[node] = {"type": "EXTERNAL_TASK", "outgoing": [{"targetNodeId": "join"}]}
    return {"key": key, "flowNodes": flow}


def catching(key):
    document = process("paid", key="payment")
    document["flowNodes"]["paid"] = {
        "type": "EVENT_CATCHER",
        "providerType": "STATIC",
        "staticKey": key,
        "outgoing": [{"targetNodeId": "done"}],
    }
    return document


async def break_down(client, api, key, name, message):
    """Starts an instance, and fails its job into an incident."""
    await client.deploy(process("pack", key=key, **attempts(1)))
    instance = await client.start(key, business_key=name)
    await api.act("fail", await api.take("pack"), message=message)
    return instance


async def everything(items):
    return [item async for item in items]
