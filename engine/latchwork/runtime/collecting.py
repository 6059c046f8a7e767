"""Reads a batch's collection or source into the journal, a page at a time."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from functools import partial
from typing import Protocol

from latchwork.journal import frames
from latchwork.journal.database import Row
from latchwork.journal.journal import Journal
from latchwork.machine.addresses import below
from latchwork.machine.intake import Intake, twin_keys
from latchwork.machine.requests import Collect
from latchwork.runtime.attempts import Attempt, Host
from latchwork_bindings.clock import Clock
from latchwork_bindings.outside import Outside
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import FileSource, FunctionSource, Json

_PAGE = 1000


class Collector(Host, Protocol):
    def drop_entries(self, batch: str) -> None: ...

    def add_entries(self, rows: Sequence[Row]) -> asyncio.Future[None]:
        """The future ends once they are committed."""


async def collect(
    host: Collector, request: Collect, outside: Outside, journal: Journal, clock: Clock
) -> int | StateError:
    clock.busy += 1
    try:
        return await _collect(host, request, outside, journal)
    except StateError as error:
        return error
    finally:
        clock.busy -= 1


async def _collect(host: Collector, request: Collect, outside: Outside, journal: Journal) -> int:
    batch, state, setting = request.frame, request.state, host.machine.setting
    intake = Intake(host.machine, batch, state)
    place = (batch.level + 1, setting.generation)
    saved: asyncio.Future[None] | None = None

    async def save(entries: list[tuple[int, bytes | None, bytes | None, bytes]]) -> None:
        nonlocal saved
        rows = [(setting.chain, below(batch.address, e[0]), *place, *e[1:]) for e in entries]
        # One page is made while the one before is written, and no more are held.
        if saved is not None:
            await asyncio.shield(saved)
        saved = host.add_entries(rows)

    host.drop_entries(batch.address)  # A crash may have cut an earlier reading short.
    async with aclosing(_pages(host, intake, request, outside)) as pages:
        async for page in pages:
            await save(intake.take(page))
            # A file is still read to its end, since a bad row anywhere refuses it.
            if intake.full and not isinstance(state.source, FileSource):
                break
    if rest := intake.rest():
        await save(rest)
    if state.key is not None and saved is not None:
        await asyncio.shield(saved)
        look = partial(frames.first_twins, chain=setting.chain, batch=batch.address)
        if (twins := await journal.read(look)) is not None:
            raise twin_keys(*twins)
    return intake.total


def _pages(
    host: Host, intake: Intake, request: Collect, outside: Outside
) -> AsyncGenerator[list[Json], None]:
    match source := request.state.source:
        case FileSource():
            return outside.read_file(intake.file(source), source.options)
        case FunctionSource():
            attempt = Attempt(host, intake.holder, intake.payload(source))
            return outside.read_function(source.function_id, attempt)
    return _slices(intake.collection())


async def _slices(items: list[Json]) -> AsyncGenerator[list[Json], None]:
    for start in range(0, len(items), _PAGE):
        yield items[start : start + _PAGE]
