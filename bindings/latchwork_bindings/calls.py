"""What the engine hands to a binding, and what comes back when a call fails."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Scope


class Call(Protocol):
    """One attempt at a function, a webhook or a source. Properties are computed when read."""

    @property
    def payload(self) -> bytes:
        """JSON text, so that each reader decodes a copy of its own."""

    @property
    def idempotency_key(self) -> str: ...

    @property
    def attempt(self) -> int: ...

    @property
    def execution_id(self) -> str: ...

    @property
    def item_index(self) -> int | None: ...

    @property
    def scope(self) -> Scope:
        """Gives `$$` to a webhook's fields. It holds no secrets."""

    @property
    def before_send(self) -> Callable[[], Awaitable[None]] | None:
        """Awaited once, after the limits are won and just before the call first leaves.

        Whatever it raises must pass through the binding unchanged.
        """

    def log(self, message: str) -> None:
        """Adds a line to the execution's history. Safe from any thread."""


class OutcomeLost(StateError):
    """The call left, and may have had its effect: a timeout, a dropped connection, a 502 or 504.

    It carries the error of an ordinary call. The engine turns it into OUTCOME_UNKNOWN for one that
    is `at_most_once`.
    """


class UnusableResult(StateError):
    """The call had its effect, but what came back cannot be kept: not JSON, or past a limit."""
