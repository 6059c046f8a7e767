"""Shows that this process lives, and hears the others, on a thread that no function can block."""

import asyncio
import math
import selectors
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from time import monotonic

import psycopg
from psycopg.sql import Identifier

from latchwork.cluster import workers
from latchwork.cluster.jobs import Jobs
from latchwork.cluster.postgres.database import PostgresDatabase
from latchwork.cluster.postgres.journal import RECONNECT_SECONDS
from latchwork.cluster.postgres.session import PostgresSession
from latchwork.errors import JournalError

ANYTHING = "*"


class Heartbeat:
    def __init__(
        self,
        database: PostgresDatabase,
        topics: Mapping[str, str],
        on_news: Callable[[set[str]], None],
    ) -> None:
        """`on_news` is called on the loop with what was heard of, or with ANYTHING.

        `topics` says what Procrastinate's channels are about. On the others, the payload does.
        """
        self._topics = topics
        self._database = database
        self._on_news = on_news
        self._loop = asyncio.get_running_loop()
        self._interval = min(1.0, database.takeover_seconds / 6)
        self._outage = database.takeover_seconds / 2
        self._last_beat = monotonic()
        self._judges_from = math.inf
        self._stopping = threading.Event()
        self._bell, self._ear = socket.socketpair()
        self._thread = threading.Thread(target=self._live, name="heartbeat", daemon=True)
        self._thread.start()

    @property
    def may_judge(self) -> bool:
        """Others' silence means nothing until they have had time to come back from an outage."""
        return self._judges_from <= monotonic() < self._last_beat + self._outage

    def stop(self) -> None:
        self._stopping.set()
        self._bell.close()
        self._thread.join(timeout=1)  # It may be waiting for a server that does not answer.

    def _live(self) -> None:
        settling = workers.GONE_SECONDS
        with self._ear:
            while not self._stopping.is_set():
                began = monotonic()
                with suppress(JournalError, psycopg.Error), closing(self._connect()) as session:
                    self._last_beat = monotonic()
                    self._judges_from = self._last_beat + settling
                    self._keep_up(session)
                self._judges_from, settling = math.inf, self._outage
                self._stopping.wait(began + RECONNECT_SECONDS - monotonic())

    def _connect(self) -> PostgresSession:
        session = self._database.connect()
        channels = (*self._topics, workers.EVERYONE, workers.channel_of(self._database.owner))
        listen = "".join(f"LISTEN {Identifier(it).as_string()};" for it in channels)
        session.script(f"SET synchronous_commit = off; {listen}")
        return session

    def _keep_up(self, session: PostgresSession) -> None:
        news, next_beat = {ANYTHING}, 0.0  # Nobody was listening until now.
        with selectors.DefaultSelector() as selector:
            selector.register(session.libpq.socket, selectors.EVENT_READ)
            selector.register(self._ear, selectors.EVENT_READ)
            while not self._stopping.is_set():
                if monotonic() >= next_beat:
                    self._beat(session)
                    next_beat = monotonic() + self._interval
                session.libpq.consume_input()
                while (heard := session.libpq.notifies()) is not None:
                    news.add(self._topics.get(heard.relname.decode(), heard.extra.decode()))
                if news:
                    with suppress(RuntimeError):  # The loop was closed under us.
                        self._loop.call_soon_threadsafe(self._on_news, news)
                    news = set()
                selector.select(next_beat - monotonic())

    def _beat(self, session: PostgresSession) -> None:
        if (worker_id := workers.number_of(session, self._database.owner)) is not None:
            Jobs(session).beat(worker_id)
        if monotonic() - self._last_beat > self._outage:
            self._judges_from = monotonic() + self._outage
        self._last_beat = monotonic()
        if self.may_judge:
            workers.cut_off_the_silent(session)
