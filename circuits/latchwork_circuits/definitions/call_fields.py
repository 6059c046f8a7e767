"""The fields of each kind of call, which it has both as a state and as a bind."""

from typing import Annotated, Any, Required

from typing_extensions import TypedDict

from latchwork_circuits.definitions import field_types as of
from latchwork_circuits.definitions.field_types import described as _is
from latchwork_circuits.definitions.fields import Parameters


class _Judged(TypedDict, total=False):
    fail_when: Annotated[of.ConditionText, _is("A condition over the result: true fails the call.")]


class _Once(TypedDict, total=False):
    at_most_once: Annotated[
        of.Flag, _is("Never repeat a call whose outcome was lost.", default=False)
    ]


class _Function(TypedDict, total=False):
    function_id: Required[Annotated[of.Id, _is("The function to call.")]]
    timeout: Annotated[of.Timeout, _is("Seconds for one call; null for no limit.", default=900)]


class Request(TypedDict, total=False):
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


class _Notice(TypedDict, total=False):
    channel: Required[Annotated[of.Name, _is("A channel in the project's settings.")]]
    title: Annotated[of.Text, _is("The subject. A template.")]
    body: Annotated[of.Text, _is("The message. A template.")]
    attach: Annotated[of.Files, _is("Files to send with it. A template.")]
    timeout: Annotated[of.Timeout, _is("Seconds for sending it; null for no limit.", default=60)]


class FunctionFields(_Function, Parameters, _Judged, _Once, total=False):
    """Calls a Python function."""


class WebhookFields(Request, Parameters, _Judged, _Once, total=False):
    """Sends an HTTP request."""


class CircuitFields(_Circuit, Parameters, total=False):
    """Runs another circuit."""


class NotifyFields(_Notice, _Once, total=False):
    """Sends a message to people, by mail or chat."""
