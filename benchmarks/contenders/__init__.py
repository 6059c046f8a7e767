"""Who is measured. Each module is imported only by the process that runs it."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Literal

from benchmarks.calls import Ready, Setting


@dataclass(frozen=True)
class Contender:
    title: str
    role: Literal["subject", "peer", "floor"]
    module: str
    packages: tuple[str, ...]  # Those whose versions are reported. The first is also its import.
    durability: str

    @property
    def installed(self) -> bool:
        return not self.packages or find_spec(self.packages[0]) is not None

    def prepare(self, setting: Setting) -> AbstractAsyncContextManager[Ready]:
        module = import_module(f"{__name__}.{self.module}")
        opening: AbstractAsyncContextManager[Ready] = module.prepare(setting)
        return opening


CONTENDERS = {
    "latchwork": Contender(
        "Latchwork",
        "subject",
        "circuits",
        ("latchwork",),
        "its defaults: SQLite in WAL mode, synchronous=FULL. A result is flushed before whatever "
        "follows it starts.",
    ),
    "langgraph": Contender(
        "LangGraph",
        "peer",
        "graphs",
        ("langgraph", "langgraph-checkpoint-sqlite"),
        "its SQLite checkpointer: WAL mode, synchronous=FULL. With durability=async, its default, "
        "the next step starts before the last is flushed; with sync it waits. The faster one "
        "counts. `exit` saves nothing on the way, so it is left out.",
    ),
    "dbos": Contender(
        "DBOS",
        "peer",
        "workflows",
        ("dbos",),
        "SQLite, switched to WAL mode, synchronous=FULL. A step is flushed before it returns. "
        "Its pool has 2 connections. Its blocking steps in a batch run one at a time.",
    ),
    "anyio": Contender("bare anyio pool", "floor", "pool", ("anyio",), "records nothing."),
    "sqlite": Contender(
        "raw SQLite",
        "floor",
        "group_commits",
        (),
        "WAL mode, synchronous=FULL. One small row for each call, and one commit for each wave.",
    ),
    "aiohttp": Contender("bare aiohttp", "floor", "posts", ("aiohttp",), "records nothing."),
}
