"""What PostgreSQL holds beside the journal's own tables: Procrastinate's, and those of the cluster.

All of it lies in one schema, apart from whatever else uses the database, Procrastinate included.
"""

from pathlib import Path

from procrastinate.schema import SchemaManager

from latchwork.cluster.session import SCHEMA, PostgresSession
from latchwork.errors import JournalError

_FIRST = """
-- The last transaction of each process, by which it finds out whether a commit went through.
CREATE TABLE writers (
    owner TEXT PRIMARY KEY,
    sequence BIGINT NOT NULL,
    written_at TIMESTAMPTZ NOT NULL DEFAULT now()
) WITH (fillfactor = 10);

-- Each process that drives or calls anything. `queues` are those from which it takes jobs.
CREATE TABLE workers (
    owner TEXT PRIMARY KEY,
    worker_id BIGINT NOT NULL UNIQUE REFERENCES procrastinate_workers ON DELETE CASCADE,
    queues TEXT[] NOT NULL,
    takeover_seconds DOUBLE PRECISION NOT NULL
);

-- A call of a queued function. `may_be_sent` is set once an at_most_once call has its mark.
CREATE TABLE calls (
    job_id BIGINT PRIMARY KEY REFERENCES procrastinate_jobs ON DELETE CASCADE,
    caller TEXT NOT NULL,
    execution_id TEXT COLLATE "C" NOT NULL,
    queue TEXT NOT NULL,
    may_be_sent BOOLEAN NOT NULL DEFAULT false,
    body BYTEA NOT NULL
);

-- What the two ends of such a call tell each other.
CREATE TABLE inbox (
    recipient TEXT NOT NULL,
    number BIGINT GENERATED ALWAYS AS IDENTITY,
    body BYTEA NOT NULL,
    PRIMARY KEY (recipient, number)
);

-- When a function or webhook may next be called, by its rate and after a 429.
CREATE TABLE rates (target TEXT PRIMARY KEY, next_start DOUBLE PRECISION NOT NULL);
CREATE TABLE pauses (target TEXT PRIMARY KEY, until DOUBLE PRECISION NOT NULL);

-- How much of a target's concurrency each process holds, and since when it has waited for more.
CREATE TABLE places (
    target TEXT NOT NULL,
    owner TEXT NOT NULL REFERENCES workers ON DELETE CASCADE,
    held INTEGER NOT NULL,
    waiting_since DOUBLE PRECISION,
    asked_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (target, owner)
);
"""
# A released one is never edited.
_MIGRATIONS = {"cluster 1": _FIRST}


def migrate(session: PostgresSession, journal_name: str) -> None:
    theirs = sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))
    known = {*_MIGRATIONS, *(f"procrastinate {path.stem}" for path in theirs)}
    if _applied(session, known, journal_name) == known:
        return
    session.script("BEGIN")
    session.lock("migration")
    applied = _applied(session, known, journal_name)
    if not applied:
        _begin(session, journal_name)
    for path in theirs if applied else ():
        if f"procrastinate {path.stem}" not in applied:
            session.script(path.read_text(encoding="utf-8"))
    for name, script in _MIGRATIONS.items():
        if name not in applied:
            session.script(script)
    session.insert("cluster_migrations (name)", [(name,) for name in known - applied])
    session.script("COMMIT")


def tables_of(session: PostgresSession) -> set[str]:
    sql = "SELECT tablename::text FROM pg_tables WHERE schemaname = ?"
    return {name for (name,) in session.rows(sql, [SCHEMA])}


def _applied(session: PostgresSession, known: set[str], journal_name: str) -> set[str]:
    if "cluster_migrations" not in tables_of(session):
        return set()
    # Named in full, since the search path can be slow to notice a schema that another just made.
    applied = {name for (name,) in session.rows(f"SELECT name FROM {SCHEMA}.cluster_migrations")}
    if newer := applied - known:
        raise JournalError(
            f"The journal {journal_name} has the migration {max(newer)!r}, which is newer than"
            " what is installed here. Upgrade Latchwork and Procrastinate to open it."
        )
    return applied


def _begin(session: PostgresSession, journal_name: str) -> None:
    [(encoding,)] = session.rows("SELECT current_setting('server_encoding')")
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise JournalError(
            f"The database {journal_name} has the encoding {encoding}, which cannot hold all text."
            " Make one with ENCODING 'UTF8'."
        )
    if tables_of(session):
        raise JournalError(
            f"The schema {SCHEMA} of {journal_name} holds some other program's tables."
        )
    # IF NOT EXISTS would need the right to make schemas, even where one was made for this role.
    if not session.rows("SELECT 1 FROM pg_namespace WHERE nspname = ?", [SCHEMA]):
        session.script(f"CREATE SCHEMA {SCHEMA}")
    session.script(SchemaManager.get_schema())
    session.script("CREATE TABLE cluster_migrations (name TEXT PRIMARY KEY)")
