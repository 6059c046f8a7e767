"""Sorts more of a batch's keys than memory should hold, through a temporary file."""

import heapq
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from tempfile import TemporaryFile
from typing import IO

from latchwork.errors import JournalError

# So many keys are sorted in memory at a time, and written out as one stretch of the file.
KEYS_PER_STRETCH = 50_000
_KEYS_PER_BLOCK = 100  # The merge holds one block of each stretch.
_INDEX_BYTES = 8


class KeySorter:
    """It is given all the keys, each with its item's index, and then gives them back in order."""

    def __init__(self) -> None:
        # A key and its index are joined, since bytes sort faster than pairs and take less room.
        self._held: list[bytes] = []
        self._stretches: list[Iterator[bytes]] = []
        self._merged: Iterator[bytes] | None = None
        with _explaining():
            self._file = TemporaryFile(prefix="latchwork-")  # noqa: SIM115

    def add(self, keys: Iterable[tuple[bytes, int]]) -> None:
        self._held += sorted(key + index.to_bytes(_INDEX_BYTES) for key, index in keys)
        if len(self._held) >= KEYS_PER_STRETCH:
            self._write_stretch()

    def take(self, most: int) -> list[tuple[bytes, int]]:
        """Gives the next ones, or none at the end."""
        if self._merged is None:
            self._merged = iter(heapq.merge(*self._stretches, sorted(self._held)))
        with _explaining():
            joined = [*islice(self._merged, most)]
        return [(it[:-_INDEX_BYTES], int.from_bytes(it[-_INDEX_BYTES:])) for it in joined]

    def close(self) -> None:
        with suppress(OSError):  # Closing tries a failed write once more.
            self._file.close()

    def _write_stretch(self) -> None:
        file, keys, self._held = self._file, sorted(self._held), []
        with _explaining():
            start = file.tell()
            for first in range(0, len(keys), _KEYS_PER_BLOCK):
                pickle.dump(keys[first : first + _KEYS_PER_BLOCK], file)
            self._stretches.append(_read_stretch(file, start, file.tell()))


def _read_stretch(file: IO[bytes], position: int, end: int) -> Iterator[bytes]:
    while position < end:
        file.seek(position)
        block, position = pickle.load(file), file.tell()
        yield from block


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise JournalError(
            f"A batch's keys cannot be sorted in a temporary file: {error.strerror}. Free some"
            " space, or name another folder in TMPDIR. The execution can then be resumed."
        ) from error
