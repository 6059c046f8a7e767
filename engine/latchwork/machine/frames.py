"""Frames: positions in a circuit, as data.

They are stored as arrays, so the order of their fields is part of the journal's format.
Every `bytes` field is a packed value (see `packing`).
"""

from hashlib import blake2b
from typing import Literal, TypeAlias

from msgspec import Struct

FrameStatus: TypeAlias = Literal[
    "running", "waiting", "success", "partial", "failure", "aborted", "reverted"
]
SUCCEEDED = ("success", "partial")


class ItemRef(Struct, array_like=True, frozen=True, gc=False):
    """The nearest item around a frame."""

    address: str
    index: int
    key: bytes | None  # JSON text


class Frame(Struct, array_like=True, omit_defaults=True, gc=False):
    address: str
    parent: str | None
    level: int  # How many frames stand above it.
    seed: str  # The source of its idempotency keys, uuids and jitter.
    circuit: str
    state: str
    depth: int  # How many circuits stand above it.
    item: ItemRef | None
    data: bytes  # The whole input of its state.
    entered_at: float = 0
    status: FrameStatus = "running"
    generation: int = 0  # Which execution of the retry chain last opened it.
    ended_at: float | None = None
    output: bytes | None = None
    error: bytes | None = None
    done: bool = False  # It reached its end.
    flaws: int = 0  # Ended children in which some item did not succeed.
    deadline: float | None = None
    mend_only: bool = False  # Reopened for the items inside it; its own path stays as it ended.

    @property
    def flawed(self) -> bool:
        return self.flaws > 0


class Anchor(Struct, array_like=True, frozen=True, gc=False):
    """The visit at which a path resumes if it ends in a `failure` state."""

    state: str
    lap: int
    data: bytes
    entered_at: float
    attempt: int
    child: str | None
    result: bytes | None
    handled: bool


class PathFrame(Frame, tag=0):
    """Walks from state to state. An item's frame has one state: the batch's bind, or its undo."""

    role: Literal["circuit", "path", "item", "undo", "background"] = "circuit"
    input: bytes = b""
    phase: Literal["unprepared", "enter", "work", "wait", "delay", "gave_up"] = "enter"
    attempt: int = 0
    transitions: int = 0
    lap: int = 0  # How often it has stepped back. With the state, this names a visit.
    child: str | None = None
    first_state: str = ""
    wake_at: float | None = None
    retries: dict[int, int] | None = None  # By handler, for this visit.
    result: bytes | None = None  # What the work gave, if the data flow after it has yet to succeed.
    supplied: bool = False  # That result came from a person.
    anchor: Anchor | None = None
    rewound: bool = False  # It went back to its anchor, so later visits may have children already.
    corrections: dict[str, int] | None = None  # By visit.
    mending: str | None = None  # Its flawed children from this address on are being repaired.
    redo: bool = False  # An undo after which the item runs again.
    timed_by: str | None = None  # The calling state, if the deadline is that state's.

    @property
    def visit(self) -> str:
        return f"{self.lap}/{'undo' if self.role == 'undo' else ''}/{self.state}"

    def derive(self, purpose: str) -> bytes:
        """Sixteen bytes that belong to this visit, and are the same after any crash or retry."""
        return _digest(f"{purpose}/{self.seed}/{self.visit}")

    @property
    def idempotency_key(self) -> str:
        corrections = self.corrections.get(self.visit, 0) if self.corrections else 0
        return as_uuid(self.derive(f"call{corrections}"))


class ParallelFrame(Frame, tag=1):
    """One visit to a parallel state."""

    phase: Literal["begin", "rejoin", "run"] = "begin"


class BatchFrame(Frame, tag=2):
    """One visit to a batch state. Its `output` is its report, even when it failed."""

    phase: Literal["collect", "run", "undo", "report"] = "collect"
    degree: int = 1
    total: int = 0
    succeeded: int = 0
    failed: int = 0
    reverted: int = 0
    running: int = 0
    # A sweep goes over the items once, and starts those that need it. Each retry is a new sweep.
    cursor: int = 0
    swept_before: bool = False
    wave_room: int = 0
    sweep_failures: int = 0
    error_type: str | None = None  # The one that the failed items share.
    block_end: int = 0
    block_failed: bool = False
    undo_below: int = 0
    settled: int = 0  # The end of the last block that ever ran to its close.
    inherited: bool = False  # It began in an earlier execution, so a choice of items applies.

    @property
    def flawed(self) -> bool:
        return self.flaws > 0 or self.succeeded < self.total


AnyFrame: TypeAlias = PathFrame | ParallelFrame | BatchFrame


class Entry(Struct, gc=False):
    """One iteration of a batch, as it was collected, and its frame if it ever started."""

    index: int
    key: bytes | None
    value: bytes  # {variable: item}
    frame: PathFrame | None = None


class Plan(Struct, omit_defaults=True, frozen=True):
    """What an execution is to do, beyond running its circuit from the start."""

    # A background batch begins at its state, and keeps its surroundings.
    background_state: str | None = None
    depth: int = 0
    item: ItemRef | None = None
    # The rest is a person's retry.
    edition: int = 0  # How often the chain's definitions were changed.
    mends: bool = False  # Whether it also repairs items of batches that have ended.
    chosen: frozenset[str] | None = None
    resend_states: frozenset[str] = frozenset()
    target: str | None = None  # The frame that the patch or result is for.
    patch: bytes | None = None  # JSON text, like the result.
    result: bytes | None = None


def _digest(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=16).digest()


def as_uuid(raw: bytes) -> str:
    """Some services accept only a version 4 UUID as a key."""
    text = raw.hex()
    variant = "89ab"[raw[8] & 3]
    return f"{text[:8]}-{text[8:12]}-4{text[13:16]}-{variant}{text[17:20]}-{text[20:]}"


def is_within(address: str, item: ItemRef | None) -> bool:
    """The item around a background batch is another execution's, and does not count."""
    return item is not None and address.startswith(item.address)


def is_inside_item(frame: Frame) -> bool:
    return is_within(frame.address, frame.item)


def is_item(frame: Frame) -> bool:
    return frame.item is not None and frame.item.address == frame.address
