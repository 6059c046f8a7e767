"""The rows behind shared limits: one process asks for places and starts, and gets what is left."""

import random
from dataclasses import dataclass

from latchwork.cluster import notices
from latchwork.cluster.membership import Membership
from latchwork.journal.database import Session
from latchwork_bindings.limits import CATCH_UP_SECONDS, Limit, Rate

ASK_AGAIN = 0.5
_FORGOTTEN_AFTER = 4 * ASK_AGAIN  # A process that stops asking loses its turn.
# Starts are handed out a short run at a time, so processes take turns, and never so far ahead that
# one that is not used costs much.
_RUN_SECONDS, _FURTHEST = 0.1, 5.0


def least_slack(rate: Rate) -> float:
    """How late a start may be. The starts are spread by that much more, so the rate still holds."""
    return max(CATCH_UP_SECONDS, rate.seconds / 200)


@dataclass(frozen=True, slots=True)
class Allowance:
    starts: list[float]  # By the clock of the process that asked. Each comes with a place.
    not_before: float | None = None  # When to ask again, if it is time that stands in the way.
    is_stuck: bool = False  # Threads that were given up hold every place.


@dataclass(frozen=True, slots=True)
class Request:
    member: Membership
    target: str
    limit: Limit
    inside: int
    stuck: int
    waiting: int
    slack: float
    lead: float  # How long the answer may take to arrive, beyond the slack.

    def __call__(self, session: Session) -> Allowance:
        concurrency, rate = self.limit.concurrency, self.limit.rate
        if concurrency is not None:
            self.member.enrol(session)
        session.lock(f"gate {self.target}")
        now = self.member.shared_time(session)
        ahead = now - self.member.clock.now()
        [(paused_until, next_start)] = session.rows(
            """SELECT coalesce((SELECT until FROM pauses WHERE target = ?), 0),
                      coalesce((SELECT next_start FROM rates WHERE target = ?), 0)""",
            [self.target, self.target],
        )
        not_before = None
        if paused_until > now:
            not_before = paused_until - ahead
        elif rate is not None and next_start > now + _FURTHEST:
            not_before = next_start - ahead - random.uniform(1, _FURTHEST)
        count = 0 if not_before is not None else self.waiting
        if rate is not None:
            count = min(count, rate.calls, 1 + int(_RUN_SECONDS * rate.calls / rate.seconds))
        if concurrency is not None:
            count = self._take_places(session, concurrency, count, now)
            stuck = "SELECT sum(stuck) >= ? FROM places WHERE target = ?"
            if not count and session.rows(stuck, [concurrency, self.target])[0][0]:
                return Allowance([], is_stuck=True)
        if rate is None or not count:
            return Allowance([now - ahead] * count, not_before)
        starts = self._take_starts(session, rate, count, max(now + self.lead, next_start))
        return Allowance([start - ahead for start in starts])

    def _take_places(self, session: Session, concurrency: int, wanted: int, now: float) -> int:
        """One place is left for each process that has waited longer than this one."""
        owner = self.member.owner
        sql = "SELECT owner, held, waiting_since, asked_at FROM places WHERE target = ?"
        rows = session.rows(sql, [self.target])
        since = next((row[2] for row in rows if row[0] == owner), None) or now
        others = [row for row in rows if row[0] != owner]
        rivals = {row[0]: row[2] for row in others if row[2] and row[3] > now - _FORGOTTEN_AFTER}
        free = concurrency - self.inside - sum(row[1] for row in others)
        count = max(0, min(wanted, free - sum(other < since for other in rivals.values())))
        waiting_since = None if count == wanted else now if count else since
        session.insert(
            "places (target, owner, held, stuck, waiting_since, asked_at)",
            [(self.target, owner, self.inside + count, self.stuck, waiting_since, now)],
            """ON CONFLICT (target, owner) DO UPDATE SET held = excluded.held,
               stuck = excluded.stuck, waiting_since = excluded.waiting_since,
               asked_at = excluded.asked_at""",
        )
        longest_first = sorted(rivals, key=rivals.__getitem__)
        notices.tell(session, notices.PLACES, longest_first[: max(0, free - count)])
        return count

    def _take_starts(self, session: Session, rate: Rate, count: int, first: float) -> list[float]:
        gap = (rate.seconds + least_slack(rate)) / rate.calls
        next_start = first + count * gap + self.slack - least_slack(rate)
        replace = "ON CONFLICT (target) DO UPDATE SET next_start = excluded.next_start"
        session.insert("rates (target, next_start)", [(self.target, next_start)], replace)
        return [first + number * gap for number in range(count)]


def pause(session: Session, member: Membership, target: str, seconds: float) -> None:
    longer = "ON CONFLICT (target) DO UPDATE SET until = greatest(pauses.until, excluded.until)"
    until = member.shared_time(session) + seconds
    session.insert("pauses (target, until)", [(target, until)], longer)
    notices.tell(session, notices.MEMBERS)
