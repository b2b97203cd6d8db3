"""The guarantees. Each yields its violations in the evidence."""

from collections import Counter, defaultdict
from datetime import datetime
from itertools import accumulate, pairwise

FINISHED = "PROCESS_INSTANCE_FINISHED"
LIMIT, LIMITED = 3, ("first", "second", "third", "fourth")
TICK_SECONDS = 2
UNDONE_BY = {"flight": "refund", "hotel": "release"}

# The nodes that finish on each way through a process, by its end node.
PATHS = {
    "split": {"done": {"start", "fork", "left", "middle", "right", "join", "last", "done"}},
    "race": {"done": {"start", "review", "done"}, "expired": {"start", "review", "deadline", "expired"}},
    "notes": {"done": {"start", "review", "done"}},
    "messages": {"done": {"start", "both", "done"}},
    "family": {"done": {"start", "call", "done"}},
    "child": {"done": {"start", "work", "done"}},
    "declared": {"done": {"start", "work", "review", "done"}},
    "saga": {
        "done": {"start", "flight", "hotel", "pay", "wait", "done"},
        "undone": {"start", *UNDONE_BY, "pay", "declined", *UNDONE_BY.values(), "undo", "rest", "undone"},
    },
    "limited": {"done": {"start", "fork", *LIMITED, "join", "done"}},
    "thrower": {"done": {"start", "announce", "done"}},
    "listener": {"done": {"start", "review", "done"}},
    "moving": {
        "done": {"start", "work", "review", "done"},
        "moved": {"start", "work", "approve", "last", "moved"},
    },
    "tick": {"done": {"start", "work", "done"}},
}
HANDLED = {"left", "middle", "right", "last", "work", *UNDONE_BY, *LIMITED}
_ONCE_PER_SIGNAL = ("recalled", "count")


def _ids_by(evidence, field):
    ids = defaultdict(list)
    for id, instance in evidence.instances.items():
        ids[instance[field]].append(id)
    return ids


def end_node(evidence, id):
    return next((it["end"] for it in evidence.events.get(id, []) if it["type"] == FINISHED), None)


def _visits(evidence, id):
    """Counts them by node. A compensation that a cancel interrupts is begun again, and does not count."""
    return Counter(
        it["node"]
        for it in evidence.events.get(id, [])
        if it["node"] not in (None, *_ONCE_PER_SIGNAL)
        and not (it["interrupted"] and it["node"] in UNDONE_BY.values())
    )


def most_at_once(evidence):
    """Returns how many limited calls ever ran at once within their leases."""
    calls = [it for it in evidence.calls if it["node"] in LIMITED and it["began"] < it["until"]]
    changes = sorted([(it["began"], +1) for it in calls] + [(it["until"], -1) for it in calls])
    return max(accumulate(change for _, change in changes), default=0)


def nothing_acknowledged_is_lost(evidence):
    by_key = _ids_by(evidence, "key")
    for order in evidence.journal:
        yield from (f"{order.key} was answered with {it}" for it in order.unexpected_answers)
        ids = by_key[order.key]
        if not ids and not (order.cancelled and order.process == "declared"):
            yield f"{order.key} has no instance"
        if unknown := set(order.instance_ids) - set(ids):
            yield f"{order.key} was told of {sorted(unknown)}, but has {ids}"
        for id in ids:
            stored = evidence.instances[id]["variables"]
            if lost := [name for name, value in order.variables.items() if stored.get(name) != value]:
                yield f"{order.key} ({id}) lost the variables {lost}"
            if order.end_node not in (None, end := end_node(evidence, id)):
                yield f"{order.key} ({id}) was told it ends at {order.end_node}, but ended at {end}"
            if order.children and stored.get("item") != list(range(order.children)):
                yield f"{order.key} ({id}) got {stored.get('item')} from its children"


def no_answer_of_a_worker_is_lost(evidence):
    """Each call writes a receipt of its own, so two accepted answers for one visit show here too."""
    for answer in evidence.answers:
        stored = evidence.instances.get(answer["instance"], {}).get("variables", {})
        if not answer["variables"].items() <= stored.items():
            yield f"{answer['instance']} lacks the accepted answer of {answer['node']}"


def nothing_starts_twice(evidence):
    by_key, by_parent = _ids_by(evidence, "key"), _ids_by(evidence, "parent")
    yield from (f"{key} has the instances {ids}" for key, ids in by_key.items() if len(ids) > 1)
    ordered = {it.key: it for it in evidence.journal}
    for id in by_parent[None]:
        if evidence.instances[id]["process"] == "tick":
            continue
        if (order := ordered.get(evidence.instances[id]["key"])) is None:
            yield f"nobody started {id}"
        elif len(children := by_parent.get(id, [])) != order.children:
            yield f"{order.key} ({id}) has {len(children)} children"


def every_visit_completes_once(evidence):
    for id, instance in evidence.instances.items():
        visits = _visits(evidence, id)
        if twice := [node for node, count in visits.items() if count > 1]:
            yield f"{id} finished {twice} more than once"
        if instance["status"] == "COMPLETED":
            end, answer = end_node(evidence, id), instance["variables"].get("answer")
            if visits.keys() != PATHS[instance["process"]].get(end):
                yield f"{id} completed by way of {sorted(visits)}"
            if "review" in visits and (end == "done") != (answer is not None):
                yield f"{id} ended at {end} with the answer {answer!r}"
            for node in visits.keys() & HANDLED:
                if (count := instance["variables"].get(node)) != 1:
                    yield f"{id} took the result of {node} {count} times"


def every_instance_ends(evidence):
    cancelled = {it.key for it in evidence.journal if it.cancelled}
    for id, instance in evidence.instances.items():
        if instance["status"] != ("CANCELLED" if instance["key"] in cancelled else "COMPLETED"):
            yield f"{instance['key']} ({id}, {instance['process']}) is {instance['status']}"
    for collection, ids in evidence.rows.items():
        yield from (f"{id} is left in {collection}" for id in ids)


def sequences_have_no_gaps(evidence):
    for id in evidence.instances.keys() | evidence.events.keys():
        history = evidence.events.get(id, [])
        numbers, types = [it["sequence"] for it in history], [it["type"] for it in history]
        if id not in evidence.instances:
            yield f"{id} has events and no instance"
        elif not numbers or numbers != list(range(1, len(numbers) + 1)):
            yield f"{id} has the sequence {numbers}"
        elif evidence.instances[id]["status"] != "ACTIVE" and FINISHED not in types[-1:]:
            yield f"{id} has ended, but its last event is {types[-1]}"


def events_reach_the_sink_in_order(evidence):
    """An event may come again, but never for the first time before an earlier one."""
    for id in evidence.events.keys() | evidence.received.keys():
        stored = [(it["sequence"], it["id"]) for it in evidence.events.get(id, [])]
        arrived = list(dict.fromkeys(evidence.received.get(id, [])))
        if arrived != stored:
            yield f"{id} has {len(stored)} events, and the sink got {[number for number, _ in arrived]}"


def statuses_equal_the_engine(evidence):
    by_key = _ids_by(evidence, "key")
    for order in (it for it in evidence.journal if it.process == "declared"):
        if (resource := evidence.resources.get(order.key)) is None:
            yield f"{order.key} has no resource"
            continue
        wanted = {"phase": "Cancelled", "instanceId": None}
        for id in by_key[order.key]:
            stored = evidence.instances[id]
            wanted = {
                "phase": {"ACTIVE": "Running"}.get(stored["status"], stored["status"].title()),
                "instanceId": id,
                "endNode": end_node(evidence, id),
                "outputs": {k: v for k, v in stored["variables"].items() if k in ("work", "answer")} or None,
            }
        wanted |= {"observedGeneration": resource["metadata"]["generation"]}
        wanted |= dict.fromkeys(["activeNodes", "externalTasks", "incidents", "waitingForWorkers"])
        shown = {name: resource.get("status", {}).get(name) or None for name in wanted}
        if shown != wanted:
            yield f"{order.key} shows {shown}, not {wanted}"


def whatever_was_booked_is_compensated_once(evidence):
    """A handler may be called again, so a booking is an idempotency key."""
    keys = defaultdict(set)
    for call in evidence.calls:
        keys[call["instance"], call["node"]].add(call["undoes"] or call["key"])
    for id in _ids_by(evidence, "process")["saga"]:
        instance, visits = evidence.instances[id], _visits(evidence, id)
        is_kept = end_node(evidence, id) == "done"
        for node, undo in UNDONE_BY.items():
            booked, undone = keys[id, node], keys[id, undo]
            if len(booked) > 1:
                yield f"{id} booked {node} under {len(booked)} keys"
            if is_kept and undone:
                yield f"{id} was kept, but undid {node}"
            # A job that was leased to a worker that died is undone without having been booked.
            if not is_kept and booked and undone != booked:
                yield f"{id} booked {node} as {sorted(booked)}, and undid {sorted(undone)}"
            if undone and (counts := (visits[undo], instance["variables"].get(undo))) != (1, 1):
                yield f"{id} finished {undo} {counts[0]} times, and took its result {counts[1]} times"


def no_limit_is_passed(evidence):
    if (most := most_at_once(evidence)) > LIMIT:
        yield f"{most} calls ran at once under a limit of {LIMIT}"


def no_firing_is_doubled(evidence):
    """The business key has the scheduled time."""
    keys = [it["key"] for it in evidence.instances.values() if it["process"] == "tick"]
    for earlier, later in pairwise(sorted(datetime.fromisoformat(it.removeprefix("tick-")) for it in keys)):
        if (later - earlier).total_seconds() < TICK_SECONDS:
            yield f"The schedule fired for {earlier:%T}, and again for {later:%T}"


def every_signal_is_heard_once(evidence):
    by_process = _ids_by(evidence, "process")
    for id in by_process["listener"]:
        if (heard := evidence.instances[id]["variables"]["heard"]) != len(by_process["thrower"]):
            yield f"{id} heard {heard} of {len(by_process['thrower'])} signals"


def no_program_meets_a_bug(evidence):
    """Background work is tried again, so a bug there may leave no other trace."""
    yield from (it for it in evidence.exceptions if "fails on purpose" not in it)


RULES = [
    nothing_acknowledged_is_lost,
    no_answer_of_a_worker_is_lost,
    nothing_starts_twice,
    every_visit_completes_once,
    every_instance_ends,
    sequences_have_no_gaps,
    events_reach_the_sink_in_order,
    statuses_equal_the_engine,
    whatever_was_booked_is_compensated_once,
    no_limit_is_passed,
    no_firing_is_doubled,
    every_signal_is_heard_once,
    no_program_meets_a_bug,
]
