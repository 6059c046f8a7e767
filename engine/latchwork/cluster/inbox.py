"""What the two ends of a queued call tell each other: its caller, and the worker that took it."""

from collections.abc import Sequence
from typing import Self, TypeAlias

from msgspec import Struct, msgpack

from latchwork.cluster import workers
from latchwork.journal.database import Session
from latchwork_bindings.calls import Declined, OutcomeLost
from latchwork_bindings.functions import storable
from latchwork_circuits.errors import StateError

MAIL = "mail"
_ERRORS = (OutcomeLost, Declined, StateError)


class _Letter(Struct, tag=True, array_like=True):
    job_id: int


class Logged(_Letter):
    line: str


class Ready(_Letter):
    """The worker has won the limits of an at_most_once call, and waits for its mark."""


class Returned(_Letter):
    result: bytes


class Raised(_Letter):
    kind: int
    fields: tuple[str, str, str, str]
    worker: str | None

    @classmethod
    def of(cls, job_id: int, error: StateError, worker: str | None = None) -> Self:
        kind = next(number for number, it in enumerate(_ERRORS) if isinstance(error, it))
        fields = error.error_type, error.code, storable(error.message), storable(error.description)
        return cls(job_id, kind, fields, worker)

    def error(self) -> StateError:
        return _ERRORS[self.kind](*self.fields)


class Marked(_Letter):
    pass


class Withdrawn(_Letter):
    pass


ToCaller: TypeAlias = Logged | Ready | Returned | Raised
ToWorker: TypeAlias = Marked | Withdrawn
Letter: TypeAlias = ToCaller | ToWorker
_decode = msgpack.Decoder(Letter).decode


def send(session: Session, letters: Sequence[tuple[str, Letter]]) -> None:
    rows = [(recipient, msgpack.encode(letter)) for recipient, letter in letters]
    session.insert("inbox (recipient, body)", rows)
    workers.wake(session, (recipient for recipient, _ in letters), MAIL)


def drain(session: Session, recipient: str) -> list[Letter]:
    sql = "DELETE FROM inbox WHERE recipient = ? RETURNING number, body"
    return [_decode(body) for _, body in sorted(session.rows(sql, [recipient]))]


def drop_undeliverable(session: Session) -> None:
    session.execute("DELETE FROM inbox WHERE recipient NOT IN (SELECT owner FROM workers)")
