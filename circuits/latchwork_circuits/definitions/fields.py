"""Every field that a circuit may have. Checks and the JSON Schema both come from here."""

from typing import Annotated, Any, Required

from pydantic import Field
from typing_extensions import TypedDict

from latchwork_circuits.definitions import field_types as of


def _is(description: str, **schema: Any) -> Any:
    return Field(description=description, json_schema_extra=schema or None)


class Settings(TypedDict, total=False):
    """What applies to the circuit as a whole."""

    description: Annotated[of.Text, _is("What the circuit is for.")]
    input_schema: Annotated[of.Schema, _is("A JSON Schema. Input that breaks it is refused.")]
    timeout: Annotated[of.Timeout, _is("Seconds that the whole circuit may take.")]
    max_transitions: Annotated[
        of.Positive, _is("How many steps one path may take, to stop a loop.", default=100_000)
    ]
    max_running: Annotated[of.Positive, _is("Executions at once. Further ones are queued.")]
    key: Annotated[
        Any, _is("A template over the input. A second start with that key joins the first.")
    ]


class RetryFields(TypedDict, total=False):
    """Tries the work again, with a growing wait."""

    attempt: Annotated[of.Count, _is("How many more times to try.", default=3)]
    delay: Annotated[of.Delay, _is("Seconds to wait before the first retry.", default=1)]
    step_delay: Annotated[of.Delay, _is("Each wait is this many times the last.", default=2)]
    max_delay: Annotated[of.Delay, _is("The longest wait, in seconds.")]
    jitter: Annotated[of.Flag, _is("Spread the waits at random.", default=False)]


class FallbackFields(TypedDict, total=False):
    """Where to go when no retry is left."""

    next: Annotated[of.Target, _is('The state that takes over, or "End".')]
    error_path: Annotated[of.PathOrNull, _is("Where in the input to put the error.")]
    error_selector: Annotated[Any, _is("A template over the error: what goes to error_path.")]


class BindHandlerFields(TypedDict, total=False):
    """What to do about one kind of error in one item."""

    error_type: Annotated[of.Text, _is("The type of error to handle.", enum=[*of.ERROR_TYPES])]
    error_code: Annotated[of.Codes, _is("Handle only this code, or these.")]
    error_message: Annotated[of.Text, _is("Handle only errors with exactly this message.")]
    retry: Annotated[of.Part, _is("Try the work again.")]


class HandlerFields(BindHandlerFields, total=False):
    """What to do about one kind of error."""

    fallback: Annotated[of.Part, _is("Where to go when no retry is left.")]


class ChoiceFields(TypedDict, total=False):
    """One way out of a branch."""

    condition: Required[Annotated[of.ConditionText, _is("An expression: true takes this way.")]]
    next: Required[Annotated[of.Target, _is('The state to go to, or "End".')]]


class PathFields(TypedDict, total=False):
    """One of the paths that run at once."""

    name: Required[Annotated[of.Text, _is("The key of this path's output in the result.")]]
    root: Required[Annotated[of.Target, _is("The path's first state.")]]


class FileSourceFields(TypedDict, total=False):
    """Items from a file."""

    file: Required[Annotated[of.Name, _is("A CSV, TSV, JSON Lines or JSON file. A template.")]]
    format: Annotated[of.FileFormat, _is("The format, if the file's name does not tell it.")]
    encoding: Annotated[of.Name, _is('The encoding, such as "cp1252", if it is not Unicode.')]
    delimiter: Annotated[of.Delimiter, _is("The character between cells.")]
    header_line: Annotated[of.Positive, _is("The line of the header, from 1.")]


class FunctionSourceFields(TypedDict, total=False):
    """Items from a generator."""

    function_id: Required[Annotated[of.Id, _is("A function that yields or returns the items.")]]
    parameters: Annotated[Any, _is("A template: what the generator receives.")]


class _Typed(TypedDict, total=False):
    type: Required[Annotated[of.Text, _is("The kind of state.")]]
    description: Annotated[of.Text, _is("A note for people.")]


class _State(_Typed, total=False):
    start: Annotated[of.Flag, _is("Whether the circuit begins here.")]
    next: Annotated[of.Target, _is('The state that follows, or "End".')]
    input_path: Annotated[of.PathText, _is("The part of the input to work on.", default="$")]


class _Output(TypedDict, total=False):
    output_path: Annotated[of.PathText, _is("The part of the data to hand on.", default="$")]


class _Result(TypedDict, total=False):
    result_selector: Annotated[Any, _is("A template over the result: what to keep of it.")]
    result_path: Annotated[
        of.PathOrNull,
        _is("Where the result goes in the whole input: $ replaces it, null drops it.", default="$"),
    ]


class _Handled(TypedDict, total=False):
    on_error: Annotated[of.Parts, _is("Error handlers. The first that matches applies.")]


class _Work(_Result, _Output, _Handled, total=False):
    pass


class _Parameters(TypedDict, total=False):
    parameters: Annotated[Any, _is("A template: what is sent. By default, the selected input.")]


class _BindParameters(TypedDict, total=False):
    parameters: Annotated[Any, _is("A template over what the iteration receives: what is sent.")]


class _Call(TypedDict, total=False):
    fail_when: Annotated[of.ConditionText, _is("A condition over the result: true fails the call.")]
    at_most_once: Annotated[
        of.Flag, _is("Never repeat a call whose outcome was lost.", default=False)
    ]


class _Function(TypedDict, total=False):
    function_id: Required[Annotated[of.Id, _is("The function to call.")]]
    timeout: Annotated[of.Timeout, _is("Seconds for one call; null for no limit.", default=900)]


class _Webhook(TypedDict, total=False):
    webhook_id: Annotated[of.Id, _is("A webhook in the project's settings, which this adds to.")]
    url: Annotated[of.Name, _is("The address, when there is no webhook_id. A template.")]
    path: Annotated[of.Text, _is("Added to the address. A template.")]
    method: Annotated[of.Name, _is("The HTTP method.", default="POST")]
    headers: Annotated[of.Entries, _is("Request headers. A template, which may use secret().")]
    query: Annotated[of.Entries, _is("Query parameters. A template.")]
    body: Annotated[Any, _is("The request body, a template. By default, the payload as JSON.")]
    timeout: Annotated[
        of.TimeoutOrTemplate, _is("Seconds for one request; null for no limit.", default=60)
    ]
    full_response: Annotated[
        of.FlagOrTemplate,
        _is("Give status_code, headers and body, not the body alone.", default=False),
    ]


class _Circuit(TypedDict, total=False):
    circuit_id: Required[Annotated[of.Id, _is("The circuit to run.")]]
    timeout: Annotated[of.Timeout, _is("Seconds that it may take. By default, no limit.")]


class FunctionBind(_Typed, _Function, _BindParameters, _Call, _Handled, total=False):
    """Calls a function for each item."""


class WebhookBind(_Typed, _Webhook, _BindParameters, _Call, _Handled, total=False):
    """Sends a request for each item."""


class CircuitBind(_Typed, _Circuit, _BindParameters, _Handled, total=False):
    """Runs a circuit for each item."""


class _Pass(TypedDict, total=False):
    result: Annotated[Any, _is("A template. By default, the selected input.")]


class PassState(_State, _Pass, _Result, _Output, total=False):
    """Reshapes the data, and does no other work."""


class BranchState(_State, _Output, total=False):
    """Takes the first branch whose condition is true, or else goes to `next`."""

    branches: Required[Annotated[of.Parts, _is("Conditions, and where each leads.")]]


class WaitState(_State, _Output, total=False):
    """Waits for a while, or until a time."""

    duration: Annotated[of.Duration, _is("Seconds to wait. May be a template.")]
    until: Annotated[of.Text, _is("An ISO 8601 time with an offset. May be a template.")]


class _Parallel(TypedDict, total=False):
    paths: Required[Annotated[of.Parts, _is("The paths, which all get the same input.")]]


class ParallelState(_State, _Parallel, _Parameters, _Work, total=False):
    """Runs several paths at once, and goes on when all have ended."""


class _Batch(TypedDict, total=False):
    collection_path: Annotated[of.PathText, _is("The list of items.")]
    source: Annotated[of.Part, _is("A file or a generator, instead of collection_path.")]
    collection_variable: Required[Annotated[of.Name, _is("The key that holds the item.")]]
    bind: Required[Annotated[of.Part, _is("The function, webhook or circuit for each item.")]]
    degree: Annotated[of.Degree, _is("How many iterations run at once.", default=1)]
    pace: Annotated[
        of.Pace, _is("Start more when all have ended, or as each ends.", default="waves")
    ]
    parameters: Annotated[
        Any, _is("What an iteration receives: a template over the input and the variable.")
    ]
    where: Annotated[of.ConditionText, _is("A condition. Other items are left out.")]
    limit: Annotated[of.Count, _is("Take only the first so many items.")]
    key: Annotated[Any, _is("A template: the item's name in reports, look-ups and retries.")]
    chunk_size: Annotated[of.Positive, _is("Give each iteration a list of this many items.")]
    max_failures: Annotated[of.Failures, _is('Stop past this many failures, or a share: "1%".')]
    block_size: Annotated[of.Positive, _is("Run in all-or-nothing blocks of this many items.")]
    block_timeout: Annotated[of.Timeout, _is("Seconds that one block may take.")]
    undo: Annotated[of.Part, _is("A bind that reverts an item of a block that failed.")]
    background: Annotated[
        of.Flag, _is("Run as a linked execution, and go on at once.", default=False)
    ]
    keep_results: Annotated[
        of.Flag, _is("Put each result in the report. By default true, but false with a source.")
    ]


class BatchState(_State, _Batch, _Work, total=False):
    """Runs a function, webhook or circuit for each item, and reports on all of them."""


class FunctionState(_State, _Function, _Parameters, _Call, _Work, total=False):
    """Calls a Python function."""


class WebhookState(_State, _Webhook, _Parameters, _Call, _Work, total=False):
    """Sends an HTTP request."""


class CircuitState(_State, _Circuit, _Parameters, _Work, total=False):
    """Runs another circuit."""


class SuccessState(_State, _Output, total=False):
    """Ends the path with its input."""


class FailureState(_State, total=False):
    """Fails the path."""

    error_message: Annotated[of.Text, _is("The error's message. A template.")]
    reason: Annotated[of.Text, _is("The error's description. A template.")]
    error_code: Annotated[of.Code, _is("The error's code. A template.", default="FAILURE_STATE")]


STATES: dict[str, type] = {
    "pass": PassState,
    "branch": BranchState,
    "wait": WaitState,
    "parallel": ParallelState,
    "batch": BatchState,
    "function": FunctionState,
    "webhook": WebhookState,
    "circuit": CircuitState,
    "success": SuccessState,
    "failure": FailureState,
}
BINDS: dict[str, type] = {"function": FunctionBind, "webhook": WebhookBind, "circuit": CircuitBind}
