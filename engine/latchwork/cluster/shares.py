"""How many waiting jobs a worker should take, so that the quickest does not take them all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic

from latchwork.journal.database import Session

LEFT_FOR_OTHERS = 0.25  # Seconds. Whoever has not taken its share by then is full, or frozen.


@dataclass(frozen=True, slots=True)
class Line:
    waiting: int
    begun: int
    first: int  # The oldest job that waits.


def lines(session: Session, queues: Sequence[str]) -> dict[str, Line]:
    """Of these queues, those in which a job waits."""
    rows = session.rows(
        """SELECT queue_name::text, count(*) FILTER (WHERE status = 'todo'),
                  count(*) FILTER (WHERE status = 'doing'), min(id) FILTER (WHERE status = 'todo')
           FROM procrastinate_jobs WHERE queue_name = ANY(?::varchar[]) GROUP BY queue_name""",
        [list(queues)],
    )
    return {queue: Line(*counts) for queue, *counts in rows if counts[0]}


class Shares:
    def __init__(self) -> None:
        self._firsts: dict[str, tuple[int, float]] = {}

    def due(self, queue: str, line: Line, *, mine: int, begun: int, takers: int) -> int:
        """What brings this worker up to an even share of all that waits or has begun."""
        first, since = self._firsts.get(queue, (None, 0.0))
        if first != line.first:
            self._firsts[queue] = line.first, monotonic()
        elif monotonic() - since >= LEFT_FOR_OTHERS:
            return line.waiting
        return max(0, min(line.waiting, math.ceil((line.waiting + begun) / takers) - mine))
