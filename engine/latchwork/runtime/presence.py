"""Which processes are alive. Each holds a file lock, which the system frees the moment it dies."""

import os
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from latchwork.errors import JournalError


class Presence:
    def __init__(self, journal: Path | None) -> None:
        self.owner = os.urandom(8).hex()
        self.is_shared = journal is not None
        self._folder = None if journal is None else Path(f"{journal.resolve()}-owners")
        self._lock: BaseFileLock | None = None

    def arrive(self) -> None:
        if self._folder is None or self._lock is not None:
            return
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            lock = FileLock(self._folder / self.owner, thread_local=False)
            lock.acquire()
        except OSError as error:
            raise JournalError(f"{self._folder} cannot be written: {error.strerror}.") from error
        self._lock = lock

    def is_alive(self, owner: str) -> bool:
        if owner == self.owner:
            return True
        if self._folder is None or not (path := self._folder / owner).exists():
            return False
        try:
            with FileLock(path, blocking=False):
                pass
        except Timeout:
            return True
        except OSError as error:
            raise JournalError(f"{path} cannot be read: {error.strerror}.") from error
        with suppress(OSError):
            path.unlink()
        return False

    def depart(self) -> None:
        if self._lock is not None:
            self._lock.release()
            with suppress(OSError):
                os.unlink(self._lock.lock_file)
