"""Checks a start, and builds the row that it will have."""

import os
from collections.abc import Mapping

from msgspec import msgpack
from msgspec.structs import replace

from latchwork.errors import Problem, Refused
from latchwork.journal.executions import ExecutionRow, Launch, new_id
from latchwork.machine.frames import Plan
from latchwork.machine.packing import Packer
from latchwork.machine.requests import Background
from latchwork.machine.scope import system
from latchwork.runtime.definitions import Definitions
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Circuit, Json
from latchwork_circuits.python_values import to_json
from latchwork_circuits.templates import FixedScope
from latchwork_circuits.values import as_text

LONGEST_LABEL = 500
_PLAIN_PLAN = msgpack.encode(Plan())


def first(
    definitions: Definitions,
    given: object,
    *,
    name: str | None,
    key: str | None,
    origin: str,
    context: Mapping[str, Json],
    now: float,
) -> Launch:
    circuit = definitions.circuits[definitions.circuit_id]
    packer = _new_packer()
    try:
        value = to_json(given)
        packed = packer.pack(value)
        if circuit.check_input is not None:
            circuit.check_input(value)
    except StateError as error:
        raise Refused([Problem(error.message, field="input")]) from None
    if key is None and circuit.key is not None:
        key = _key_of(circuit, value, context, now)
    execution_id = new_id(now)
    row = ExecutionRow(
        id=execution_id,
        chain=execution_id,
        circuit_id=circuit.id,
        name=execution_id if name is None else _label("name", name),
        key=None if key is None else _label("key", key),
        origin=origin,
        max_running=circuit.max_running,
        started_at=now,
        definitions=definitions.digest,
        plan=_PLAIN_PLAN,
        input=packed,
    )
    return Launch(row, definitions.body, packer.take_unsaved())


def background(parent: ExecutionRow, batch: Background, now: float) -> Launch:
    packer = _new_packer()
    row = ExecutionRow(
        id=batch.id,
        chain=batch.id,
        circuit_id=batch.circuit_id,
        name=batch.plan.background_state or batch.id,
        origin="background",
        parent_id=parent.id,
        started_at=now,
        definitions=parent.definitions,
        plan=msgpack.encode(batch.plan),
        input=packer.adopt(batch.input),
        owner=parent.owner,
    )
    return Launch(row, b"", packer.take_unsaved())


def retry(
    latest: ExecutionRow, plan: Plan, definitions: Definitions | None, origin: str, now: float
) -> Launch:
    execution_id = new_id(now)
    row = replace(
        latest,
        id=execution_id,
        generation=latest.generation + 1,
        name=execution_id if latest.name == latest.id else latest.name,
        origin=origin,
        retry_of=latest.id,
        started_at=now,
        plan=msgpack.encode(plan),
        status="running",
        ended_at=None,
        output=None,
        error=None,
        history_length=0,
        backgrounds=0,
        owner=None,
        aborting=0,
    )
    if definitions is None:
        return Launch(row, b"")
    row.definitions = definitions.digest
    if row.parent_id is None:
        row.max_running = definitions.circuits[row.circuit_id].max_running
    return Launch(row, definitions.body)


def _new_packer() -> Packer:
    nothing_stored: dict[str, bytes] = {}
    return Packer(nothing_stored.__getitem__)


def _key_of(circuit: Circuit, value: Json, context: Mapping[str, Json], now: float) -> str:
    assert circuit.key is not None
    sections = {
        **context,
        "system": system(now, os.urandom(16)),
        "circuit": {"id": circuit.id, "name": circuit.id},
    }
    try:
        key = circuit.key(value, FixedScope(sections))
        fault = "it is null" if key is None else None
    except StateError as error:
        fault = error.message
    if fault is not None:
        message = f"The input gives this execution no key: {fault}"
        raise Refused([Problem(message, circuit.id, field="$circuit.key")])
    return as_text(key)


def _label(field: str, text: str) -> str:
    if not isinstance(text, str) or not 0 < len(text) <= LONGEST_LABEL:
        fault = f"It must be text of 1 to {LONGEST_LABEL} characters."
    elif "\0" in text or text.encode(errors="replace").decode() != text:
        fault = "It holds a character that is not text."
    else:
        return text
    raise Refused([Problem(fault, field=field)])
