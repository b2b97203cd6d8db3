"""What an instance remembers between commits.

These structures are stored as JSON, so a field keeps its stored name when it is renamed here. An execution
context shares whatever it has not changed with the committed instance: replace a container, never mutate it.
None is part of a cycle, and `gc=False` keeps a cache full of them from slowing garbage collection.
"""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum

from msgspec import Struct, field

from headrace.common.jobs import RaisedError
from headrace.common.variables import Variables

ROOT_TOKEN = 0  # holds the triggers of the top scope's event sub-processes, if there are any


class Status(StrEnum):
    ACTIVE = "ACTIVE"
    COMPLETED = "COMPLETED"
    CANCELLED = "CANCELLED"


class Phase(StrEnum):
    """What a token is doing at its node."""

    ENTERING = "ENTERING"  # enters the node when `due`: a retry, or held by a suspension
    ENDING = "ENDING"  # has left its last node, held by a suspension
    CALLING = "CALLING"  # needs the handler or provider in `job`
    THROWING = "THROWING"  # needs a catcher for its key
    WAITING = "WAITING"  # for a person, a trigger, a date or children
    CHOOSING = "CHOOSING"  # at an event gateway, until the engine has looked for kept messages
    JOINING = "JOINING"  # for tokens on the other flows of a join
    CONTAINING = "CONTAINING"  # for the tokens inside it: a scope's, iterations, or a compensation handler
    FORKED = "FORKED"  # for its branches
    FAILED = "FAILED"  # for someone to retry its incident


class Lease(Struct, frozen=True, omit_defaults=True, gc=False):
    token: str
    until: datetime
    # The first release drops the rest, and the lease then counts if it is lost.
    epoch: str | None = None  # of the heartbeat of the engine that gave or last renewed it
    embedded: bool = False  # a user's handler runs in that engine, and could crash or block it
    prolonged: bool = False  # after an outage, which is done once


class Slot(Struct, frozen=True, omit_defaults=True, gc=False):
    """A job's place under a concurrency limit."""

    key: str
    limit: int
    since: datetime
    held: bool = False


class Job(Struct, frozen=True, omit_defaults=True, gc=False):
    """A call to a handler or a provider that a token waits for."""

    name: str
    provider_for: str | None = None  # the node that asked; None for a task's handler
    lease: Lease | None = None
    expiries: int = 0
    lost: tuple[Lease, ...] = ()  # those of its expiries that may yet prove to be an outage's
    outages: int = 0  # the lost leases that did
    parameters: str = "{}"
    deadline: datetime | None = None  # of the attempt that is running
    slot: Slot | None = None
    outdated: bool = False  # made for an earlier version, and so never offered again

    @property
    def is_available(self) -> bool:
        """Whether a worker may take it, once it is due."""
        return self.lease is None and (self.slot is None or self.slot.held)


class Incident(Struct, frozen=True, omit_defaults=True, gc=False):
    id: str
    type: str
    message: str
    job_id: str
    created_at: datetime
    stack_trace: str | None = None


class Timer(Struct, frozen=True, omit_defaults=True, gc=False):
    """An armed timer of a boundary node, a start event or an event gateway's target."""

    node: str
    due: datetime
    fired: int = 0
    schedule: str = ""  # if that was computed when the timer was armed


class MessageSubscription(Struct, frozen=True, array_like=True, gc=False):
    node: str
    display_name: str
    number: int  # for its task's id, which must tell nothing of a sensitive key


class SignalSubscription(Struct, frozen=True, gc=False):
    node: str
    signal: str
    since: datetime


class CompensationRecord(Struct, frozen=True, omit_defaults=True, gc=False):
    """A visit to an activity that a compensation thrower can undo."""

    number: int
    node: str
    idempotency_key: str
    scope: int | None = None  # the token of the innermost scope around it that has not ended
    variables: Variables = {}  # the locals that it saw, and what it wrote
    completed: bool = True


class Loop(Struct, frozen=True, omit_defaults=True, gc=False):
    """A multi-instance activity's progress. Beyond a page of each, its items and results are rows."""

    id: str
    total: int
    started: int = 0
    completed: int = 0
    items: tuple[str, ...] = ()  # the next elements, as JSON text
    stored_items: int = 0  # how many of the last elements are still in rows
    results: dict[int, Variables] = {}  # by index
    result_pages: int = 0
    result_bytes: int = 0
    stopped: bool = False  # by its completionCondition
    untested: tuple[int, Variables] | None = None  # an iteration's index and locals, for completionCondition


class CallState(Struct, frozen=True, omit_defaults=True, gc=False):
    """A call activity's progress. Its items and results are rows, so that this stays small."""

    id: str
    ordinal: int
    opened_at: datetime
    total: int
    started: int = 0
    finished: int = 0
    finished_bits: str = "0"  # hexadecimal; bit i is set once child i has reported
    restarts: dict[int, int] = {}  # child index to how often it was cancelled from outside
    to_restart: tuple[int, ...] = ()
    outputs: Variables = {}  # of a single child
    child_variables: Variables = {}  # of a single child, for a `result`
    output_bytes: int = 0  # of a collection's children
    stopped: bool = False  # by its completionCondition
    untested: tuple[int, Variables] | None = None  # a child's index and outputs, for completionCondition
    wanted: str | None = None  # the computed process key of the next child


class Token(Struct, omit_defaults=True, gc=False):
    """A point of control in an instance. Tokens form a tree, and `phase` says what each waits for."""

    id: int
    node: str
    phase: Phase
    entered_at: datetime
    activation: int = field(default=0, name="turn")  # counts entries, so that each has ids of its own
    parent: int | None = None  # a fork, a scope, a multi-instance activity or a compensation thrower
    side: bool = False  # started by a non-interruptive boundary node
    visits: dict[str, int] = {}  # to executable tasks, for idempotency keys
    due: datetime | None = None

    # Attempts at its node
    job: Job | None = None
    answers: dict[str, str] = {}  # providers' results, as JSON text by node
    failures: int = 0
    failures_before_retry: int = field(default=0, name="forgiven")  # of its latest incident
    last_error: str | None = None
    incident: Incident | None = None
    attempted: bool = False  # a worker has taken an attempt, where compensation depends on that
    idempotency_key: str | None = None  # of its present visit, if that began before a migration

    # Triggers
    armed: bool = False  # its boundary nodes
    starts_armed: bool = False  # the starts of the event sub-processes in it
    timers: tuple[Timer, ...] = ()
    keys: dict[str, MessageSubscription] = {}  # correlation keys not yet heard
    key_count: int = 0  # of a catcher, at first
    signals: tuple[SignalSubscription, ...] = ()
    conditions: dict[str, bool] = {}  # by node, whether it was true when last tested
    placeholder: bool = False  # it only holds the incident of one of its parent's conditions

    # Variables
    locals: Variables = {}
    pending: Variables = {}  # what an event sub-process writes once its locals are set
    written: Variables = {}  # in it, for its compensation record

    # What only some types of node use
    thrown_key: str | None = None
    task_id: str | None = None  # set while an external task or a catcher is open
    assignee: str | None = None
    call: CallState | None = None
    branches: int = 0  # of a fork, still open
    join: str | None = None  # where a fork goes on
    arrived_by: tuple[str, int] | None = None  # at a join: the flow's source, and which of its flows to here
    loop: Loop | None = None
    iteration: int | None = None  # its index, if it is one
    steps: int = 0  # of an iteration, since it last waited
    compensates: CompensationRecord | None = None  # if it is a compensation handler
    newest_record: int = 0  # the number of the last record that a compensation thrower undoes


class Parent(Struct, frozen=True, omit_defaults=True, gc=False):
    """The call that started a child instance."""

    instance_id: str
    node: str
    call_id: str
    call_ordinal: int
    index: int
    depth: int
    outputs: tuple[str, ...] = ()
    catches: tuple[str | None, ...] = ()  # error codes that some ancestor handles; None is any
    element: str | None = None  # its item as it was given, where the caller needs that again


class DeclaredCompletion(Struct, frozen=True, omit_defaults=True, gc=False):
    """An answer to an external task, declared ahead of time or once the task is open."""

    node: str
    variables: Variables = {}
    error_code: str | None = None
    task_id: str | None = None
    index: int | None = None


class Declaration(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a resource asks of its run. Within one `uid`, an older `generation` is ignored."""

    name: str
    run_id: str
    uid: str
    generation: int
    kind_uid: str  # of the CRD that the resource came through
    suspend: bool | None = None
    cancel: bool = False
    orphan: bool = False
    completions: dict[str, DeclaredCompletion] = {}


class CompletionStatus(Struct, frozen=True, gc=False):
    """What has become of a declared completion."""

    state: str  # Waiting, Applied, Skipped or Refused
    message: str


class Instance(Struct, omit_defaults=True, gc=False):
    """One run of a process: everything that its next step depends on."""

    id: str
    tenant: str | None
    definition_id: str
    definition_key: str
    definition_version: int
    business_key: str
    started_at: datetime
    updated_at: datetime
    business_value: str | None = None
    origin: str | None = None
    started_by: str | None = None
    parent: Parent | None = None
    run: str | None = None  # the id of its run-once record
    run_digest: str | None = None  # of the input that it was started with
    status: Status = Status.ACTIVE
    suspended: bool = False
    variables: Variables = {}
    inherited: tuple[str, ...] = ()  # outputs that still hold the copy from its parent
    sensitive: tuple[str, ...] = ()  # its definition's, and those that came from its parent or children
    actors: dict[str, tuple[str | None, ...]] = {}  # who completed the tasks that some notActorOf names
    tokens: dict[int, Token] = {}
    counter: int = 0  # last number given to a token or a call
    sequence: int = 0  # of the last event
    steps: int = 0  # since it last waited
    ended_at: datetime | None = None
    end_node: str | None = None
    outcome: str | None = None  # Succeeded or Failed, once completed
    failing: bool = False  # a branch has reached an end event whose outcome is Failed
    raised: RaisedError | None = None  # the business error that it ended with, for its parent
    must_report: bool = False  # has ended, and its parent has not been told
    orphaned: bool = False
    abandoned: tuple[CallState, ...] = ()  # calls whose children are still to be cancelled
    declaration: Declaration | None = None
    earlier_uids: tuple[str, ...] = ()  # resources that declared this run before the present one
    completion_statuses: dict[str, CompletionStatus] = field(default={}, name="verdicts")  # by name
    answered_leases: tuple[str, ...] = ()  # the latest few, so that a worker may repeat an answer
    trace: str | None = None  # the W3C traceparent of its start, if that was traced
    revision: int = 0
    commit_ids: tuple[str, ...] = ()  # the latest few, to settle an unknown commit result
    wakeup: datetime | None = field(default=None, name="alarm")  # when its row in executable_tasks is due

    # Only in format 2
    format: int = 1
    local_bytes: int = 0  # at least the size of its locals and compensation records
    records: tuple[CompensationRecord, ...] = ()
    last_end: str | None = None  # where the latest path of the top scope ended
    cancelling: str | None = None  # why, while its cancel sub-process runs
    escalations: tuple[tuple[int, str], ...] = ()  # numbers and codes that its parent has yet to hear
    holds_business_key: bool = False
    schedule: str | None = None  # the id of the schedule that started it
    scheduled_at: datetime | None = None
    cancelled_by: str | None = None
    migrations: int = 0
    key_names: dict[str, str] = {}  # after migrations, the name that a task has in idempotency keys
    pinned_at: int = 0  # the latest version when someone chose its own. Only a later one migrates it.


def activation_id(instance: Instance, token: Token) -> str:
    """Returns the id of a token's job, task or call at its present node."""
    return f"{instance.id}.{token.id}.{token.activation}"


def token_of(instance: Instance, row_id: str) -> Token | None:
    """Returns the token that a job, task, call or incident id points at. It may have moved on."""
    number = row_id.partition(".")[2].partition(".")[0]
    return instance.tokens.get(int(number)) if number.isdecimal() and len(number) < 19 else None


def token_at(instance: Instance, row_id: str) -> Token | None:
    """Returns the token of an activation id, if it is still in that activation."""
    token = token_of(instance, row_id)
    return token if token is not None and activation_id(instance, token) == row_id else None


def lineage(instance: Instance, token: Token | None) -> Iterator[Token]:
    """Yields a token, and then those around it from the innermost."""
    while token is not None:
        yield token
        token = None if token.parent is None else instance.tokens[token.parent]
