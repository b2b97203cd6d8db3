"""The fields of the process format. Validation, the checksum and the CRD's schema all come from here.

To add a field, declare it with a default and a docstring (which `kubectl explain` shows), then
regenerate the CRDs. A field at its default is left out of the checksum, so stored versions keep theirs.

Every field has a default, even a REQUIRED one: a broken definition still loads, and the rules in
`rules.py` and `graph.py` can report the rest of its problems in the same reply.
"""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

REQUIRED = "required"
"""Marks a field that may be neither absent nor blank."""

Count = Annotated[int, Field(ge=-(2**31), lt=2**31)]
Point = dict[str, Any]


class Part(BaseModel):
    """Any object in a definition."""

    model_config = ConfigDict(
        alias_generator=to_camel, strict=True, use_attribute_docstrings=True, defer_build=True
    )

    leftovers: ClassVar[tuple[str, ...]] = ()
    """Fields that real files hold and that mean nothing: accepted, and dropped without a warning."""


class Described(Part):
    name: str = ""
    """A name for people to read."""
    description: str = ""
    """Free text for people to read."""


class Flow(Described):
    leftovers = ("transitionType", "extensionProperties")

    id: str = ""
    """A name for this flow."""
    target_node_id: Annotated[str, REQUIRED] = ""
    """The node that this flow leads to."""
    expected_answer: str | None = None
    """An exclusive gateway takes this flow when its answer is exactly this text. Quote it in YAML."""
    is_default: bool = False
    """An exclusive gateway takes this flow when it has an answer that no other flow expects."""
    handles_null: bool = False
    """An exclusive gateway takes this flow when its answer is missing or null."""
    position_handlers: list[Point] = Field(default_factory=list)
    """Where an editor bends the arrow, as points with x and y."""


class RetryPolicy(Part):
    strategy: Annotated[Literal["LINEAR", "EXPONENTIAL_BACKOFF"] | None, REQUIRED] = None
    """LINEAR waits for each of intervals in turn. EXPONENTIAL_BACKOFF multiplies initialInterval."""
    max_retries: Count = 0
    """The number of attempts in all, the first included. There is always at least one."""
    max_attempts: Count | None = None
    """A clearer name for maxRetries."""
    intervals: list[str] = Field(default_factory=list)
    """For LINEAR: the ISO 8601 duration to wait after each failure. The last repeats. Default: PT1M."""
    initial_interval: str = ""
    """For EXPONENTIAL_BACKOFF: the ISO 8601 duration to wait after the first failure."""
    multiplier: float = 2.0
    """For EXPONENTIAL_BACKOFF: how much longer each wait is than the one before. Default: 2."""
    max_interval: str = ""
    """For EXPONENTIAL_BACKOFF: the longest wait, as an ISO 8601 duration."""


class SchedulePolicy(Part):
    type: Annotated[Literal["RATE_DURATION", "CRON", "FIXED_DATES"] | None, REQUIRED] = None
    """RATE_DURATION and CRON read expression. FIXED_DATES reads fixedDates."""
    expression: str = ""
    """An ISO 8601 duration, or for CRON five cron fields (six with the seconds first)."""
    time_zone: str = ""
    """The IANA time zone of a cron expression, such as America/Sao_Paulo. Default: UTC."""
    fixed_dates: list[str] = Field(default_factory=list)
    """ISO 8601 instants, earliest first. Those that have passed are skipped."""
    max_occurrences: Count | None = None
    """The most times that the timer fires. Default: no limit."""


class Segment(Part):
    type: Annotated[Literal["LITERAL", "VARIABLE"] | None, REQUIRED] = None
    """Whether value is the text itself or names a variable."""
    value: str | None = None
    """The text, or the variable's name."""


class CorrelationTemplate(Part):
    key_segments: Annotated[list[Segment], REQUIRED] = Field(default_factory=list)
    """The pieces that are joined to make the key."""
    display_name_segments: list[Segment] = Field(default_factory=list)
    """The pieces that are joined to make a name for people to read. Default: the key."""


class Node(Described):
    id: str = ""
    """The same as the node's key in flowNodes, which is the default."""
    type: str = ""
    """The kind of node, which decides the other fields that apply."""
    commit_before: bool = False
    """Save the instance before this node runs, and carry on as a job."""
    commit_after: bool = False
    """Save the instance after this node has run, and carry on as a job."""
    outgoing: list[Flow] = Field(default_factory=list)
    """Where to go next. Only exclusive and parallel gateways and error handlers use more than one flow."""
    extension_properties: dict[str, str] = Field(default_factory=dict)
    """Your own notes, as text values."""
    layout: Point = Field(default_factory=dict)
    """Where an editor draws the node, as x and y."""


class Host(Node):
    """A node that can carry boundary events."""

    boundary_event_ids: list[str] = Field(default_factory=list)
    """The boundary nodes that are armed while this node is active. Error handlers are tried in this order."""


class Boundary(Node):
    attached_to_ref: str = ""
    """The node that this boundary node sits on. That node must list it in boundaryEventIds to arm it."""


class Provided(Node):
    """A node that gets a value at run time, from the field that `providerType` selects."""

    provider_type: Annotated[str | None, REQUIRED] = None
    """Where a gateway's answer, a timer's due date or a correlation key comes from."""
    provider_variable: str = ""
    """For providerType VARIABLE: the variable to read."""
    provider_bean: str = ""
    """For providerType BEAN: the name of the provider that a worker offers."""
    expression: str = ""
    """For providerType CEL: an expression over the variables, such as amount > 1000."""


class DueDateSource(Provided):
    provider_type: Annotated[Literal["STATIC", "VARIABLE", "BEAN", "CEL"] | None, REQUIRED] = None
    static_value: str = ""
    """For providerType STATIC on a timer: ISO 8601 duration (PT30M) or instant (2030-01-31T09:00:00Z)."""


class KeySource(Provided):
    provider_type: Annotated[Literal["STATIC", "VARIABLE", "BEAN", "TEMPLATE", "CEL"] | None, REQUIRED] = None
    static_key: str = ""
    """For providerType STATIC: the correlation key."""
    key_prefix: str = ""
    """For providerType VARIABLE or CEL: text put before the value to make the correlation key."""
    key_suffix: str = ""
    """For providerType VARIABLE or CEL: text put after the value to make the correlation key."""
    display_name_prefix: str | None = None
    """Text put before the value to make a correlation key's name for people to read."""
    display_name_suffix: str | None = None
    """Text put after the value to make a correlation key's name for people to read."""
    correlation_templates: list[CorrelationTemplate] = Field(default_factory=list)
    """For providerType TEMPLATE: one entry for each correlation key."""


class StartEvent(Node):
    pass


class EndEvent(Node):
    outcome: Literal["Succeeded", "Failed"] = "Succeeded"
    """For an end event: how an instance that ends here went. Default: Succeeded."""


class ExecutableTask(Host):
    leftovers = ("backoffStrategy",)

    executor: Annotated[str, REQUIRED] = ""
    """For an executable task: a handler that a worker offers, or a built-in one such as headrace/http."""
    parameters: dict[str, Any] = Field(default_factory=dict, alias="with")
    """For an executable task: its parameters. In text, ${...} is a CEL expression over the variables."""
    retry_policy: RetryPolicy | None = None
    """For an executable task: how a technical failure is retried. Default: three attempts, PT3M apart."""


class ExternalTask(Host):
    leftovers = ("boundaryEvents",)

    sla: str = ""
    """For an external task: how long it should take. It is only a note: a boundary timer makes a deadline."""
    allow_spec_completion: bool = False
    """For an external task: let a ProcessInstance's spec.completions complete it."""
    candidate_groups: list[str] = Field(default_factory=list)
    """For an external task: only members of these Kubernetes groups may claim or complete it."""
    writable_variables: list[str] | None = None
    """For an external task: the only variables that completing it may write. Default: any."""
    not_actor_of: list[str] = Field(default_factory=list)
    """For an external task: the start event or earlier external tasks, whose actors may not do this one."""


class ExclusiveGateway(Provided):
    leftovers = ("defaultFlow",)

    provider_type: Annotated[Literal["VARIABLE", "BEAN", "CEL"] | None, REQUIRED] = None


class ParallelGateway(Node):
    target_join_id: Annotated[str, REQUIRED] = ""
    """For a parallel gateway: the JOIN_GATEWAY that continues once every branch has ended."""


class JoinGateway(Node):
    source_split_id: str = ""
    """For a join gateway: a note of the parallel gateway that it belongs to."""


class TimerTask(Host, DueDateSource):
    pass


class EventCatcher(Host, KeySource):
    catch_type: Literal["STANDALONE", "GROUP"] | None = None
    """For an event catcher: STANDALONE waits for one key, GROUP for several."""
    match_policy: Literal["ALL", "ANY"] = "ALL"
    """For a GROUP catcher: continue after ALL of its keys (the default), or after ANY one."""


class EventThrower(KeySource):
    pass


class CallActivity(Host):
    called_element: Annotated[str, REQUIRED] = ""
    """For a call activity: the key of the process to run as a child."""
    collection_variable: str = ""
    """For a call activity: a variable that holds a list. One child runs for each item."""
    element_variable: str = ""
    """For a call activity with a collection: the child's variable that holds its item."""
    iteration_mode: Literal["PARALLEL", "SEQUENTIAL"] = "PARALLEL"
    """For a call activity with a collection: run the children together (the default) or one by one."""
    input_variables: list[str] | None = None
    """For a call activity: the only variables that a child gets a copy of. Default: all."""
    output_variables: list[str] = Field(default_factory=list)
    """For a call activity: the child's variables to copy back. With a collection, each becomes a list."""
    max_parallel: Count | None = None
    """For a call activity with a collection: the most children that run at once. Default: no limit."""


class InterruptiveTimer(Boundary, DueDateSource):
    leftovers = ("executor",)


class InterruptiveCatchEvent(Boundary, KeySource):
    pass


class NonInterruptiveTimer(Boundary):
    leftovers = ("executor",)

    schedule_policy: SchedulePolicy | None = None
    """For a non-interruptive timer: when it fires."""


class ErrorHandler(Boundary):
    error_code: str | None = None
    """For an error handler: the exact business error code that it catches. Default: every code."""


NODE_TYPES: dict[str, type[Node]] = {
    "DEFAULT_START_EVENT": StartEvent,
    "DEFAULT_END_EVENT": EndEvent,
    "EXECUTABLE_TASK": ExecutableTask,
    "EXTERNAL_TASK": ExternalTask,
    "EXCLUSIVE_GATEWAY": ExclusiveGateway,
    "PARALLEL_GATEWAY": ParallelGateway,
    "JOIN_GATEWAY": JoinGateway,
    "TIMER_TASK": TimerTask,
    "EVENT_CATCHER": EventCatcher,
    "EVENT_THROWER": EventThrower,
    "CALL_ACTIVITY_COORDINATOR": CallActivity,
    "BOUNDARY_INTERRUPTIVE_TIMER": InterruptiveTimer,
    "BOUNDARY_INTERRUPTIVE_CATCH_EVENT": InterruptiveCatchEvent,
    "BOUNDARY_NON_INTERRUPTIVE_TIMER": NonInterruptiveTimer,
    "BOUNDARY_ERROR_HANDLER": ErrorHandler,
}

BOUNDARIES_ALLOWED: dict[type[Node], tuple[type[Node], ...]] = {
    ExecutableTask: (NonInterruptiveTimer, ErrorHandler),
    ExternalTask: (InterruptiveTimer, NonInterruptiveTimer, InterruptiveCatchEvent, ErrorHandler),
    TimerTask: (InterruptiveTimer, NonInterruptiveTimer, InterruptiveCatchEvent),
    EventCatcher: (InterruptiveTimer, NonInterruptiveTimer),
    CallActivity: (InterruptiveTimer, NonInterruptiveTimer, ErrorHandler),
}


class Process(Described):
    leftovers = ("version",)

    key: Annotated[str, REQUIRED] = ""
    """The name that instances start this process by, the same in every version. Default: metadata.name."""
    default_start_point: str = ""
    """The node where an instance starts. Default: the only start event."""
    flow_nodes: Annotated[dict[str, Any], REQUIRED] = Field(default_factory=dict)
    """The nodes of the process, by id."""
    outputs: list[str] = Field(default_factory=list)
    """The only variables that are ever copied into a ProcessInstance's status."""
    sensitive_variables: list[str] = Field(default_factory=list)
    """Variables that are masked wherever people read them, here and in children. No spec may hold them."""
    sla: str = ""
    """How long an instance should take. It is only a note."""
    extension_properties: dict[str, str] = Field(default_factory=dict)
    """Your own notes, as text values."""
