"""The circuits that an execution is pinned to."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

from latchwork.errors import Problem, Refused
from latchwork_circuits.loading import Known, load_circuit
from latchwork_circuits.model import Circuit
from latchwork_circuits.values import decode, encode


@dataclass(frozen=True, slots=True)
class Definitions:
    circuit_id: str
    circuits: Mapping[str, Circuit]
    body: bytes
    digest: str

    @classmethod
    def of(cls, circuit_id: str, circuits: Mapping[str, Circuit]) -> Self:
        body = encode({name: circuit.document for name, circuit in circuits.items()})
        return cls(circuit_id, circuits, body, blake2b(body, digest_size=16).hexdigest())


def load_pinned(body: bytes, known: Known) -> dict[str, Circuit]:
    """Refused if the project no longer has a function or webhook that they need."""
    circuits: dict[str, Circuit] = {}
    problems: list[Problem] = []
    for name, document in decode(body).items():
        try:
            file = f"{name}, as the execution began with it"
            circuits[name] = load_circuit(name, document, file=file, known=known)
        except Refused as refusal:
            problems += refusal.problems
    if problems:
        raise Refused(problems)
    return circuits
