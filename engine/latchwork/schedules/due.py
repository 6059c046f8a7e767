"""Records the ticks whose time has come, by a schedule's rules for `missed` and `overlap`."""

from itertools import chain, islice, pairwise
from math import inf

from latchwork.journal.database import Session
from latchwork.schedules import standing, ticks
from latchwork.schedules.definitions import Schedule

# A long outage is caught up in parts, so that it does not hold up others' commits.
TICKS_PER_COMMIT = 500


def record_due(session: Session, schedule: Schedule, now: float) -> tuple[list[ticks.Tick], float]:
    """The ticks that it recorded, and when the next is due."""
    name = schedule.name
    ticks.lock(session, name)
    ticks_since = standing.looked_until(session, name)
    if ticks_since is None:  # Another server, with other files, turned it off.
        standing.turn_on(session, name, schedule.timing, ticks_since := now)
    times = chain(schedule.times_after(ticks_since), (inf, inf))
    overlap = _overlap(session, schedule)
    # One round of retries covers all that earlier rounds would have.
    missed = "last" if schedule.retry and schedule.missed == "all" else schedule.missed
    recorded, next_time = [], inf
    for time, next_time in islice(pairwise(times), TICKS_PER_COMMIT):
        if time > now:
            next_time = time
            break
        late = now - time >= ticks.PUNCTUAL
        outcome: ticks.Outcome = "queued"
        reason = None
        if pauser := standing.pauser_at(session, name, time):
            outcome, reason = "skipped", f"{pauser} had paused the schedule."
        elif missed == "last" and next_time <= now:
            outcome, reason = "missed", "No server was running, and only the last missed tick runs."
        elif missed == "none" and late:
            outcome, reason = "missed", "No server was running, and missed ticks do not run."
        # Ticks that are caught up are queued, since skipping them would defeat missed = "all".
        elif overlap and not (missed == "all" and late):
            outcome, reason = "skipped", overlap
        recorded.append(ticks.record(session, name, time, outcome, reason))
    if recorded:
        standing.look_until(session, name, recorded[-1].time.timestamp())
    return recorded, next_time


def _overlap(session: Session, schedule: Schedule) -> str | None:
    """Why a tick would be skipped now."""
    if schedule.overlap != "skip" or schedule.retry:
        return None
    if running := ticks.still_running(session, schedule.name):
        return f"Execution {running} had not ended."
    if ticks.first_queued(session, schedule.name):
        return "An earlier tick was still waiting for its turn."
    return None
