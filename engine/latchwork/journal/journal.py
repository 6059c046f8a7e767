"""The journal as the event loop uses it: writes share commits, and reads run beside them."""

import asyncio
import threading
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeAlias, TypeVar

from anyio import CapacityLimiter, to_thread
from msgspec import DecodeError

from latchwork.errors import JournalError, damaged
from latchwork.journal.database import Database, Session
from latchwork.journal.schema import migrate
from latchwork_bindings.clock import Clock

T = TypeVar("T")
_Write: TypeAlias = tuple[Callable[[Session], Any], asyncio.Future[Any]]
_READERS = 4


class Journal:
    def __init__(self, database: Database, clock: Clock) -> None:
        try:
            migrate(database)
        except BaseException:
            database.close()
            raise
        self.database = database
        self.commits = 0
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._readers = CapacityLimiter(_READERS)
        self._waiting: list[_Write] = []
        self._in_progress = False
        self._closed = False
        self._to_writer: SimpleQueue[list[_Write] | None] = SimpleQueue()
        self._writer = threading.Thread(target=self._write_forever, name="journal", daemon=True)
        self._writer.start()

    def write(self, work: Callable[[Session], T]) -> asyncio.Future[T]:
        """Runs `work` in a transaction that it shares with whatever else is ready.

        It runs on another thread, and again if a transaction is rolled back, so it must change
        nothing but the database. Cancelling the future does not stop it.
        """
        if self._closed:
            raise JournalError("The engine is closed.")
        future: asyncio.Future[T] = self._loop.create_future()
        self._waiting.append((work, future))
        if not self._in_progress:
            self._in_progress = True
            self._clock.busy += 1
            self._loop.call_soon(self._hand_over)
        return future

    async def read(self, work: Callable[[Session], T]) -> T:
        """Runs `work` on a snapshot, in a thread."""
        if self._closed:
            raise JournalError("The engine is closed.")
        self._clock.busy += 1
        try:
            return await to_thread.run_sync(self.read_now, work, limiter=self._readers)
        finally:
            self._clock.busy -= 1

    def read_now(self, work: Callable[[Session], T]) -> T:
        try:
            with self.database.reading() as session:
                return work(session)
        except (DecodeError, zlib.error) as error:
            raise damaged(f"a record cannot be read ({error})") from error

    def transact(self, works: Sequence[Callable[[Session], Any]]) -> list[Any]:
        """One transaction, on the writer's thread."""
        with self.database.writing() as session:
            return [work(session) for work in works]

    async def close(self) -> None:
        if self._closed:
            return
        if self._in_progress:
            with suppress(JournalError):
                await self.write(lambda _: None)
        self._closed = True
        self._to_writer.put(None)
        self._writer.join()
        self.database.close()

    def _hand_over(self) -> None:
        writes, self._waiting = self._waiting, []
        self._to_writer.put(writes)

    def _write_forever(self) -> None:
        while (writes := self._to_writer.get()) is not None:
            outcomes = self._commit([work for work, _ in writes])
            with suppress(RuntimeError):  # The loop was closed under us.
                self._loop.call_soon_threadsafe(self._deliver, writes, outcomes)
            del writes, outcomes

    def _commit(self, works: list[Callable[[Session], Any]]) -> list[tuple[Any, Exception | None]]:
        try:
            outcomes: list[tuple[Any, Exception | None]] = [(r, None) for r in self.transact(works)]
        except Exception as error:
            if len(works) == 1:
                return [(None, error)]
            # One's failure is not the others'.
            return [outcome for work in works for outcome in self._commit([work])]
        self.commits += 1
        return outcomes

    def _deliver(self, writes: list[_Write], outcomes: list[tuple[Any, Exception | None]]) -> None:
        for (_, future), (result, error) in zip(writes, outcomes, strict=True):
            if future.cancelled():
                continue
            if error is None:
                future.set_result(result)
            else:
                future.set_exception(error)
        if self._waiting:
            self._hand_over()
        else:
            self._in_progress = False
            self._clock.busy -= 1
