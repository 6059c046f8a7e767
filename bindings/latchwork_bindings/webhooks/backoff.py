"""Holds back all the callers of a service that says it is busy, and lets them return gently."""

import asyncio

from latchwork_bindings.clock import Clock
from latchwork_circuits.errors import StateError

# A service is no longer waited for once it has refused everything for this many seconds, and has
# done so again after two pauses.
PATIENCE = 180.0
LEAST_PAUSES = 2
# A refusal that comes this long after the last pause ended begins a new count.
FORGOTTEN_AFTER = 90.0
LONGEST_PAUSE = 600.0
LONGEST_GUESS = 60.0
# After a pause, starts are this many seconds apart. The gap shrinks with each, and is gone after
# about a second.
FIRST_GAP = 0.05
GAP_FACTOR = 0.95
LAST_GAP = 0.001


class Backoff:
    def __init__(self, clock: Clock, subject: str) -> None:
        self.pauses = 0  # How many there have ever been.
        self._clock = clock
        self._subject = subject
        self._turnstile = asyncio.Lock()
        self._paused_until = 0.0
        self._next_start = 0.0
        self._gap = 0.0
        self._status = 0
        self._refused_since: float | None = None
        self._pauses_in_a_row = 0
        self.has_given_up = False

    def is_over(self) -> bool:
        return (
            not self._turnstile.locked()
            and self._clock.now() > self._paused_until + FORGOTTEN_AFTER
        )

    def refused(self, status: int, asked: float | None) -> float:
        """Notes a busy answer, and gives the length of the pause from now."""
        now = self._clock.now()
        if now > self._paused_until + FORGOTTEN_AFTER:
            self.answered()
        if self._refused_since is None:
            self._refused_since = now
        if now >= self._paused_until:  # The requests that were in flight share one pause.
            self._pauses_in_a_row += 1
        guess = min(2.0 ** min(self._pauses_in_a_row - 1, 10), LONGEST_GUESS)
        # A service that keeps asking for no wait at all would otherwise be asked without end.
        seconds = guess if asked is None else min(max(asked, guess / 8), LONGEST_PAUSE)
        self.pauses += 1
        self.has_given_up = (
            now - self._refused_since >= PATIENCE and self._pauses_in_a_row > LEAST_PAUSES
        )
        self._paused_until = max(self._paused_until, now + seconds)
        self._status, self._gap = status, FIRST_GAP
        return seconds

    def answered(self) -> None:
        self._refused_since, self._pauses_in_a_row, self.has_given_up = None, 0, False

    async def wait_turn(self) -> None:
        if not self._gap and not self._turnstile.locked():
            return
        async with self._turnstile:
            while (moment := max(self._paused_until, self._next_start)) > self._clock.now():
                self.check_patience()
                await self._clock.sleep_until(moment)
            self._next_start = self._clock.now() + self._gap
            self._gap = self._gap * GAP_FACTOR if self._gap > LAST_GAP else 0.0

    def check_patience(self) -> None:
        """Raises StateError during a pause that is no longer waited out."""
        left = self._paused_until - self._clock.now()
        if self.has_given_up and left > 0:
            message = (
                f"{self._subject} has answered nothing but {self._status} for minutes, "
                "so this request was not sent."
            )
            extra = {"retry_after": round(left, 3), "stops_batch": True}
            raise StateError("execution_failure", str(self._status), message, "", **extra)
