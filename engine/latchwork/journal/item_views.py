"""Batches and their items, as each execution of a chain left them."""

from dataclasses import dataclass, field
from typing import Any

from latchwork.journal import frames, generations
from latchwork.journal.database import Row, Session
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
_KEY_IN_RANGE = "key_text >= ? AND key_text < ?"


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
    low, high, level = after, addresses.past(addresses.ROOT), None
    if wanted.batch is not None:
        batch = generations.find(session, row, addresses.from_id(wanted.batch) or high)
        if not isinstance(batch, BatchFrame):
            return [], None
        low, high, level = max(low, batch.address), addresses.past(batch.address), batch.level + 1
    if wanted.status == "not_started" and row.total == row.succeeded + row.failed + row.reverted:
        return [], None
    where, only = _Where(), None
    where.add("address > ? AND address < ?", low, high)
    if wanted.key is not None:
        only = [it for it in named(session, row, wanted.key) if low < it < high][:most]
        if not only:
            return [], None
    if level is not None:
        where.add("level = ?", level)
    packer = packer_for(session, row)
    by_key = _is_rare(session, row, wanted.key_prefix)
    if wanted.status not in (None, "not_started") and wanted.key is None and not by_key:
        started = _with_status(session, row, wanted, where, most)
        page = [_started(frame, packer) for frame in started]
        return page, started[-1].address if len(started) == most else None
    entries = _entries(session, row, wanted, where, most, by_key, only)
    joined = _joined(session, row, entries, packer)
    page = [item for item in joined if wanted.status in (None, item.status)]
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


@dataclass(slots=True)
class _Where:
    tests: list[str] = field(default_factory=list)
    parameters: list[Any] = field(default_factory=list)

    def add(self, test: str, *parameters: Any) -> None:
        self.tests.append(test)
        self.parameters += parameters

    def __str__(self) -> str:
        return " AND ".join(self.tests)


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _key_range(prefix: str) -> tuple[bytes, bytes]:
    return _bytes(prefix), _bytes(prefix) + b"\xff"


def _is_rare(session: Session, row: ExecutionRow, key_prefix: str | None) -> bool:
    """Few matches are best found by key and sorted; many, by going through the items in order."""
    if not key_prefix:
        return False
    sql = f"SELECT 1 FROM entries WHERE chain = ? AND {_KEY_IN_RANGE} LIMIT 1 OFFSET 5000"
    return not session.rows(sql, [row.chain, *_key_range(key_prefix)])


def _with_status(
    session: Session, row: ExecutionRow, wanted: ItemFilter, where: _Where, most: int
) -> list[PathFrame]:
    indexed = wanted.status != "success"
    where.add(f"kind = 'item' AND {frames.HAS_STATUS if indexed else 'status = ?'}", wanted.status)
    if wanted.key_prefix:
        key = "(SELECT key_text FROM entries e WHERE e.chain = f.chain AND e.address = f.address)"
        where.add(f"{key} BETWEEN ? AND ?", *_key_range(wanted.key_prefix))
    index = frames.BY_STATUS if indexed else ""
    return generations.select(session, row, str(where), where.parameters, most, index)


def _entries(
    session: Session,
    row: ExecutionRow,
    wanted: ItemFilter,
    where: _Where,
    most: int,
    by_key: bool,
    only: list[str] | None,
) -> list[Row]:
    if wanted.key_prefix:
        where.add(_KEY_IN_RANGE, *_key_range(wanted.key_prefix))
    if wanted.status == "not_started":
        for table in ("frames", "old_frames"):
            where.add(
                f"""(SELECT 1 FROM {table} f WHERE f.chain = e.chain AND f.address = e.address
                     AND f.generation <= ? LIMIT 1) IS NULL""",
                row.generation,
            )
    source, parameters = ("entries", []) if only is None else session.at("entries", row.chain, only)
    through = session.through(_BY_KEY) if by_key and only is None else ""
    sql = f"""SELECT address, key, value FROM {source} e {through}
              WHERE chain = ? AND generation <= ? AND {where} ORDER BY address LIMIT {most}"""
    return session.rows(sql, [*parameters, row.chain, row.generation, *where.parameters])


def _joined(session: Session, row: ExecutionRow, entries: list[Row], packer: Packer) -> list[Item]:
    if not entries:
        return []
    places = [address for address, _, _ in entries]
    started = {frame.address: frame for frame in generations.at(session, row, places)}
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
