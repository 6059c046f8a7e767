"""The fields of a circuit and of its plainer states.

Checks and the JSON Schema both come from here, and from `call_fields` and `batch_fields`.
"""

from typing import Annotated, Any, Required

from typing_extensions import TypedDict

from latchwork_circuits.definitions import field_types as of
from latchwork_circuits.definitions import form_hints as form
from latchwork_circuits.definitions.field_types import described as _is
from latchwork_circuits.definitions.form_hints import shown
from latchwork_circuits.model import DEFAULT_END_STATUSES


class Settings(TypedDict, total=False):
    """What applies to the circuit as a whole."""

    description: Annotated[of.Text, _is("What the circuit is for."), shown(over="nothing")]
    input_schema: Annotated[
        of.Schema,
        _is("A JSON Schema. Input that breaks it is refused."),
        shown(example='{"type": "object"}', over="nothing"),
    ]
    timeout: Annotated[of.Timeout, _is("Seconds that the whole circuit may take."), form.SAFEGUARDS]
    max_transitions: Annotated[
        of.Positive,
        _is("How many steps one path may take, to stop a loop.", default=100_000),
        form.SAFEGUARDS,
    ]
    max_running: Annotated[
        of.Positive, _is("Executions at once. Further ones are queued."), form.SAFEGUARDS
    ]
    key: Annotated[
        Any,
        _is("A template over the input. A second start with that key joins the first."),
        shown(example="$.period"),
    ]
    on_end: Annotated[
        of.PartOrParts,
        _is("A circuit to start when an execution ends, or several."),
        shown(group="When it ends"),
    ]


class OnEndFields(TypedDict, total=False):
    """A circuit that is told how an execution ended."""

    circuit_id: Required[
        Annotated[of.Id, _is("The circuit to start."), shown("Circuit", names="circuits")]
    ]
    status: Annotated[
        of.Statuses,
        _is("The endings that start it.", default=[*DEFAULT_END_STATUSES]),
        shown("Endings"),
    ]


class RetryFields(TypedDict, total=False):
    """Tries the work again, with a growing wait."""

    attempt: Annotated[
        of.Count, _is("How many more times to try, after the first.", default=3), shown("Retries")
    ]
    delay: Annotated[of.Delay, _is("Seconds to wait before the first retry.", default=1)]
    step_delay: Annotated[
        of.Delay, _is("Each wait is this many times the last.", default=2), shown("Multiplier")
    ]
    max_delay: Annotated[of.Delay, _is("The longest wait, in seconds.")]
    jitter: Annotated[of.Flag, _is("Spread the waits at random.", default=False)]
    fresh_key: Annotated[
        of.Flag, _is("After a certain failure, use a new idempotency key.", default=False)
    ]


class FallbackFields(TypedDict, total=False):
    """Where to go when no retry is left."""

    next: Annotated[
        of.Target,
        _is('The state that takes over, or "End".'),
        shown("Fallback State", names="links"),
    ]
    error_path: Annotated[
        of.PathOrNull,
        _is("Where in the input to put the error."),
        shown(example="$.error", over="whole"),
    ]
    error_selector: Annotated[
        Any,
        _is("A template over the error: what goes to error_path."),
        shown(example='{"why": "$.message"}', over="error"),
    ]


class BindHandlerFields(TypedDict, total=False):
    """What to do about one kind of error in one item."""

    error_type: Annotated[
        of.Text,
        _is("The type of error to handle.", enum=[*of.ERROR_TYPES]),
        shown(choices=of.ERROR_TYPE_TITLES),
    ]
    error_code: Annotated[
        of.Codes,
        _is("Handle only this code, or these."),
        shown(example='["502", "503"]', over="nothing"),
    ]
    error_message: Annotated[
        of.Text, _is("Handle only errors with exactly this message."), shown(over="nothing")
    ]
    when: Annotated[
        of.ConditionText,
        _is("Handle only errors for which this condition is true."),
        shown(example="matches($.message, 'busy')", over="error"),
    ]
    retry: Annotated[of.Part, _is("Try the work again.")]


class HandlerFields(BindHandlerFields, total=False):
    """What to do about one kind of error."""

    fallback: Annotated[
        of.Part, _is("Where to go when no retry is left."), shown("Fall back to another state")
    ]


class ChoiceFields(TypedDict, total=False):
    """One way out of a branch."""

    condition: Required[
        Annotated[
            of.ConditionText,
            _is("An expression: true takes this way."),
            shown(example="$.amount > 100"),
        ]
    ]
    next: Required[
        Annotated[of.Target, _is('The state to go to, or "End".'), shown("Then", names="links")]
    ]


class PathFields(TypedDict, total=False):
    """One of the paths that run at once."""

    name: Required[
        Annotated[
            of.Text,
            _is("The key of this path's output in the result."),
            shown("Path Name", over="nothing"),
        ]
    ]
    root: Required[
        Annotated[of.Target, _is("The path's first state."), shown("First State", names="links")]
    ]


class Typed(TypedDict, total=False):
    type: Required[Annotated[of.Text, _is("The kind of state.")]]
    description: Annotated[of.Text, _is("A note for people."), shown(over="nothing")]


class AnyState(Typed, total=False):
    start: Annotated[of.Flag, _is("Whether the circuit begins here.")]
    next: Annotated[of.Target, _is('The state that follows, or "End".'), shown(names="links")]
    input_path: Annotated[
        of.PathText,
        _is("The part of the input to work on.", default="$"),
        shown(over="whole"),
        form.DATA_FLOW,
    ]


class _Output(TypedDict, total=False):
    output_path: Annotated[
        of.PathText,
        _is("The part of the data to hand on.", default="$"),
        shown(over="output"),
        form.DATA_FLOW,
    ]


class _Result(TypedDict, total=False):
    result_selector: Annotated[
        Any,
        _is("A template over the result: what to keep of it."),
        shown(example='{"id": "$.id"}', over="result"),
        form.DATA_FLOW,
    ]
    result_path: Annotated[
        of.PathOrNull,
        _is("Where the result goes in the whole input: $ replaces it, null drops it.", default="$"),
        shown(over="whole"),
        form.DATA_FLOW,
    ]


class Handled(TypedDict, total=False):
    on_error: Annotated[
        of.Parts, _is("Error handlers. The first that matches applies."), shown(group="On error")
    ]


class Work(_Result, _Output, Handled, total=False):
    pass


class Parameters(TypedDict, total=False):
    parameters: Annotated[
        Any,
        _is("A template: what is sent. By default, the selected input, or the item."),
        shown(example='{"id": "$.id"}'),
    ]


class _Pass(TypedDict, total=False):
    result: Annotated[
        Any,
        _is("A template. By default, the selected input."),
        shown(example='{"total": "{{ $.a + $.b }}"}'),
    ]


class PassState(AnyState, _Pass, _Result, _Output, total=False):
    """Reshapes the data, and does no other work."""


class BranchState(AnyState, _Output, total=False):
    """Takes the first branch whose condition is true, or else goes to `next`."""

    branches: Required[Annotated[of.Parts, _is("Conditions, and where each leads.")]]


class _Wait(TypedDict, total=False):
    duration: Annotated[
        of.Duration, _is("Seconds to wait. May be a template."), shown(example="60")
    ]
    until: Annotated[
        of.Text,
        _is("An ISO 8601 time with an offset. May be a template."),
        shown(example="2027-06-01T08:00:00Z"),
    ]
    event: Annotated[
        of.Name,
        _is("The name of the event to wait for. May be a template."),
        shown(example="bank:{{ $.ref }}"),
    ]
    timeout: Annotated[
        of.TimeoutOrTemplate, _is("Seconds to wait for the event. By default, no limit.")
    ]


class WaitState(AnyState, _Wait, Work, total=False):
    """Waits for a while, until a time, or for an event."""


class _Approval(TypedDict, total=False):
    title: Required[
        Annotated[
            of.Name,
            _is("The question, in one line. A template."),
            shown(example="Pay {{ $.total }} EUR"),
        ]
    ]
    details: Annotated[
        Any,
        _is("A template: what the person needs in order to decide."),
        shown(example="$.summary"),
    ]
    approvers: Annotated[of.Names, _is("Who may decide. By default, any operator.")]
    timeout: Annotated[
        of.TimeoutOrTemplate, _is("Seconds to wait for the decision. By default, no limit.")
    ]


class ApprovalState(AnyState, _Approval, Work, total=False):
    """Waits until a person approves. A rejection is the error NOT_APPROVED."""


class _Parallel(TypedDict, total=False):
    paths: Required[Annotated[of.Parts, _is("The paths, which all get the same input.")]]


class ParallelState(AnyState, _Parallel, Parameters, Work, total=False):
    """Runs several paths at once, and goes on when all have ended."""


class SuccessState(AnyState, _Output, total=False):
    """Ends the path with its input."""


class FailureState(AnyState, total=False):
    """Fails the path."""

    error_message: Annotated[of.Text, _is("The error's message. A template.")]
    reason: Annotated[of.Text, _is("The error's description. A template.")]
    error_code: Annotated[of.Code, _is("The error's code. A template.", default="FAILURE_STATE")]
    final: Annotated[of.Flag, _is("No retry takes this path up again.", default=False)]
    retry_from: Annotated[
        of.Name, _is("The earlier state that a retry goes back to."), shown(names="states")
    ]
