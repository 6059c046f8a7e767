"""Latchwork runs circuits: durable JSON state machines built around batches."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from latchwork.blocking import run
    from latchwork.engine import Engine
    from latchwork.errors import (
        Conflict,
        Forbidden,
        JournalError,
        LatchworkError,
        NotFound,
        Refused,
    )
    from latchwork.records import Execution, Item
    from latchwork.repair.plan import RetryPlan
    from latchwork.schedules.controls import Schedules
    from latchwork_bindings.functions import Context, Failure, function

__all__ = [
    "Conflict",
    "Context",
    "Engine",
    "Execution",
    "Failure",
    "Forbidden",
    "Item",
    "JournalError",
    "LatchworkError",
    "NotFound",
    "Refused",
    "RetryPlan",
    "Schedules",
    "function",
    "run",
]

# Names are imported on first use, so that `--help` and worker processes do not load the engine.
_HOMES = {
    "latchwork.blocking": ("run",),
    "latchwork.engine": ("Engine",),
    "latchwork.errors": (
        "Conflict",
        "Forbidden",
        "JournalError",
        "LatchworkError",
        "NotFound",
        "Refused",
    ),
    "latchwork.repair.plan": ("RetryPlan",),
    "latchwork.schedules.controls": ("Schedules",),
    "latchwork.records": ("Execution", "Item"),
    "latchwork_bindings.functions": ("Context", "Failure", "function"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(home), name)
        if name == "__version__":
            return import_module("importlib.metadata").version("latchwork")
        raise AttributeError(f"module 'latchwork' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
