"""Makes a person's retry ready to be admitted."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from latchwork.errors import Conflict
from latchwork.journal import executions, views
from latchwork.journal.database import Session
from latchwork.journal.executions import ExecutionRow, Launch
from latchwork.runtime import launches, retry_plans
from latchwork.runtime.definitions import Definitions, load_pinned
from latchwork.runtime.retry_plans import Wishes
from latchwork.runtime.runtime import Runtime
from latchwork_circuits.loading import Known


async def prepare(
    runtime: Runtime,
    execution_id: str,
    wishes: Wishes,
    origin: str,
    as_edited: Callable[[str], Definitions],
) -> Launch:
    """If the chain's latest retry still runs or has succeeded, admitting the launch joins it."""
    journal = runtime.journal
    asked, row = await journal.read(partial(_with_latest, execution_id=execution_id))
    if asked.ended_at is None:
        raise Conflict(f"The execution {asked.id} has not ended. Resume it, or abort it first.")
    if asked.status == "success":
        raise Conflict(f"The execution {asked.id} succeeded, so there is nothing to retry.")
    if row.ended_at is None or row.status == "success":
        if wishes.items or wishes.corrects or wishes.latest:
            stands = "has repaired it already" if row.ended_at else "has not ended"
            raise Conflict(f"The retry {row.id} {stands}, so this one was not made.")
        return Launch(row, b"")
    edited = as_edited(row.circuit_id) if wishes.latest else None
    if edited is None or edited.digest == row.definitions:
        edited, pinned = None, runtime.circuits_of(row)
    else:
        body = await journal.read(partial(views.pinned, digest=row.definitions))
        pinned = load_pinned(body, Known())

    def launch(session: Session) -> Launch:
        circuits = None if edited is None else edited.circuits
        plan = retry_plans.plan(session, row, wishes, pinned, circuits)
        retry = launches.retry(row, plan, edited, origin, runtime.clock.now())
        return _with_backgrounds(session, retry) if row.status == "aborted" else retry

    return await journal.read(launch)


def _with_latest(session: Session, execution_id: str) -> tuple[ExecutionRow, ExecutionRow]:
    row = executions.get(session, execution_id)
    return row, executions.latest_of(session, row.chain)


def _with_backgrounds(session: Session, retry: Launch) -> Launch:
    """The background batches that were aborted along with an execution go on with its retry."""
    parent, companions = retry.row, []
    chains = [parent.chain]
    for chain in chains:
        sql = """SELECT id FROM executions WHERE generation = 0
                 AND parent_id IN (SELECT id FROM executions WHERE chain = ?) ORDER BY number"""
        for (started,) in session.rows(sql, [chain]):
            chains.append(started)
            row = executions.latest_of(session, started)
            if row.aborting and row.ended_at is None:  # It would end aborted, and be left out.
                raise Conflict(
                    f"The background batch {row.id} has not stopped yet. Abort it, and then retry."
                )
            if row.status == "aborted":
                plan = retry_plans.plan(session, row, Wishes(), {}, None)
                companion = launches.retry(row, plan, None, parent.origin, parent.started_at)
                companion.row.parent_id = parent.id
                companions.append(companion)
    parent.backgrounds = len(companions)
    return replace(retry, companions=companions)
