"""What the machine asks of the runtime.

A frame has one request open at a time, and may have a deadline beside it. A batch also has the
calls of its plain items. A request is answered at most once; whatever comes for one that is no
longer open is dropped.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from msgspec import Struct

from latchwork.machine.frames import (
    AnyFrame,
    BatchFrame,
    CallRecord,
    Entry,
    Fault,
    ItemRef,
    PathFrame,
    Resumption,
    calling_item,
)
from latchwork_circuits.model import Batch, CallState

# It takes the machine, the frame, and the answer.
Continuation: TypeAlias = Callable[[Any, Any, Any], None]


class _Openness(Struct, kw_only=True, eq=False):
    is_open: bool = True  # It has been neither answered nor withdrawn.


class Request(_Openness, kw_only=False):
    frame: AnyFrame
    then: Continuation


class Invoke(Request, gc=False):
    """Make a call. The answer is this request, with JSON text or a StateError."""

    state: CallState
    payload: bytes  # JSON text
    record: CallRecord
    attempt: int
    # A plain item has no live frame, so the request is its batch's. These say which item it is for.
    entry: Entry | None = None
    asked_at: float = 0
    item: PathFrame | None = None  # It is made only if something needs it.
    earlier: CallRecord | None = None  # The record before this try, in case it never leaves.
    has_left: bool = False  # The runtime sets this.

    def caller(self) -> PathFrame:
        """The frame that makes the call."""
        if type(self.frame) is PathFrame:
            return self.frame
        if self.item is None:
            assert type(self.frame) is BatchFrame and self.entry is not None
            self.item = calling_item(self.frame, self.entry, self.asked_at, self.record)
        return self.item


class Timer(Request):
    until: float


class Collect(Request):
    """Put a batch's entries in the journal. The answer is their number, or a StateError."""

    frame: BatchFrame
    state: Batch


class WriteResults(Request):
    """Write a batch's result file. The answer is None, or a StateError."""

    frame: BatchFrame
    state: Batch


class Read(Request):
    """It is answered within the next commit, and sees all that the machine changed before it."""


class CommitFirst(Read):
    """The answer is None. It lets a long run of steps be saved, paused and aborted."""


class EndWait(Read):
    """Close a wait for an event or a decision. The answer is False if one has come for it."""

    wait_id: str


class ReadChildren(Read):
    """The answer is every child, in order."""


class ReadEntries(Read):
    """The answer is a `Page` that begins at this index."""

    frame: BatchFrame
    start: int


class ReadLastSucceeded(Read):
    """The answer is the frame of the last of these items that succeeded, or None."""

    start: int
    stop: int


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


class Reopen(Read):
    """The answer is an ended frame as it is, and a `Reopened` copy if it can go on."""

    address: str
    how: Resumption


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

    @property
    def index(self) -> int:
        """Its place in its batch, if it is an item."""
        assert self.frame.item is not None
        return self.frame.item.index


@dataclass(frozen=True, slots=True)
class Page:
    """The items that a sweep is to start, up to `read_to`. One that ran before is `Reopened`."""

    items: list[Entry | Reopened]
    read_to: int
