from datetime import timedelta

import pytest

from headrace import BusinessError, Conflict
from tests.engine.kit import EPOCH, attempts, human, on_error, process, raises, task


def paying(*handlers, host=None):
    nodes = {f"h{number}": on_error(code, f"after{number}") for number, code in enumerate(handlers)}
    after = {f"after{number}": human("end") for number in range(len(handlers))}
    return process(pay=(host or task("pay", "end")) | {"boundaryEventIds": list(nodes)}, **nodes, **after)


@pytest.mark.parametrize(
    ("listed", "winner"),
    [(["OTHER", "DECLINED"], 1), (["OTHER", None], 1), ([None, "DECLINED"], 0), (["DECLINED", None], 0)],
)
async def test_the_first_listed_handler_that_matches_takes_a_business_error(engine, listed, winner):
    engine.handle("pay", raises(BusinessError("DECLINED")))
    order = await engine.run(paying(*listed))

    assert order.active_nodes == [f"after{winner}"]
    visits = await engine.events(order, "FLOW_NODE_FINISHED")
    [host] = [visit for visit in visits if visit["flowNodeDefinitionId"] == "pay"]
    assert (host["nodeExecutionStatus"], host["interruptedByNodeDefinitionId"]) == (
        "INTERRUPTED",
        f"h{winner}",
    )


async def test_an_external_task_may_end_with_a_business_error(engine):
    order = await engine.run(paying("DECLINED", host=human("end")))
    order = await engine.answer(order, "pay", error_code="DECLINED", variables={"why": "limit"})

    assert (order.active_nodes, order.variables) == (["after0"], {"why": "limit"})
    assert await engine.finished(order, "pay") == ["INTERRUPTED"]


async def test_an_unmatched_business_error_is_an_incident_and_is_not_retried(engine):
    engine.handle("pay", raises(BusinessError("DECLINED")))
    order = await engine.later(await engine.run(paying("OTHER")), days=1)

    [incident] = order.incidents
    assert (incident.type, incident.node) == ("UNHANDLED_BUSINESS_ERROR", "pay")
    assert "differs" not in incident.message
    assert engine.called() == ["pay"]


@pytest.mark.parametrize("listed", ["card_declined", "CARD_DECLINED ", "CARD_ DECLINED"])
async def test_the_incident_points_out_a_code_that_differs_in_case_or_spacing(engine, listed):
    engine.handle("pay", raises(BusinessError("CARD_DECLINED")))
    [incident] = (await engine.run(paying(listed))).incidents

    assert f'"{listed}" differs from it only in case or spacing' in incident.message


async def test_a_failure_stays_at_its_node_and_drops_only_its_own_writes(engine):
    def stumble(task):
        task.variables["half"] = "done"
        raise OSError("the bank is down")

    engine.handle("pack", lambda task: task.variables.update(packed=True))
    engine.handle("pay", stumble)
    order = await engine.run(process(pack=task("pack", "pay"), pay=task("pay", "end")))
    order = await engine.later(order, minutes=3)

    assert order.variables == {"packed": True}
    assert engine.called() == ["pack", "pay", "pay"]


async def test_backoff_grows_up_to_its_ceiling_and_ends_in_an_incident(engine):
    policy = {
        "strategy": "EXPONENTIAL_BACKOFF",
        "maxRetries": 4,
        "initialInterval": "PT10S",
        "multiplier": 3,
        "maxInterval": "PT60S",
    }
    engine.handle("pay", raises(OSError("the bank is down")))
    order = await engine.run(process(pay=task("pay", "end", retryPolicy=policy)))
    for seconds in (9, 1, 30, 60):
        order = await engine.later(order, seconds=seconds)

    dates = [retry["nextDueDate"] for retry in await engine.events(order, "RETRY_SCHEDULED")]
    assert dates == [EPOCH + timedelta(seconds=seconds) for seconds in (10, 40, 100)]
    assert [(it.type, it.message) for it in order.incidents] == [("FAILED_JOB", "the bank is down")]
    assert [call.attempt for call in engine.calls] == [1, 2, 3, 4]
    assert len({call.idempotency_key for call in engine.calls}) == 1


async def test_retrying_an_incident_gives_the_attempts_back_once(rig):
    rig.handle("pay", lambda task: 1 / (task.attempt > 3))
    order = await rig.run(process(pay=task("pay", "end", retryPolicy=attempts(2, "PT0S"))))
    [incident] = order.incidents

    order = await rig.settle(await rig.retry_incident(incident.id))

    assert order.status == "COMPLETED"
    assert await rig.finished(order, "pay") == ["ERROR", "ERROR", "ERROR", "SUCCESS"]
    with pytest.raises(Conflict, match="not open"):
        await rig.retry_incident(incident.id)


async def test_a_value_that_is_not_json_fails_the_attempt_and_names_the_variable(engine):
    engine.handle("pay", lambda task: task.variables.update(receipt={1, 2}))
    order = await engine.run(process(pay=task("pay", "end", retryPolicy=attempts(1))))

    assert '"receipt" is not JSON' in order.incidents[0].message


async def test_a_loop_that_never_waits_gets_an_incident(engine):
    engine.handle("spin")
    order = await engine.run(process(spin=task("spin", "spin")))

    assert "10,000 steps" in order.incidents[0].message
    assert len({call.idempotency_key for call in engine.calls}) == len(engine.calls)
