"""What one process is asked to do, the answer that it must give, and what it reports."""

from dataclasses import dataclass
from typing import Literal

DEGREE = 100
NAP_SECONDS = 0.05
CALLS_PER_EXECUTION = 3


class RunFailed(Exception):
    """A run crashed, took too long or gave a wrong result, so it has no figures."""


@dataclass(frozen=True)
class Job:
    """Every call takes {"n": n} and gives n + 1, so an answer shows that each one was made.

    batch       one execution makes `size` calls, DEGREE at a time
    file        the same, with items that are read from a file and have keys
    resume      the same, in a process that takes over from one that was killed half-way
    sequence    one execution makes `size` calls, each on the result of the last
    executions  `size` executions at once, each a sequence of CALLS_PER_EXECUTION
    start       a sequence, timed from the start of the process
    """

    contender: str
    shape: Literal["batch", "file", "resume", "sequence", "executions", "start"]
    size: int
    call: Literal["async", "nap", "blocking", "webhook"] = "async"
    durability: Literal["async", "sync"] | None = None  # LangGraph's setting of that name.
    field_bytes: int = 0  # A field of the input that no call uses.
    used_journal: bool = False  # An earlier process has created the journal.

    @property
    def calls(self) -> int:
        return self.size * (CALLS_PER_EXECUTION if self.shape == "executions" else 1)

    def expected(self) -> list[int]:
        match self.shape:
            case "batch":
                return [n + 1 for n in range(self.size)]
            case "executions":
                return [n + CALLS_PER_EXECUTION for n in range(self.size)]
            case _:
                return [self.size]

    def check(self, answer: list[int], calls: int) -> None:
        expected = self.expected()
        if len(answer) != len(expected):
            raise RunFailed(f"It gave {len(answer):,} results, not {len(expected):,}.")
        for index, (given, right) in enumerate(zip(answer, expected, strict=True)):
            if given != right:
                raise RunFailed(f"Result {index} is {given!r}, not {right}.")
        fewest = most = self.calls
        if self.shape == "resume":
            fewest = self.size - self.calls_before_kill
            most = fewest + DEGREE
        if self.call != "webhook" and not fewest <= calls <= most:
            allowed = f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"
            raise RunFailed(f"It made {calls:,} calls, not {allowed}.")

    @property
    def calls_before_kill(self) -> int:
        return self.size // 2


@dataclass(frozen=True)
class Sample:
    seconds: float
    cpu_seconds: float  # Of all threads. The webhook server's is not counted.
    commits: float
    peak_bytes: float
    journal_bytes: float  # Once it is closed.
