"""How many waiting jobs a worker should take, so that the quickest does not take them all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic

from latchwork.journal.database import Session

LEFT_FOR_OTHERS = 0.25  # Seconds. Whoever has not taken its share by then is full, or frozen.
PLENTY = 5000  # With so many jobs waiting there is enough for all, and counting on costs too much.


@dataclass(frozen=True, slots=True)
class Line:
    waiting: int
    begun: int
    first: int  # The oldest job that was counted.


def lines(session: Session, queues: Sequence[str]) -> dict[str, Line]:
    """Of these queues, those in which a job waits."""
    rows = session.rows(
        f"""SELECT queue::text, waiting, begun, first FROM unnest(?::varchar[]) queue,
            LATERAL (SELECT count(*) waiting, min(id) first FROM (
                SELECT id FROM procrastinate_jobs WHERE queue_name = queue AND status = ?
                LIMIT {PLENTY}) counted) todo,
            LATERAL (SELECT count(*) begun FROM procrastinate_jobs
                     WHERE queue_name = queue AND status = 'doing') doing""",
        # As a parameter, it keeps the planner from the index that mixes all queues' waiting jobs.
        [list(queues), "todo"],
    )
    return {queue: Line(*counts) for queue, *counts in rows if counts[0]}


class Shares:
    def __init__(self) -> None:
        self._firsts: dict[str, tuple[int, float]] = {}

    def due(self, queue: str, line: Line, *, mine: int, begun: int, takers: int) -> int:
        """What brings this worker up to an even share of all that waits or has begun."""
        if line.waiting >= PLENTY:
            return line.waiting
        first, since = self._firsts.get(queue, (None, 0.0))
        if first != line.first:
            self._firsts[queue] = line.first, monotonic()
        elif monotonic() - since >= LEFT_FOR_OTHERS:
            return line.waiting
        return max(0, min(line.waiting, math.ceil((line.waiting + begun) / takers) - mine))
