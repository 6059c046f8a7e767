"""The tables that a cluster needs beside the journal's and Procrastinate's."""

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
MIGRATIONS = {"cluster 1": _FIRST}
