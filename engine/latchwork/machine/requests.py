"""What the machine asks of the runtime.

A frame has one request open at a time, and may have a deadline beside it. A request is answered at
most once; whatever comes for one that is no longer open is dropped.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from latchwork.machine.frames import (
    AnyFrame,
    BatchFrame,
    CallRecord,
    Entry,
    Fault,
    ItemRef,
    PathFrame,
    Resumption,
)
from latchwork_circuits.model import Batch, CallState

# It takes the machine, the frame, and the answer.
Continuation: TypeAlias = Callable[[Any, Any, Any], None]


@dataclass(slots=True, eq=False)
class Request:
    frame: AnyFrame
    then: Continuation


@dataclass(slots=True, eq=False)
class Invoke(Request):
    """Make a call. The answer is this request, with JSON text or a StateError."""

    frame: PathFrame
    state: CallState
    payload: bytes  # JSON text
    record: CallRecord
    earlier: CallRecord | None = (
        None  # The frame's record before this try, in case it never leaves.
    )
    has_left: bool = False  # The runtime sets this.


@dataclass(slots=True, eq=False)
class Timer(Request):
    until: float


@dataclass(slots=True, eq=False)
class Collect(Request):
    """Put a batch's entries in the journal. The answer is their number, or a StateError."""

    frame: BatchFrame
    state: Batch


@dataclass(slots=True, eq=False)
class WriteResults(Request):
    """Write a batch's result file. The answer is None, or a StateError."""

    frame: BatchFrame
    state: Batch


@dataclass(slots=True, eq=False)
class Read(Request):
    """It is answered within the next commit, and sees all that the machine changed before it."""


@dataclass(slots=True, eq=False)
class CommitFirst(Read):
    """The answer is None. It lets a long run of steps be saved, paused and aborted."""


@dataclass(slots=True, eq=False)
class EndWait(Read):
    """Close a wait for an event or a decision. The answer is False if one has come for it."""

    wait_id: str


@dataclass(slots=True, eq=False)
class ReadChildren(Read):
    """The answer is every child, in order."""


@dataclass(slots=True, eq=False)
class ReadEntries(Read):
    """The answer is a `Page` that begins at this index."""

    frame: BatchFrame
    start: int


@dataclass(slots=True, eq=False)
class ReadLastSucceeded(Read):
    """The answer is the frame of the last of these items that succeeded, or None."""

    start: int
    stop: int


@dataclass(slots=True, eq=False)
class ReadOutcomes(Read):
    """The answer is the batch's `Outcomes`."""

    frame: BatchFrame
    results: bool
    most_errors: int | None


@dataclass(frozen=True, slots=True)
class FailedItem:
    item: ItemRef
    state: str
    error: Fault | None  # None if it was stopped.
    path: str | None  # Of the item inside it that failed, if it did not fail itself.


@dataclass(frozen=True, slots=True)
class Outcomes:
    outputs: list[bytes] | None  # By index. None if they were not asked for, or are too large.
    failed: list[FailedItem]
    in_doubt: int  # How many at_most_once calls inside the batch are in doubt.


@dataclass(slots=True, eq=False)
class Reopen(Read):
    """The answer is an ended frame as it is, and a `Reopened` copy if it can go on."""

    address: str
    how: Resumption


@dataclass(slots=True, eq=False)
class ReopenChildren(Read):
    """The answer is a `Reopened` for each child that can go on."""


@dataclass(frozen=True, slots=True)
class Reopened:
    """An ended frame, set where it is to go on. Its status is still the one that it ended with."""

    frame: AnyFrame
    # The range of addresses of children that no longer count, and the batches among them.
    obsolete: tuple[str, str] | None = None
    obsolete_batches: tuple[BatchFrame, ...] = ()
    members: tuple[PathFrame, ...] = ()  # The other records of a chunk that stays together.


@dataclass(frozen=True, slots=True)
class Page:
    """The items that a sweep is to start, up to `read_to`. One that ran before is `Reopened`."""

    items: list[tuple[int, Entry | Reopened]]
    read_to: int
