"""What the machine asks of the runtime.

A frame has one request open at a time, and may have a deadline beside it. A request is answered or
rejected at most once; whatever comes for one that is no longer open is dropped.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from latchwork.machine.frames import BatchFrame, Frame, PathFrame, Plan
from latchwork_circuits.model import Batch, Function, Webhook

# Takes the machine, the frame, and the answer. For a rejection, the answer is a StateError.
Continuation: TypeAlias = Callable[[Any, Any, Any], None]


@dataclass(slots=True, eq=False)
class Request:
    frame: Frame
    then: Continuation


@dataclass(slots=True, eq=False)
class Invoke(Request):
    """Call a function or webhook. The answer is JSON text, or a StateError."""

    frame: PathFrame
    state: Function | Webhook
    payload: bytes
    sent: bool = False  # Set by the runtime once an at_most_once call has its mark.


@dataclass(slots=True, eq=False)
class Timer(Request):
    until: float


@dataclass(slots=True, eq=False)
class Pause(Request):
    """Answer after the next commit, so that a long run of steps can be saved and aborted."""


@dataclass(slots=True, eq=False)
class Collect(Request):
    """Put a batch's entries in the journal. The answer is their number, or a StateError."""

    frame: BatchFrame
    state: Batch


@dataclass(slots=True, eq=False)
class Read(Request):
    """A look at the journal, which sees everything that the machine changed before it asked."""


@dataclass(slots=True, eq=False)
class ReadFrame(Read):
    """Answer: the frame, or None."""

    address: str


@dataclass(slots=True, eq=False)
class ReadChildren(Read):
    """Answer: every child, or every one under this address, in order."""

    under: str | None = None


@dataclass(slots=True, eq=False)
class ReadUnsuccessful(Read):
    """Answer: the first child from `start` on that ended without success, or None."""

    start: str


@dataclass(slots=True, eq=False)
class ReadEntries(Read):
    """Answer: those of these entries that have not wholly succeeded, and `stop`."""

    start: int
    stop: int
    with_frames: bool


@dataclass(slots=True, eq=False)
class ReadLastSucceeded(Read):
    """Answer: the frame of the last of these items that succeeded, or None."""

    start: int
    stop: int


@dataclass(slots=True, eq=False)
class ReadOutcomes(Read):
    """Answer: the outputs by index (None unless `results`), and the frames of failed items."""

    frame: BatchFrame
    results: bool
    most_errors: int | None


@dataclass(slots=True, eq=False)
class ReadTouchedBatches(Read):
    """Answer: the frames of the batches that this execution opened."""


@dataclass(frozen=True, slots=True)
class Settle:
    """Keep the result of an at_most_once call or, with None, take back a mark that has none."""

    key: str
    result: bytes | None


@dataclass(frozen=True, slots=True)
class Background:
    """Make an execution for a background batch."""

    id: str
    circuit_id: str
    input: bytes  # JSON text
    plan: Plan
