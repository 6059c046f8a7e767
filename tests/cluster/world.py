"""Several engines on one journal in this process, and a way to wait for what only a query shows."""

import asyncio
from contextlib import AsyncExitStack, contextmanager

from latchwork import Engine


async def until(condition):
    """Gives the first answer of the function, async or not, that is true."""
    while True:
        answer = condition()
        if answer := await answer if asyncio.iscoroutine(answer) else answer:
            return answer
        await asyncio.sleep(0.02)


def administer(url, sql):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


async def query(engine, sql, *parameters):
    return await engine.journal.read(lambda session: session.rows(sql, parameters))


async def is_empty(engine, table):
    return not await query(engine, f"SELECT 1 FROM {table} LIMIT 1")


async def jobs_are_done(engine):
    """Those that stand for work. Each process also has one that stands for itself."""
    await until(lambda: is_empty(engine, "procrastinate_jobs WHERE task_name ~ 'drive|call'"))


@contextmanager
def transaction(engine):
    """Of a connection of its own. It commits at the end of the block."""
    session = engine.journal.database.connect()
    try:
        session.script("BEGIN")
        yield session
        session.script("COMMIT")
    finally:
        session.close()


def owner_of(engine):
    return engine.journal.database.owner


class Cluster(AsyncExitStack):
    """Set `circuits` and `settings`, then add engines. Each has functions of its own."""

    def __init__(self, url):
        super().__init__()
        self.url = url
        self.circuits = {}
        self.settings = {}

    async def client(self, clock=None, **functions):
        engine = Engine(
            self.circuits, functions, journal=self.url, settings=self.settings, clock=clock
        )
        engine.grace = 0  # A call that a test holds would never end in any grace period.
        return await self.enter_async_context(engine)

    async def worker(self, queues=None, concurrency=20, **functions):
        engine = await self.client(**functions)
        await engine.take_up_work(queues=queues, concurrency=concurrency)
        return engine
