"""Batches and their items, as each execution of a chain left them."""

from dataclasses import dataclass
from typing import Any

from latchwork.journal import frames, generations
from latchwork.journal.database import Row, Session, marks
from latchwork.journal.executions import ExecutionRow
from latchwork.journal.views import packer_for
from latchwork.machine import addresses
from latchwork.machine.frames import BatchFrame, PathFrame, is_inside_item
from latchwork.machine.packing import Packer
from latchwork.machine.reports import counts_of
from latchwork.machine.scope import key_of
from latchwork.records import BatchProgress, Item, moment
from latchwork_circuits.values import decode

_BY_KEY = "entries_by_key"


@dataclass(frozen=True, slots=True)
class ItemFilter:
    status: str | None = None
    key: str | None = None  # Or an item's id.
    key_prefix: str | None = None
    batch: str | None = None


def named(session: Session, row: ExecutionRow, key_or_id: str) -> list[str]:
    """The addresses of the items that have this key or, if none has, this id."""
    sql = "SELECT address FROM entries {} WHERE chain = ? AND generation <= ? AND {} = ?"
    visible = [row.chain, row.generation]
    by_key = sql.format(session.through(_BY_KEY), "key_text")
    found = session.rows(by_key, [*visible, _bytes(key_or_id)])
    if not found and (address := addresses.from_id(key_or_id)):
        found = session.rows(sql.format("", "address"), [*visible, address])
    return sorted(address for (address,) in found)


def items(
    session: Session, row: ExecutionRow, wanted: ItemFilter, after: str, most: int
) -> tuple[list[Item], str | None]:
    """Some items, and the address to go on after, which is None at the end."""
    low, high = after, addresses.past(addresses.ROOT)
    tests, parameters = "", []
    if wanted.batch is not None:
        batch = addresses.from_id(wanted.batch) or high
        frame = frames.find(session, row.chain, batch)
        if not isinstance(frame, BatchFrame):
            return [], None
        low, high = max(low, batch), addresses.past(batch)
        tests, parameters = " AND level = ?", [frame.level + 1]
    span = _Span(f"address > ? AND address < ?{tests}", [low, high, *parameters], most)
    packer = packer_for(session, row)
    keyed = wanted.key is not None or wanted.key_prefix
    if wanted.status not in (None, "not_started") and not keyed:
        status, index = frames.HAS_STATUS, frames.BY_STATUS
        if wanted.status == "success":
            status, index = "status = ?", ""
        where, values = f"kind = 'item' AND {status} AND {span.where}", span.parameters
        found = generations.select(session, row, where, [wanted.status, *values], most, index)
        page = [_started(frame, packer) for frame in found]
        return page, found[-1].address if len(found) == most else None
    if wanted.status == "not_started" and row.total == row.succeeded + row.failed + row.reverted:
        return [], None
    entries = _entries(session, row, wanted, span)
    page = [
        item
        for item in _joined(session, row, entries, packer)
        if wanted.status in (None, item.status)
    ]
    return page, entries[-1][0] if len(entries) == most else None


def batches(
    session: Session, row: ExecutionRow, *, running: bool, main_only: bool, limit: int | None
) -> list[BatchProgress]:
    where, parameters, index = "kind = 'batch' AND address > ?", [], frames.OF_BATCHES
    if running:
        where, parameters, index = f"{frames.HAS_STATUS} AND {where}", ["running"], frames.BY_STATUS
    found: list[BatchFrame] = []
    after = addresses.ROOT
    while limit is None or len(found) < limit:
        page = generations.select(session, row, where, [*parameters, after], 50, index)
        if not page:
            break
        after = page[-1].address
        if main_only:
            found += [frame for frame in page if not is_inside_item(frame)]
            if is_inside_item(page[-1]):
                after = addresses.past(addresses.above(page[-1].item.address))
        else:
            found += page
    return [_progress(frame) for frame in found[:limit]]


@dataclass(frozen=True, slots=True)
class _Span:
    where: str
    parameters: list[Any]
    most: int


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _entries(session: Session, row: ExecutionRow, wanted: ItemFilter, span: _Span) -> list[Row]:
    where, parameters = span.where, [*span.parameters]
    if wanted.key is not None:
        found = [address for address in named(session, row, wanted.key) if address > parameters[0]]
        where += f" AND address IN ({marks(len(found[: span.most]) + 1)})"
        parameters += [*found[: span.most], ""]
    if wanted.key_prefix:
        where += " AND key_text >= ? AND key_text < ?"
        parameters += [_bytes(wanted.key_prefix), _bytes(wanted.key_prefix) + b"\xff"]
    if wanted.status == "not_started":
        for table in ("frames", "old_frames"):
            where += f""" AND NOT EXISTS (SELECT 1 FROM {table} f WHERE f.chain = entries.chain
                          AND f.address = entries.address AND f.generation <= ?)"""
            parameters.append(row.generation)
    through = session.through(_BY_KEY) if _is_rare(session, row, wanted.key_prefix) else ""
    sql = f"""SELECT address, key, value FROM entries {through}
              WHERE chain = ? AND generation <= ? AND {where} ORDER BY address LIMIT {span.most}"""
    return session.rows(sql, [row.chain, row.generation, *parameters])


def _is_rare(session: Session, row: ExecutionRow, key_prefix: str | None) -> bool:
    """Few matches are best found by key and sorted; many, by going through the items in order."""
    if not key_prefix:
        return False
    sql = """SELECT 1 FROM entries WHERE chain = ? AND key_text >= ? AND key_text < ?
             LIMIT 1 OFFSET 20000"""
    return not session.rows(sql, [row.chain, _bytes(key_prefix), _bytes(key_prefix) + b"\xff"])


def _joined(session: Session, row: ExecutionRow, entries: list[Row], packer: Packer) -> list[Item]:
    if not entries:
        return []
    places = [address for address, _, _ in entries]
    found = generations.select(
        session, row, f"address IN ({marks(len(places))})", places, len(places)
    )
    started = {frame.address: frame for frame in found}
    batches_around = {addresses.above(address) for address in places if address not in started}
    states = {batch: frames.find(session, row.chain, batch).state for batch in batches_around}
    return [
        _started(started[address], packer)
        if address in started
        else Item(
            id=addresses.to_id(address),
            state=states[addresses.above(address)],
            index=addresses.last_number(address),
            key=None if key is None else decode(key),
            status="not_started",
            attempts=0,
            input=packer.unpack(value),
            output=None,
            error=None,
        )
        for address, key, value in entries
    ]


def _started(frame: PathFrame, packer: Packer) -> Item:
    assert frame.item is not None
    return Item(
        id=addresses.to_id(frame.address),
        state=frame.state,
        index=frame.item.index,
        key=key_of(frame.item),
        status=frame.status,
        attempts=max(frame.attempt, 1),
        input=packer.unpack(frame.input),
        output=packer.unpack(frame.output) if frame.output else None,
        error=packer.unpack(frame.error) if frame.error else None,
    )


def _progress(frame: BatchFrame) -> BatchProgress:
    return BatchProgress(
        id=addresses.to_id(frame.address),
        circuit_id=frame.circuit,
        state=frame.state,
        status="running" if frame.status == "reverted" else frame.status,
        items=counts_of(frame),
        running=frame.running,
        started_at=moment(frame.entered_at),
        ended_at=None if frame.ended_at is None else moment(frame.ended_at),
    )
