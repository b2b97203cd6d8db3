import json

import pytest

from headrace import BusinessError, InvalidDefinition, InvalidInput
from headrace.interpreter.state import Completion, Declaration
from headrace.masking import without_sensitive
from headrace.runtime.starts import StartRequest
from tests.engine.kit import attempts, call, choice, human, node, process, task

SECRET = 'tax "id" 4711/é'


def guarded(*names, key="orders", **nodes):
    return process(key, **nodes) | {"sensitiveVariables": list(names or ["taxId"])}


async def told(engine):
    """The masked history of every instance."""
    ids = engine.store.collections["process_instances"]
    return json.dumps(
        [without_sensitive(it) for each in ids for it in await engine.history(each)], default=str
    )


async def test_values_are_stored_raw_and_masked_in_history(engine):
    order = await engine.run(guarded(route=choice("taxId", "review"), review=human("end")), taxId=SECRET, n=1)
    await engine.set_variables(order.id, {"taxId": SECRET})
    order = await engine.answer(order, "review")
    history = await engine.history(order.id)

    assert order.variables["taxId"] == SECRET
    assert json.dumps(history, default=str).count("4711/") == 4
    assert "4711/" not in await told(engine)
    assert without_sensitive(history[0])["payload"]["variables"]["n"]["value"] == 1


@pytest.mark.parametrize("error", [ValueError, KeyError, lambda text: BusinessError("BAD", text)])
async def test_a_handlers_error_does_not_repeat_a_value(engine, error):
    def check(task):
        raise error(task.variables["taxId"]["number"])

    engine.handle("check", check)
    order = await engine.run(
        guarded(check=task("check", retryPolicy=attempts(2, "PT0S"))), taxId={"number": SECRET}
    )

    assert "***" in order.incidents[0].message
    assert "4711/" not in await told(engine)


@pytest.mark.parametrize("kind", ["EXCLUSIVE_GATEWAY", "TIMER_TASK", "EVENT_THROWER"])
@pytest.mark.parametrize("value", [SECRET, SECRET * 20])
async def test_the_engines_own_errors_do_not_repeat_a_value(engine, kind, value):
    reader = node(kind, "end", providerType="VARIABLE", providerVariable="taxId")
    await engine.run(guarded(reader=reader), taxId=value)

    assert "***" in (history := await told(engine))
    assert "4711/" not in history


async def test_children_inherit_the_list_and_the_items_of_a_sensitive_collection(engine):
    await engine.deploy(process("child", review=human("end")))
    each = call("child", "end", collectionVariable="ids", elementVariable="id")
    await engine.run(guarded("ids", each=each), ids=[SECRET])

    assert "4711/" not in await told(engine)


async def test_what_a_child_holds_sensitive_stays_so_in_its_parent(engine):
    engine.handle("look", lambda task: task.variables.update(taxId=SECRET))
    await engine.deploy(guarded(key="child", look=task("look", "end")))
    order = await engine.run(process(ask=call("child", "end", outputVariables=["taxId"])))

    assert order.variables == {"taxId": SECRET}
    assert "4711/" not in await told(engine)


async def test_a_sensitive_variable_is_refused_in_outputs_and_in_a_spec(engine):
    document = guarded(review=human("end", allowSpecCompletion=True))
    with pytest.raises(InvalidDefinition, match=r"outputs\[0\].*sensitive"):
        await engine.deploy(document | {"outputs": ["taxId"]})

    order = await engine.run(document)
    secret = {"taxId": '"x"'}
    declaration = Declaration("o", "", "uid", 1, "crd", completions={"review": Completion("review", secret)})
    with pytest.raises(InvalidInput, match='"taxId" is sensitive'):
        await engine.runtime.start(
            StartRequest("orders", None, "o", secret, run_key="o/", declaration=declaration)
        )
    assert (await engine.runtime.declare(order.id, declaration)).verdicts["review"].state == "Refused"
