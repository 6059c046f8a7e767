"""The kinds of call. Each entry here is a type of state, and a type of bind."""

from collections.abc import Callable
from types import new_class
from typing import Any

from latchwork_circuits import model
from latchwork_circuits.definitions import call_fields, calls
from latchwork_circuits.definitions.calls import Targets
from latchwork_circuits.definitions.fields import AnyState, Handled, Typed, Work
from latchwork_circuits.definitions.reading import Fields

# From a state's fields: the arguments that its class takes beyond those of every state.
ReadArguments = Callable[[Fields, Targets], dict[str, Any]]


class CallKind:
    def __init__(self, built: type[model.Bind], fields: type, read: ReadArguments) -> None:
        self.built, self.read = built, read
        name = built.type.title()
        self.state_shape = _shape(f"{name}State", AnyState, fields, Work)
        self.bind_shape = _shape(f"{name}Bind", Typed, fields, Handled)


def _shape(name: str, before: type, fields: type, after: type) -> type:
    body = {"__doc__": fields.__doc__, "__module__": __name__}
    return new_class(name, (before, fields, after), {"total": False}, lambda own: own.update(body))


CALL_KINDS = {
    kind.built.type: kind
    for kind in (
        CallKind(model.Function, call_fields.FunctionFields, calls.function_arguments),
        CallKind(model.Webhook, call_fields.WebhookFields, calls.webhook_arguments),
        CallKind(model.SubCircuit, call_fields.CircuitFields, calls.circuit_arguments),
        CallKind(model.Notify, call_fields.NotifyFields, calls.notify_arguments),
    )
}
BIND_SHAPES = {name: kind.bind_shape for name, kind in CALL_KINDS.items()}
