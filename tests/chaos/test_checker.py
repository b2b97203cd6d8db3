"""Each of the checker's checks fails on evidence that is spoiled in just that way."""

import subprocess
import sys

import pytest

from tests.chaos import rules
from tests.chaos.checker import THIS_RELEASE, Evidence, check, read_calls, read_exceptions
from tests.chaos.journal import note
from tests.chaos.load import Order
from tests.chaos.rules import FINISHED

TICKS = ["tick-2030-01-01T00:00:00.250Z", "tick-2030-01-01T00:00:02.250Z"]


def _add(evidence, id, process, nodes, variables, parent=None):
    key = None if parent else id
    evidence.instances[id] = {
        "key": key,
        "process": process,
        "status": "COMPLETED",
        "parent": parent,
        "variables": variables,
    }
    steps = [*(("FLOW_NODE_FINISHED", node, None) for node in nodes), (FINISHED, None, nodes[-1])]
    evidence.events[id] = [
        {"id": f"{id}/{number}", "sequence": number, "type": type, "node": node, "end": end}
        | {"interrupted": False}
        for number, (type, node, end) in enumerate(steps, 1)
    ]
    evidence.received[id] = [(it["sequence"], it["id"]) for it in evidence.events[id]]


def _answer(instance, receipt):
    return {"instance": instance, "node": "work", "variables": {"work": 1, "workReceipt": receipt}}


def _call(instance, node, undoes=None, began=0, until=1):
    return {"instance": instance, "node": node, "key": node, "undoes": undoes, "began": began, "until": until}


def _add_what_needs_the_upgrade(sound):
    booked, undone = {"flight": 1, "hotel": 1}, {"refund": 1, "release": 1}
    orders = {
        "kept": ("saga", [*booked, "pay", "wait", "done"], booked),
        "declined": (
            "saga",
            [*booked, "pay", "declined", *undone, "undo", "rest", "undone"],
            booked | undone,
        ),
        "limited": ("limited", ["fork", *rules.LIMITED, "join", "done"], dict.fromkeys(rules.LIMITED, 1)),
        "thrower": ("thrower", ["announce", "done"], {}),
        "listener": ("listener", ["recalled", "count", "review", "done"], {"heard": 1, "answer": "yes"}),
        "moving": ("moving", ["work", "approve", "last", "moved"], {"work": 1, "last": 1}),
    }
    for id, (process, nodes, variables) in orders.items():
        sound.journal.append(Order(id, process, [id], end_node=nodes[-1]))
        _add(sound, id, process, ["start", *nodes], variables)
    for key in TICKS:
        _add(sound, key, "tick", ["start", "work", "done"], {"work": 1})
    sound.calls += [_call(saga, node) for saga in ("kept", "declined") for node in booked]
    sound.calls += [_call("declined", undo, node) for node, undo in rules.UNDONE_BY.items()]
    # The fourth begins as the first ends.
    sound.calls += [_call("limited", it, began=n, until=n + 3) for n, it in enumerate(rules.LIMITED)]


@pytest.fixture
def evidence():
    journal = [
        Order("race", "race", ["race"], {"answer": "race"}, end_node="done"),
        Order("late", "race", ["late"], end_node="expired"),
        Order("family", "family", ["family"], children=1),
        Order("declared", "declared", variables={"answer": "declared"}),
        Order("withdrawn", "declared", cancelled=True),
    ]
    done = {"phase": "Completed", "instanceId": "declared", "endNode": "done"}
    statuses = {
        "declared": done | {"outputs": {"work": 1, "answer": "declared"}},
        "withdrawn": {"phase": "Cancelled"},
    }
    resources = {
        name: {"metadata": {"generation": 2}, "status": status | {"observedGeneration": 2}}
        for name, status in statuses.items()
    }
    sound = Evidence(journal, {}, {}, {}, resources, {"executable_tasks": []})
    _add(sound, "race", "race", ["start", "review", "done"], {"answer": "race"})
    _add(sound, "late", "race", ["start", "review", "deadline", "expired"], {})
    _add(sound, "family", "family", ["start", "call", "done"], {"item": [0]})
    _add(sound, "child", "child", ["start", "work", "done"], {"work": 1, "workReceipt": "a"}, parent="family")
    sound.answers.append(_answer("child", "a"))
    _add_what_needs_the_upgrade(sound)
    _add(
        sound, "declared", "declared", ["start", "work", "review", "done"], {"work": 1, "answer": "declared"}
    )
    return sound


def _variables(id, **values):
    return lambda it: it.instances[id]["variables"].update(values)


def _status(name, **fields):
    return lambda it: it.resources[name]["status"].update(fields)


def _copy(id):
    return lambda it: it.instances.update(copy=it.instances[id])


def _tick(key):
    return lambda it: _add(it, "again", "tick", ["done"], {}) or it.instances["again"].update(key=key)


def _cancel_without_undoing(evidence):
    evidence.instances["kept"].update(status="CANCELLED")
    evidence.events["kept"][-1].update(end=None)


def _finish_again(id, node, **fields):
    return lambda it: it.events[id].append(next(e for e in it.events[id] if e["node"] == node) | fields)


SPOILERS = {
    rules.nothing_acknowledged_is_lost: {
        "race was answered with HTTP 500": lambda it: it.journal[0].unexpected_answers.append("HTTP 500"),
        "race has no instance": lambda it: it.instances.pop("race"),
        "race was told of ['other']": lambda it: it.journal[0].instance_ids.append("other"),
        "lost the variables ['answer']": _variables("race", answer="stale"),
        "told it ends at done, but ended at expired": lambda it: it.events["race"][-1].update(end="expired"),
        "got [] from its children": _variables("family", item=[]),
        "told it ends at moved, but ended at done": lambda it: it.events["moving"][-1].update(end="done"),
    },
    rules.no_answer_of_a_worker_is_lost: {
        "child lacks the accepted answer of work": lambda it: it.answers.append(_answer("child", "b")),
        "declared lacks": lambda it: it.answers.append(_answer("declared", "b")),
        "ghost lacks": lambda it: it.answers.append(_answer("ghost", "a")),
    },
    rules.nothing_starts_twice: {
        "race has the instances ['race', 'copy']": _copy("race"),
        "nobody started race": lambda it: it.journal.pop(0),
        "has 2 children": _copy("child"),
        "has 0 children": lambda it: it.instances.pop("child"),
    },
    rules.every_visit_completes_once: {
        "finished ['review'] more than once": lambda it: it.events["race"].append(it.events["race"][1]),
        "by way of ['deadline', 'done', 'review', 'start']": lambda it: it.events["race"].append(
            it.events["late"][2]
        ),
        "finished ['approve'] more than once": _finish_again("moving", "approve", interrupted=True),
        "by way of ['done', 'start']": lambda it: it.events["race"].pop(1),
        "took the result of work 2 times": _variables("child", work=2),
        "took the result of work None times": lambda it: it.instances["child"]["variables"].clear(),
        "ended at expired with the answer 'late'": _variables("late", answer="late"),
        "ended at done with the answer None": _variables("race", answer=None),
    },
    rules.every_instance_ends: {
        "is ACTIVE": lambda it: it.instances["child"].update(status="ACTIVE"),
        "is CANCELLED": lambda it: it.instances["race"].update(status="CANCELLED"),
        "is COMPLETED": lambda it: setattr(it.journal[3], "cancelled", True),
        "job is left in executable_tasks": lambda it: it.rows["executable_tasks"].append("job"),
    },
    rules.sequences_have_no_gaps: {
        "race has events and no instance": lambda it: it.instances.pop("race"),
        "the sequence []": lambda it: it.events.pop("race"),
        "the sequence [2, 3, 4]": lambda it: it.events["race"].pop(0),
        "the sequence [1, 3, 4]": lambda it: it.events["race"].pop(1),
        "the sequence [1, 1, 3, 4]": lambda it: it.events["race"][1].update(sequence=1),
        "its last event is FLOW_NODE_FINISHED": lambda it: it.events["race"].pop(),
    },
    rules.events_reach_the_sink_in_order: {
        "the sink got []": lambda it: it.received.pop("race"),
        "the sink got [1, 2, 3]": lambda it: it.received["race"].pop(),
        "the sink got [4, 3, 2, 1]": lambda it: it.received["race"].reverse(),
        "the sink got [1, 2, 3, 4, 4]": lambda it: it.received["race"].append((4, "rolled back")),
        "ghost has 0 events": lambda it: it.received.update(ghost=[(1, "rolled back")]),
    },
    rules.statuses_equal_the_engine: {
        "declared has no resource": lambda it: it.resources.pop("declared"),
        "'phase': None": lambda it: it.resources["declared"].pop("status"),
        "'phase': 'Running'": _status("declared", phase="Running"),
        "'phase': 'Pending'": _status("withdrawn", phase="Pending"),
        "'instanceId': 'other'": _status("declared", instanceId="other"),
        "'endNode': 'other'": _status("declared", endNode="other"),
        "'outputs': {'work': 2}": _status("declared", outputs={"work": 2}),
        "'observedGeneration': 1": _status("declared", observedGeneration=1),
        "'activeNodes': ['review']": _status("declared", activeNodes=["review"]),
    },
    rules.whatever_was_booked_is_compensated_once: {
        "kept booked hotel as ['hotel'], and undid []": _cancel_without_undoing,
        "undid ['flight', 'other']": lambda it: it.calls.append(_call("declined", "refund", "other")),
        "booked hotel under 2 keys": lambda it: it.calls.append(_call("kept", "hotel") | {"key": "other"}),
        "was kept, but undid flight": lambda it: it.calls.append(_call("kept", "refund", "flight")),
        "finished refund 2 times": _finish_again("declined", "refund"),
        "took its result 2 times": _variables("declined", release=2),
        "took its result None times": _variables("declined", release=None),
    },
    rules.no_limit_is_passed: {
        "4 calls ran at once": lambda it: it.calls[-1].update(began=2.9),
    },
    rules.no_firing_is_doubled: {
        "fired for 00:00:02, and again for 00:00:02": _tick(TICKS[1]),
        "fired for 00:00:02, and again for 00:00:03": _tick("tick-2030-01-01T00:00:03Z"),
    },
    rules.every_signal_is_heard_once: {
        "heard 0 of 1 signals": _variables("listener", heard=0),
        "heard 2 of 1 signals": _variables("listener", heard=2),
    },
    rules.no_program_meets_a_bug: {
        "engine-0: KeyError": lambda it: it.exceptions.append("engine-0: KeyError: 'item'"),
    },
}


def test_sound_evidence_passes(evidence):
    assert check(evidence) == {}


def test_an_event_may_arrive_again(evidence):
    evidence.received["race"] += evidence.received["race"][1:3]
    assert check(evidence) == {}


def test_a_handler_may_be_called_again(evidence):
    evidence.calls += [_call("declined", "flight"), _call("declined", "refund", "flight")]
    assert check(evidence) == {}


def test_a_call_holds_its_slot_until_it_returns_or_its_lease_ends(tmp_path, monkeypatch):
    monkeypatch.setenv("CHAOS_FOLDER", str(tmp_path))
    (tmp_path / "logs").mkdir()
    for id in ("quick", "frozen", "killed"):
        note("calls", id=id, until=8)
    note("returns", id="quick", at=1)
    note("returns", id="frozen", at=12)
    assert [it["until"] for it in read_calls(tmp_path)] == [1, 8, 8]


def test_only_this_releases_exceptions_are_read(tmp_path):
    traceback = 'Traceback (most recent call last):\n  File "x.py", line 1\n    x()\n'
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "engine-0.log").write_text(
        f"Running /old/headrace/__init__.py\n{traceback}OSError: old\n"
        f"Running {THIS_RELEASE}/headrace/__init__.py\nWARNING Failed\n{traceback}KeyError: 'new'\nINFO Up\n"
    )
    assert read_exceptions(tmp_path) == ["engine-0: KeyError: 'new'"]


@pytest.mark.parametrize(("rule", "words"), [(rule, it) for rule in rules.RULES for it in SPOILERS[rule]])
def test_spoiled_evidence_fails(evidence, rule, words):
    SPOILERS[rule][words](evidence)
    assert words in "\n".join(check(evidence)[rule.__name__])


def test_the_checker_shares_no_code_with_headrace():
    script = "import sys, tests.chaos.checker; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [it for it in loaded if it.startswith("headrace")] == []
