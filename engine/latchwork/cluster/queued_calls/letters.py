"""What the two ends of a queued call tell each other."""

from typing import Self, TypeAlias

from msgspec import Struct

from latchwork_bindings.calls import Declined, OutcomeLost
from latchwork_bindings.hiding import storable
from latchwork_circuits.errors import StateError
from latchwork_circuits.values import decode, encode

_ERRORS = (OutcomeLost, Declined, StateError)


class Order(Struct):
    """The call to make. It lies in the call's row."""

    function_id: str
    timeout: float | None
    payload: bytes
    idempotency_key: str
    attempt: int
    execution_id: str
    item_index: int | None
    at_most_once: bool
    is_repeat: bool
    traceparent: str | None


class _Letter(Struct, tag=True, array_like=True):
    ticket: str


class Ready(_Letter):
    worker: str


class Go(_Letter):
    pass


class Withdrawn(_Letter):
    pass


class Logged(_Letter):
    line: str


class Returned(_Letter):
    result: bytes
    seconds: float  # How long the function took.


class Raised(_Letter):
    kind: int
    fields: bytes
    runs_on: bool  # In a thread, whose end is told by another answer.

    @classmethod
    def of(cls, ticket: str, error: StateError, runs_on: bool) -> Self:
        kind = next(number for number, it in enumerate(_ERRORS) if isinstance(error, it))
        texts = error.error_type, error.code, error.message, error.description
        return cls(ticket, kind, encode([*map(storable, texts), error.extra]), runs_on)

    def error(self) -> StateError:
        *fields, extra = decode(self.fields)
        return _ERRORS[self.kind](*fields, **extra)


class Dropped(_Letter):
    """The call has no answer, and may go to another worker."""

    is_in_doubt: bool


Answer: TypeAlias = Returned | Raised | Dropped
ToCaller: TypeAlias = Ready | Logged | Answer
ToWorker: TypeAlias = Go | Withdrawn
Letter: TypeAlias = ToCaller | ToWorker


def is_last(letter: Letter) -> bool:
    return not letter.runs_on if isinstance(letter, Raised) else isinstance(letter, Answer)
