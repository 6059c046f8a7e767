"""What the callers of one engine share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from latchwork_bindings.clock import Clock
from latchwork_bindings.deadlines import Deadlines
from latchwork_bindings.limits import Limits
from latchwork_bindings.settings import Settings
from latchwork_bindings.threads import Threads


@dataclass(frozen=True, slots=True)
class StandIns:
    """A test's own functions, which answer in place of the real targets."""

    webhooks: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    # None outside a test. In a test, a channel without a stand-in must be on loopback.
    channels: Mapping[str, Callable[..., Any]] | None = None


@dataclass(frozen=True, slots=True)
class Facilities:
    clock: Clock
    limits: Limits
    settings: Settings
    project_dir: Path
    stand_ins: StandIns
    deadlines: Deadlines = field(default_factory=Deadlines)
    threads: Threads = field(default_factory=Threads)
