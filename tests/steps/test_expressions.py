import json
import subprocess
import sys

import pytest

from headrace import InvalidDefinition, limits
from headrace.store.memory import MemoryStore
from tests.engine.kit import Rig, attempts, human, node, process, raises, task

ONCE = attempts(1)
VALUES = {
    "n": 3,
    "price": 2.5,
    "name": "Zoë",
    "nothing": None,
    "odd name": 7,
    "order": {"z": 1, "id": 2**64, "a": 1.0},
    "items": [{"n": 1}, {"n": 2}],
    "many": list(range(1000)),
}


@pytest.fixture
def engine():
    return Rig(MemoryStore())


def setting(values, *targets, **fields):
    return task("headrace/set", *targets, **{"with": values}, **fields)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("${n + 1}", 4),
        ("${n + 1}\n", 4),
        ("${double(n) * price}", 7.5),
        ("${n > price}", True),
        ("${1.0}", 1.0),
        ("${null}", None),
        ("${n}${n}", "33"),
        ("Hi ${name}: ${items} ${n > 1}", 'Hi Zoë: [{"n":1},{"n":2}] true'),
        ("$${n} costs $5 and ${n}", "${n} costs $5 and 3"),
        ("${ {'b': '}', 'a': {'c': n}} }", {"a": {"c": 3}, "b": "}"}),
        ({"deep": ["${n}", 1]}, {"deep": [3, 1]}),
        ("${order}", {"z": 1, "id": 2**64, "a": 1.0}),
        ("${[order]}", [{"a": 1.0, "id": 2**64, "z": 1}]),
        ("${order.id}", 2**64),
        ("${string(order.id)}", str(2**64)),
        ("${order.z + 1}", 2),
        ("${order.map(key, key).sort()}", ["a", "id", "z"]),
        ("${has(variables.absent) ? absent : 'none'}", "none"),
        ("${has(variables.nothing) && nothing == null}", True),
        ("${'odd name' in variables ? variables['odd name'] : 0}", 7),
        ("${items.map(it, it.n).sum()}", 3),
        ("${items.map(it, it.n > 1, [it.n, n])}", [[2, 3]]),
        ("${items.filter(a, items.exists(b, b.n > a.n))}", [{"n": 1}]),
        ("${items.all(it, it.n > 0) && items.exists_one(it, it.n == 2)}", True),
        ("${math.abs(-n) + size(name.upperAscii().split('O'))}", 5),
        ("${sets.contains([1, 2], [1]) && name.contains('o')}", True),
        ("${timestamp('2030-01-01T03:00:00+03:00') + duration('90m')}", "2030-01-01T01:30:00Z"),
        ("${duration('100s')}", "PT100S"),
    ],
)
async def test_set_computes_exact_values(engine, written, expected):
    instance = await engine.run(process(it=setting({"out": written}, "end", retryPolicy=ONCE)), **VALUES)
    assert not instance.incidents
    assert json.dumps(instance.variables["out"]) == json.dumps(expected)


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("${n * price}", "double("),
        ("${absent + 1}", "has(variables.absent)"),
        ("${order.absent}", 'no field "absent"'),
        ("${order.id + 1}", "64 bits"),
        ("${9223372036854775807 + n}", "overflow"),
        ("${n / 0}", "division by zero"),
        ("${price / 0.0}", "not JSON"),
        ("${b'x'}", "not JSON"),
        ("${ {1: 2} }", "not text"),
        ("a${nothing}", "is null"),
        ("${name.substring(9)}", "substring() failed"),
        ("${many.all(a, many.all(b, many.all(c, many.all(d, true)))) || true}", "more than"),
        ("${[name]" + ".map(a, a + a + a + a)" * 24 + "}", "too much data"),
        ("${name" + ".replace('', 'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa')" * 12 + "}", "too large"),
    ],
)
async def test_an_expression_without_a_result_fails_its_node_and_writes_nothing(engine, written, words):
    step = setting({"first": 1, "out": written}, "end", retryPolicy=ONCE)
    instance = await engine.run(process(it=step), **VALUES)
    [incident] = instance.incidents
    assert incident.message.startswith("with.out: ")
    assert words in incident.message
    assert instance.variables == VALUES


@pytest.mark.parametrize(
    ("step", "path", "words"),
    [
        (setting({"a": [{"b": "${1 +}"}]}), "with.a[0].b", "ends too early"),
        (setting({"a": "${n"}), "with.a", "no closing"),
        (setting({"a": "${n.lowerAsci()}"}), "with.a", 'Did you mean "lowerAscii"'),
        (setting({"a": "${lists.range(9999999999)}"}), "with.a", "no function"),
        (setting({"a": "${variables[name]}"}), "with.a", "name the variable"),
        (setting({"a": "${" + "(" * 99 + "1" + ")" * 99 + "}"}), "with.a", "deep"),
        (setting({"a": "${" + "1+" * 999 + "1}"}), "with.a", "at most 400"),
        (setting({}), "with", "is required"),
        (task("headrace/htp"), "executor", "headrace/http"),
        (node("TIMER_TASK", providerType="CEL"), "expression", "is required"),
        (node("TIMER_TASK", providerType="CEL", expression="${n}"), "expression", "without ${"),
    ],
)
async def test_a_bad_expression_is_refused_when_deployed(engine, step, path, words):
    with pytest.raises(InvalidDefinition) as refusal:
        await engine.deploy(process(it=step))
    [problem] = refusal.value.problems
    assert problem.path == f"flowNodes.it.{path}"
    assert words in problem.message


@pytest.mark.parametrize("source", ["1+" * 199 + "1", "true?1:" * 80 + "200", "[" * 16 + "200" + "][0]" * 16])
async def test_the_longest_and_deepest_expressions_do_not_overflow_the_stack(engine, source):
    instance = await engine.run(process(it=setting({"out": f"${{{source}}}"}, "end")))
    assert instance.variables["out"] in (1, 200)


async def test_a_loop_that_is_past_its_limit_stops_at_once(engine, monkeypatch):
    monkeypatch.setattr(limits, "EXPRESSION_SECONDS", 0.05)
    step = setting({"out": "${many.map(a, many).size()}"}, retryPolicy=ONCE)
    instance = await engine.run(process(it=step), many=list(range(50_000)))
    assert "for more than 0.05 s" in instance.incidents[0].message


async def test_costly_expressions_share_one_allowance(engine, monkeypatch):
    monkeypatch.setattr(limits, "EXPRESSION_SECONDS", 0.05)
    step = setting({"out": ["${many.all(a, a >= 0)}"] * 5000}, retryPolicy=ONCE)
    instance = await engine.run(process(it=step), **VALUES)
    assert "for more than 0.05 s" in instance.incidents[0].message


async def test_a_loop_of_costly_steps_is_stopped_sooner_than_one_of_cheap_steps(engine, monkeypatch):
    monkeypatch.setattr(limits, "COMPUTING_SECONDS_WITHOUT_WAITING", 0.05)
    step = setting({"n": "${many.all(a, a >= 0) ? n + 1 : 0}"}, "it")
    instance = await engine.run(process(it=step), **VALUES)
    assert "Is it a loop?" in instance.incidents[0].message
    assert instance.variables["n"] < limits.STEPS_WITHOUT_WAITING / 2


async def test_all_values_of_a_set_are_computed_from_the_variables_before_it(engine):
    instance = await engine.run(process(it=setting({"a": "${b}", "b": "${a}"}, "end")), a=1, b=2)
    assert instance.variables == {"a": 2, "b": 1}


async def test_a_retry_evaluates_the_parameters_afresh(engine):
    engine.handle("pay", raises(ValueError("no")))
    pay = task("pay", "end", retryPolicy=attempts(2, "PT1M"), **{"with": {"cents": "${euros * 100}"}})
    instance = await engine.run(process(pay=pay), euros=1)
    await engine.set_variables(instance.id, {"euros": 2})
    instance = await engine.later(instance, minutes=1)
    assert [call.parameters for call in engine.calls] == [{"cents": 100}, {"cents": 200}]
    assert len({call.idempotency_key for call in engine.calls}) == len(instance.incidents) == 1


async def test_gateways_timers_and_keys_take_expressions(engine):
    flows = {"targetNodeId": "wait", "expectedAnswer": "true"}, {"targetNodeId": "end", "isDefault": True}
    document = process(
        big=node("EXCLUSIVE_GATEWAY", *flows, providerType="CEL", expression="order.total > 100"),
        wait=node("TIMER_TASK", "paid", providerType="CEL", expression="duration(string(hours) + 'h')"),
        paid=node(
            "EVENT_CATCHER",
            "end",
            providerType="CEL",
            expression="order.parts.map(part, part.id)",
            keyPrefix="paid-",
            catchType="GROUP",
        ),
    )
    assert (await engine.run(document, order={"total": 100})).status == "COMPLETED"
    instance = await engine.run(document, order={"total": 100.5, "parts": [{"id": 1}, {"id": 2}]}, hours=2)
    assert list((await engine.later(instance, minutes=119)).active_nodes) == ["wait"]
    await engine.later(instance, minutes=1)
    assert (await engine.correlate("paid-2")).status == "ACTIVE"
    assert (await engine.correlate("paid-1")).status == "COMPLETED"


@pytest.mark.parametrize("expression", ["pin + ''", "variables['pin']"])
async def test_an_answer_computed_from_a_sensitive_variable_is_marked(engine, expression):
    flow = {"targetNodeId": "rest", "isDefault": True}
    gateway = node("EXCLUSIVE_GATEWAY", flow, providerType="CEL", expression=expression)
    instance = await engine.run(process(it=gateway, rest=human()) | {"sensitiveVariables": ["pin"]}, pin="x")
    [event] = await engine.events(instance, "GATEWAY_ANSWER_RESOLVED")
    assert event["sensitiveAnswer"]


async def test_a_failing_function_keeps_a_sensitive_value_out_of_logs_and_incidents(engine, caplog, capfd):
    step = setting({"a": "${bool(pin)}"}, retryPolicy=ONCE)
    instance = await engine.run(process(it=step) | {"sensitiveVariables": ["pin"]}, pin="hunter22")
    assert "hunter22" not in instance.incidents[0].message
    assert (caplog.text, *capfd.readouterr()) == ("", "", "")


def test_a_definition_without_expressions_does_not_load_cel():
    document = process(it=setting({"a": "plain"}, "end"))
    code = f"import sys, headrace.definition.parse as p; p.parse_definition({document}); print(*sys.modules)"
    assert "cel" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
