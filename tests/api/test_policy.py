from pathlib import Path

import pytest

from tests.api.flows import (
    CATCH,
    REVIEW,
    begin,
    complete,
    deploy,
    found,
    ok,
    put,
    row,
    task_of,
    values,
    wrapped,
)
from tests.support import Program

ORIGIN = "https://monitor.example"


def without_salary(definition_id, caller, variables):
    return {name: value for name, value in variables.items() if name != "salary"}


@pytest.fixture(scope="module")
def server(database):
    env = {
        "HEADRACE_MONGODB_URI": database,
        "HEADRACE_AUTH": "none",
        "HEADRACE_VARIABLE_POLICY": "tests.api.test_policy:without_salary",
        "HEADRACE_CORS_ALLOWED_ORIGINS": f"{ORIGIN}, https://other.example",
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    with Program("serve", env) as program:
        yield program


async def test_a_variable_that_the_policy_drops_is_neither_read_nor_found_nor_written(api, engine, tenant):
    await engine.deploy(row({"review": REVIEW}), tenant=tenant)
    started = await engine.start(
        "flow", business_key="b", tenant=tenant, variables={"salary": "plenty", "n": 1}
    )
    path = f"/process-instances/{started.id}"
    instance = ok(await api.get(path))

    assert (values(instance), instance["maskedVariables"]) == ({"salary": None, "n": 1}, ["salary"])
    assert "plenty" not in str(await api.events(started))
    assert [await found(api, variables=it) for it in ({"salary": "plenty"}, {"n": 1})] == [[], [started.id]]
    await deploy(api, {"wait": CATCH}, key="waiting")
    await begin(api, "waiting", ref="k")
    salary = wrapped(salary=1)
    for reply in (
        await put(api, f"{path}/variables", variables=salary),
        await put(api, f"{path}/variables/unset", variableNames=["salary"]),
        await complete(api, await task_of(api, instance), salary=1),
        await api.post("/events/correlate/k", variables=salary),
        await api.post("/events/correlate/early", variables=salary, ttl=60),
        await api.post("/process-instances", processDefinitionKey="flow", businessKey="b", variables=salary),
    ):
        assert reply.refusal == (403, "FORBIDDEN")


async def test_only_a_listed_origin_may_read_answers(api):
    for origin, allowed in (ORIGIN, ORIGIN), ("https://unlisted.example", None):
        reply = await api.send("GET", "/incidents", headers={"Origin": origin})
        assert reply.headers.get("Access-Control-Allow-Origin") == allowed
