"""A chain's frames as one of its executions has them, or had them when it ended."""

from collections.abc import Iterator, Sequence
from typing import Any

from latchwork.journal import frames
from latchwork.journal.database import Session
from latchwork.journal.executions import ExecutionRow
from latchwork.machine import addresses
from latchwork.machine.frames import AnyFrame

_PAGE = 500


def select(
    session: Session,
    row: ExecutionRow,
    where: str,
    parameters: Sequence[Any],
    most: int,
    index: str = "",
) -> list[Any]:
    """In order of address. `where` may call the table `f`."""
    tail = f"generation <= ? AND {where} ORDER BY address LIMIT {most}"
    through = index and session.through(index)
    found = session.rows(
        f"SELECT address, body FROM frames f {through} WHERE chain = ? AND {tail}",
        [row.chain, row.generation, *parameters],
    )
    if _may_be_retried(row):
        found += session.rows(
            f"""SELECT address, body FROM old_frames f
                WHERE chain = ? AND replaced_in > ? AND {tail}""",
            [row.chain, row.generation, row.generation, *parameters],
        )
    return [frames.from_body(body) for _, body in sorted(found)[:most]]


def at(session: Session, row: ExecutionRow, places: Sequence[str]) -> list[Any]:
    """Those that it has at a page of addresses, in any order."""
    source, parameters = session.at("frames", row.chain, places)
    sql = f"SELECT body FROM {source} f WHERE generation <= ?"
    found = session.rows(sql, [*parameters, row.generation])
    if _may_be_retried(row):
        source, parameters = session.at("old_frames", row.chain, places)
        sql = f"SELECT body FROM {source} f WHERE generation <= ? AND replaced_in > ?"
        found += session.rows(sql, [*parameters, row.generation, row.generation])
    return [frames.from_body(body) for (body,) in found]


def _may_be_retried(row: ExecutionRow) -> bool:
    return row.ended_at is not None and row.status != "success"


def find(session: Session, row: ExecutionRow, address: str) -> Any:
    return next(iter(select(session, row, "address = ?", [address], 1)), None)


def unsuccessful(session: Session, row: ExecutionRow) -> Iterator[AnyFrame]:
    """Those that ended as partial, as a failure or aborted."""
    where = f"{frames.HAS_STATUS} AND address >= ?"
    for status in ("partial", "failure", "aborted"):
        start = addresses.ROOT
        while page := select(session, row, where, [status, start], _PAGE, frames.BY_STATUS):
            yield from page
            start = addresses.below(page[-1].address, 0)
