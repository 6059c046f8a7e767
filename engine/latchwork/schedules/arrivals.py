"""`on_file`: finds the files that are new and complete, and records a tick for each."""

import glob
import hashlib
import logging
import os
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG

from latchwork.journal.database import Session
from latchwork.schedules import ticks
from latchwork.schedules.definitions import Schedule

log = logging.getLogger("latchwork.schedules")

SECONDS_BETWEEN_LOOKS = 2.0
# How uploads, downloads and office programs name what is not finished, or not a document.
UNFINISHED_STARTS = (".", "~$")
UNFINISHED_ENDS = (".part", ".partial", ".filepart", ".crdownload", ".tmp", "~")
NETWORK_FILE_SYSTEMS = ("nfs", "nfs4", "cifs", "smb3")


@dataclass(frozen=True, slots=True)
class Arrival:
    file: str
    stamp: str  # Its size and time, which spare us from reading it again.
    digest: str


class Inbox:
    """The files that match one schedule. Its methods block, so they run in a thread."""

    def __init__(self, schedule: Schedule, project_dir: Path) -> None:
        self._pattern = schedule.on_file or ""
        self._settle = schedule.settle
        self._project_dir = project_dir
        self._unchanged_since: dict[tuple[str, str], float] = {}
        self._unreadable: set[tuple[str, str]] = set()

    def stamps(self) -> dict[str, str]:
        """Oldest first."""
        found = []
        for file in glob.iglob(self._pattern, root_dir=self._project_dir, recursive=True):
            name = os.path.basename(file).lower()
            if name.startswith(UNFINISHED_STARTS) or name.endswith(UNFINISHED_ENDS):
                continue
            with suppress(OSError):  # It can go at any moment.
                facts = os.stat(self._project_dir / file)
                if S_ISREG(facts.st_mode):
                    found.append((facts.st_mtime_ns, Path(file).as_posix(), facts.st_size))
        return {file: f"{size} {changed}" for changed, file, size in sorted(found)}

    def complete(self, known: dict[str, str], now: float) -> list[Arrival]:
        """Those that differ from their `known` stamps, and that nothing is writing any more."""
        # The time on a file proves nothing, since copying can keep an old one. So we watch.
        self._unchanged_since = {
            (file, stamp): self._unchanged_since.get((file, stamp), now)
            for file, stamp in self.stamps().items()
            if known.get(recorded_name(file)) != stamp
        }
        arrivals = []
        for (file, stamp), since in self._unchanged_since.items():
            # Some uploads make an empty file long before they fill it.
            at_rest = now - since >= self._settle and not stamp.startswith("0 ")
            if at_rest and (digest := self._digest(file, stamp)):
                arrivals.append(Arrival(file, stamp, digest))
        return arrivals

    def _digest(self, file: str, stamp: str) -> str | None:
        try:
            with open(self._project_dir / file, "rb") as content:
                if _is_open_for_writing(content.fileno()):
                    return None
                digest = hashlib.file_digest(content, "sha256").hexdigest()
                facts = os.fstat(content.fileno())
        except OSError as error:  # The next look tries again.
            if not isinstance(error, FileNotFoundError) and (file, stamp) not in self._unreadable:
                self._unreadable.add((file, stamp))
                log.warning("%s cannot be read yet: %s.", recorded_name(file), error.strerror)
            return None
        return digest if f"{facts.st_size} {facts.st_mtime_ns}" == stamp else None


def _is_open_for_writing(descriptor: int) -> bool:
    """Linux tells, of a local file that is ours, by refusing a read lease."""
    if sys.platform == "linux":
        import fcntl

        try:
            # A writer that came during the lease would send SIGIO, which kills. SIGURG is ignored.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except BlockingIOError:
            # NFS and SMB refuse in the same way when they cannot tell.
            return _file_system_of(descriptor) not in NETWORK_FILE_SYSTEMS
        except OSError:
            pass
    return False


def _file_system_of(descriptor: int) -> str | None:
    with suppress(OSError):
        details = Path(f"/proc/self/fdinfo/{descriptor}").read_text().split()
        mount_id = details[details.index("mnt_id:") + 1]
        for mount in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
            if mount.startswith(f"{mount_id} "):
                return mount.partition(" - ")[2].split()[0]
    return None


def recorded_name(file: str) -> str:
    return os.fsencode(file).decode(errors="backslashreplace")


def known_stamps(session: Session, name: str) -> dict[str, str]:
    rows = session.rows("SELECT file, stamp FROM schedule_files WHERE schedule = ?", (name,))
    return dict(rows)


def record_present(
    session: Session, name: str, stamps: dict[str, str], now: float
) -> list[ticks.Tick]:
    """What a new schedule finds is not new. Its digest is left out, so that `touch` makes it so."""
    known, recorded = known_stamps(session, name), []
    reason = "It was there before the schedule. Touch it to have it run."
    for file, stamp in stamps.items():
        if known.get(recorded_name(file)) != stamp:
            _remember(session, name, Arrival(file, stamp, _digest_of(session, name, file) or ""))
            tick = ticks.record(session, name, now, "skipped", reason, subject=recorded_name(file))
            recorded.append(tick)
    return recorded


def record_arrivals(
    session: Session, name: str, arrivals: list[Arrival], now: float
) -> list[ticks.Tick]:
    ticks.lock(session, name)
    recorded = []
    for arrival in arrivals:
        file = recorded_name(arrival.file)
        if _digest_of(session, name, file) != arrival.digest:
            outcome: ticks.Outcome = "queued" if file == arrival.file else "refused"
            reason = None if outcome == "queued" else "Its name is not UTF-8 text. Rename it."
            recorded.append(ticks.record(session, name, now, outcome, reason, subject=file))
        _remember(session, name, arrival)
    return recorded


def forget_content(session: Session, name: str, file: str) -> None:
    """For a file that did not run, so that the same bytes count as new when they come again."""
    session.execute(
        "UPDATE schedule_files SET digest = '' WHERE schedule = ? AND file = ?", (name, file)
    )


def _digest_of(session: Session, name: str, file: str) -> str | None:
    rows = session.rows(
        "SELECT digest FROM schedule_files WHERE schedule = ? AND file = ?",
        (name, recorded_name(file)),
    )
    return str(rows[0][0]) if rows else None


def _remember(session: Session, name: str, arrival: Arrival) -> None:
    session.execute(
        "INSERT INTO schedule_files (schedule, file, stamp, digest) VALUES (?, ?, ?, ?)"
        " ON CONFLICT (schedule, file) DO UPDATE"
        " SET stamp = excluded.stamp, digest = excluded.digest",
        (name, recorded_name(arrival.file), arrival.stamp, arrival.digest),
    )
