"""Executions, as people see them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from latchwork.errors import damaged
from latchwork.journal import executions, frames
from latchwork.journal.database import Session
from latchwork.journal.executions import ExecutionRow
from latchwork.machine.packing import Packer
from latchwork.records import Counts, Execution, moment
from latchwork_circuits.model import Json
from latchwork_circuits.values import decode


def packer_for(session: Session, row: ExecutionRow) -> Packer:
    return Packer(partial(frames.large_value, session, row.chain))


def describe(row: ExecutionRow, packer: Packer, *, data: bool = True, **more: Any) -> Execution:
    return Execution(
        id=row.id,
        circuit_id=row.circuit_id,
        name=row.name,
        status=row.status,
        input=packer.unpack(row.input) if data else None,
        output=packer.unpack(row.output) if data and row.output else None,
        error=packer.unpack(row.error) if row.error else None,
        started_at=moment(row.started_at),
        ended_at=None if row.ended_at is None else moment(row.ended_at),
        parent_id=row.parent_id,
        retry_of=row.retry_of,
        items=Counts(row.total, row.succeeded, row.failed, row.reverted),
        key=row.key,
        origin=row.origin,
        wakes_at=moment(row.wake_at) if row.status == "waiting" and row.wake_at else None,
        **more,
    )


def execution(session: Session, execution_id: str, *, data: bool) -> Execution:
    if (row := executions.find(session, execution_id)) is not None:
        return _with_retry(session, row, data)
    remains = executions.remains_of(session, execution_id) or executions.get(session, execution_id)
    return describe(remains, packer_for(session, remains), data=False, pruned=True)


def listing(
    session: Session,
    equal: Mapping[str, str | None],
    before: str | None,
    limit: int | None,
    data: bool,
) -> list[Execution]:
    """Newest first. `equal` maps columns to the values that they must have, or to None for any."""
    wanted = {column: value for column, value in equal.items() if value is not None}
    tests = [f"{column} = ?" for column in wanted] or ["1 = 1"]
    parameters: list[Any] = [*wanted.values()]
    if before is not None:
        executions.get(session, before)
        tests.append("number < (SELECT number FROM executions WHERE id = ?)")
        parameters.append(before)
    page = "" if limit is None else f" LIMIT {max(int(limit), 0)}"
    rows = executions.select(
        session, f"{' AND '.join(tests)} ORDER BY number DESC{page}", parameters
    )
    return [_with_retry(session, row, data) for row in rows]


def tally(session: Session) -> dict[tuple[str, str], int]:
    sql = "SELECT circuit_id, status, count(*) FROM executions GROUP BY circuit_id, status"
    return {(circuit_id, status): count for circuit_id, status, count in session.rows(sql)}


def pinned(session: Session, digest: str) -> bytes:
    found = session.rows("SELECT circuits FROM definitions WHERE digest = ?", [digest])
    if not found:
        raise damaged("a definition is missing")
    body: bytes = found[0][0]
    return body


def definitions(session: Session, execution_id: str) -> dict[str, Json]:
    documents: dict[str, Json] = decode(
        pinned(session, executions.get(session, execution_id).definitions)
    )
    return documents


def _with_retry(session: Session, row: ExecutionRow, data: bool) -> Execution:
    links = {}
    if row.ended_at is not None and row.status != "success":
        latest = executions.latest_of(session, row.chain)
        if latest.id != row.id:
            links["retried_by"] = latest.id
            if latest.status == "success":
                links["repaired_by"] = latest.id
    return describe(row, packer_for(session, row), data=data, **links)
