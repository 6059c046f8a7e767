"""The journal's record of watched files: which versions were seen, and which of them have run.

A version is a file's name and content. Its stamp, a size and a time, only spares us from reading
a file again.
"""

from collections.abc import Iterable
from dataclasses import replace

from latchwork.journal.database import Session, marks, pages
from latchwork.schedules import ticks
from latchwork.schedules.ticks import Outcome, Tick
from latchwork.schedules.watching import Arrival, recorded_name

REPLACED = "It was replaced before its turn."
REMOVED = "It was removed before its turn."
SAME_AGAIN = "It has the same content again, so it does not run twice."


def unseen(session: Session, name: str, stamps: dict[str, str]) -> dict[str, str]:
    seen = set()
    for files in pages(list(map(recorded_name, stamps))):
        sql = f"""SELECT file, stamp FROM file_versions
                  WHERE schedule = ? AND file IN ({marks(len(files))})"""
        seen.update(session.rows(sql, [name, *files]))
    return {
        file: stamp for file, stamp in stamps.items() if (recorded_name(file), stamp) not in seen
    }


def record_present(session: Session, name: str, stamps: dict[str, str], now: float) -> list[Tick]:
    """Passes over the files that a new schedule finds."""
    reason = "It was there before the schedule. Touch it to have it run."
    recorded = []
    for file, stamp in unseen(session, name, stamps).items():
        remember(session, name, Arrival(file, stamp, digest=""))
        subject = recorded_name(file)
        recorded.append(ticks.record(session, name, now, "skipped", reason, subject=subject))
    return recorded


def record_arrivals(
    session: Session, name: str, arrivals: Iterable[Arrival], now: float
) -> list[Tick]:
    """Gives their ticks, and those of the queued versions that they replace."""
    ticks.lock(session, name)
    recorded = []
    for arrival in arrivals:
        if not remember(session, name, arrival):
            continue  # Another server saw it first.
        file, digest = recorded_name(arrival.file), arrival.digest
        queued = _queued_versions(session, name, file)
        recorded += [pass_over(session, tick, REPLACED) for tick, it in queued if it != digest]
        outcome: Outcome = "skipped"
        if file != arrival.file:
            outcome, reason = "refused", "Its name is not UTF-8 text. Rename it."
        elif arrival.is_empty:
            reason = "It is empty. It will run once it has content."
        elif has_run(session, name, file, digest) or any(it == digest for _, it in queued):
            reason = SAME_AGAIN
        else:
            outcome, reason = "queued", None
        tick = ticks.record(session, name, now, outcome, reason, subject=file, digest=digest)
        recorded.append(tick)
    return recorded


def remember(session: Session, name: str, arrival: Arrival) -> bool:
    """Records a version of a file. Gives False if its stamp was known already."""
    row = (name, recorded_name(arrival.file), arrival.stamp, arrival.digest, 0)
    into = "file_versions (schedule, file, stamp, digest, has_run)"
    return session.insert(into, [row], "ON CONFLICT DO NOTHING") == 1


def digest_of(session: Session, tick: Tick) -> str:
    sql = "SELECT digest FROM ticks WHERE schedule = ? AND number = ?"
    return str(session.rows(sql, (tick.schedule, tick.number))[0][0])


def has_run(session: Session, name: str, file: str, digest: str) -> bool:
    sql = """SELECT 1 FROM file_versions
             WHERE schedule = ? AND file = ? AND digest = ? AND has_run = 1 LIMIT 1"""
    return bool(session.rows(sql, (name, file, digest)))


def note_run(session: Session, name: str, file: str, digest: str) -> None:
    # The digest stands in for a stamp, so that this row is kept whatever becomes of the others.
    into = "file_versions (schedule, file, stamp, digest, has_run)"
    session.insert(into, [(name, file, digest, digest, 1)], "ON CONFLICT DO NOTHING")


def pass_over(session: Session, tick: Tick, reason: str) -> Tick:
    """Skips a version that has gone. It is forgotten, so that it is taken if it is put back."""
    session.execute(
        """DELETE FROM file_versions
           WHERE schedule = ? AND file = ? AND digest = ? AND has_run = 0""",
        (tick.schedule, tick.subject, digest_of(session, tick)),
    )
    return ticks.settle(session, replace(tick, outcome="skipped", reason=reason))


def _queued_versions(session: Session, name: str, file: str) -> list[tuple[Tick, str]]:
    return [(tick, digest_of(session, tick)) for tick in ticks.queued_for(session, name, file)]
