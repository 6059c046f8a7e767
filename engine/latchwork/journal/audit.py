"""The trail of who did what. An act is recorded in the transaction that carries it out."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from latchwork.journal.database import Session
from latchwork_circuits.model import Json
from latchwork_circuits.values import encode


@dataclass(frozen=True, slots=True)
class Act:
    at: float
    who: str
    action: str
    subject: str  # The id of an execution, or the name of a circuit, schedule or person.
    chain: str | None = None
    details: Mapping[str, Json] = field(default_factory=dict)
    data: Json = None  # Values from items, which pruning removes.


def record(session: Session, *acts: Act) -> None:
    rows = [
        (
            act.at,
            act.who,
            act.action,
            act.subject,
            act.chain,
            encode(act.details),
            None if act.data is None else encode(act.data),
        )
        for act in acts
    ]
    session.insert("audit (at, who, action, subject, chain, details, data)", rows)


def forget_data(session: Session, chain: str) -> None:
    session.execute("UPDATE audit SET data = NULL WHERE chain = ?", [chain])
