"""The lines that tell people what happened. Each commit's lines are one row."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

from msgspec import msgpack

from latchwork.journal.database import Session
from latchwork.machine import addresses
from latchwork.machine.frames import ItemRef, is_within
from latchwork.machine.packing import Packer
from latchwork.machine.scope import key_of
from latchwork.records import Event, LogEntry, iso, moment
from latchwork_circuits.model import Json

_WORTH_COMPRESSING = 2048
_ZLIB_HEADER = 0x78  # No msgpack list begins with this byte.
_ROWS_PER_READ = 200


class _Line(NamedTuple):
    time: float
    address: str
    circuit: str
    state: str
    event: Event
    attempt: int
    item: ItemRef | None
    details: list[Any]


_ADDRESS, _ITEM = (itemgetter(_Line._fields.index(name)) for name in ("address", "item"))
_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(list[_Line]).decode


def save(session: Session, execution_id: str, length: int, lines: Sequence[Any]) -> None:
    """`length` counts the execution's lines, these included."""
    body = _encode(lines)
    if len(body) > _WORTH_COMPRESSING:
        body = zlib.compress(body, 1)
    places = [*map(_ADDRESS, lines)]
    outside = not all(map(is_within, places, map(_ITEM, lines)))
    row = (execution_id, length, min(places), max(places), int(outside), body)
    into = "history (execution_id, position, low, high, outside_items, lines)"
    session.insert(into, [row], "ON CONFLICT DO NOTHING")


@dataclass(frozen=True, slots=True)
class Selection:
    """Which lines to give."""

    under: Sequence[str] | None = None  # Only those of these frames and their descendants.
    main_only: bool = False
    data: bool = True


def page(
    session: Session, execution_id: str, packer: Packer, wanted: Selection, after: int, most: int
) -> tuple[list[LogEntry], int | None]:
    """Some entries, and the position to go on from, which is None at the end."""
    where = "execution_id = ? AND position > ?"
    parameters: list[Any] = [execution_id, after]
    if wanted.under is not None:
        where += " AND high >= ? AND low < ?"
        parameters += [min(wanted.under), addresses.past(max(wanted.under))]
    parts = [
        f"SELECT position, lines FROM history WHERE outside_items = {outside} AND {where}"
        for outside in ((1,) if wanted.main_only else (0, 1))
    ]
    sql = f"{' UNION ALL '.join(parts)} ORDER BY position LIMIT {_ROWS_PER_READ}"
    rows = session.rows(sql, parameters * len(parts))
    entries: list[LogEntry] = []
    for position, line in _lines(rows):
        if position > after and _is_wanted(line, wanted):
            entries.append(_entry(position, line, packer, wanted.data))
            if len(entries) == most:
                return entries, position
    return entries, rows[-1][0] if len(rows) == _ROWS_PER_READ else None


def _lines(rows: list[tuple[Any, ...]]) -> Iterator[tuple[int, _Line]]:
    for last, body in rows:
        lines = _decode(zlib.decompress(body) if body[0] == _ZLIB_HEADER else body)
        value = None
        for position, line in enumerate(lines, last - len(lines) + 1):
            if line.details and line.details[0] is None:  # A repeat of the row's last value.
                line.details[0] = value
            elif line.details and isinstance(line.details[0], bytes):
                value = line.details[0]
            yield position, line


def _own_item(line: _Line) -> ItemRef | None:
    return line.item if is_within(line.address, line.item) else None


def _is_wanted(line: _Line, wanted: Selection) -> bool:
    if wanted.main_only and _own_item(line):
        return False
    return wanted.under is None or line.address.startswith(tuple(wanted.under))


def _entry(position: int, line: _Line, packer: Packer, data: bool) -> LogEntry:
    item = _own_item(line)
    return LogEntry(
        position=position,
        time=moment(line.time),
        frame=addresses.to_id(line.address),
        circuit_id=line.circuit,
        state=line.state,
        event=line.event,
        attempt=max(line.attempt, 1),
        item_id=addresses.to_id(item.address) if item else None,
        item_key=key_of(item) if item else None,
        details=_details(line, packer, data),
    )


def _details(line: _Line, packer: Packer, data: bool) -> dict[str, Json]:
    unpack = packer.unpack
    match line.event, line.details:
        case "entered", [value] if data:
            return {"input": unpack(value)}
        case "called", [value] if data:
            return {"parameters": unpack(value)}
        case "succeeded", [output, target, result]:
            details = {"next": target}
            if data:
                details["output"] = unpack(output)
            if data and result is not False:  # None stands for a result that is the output.
                details["result"] = unpack(result or output)
            return details
        case "waiting", [until]:
            return {"until": iso(moment(until))}
        case "log", [message]:
            return {"message": message}
        case "retrying", [error, delay]:
            return {"error": unpack(error), "delay": delay}
        case "fallback", [error, target]:
            return {"error": unpack(error), "next": target}
        case "failed", [error]:
            return {"error": unpack(error)}
    return {}
