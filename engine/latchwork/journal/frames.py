"""Frames and entries: how they are written, and how the machine's reads are answered."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import DecodeError, msgpack

from latchwork.errors import damaged
from latchwork.journal.database import Row, Session, pages
from latchwork.machine import addresses, requests
from latchwork.machine.addresses import below, past
from latchwork.machine.frames import AnyFrame, BatchFrame, Entry, Frame, PathFrame, is_item

_COLUMNS = "chain, address, level, kind, generation, status, body"
_REPLACE = """ON CONFLICT (chain, address) DO UPDATE
    SET generation = excluded.generation, status = excluded.status, body = excluded.body"""
_PAGE = 500
# The first test looks idle, but a database uses a partial index only if it sees its condition.
HAS_STATUS = "status <> 'success' AND status = ?"
BY_STATUS, OF_BATCHES = "frames_unsuccessful", "frames_of_batches"
_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(AnyFrame).decode


def to_rows(chain: str, frames: Iterable[Frame]) -> list[Row]:
    return [
        (
            chain,
            frame.address,
            frame.level,
            "item" if is_item(frame) else "batch" if type(frame) is BatchFrame else "",
            frame.generation,
            frame.status,
            _encode(frame),
        )
        for frame in frames
    ]


def from_body(body: bytes) -> Any:
    try:
        return _decode(body)
    except DecodeError as error:
        raise damaged(f"a frame cannot be read ({error})") from error


def save(session: Session, chain: str, generation: int, rows: Sequence[Row]) -> None:
    if len(rows) == 1 and _step_in_place(session, rows[0]):
        return
    for changed in pages([row[1] for row in rows] if generation else []):
        earlier, parameters = session.at("frames", chain, changed)
        session.execute(
            f"""INSERT INTO old_frames ({_COLUMNS}, replaced_in)
                SELECT {_COLUMNS}, ? FROM {earlier} f WHERE generation < ?""",
            [generation, *parameters, generation],
        )
    session.insert(f"frames ({_COLUMNS})", rows, _REPLACE)


def _step_in_place(session: Session, row: Row) -> bool:
    """A path that only moved on leaves the indexes alone, which is a page less to flush."""
    chain, address, _, _, generation, status, body = row
    sql = """UPDATE frames SET body = ?
             WHERE chain = ? AND address = ? AND generation = ? AND status = ?"""
    return session.execute(sql, [body, chain, address, generation, status]) == 1


def save_entries(session: Session, rows: Sequence[Row]) -> None:
    into = "entries (chain, address, level, generation, key_text, key, value)"
    session.insert(into, rows, "ON CONFLICT DO NOTHING")


def drop_entries(session: Session, chain: str, batch: str) -> None:
    sql = "DELETE FROM entries WHERE chain = ? AND address > ? AND address < ?"
    session.execute(sql, [chain, batch, past(batch)])


def first_twins(session: Session, chain: str, batch: str) -> tuple[bytes, int, int] | None:
    found = session.rows(
        """SELECT key_text, min(address), max(address) FROM entries
           WHERE chain = ? AND address > ? AND address < ?
           GROUP BY key_text HAVING count(*) > 1 ORDER BY 2 LIMIT 1""",
        [chain, batch, past(batch)],
    )
    if not found:
        return None
    key, first, last = found[0]
    return key, addresses.last_number(first), addresses.last_number(last)


def find(session: Session, chain: str, address: str) -> Any:
    sql = "SELECT body FROM frames WHERE chain = ? AND address = ?"
    found = session.rows(sql, [chain, address])
    return from_body(found[0][0]) if found else None


def live(session: Session, chain: str) -> list[AnyFrame]:
    """In order of address, so parents come first."""
    sql = f"""SELECT address, body FROM frames {session.through(BY_STATUS)}
              WHERE chain = ? AND status <> 'success' AND status IN ('running', 'waiting')"""
    found = [from_body(body) for _, body in sorted(session.rows(sql, [chain]))]
    if {frame.parent for frame in found} - {None, *(frame.address for frame in found)}:
        raise damaged("a frame is missing")
    return found


def children(session: Session, chain: str, parent: Frame, under: str | None = None) -> list[Any]:
    sql = """SELECT body FROM frames WHERE chain = ? AND address > ? AND address < ? AND level = ?
             ORDER BY address"""
    under = under or parent.address
    bounds = [chain, under, past(under), parent.level + 1]
    return [from_body(body) for (body,) in session.rows(sql, bounds)]


def large_value(session: Session, chain: str, digest: str) -> bytes:
    sql = "SELECT body FROM large_values WHERE chain = ? AND digest = ?"
    if not (found := session.rows(sql, [chain, digest])):
        raise damaged("a stored value is missing")
    body: bytes = found[0][0]
    return body


def answer(session: Session, chain: str, generation: int, read: requests.Read) -> Any:
    frame = read.frame
    match read:
        case requests.ReadEntries():
            return _entries(session, chain, read), read.stop
        case requests.ReadOutcomes():
            statuses = ["failure", "aborted"] if read.frame.failed else []
            failed = _ended_as(session, chain, frame, statuses, frame.address, read.most_errors)
            return _outputs(session, chain, read.frame) if read.results else None, failed
        case requests.ReadFrame():
            return find(session, chain, read.address)
        case requests.ReadChildren():
            return children(session, chain, frame, read.under)
        case requests.ReadUnsuccessful():
            statuses = ["partial", "failure", "aborted"]
            return next(iter(_ended_as(session, chain, frame, statuses, read.start, 1)), None)
        case requests.ReadLastSucceeded():
            found = session.rows(
                """SELECT body FROM frames WHERE chain = ? AND address >= ? AND address < ?
                   AND level = ? AND status IN ('success', 'partial')
                   ORDER BY address DESC LIMIT 1""",
                [chain, *_span(frame, read.start, read.stop), frame.level + 1],
            )
            return from_body(found[0][0]) if found else None
    assert isinstance(read, requests.ReadTouchedBatches)
    sql = f"""SELECT body FROM frames {session.through(OF_BATCHES)}
              WHERE chain = ? AND kind = 'batch' AND generation = ? ORDER BY address"""
    return [from_body(body) for (body,) in session.rows(sql, [chain, generation])]


def _span(batch: Frame, start: int, stop: int) -> tuple[str, str]:
    return below(batch.address, start), below(batch.address, stop)


def _entries(session: Session, chain: str, read: requests.ReadEntries) -> list[Entry]:
    bounds = [chain, *_span(read.frame, read.start, read.stop), read.frame.level + 1]
    where = "e.chain = ? AND e.address >= ? AND e.address < ? AND e.level = ?"
    if not read.with_frames:
        sql = f"SELECT key, value FROM entries e WHERE {where} ORDER BY address"
        rows = session.rows(sql, bounds)
        if len(rows) != read.stop - read.start:
            raise damaged("items are missing")
        return [Entry(index, *row) for index, row in enumerate(rows, read.start)]
    its_frame = "FROM frames f WHERE f.chain = e.chain AND f.address = e.address"
    sql = f"""SELECT address, key, value, (SELECT body {its_frame}) FROM entries e WHERE {where}
              AND coalesce((SELECT status {its_frame}), '') <> 'success' ORDER BY address"""
    return [
        Entry(addresses.last_number(address), key, value, body and from_body(body))
        for address, key, value, body in session.rows(sql, bounds)
    ]


def _ended_as(
    session: Session,
    chain: str,
    parent: Frame,
    statuses: Iterable[str],
    start: str,
    most: int | None,
) -> list[Any]:
    sql = f"""SELECT address, body FROM frames {session.through(BY_STATUS)}
              WHERE chain = ? AND {HAS_STATUS} AND address >= ? AND address < ? AND level = ?
              ORDER BY address"""
    sql += "" if most is None else f" LIMIT {most}"
    bounds = [start, past(parent.address), parent.level + 1]
    found = [row for status in statuses for row in session.rows(sql, [chain, status, *bounds])]
    return [from_body(body) for _, body in sorted(found)[:most]]


def _outputs(session: Session, chain: str, batch: BatchFrame) -> list[bytes]:
    outputs = [b"null"] * batch.total
    sql = """SELECT body FROM frames WHERE chain = ? AND address >= ? AND address < ?
             AND level = ?"""
    for start in range(0, batch.total, _PAGE * 4):
        span = _span(batch, start, start + _PAGE * 4)
        for (body,) in session.rows(sql, [chain, *span, batch.level + 1]):
            item: PathFrame = from_body(body)
            if item.done and item.item is not None and item.output is not None:
                outputs[item.item.index] = item.output
    return outputs
