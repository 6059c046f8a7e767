"""What format 3 changes in the tables of executions, frames and items."""

import os

from latchwork.journal.database import Session
from latchwork.journal.migrations.steps import Step

_TABLES = """
ALTER TABLE executions RENAME COLUMN aborting TO unread;
ALTER TABLE executions ADD COLUMN halt TEXT;
ALTER TABLE executions ADD COLUMN pause_after BIGINT;
ALTER TABLE executions ADD COLUMN family {name} NOT NULL DEFAULT '';
ALTER TABLE executions ADD COLUMN follows {name};
ALTER TABLE executions ADD COLUMN started_by TEXT;
ALTER TABLE executions ADD COLUMN note TEXT;
ALTER TABLE executions ADD COLUMN is_test INTEGER NOT NULL DEFAULT 0;
ALTER TABLE executions ADD COLUMN made_calls INTEGER NOT NULL DEFAULT 0;
ALTER TABLE executions ADD COLUMN reached_end INTEGER NOT NULL DEFAULT 0;
ALTER TABLE executions ADD COLUMN is_open INTEGER NOT NULL DEFAULT 0;
ALTER TABLE executions ADD COLUMN previous {bytes};
CREATE INDEX executions_open ON executions (is_open, number) WHERE is_open = 1;
CREATE INDEX executions_that_follow ON executions (follows) WHERE follows IS NOT NULL;

UPDATE executions SET halt = 'abort' WHERE unread = 1 AND ended_at IS NULL;
-- Format 2 did not record whether a call was made, so every key stays used.
UPDATE executions SET unread = 0, made_calls = 1, family = chain;
UPDATE executions SET is_test = 1 WHERE chain IN (SELECT id FROM executions WHERE origin = 'draft');
UPDATE executions SET reached_end = 1 WHERE status IN ('success', 'partial') AND NOT EXISTS (
    SELECT 1 FROM executions e WHERE e.chain = executions.chain
    AND e.generation < executions.generation AND e.status = 'partial');

-- `marks` has a digest of each part of what the execution was given.
ALTER TABLE execution_keys ADD COLUMN marks {bytes};
CREATE TABLE test_keys (
    circuit_id TEXT NOT NULL,
    key TEXT NOT NULL,
    chain {name} NOT NULL UNIQUE,
    PRIMARY KEY (circuit_id, key, chain)
);
INSERT INTO test_keys SELECT circuit_id, key, id FROM executions
    WHERE origin = 'draft' AND key IS NOT NULL;
DELETE FROM execution_keys WHERE execution_id IN (SELECT chain FROM test_keys);

-- The files that a chain with a key has read, itself or in its background batches.
CREATE TABLE source_files (
    chain {name} NOT NULL,
    path TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (chain, path)
);

-- `file` is a digest of the path, which is in `written_as` once the batch has written it.
CREATE TABLE result_files (
    chain {name} NOT NULL,
    file {name} NOT NULL,
    batch {name} NOT NULL,
    written_as TEXT,
    PRIMARY KEY (chain, file)
);

-- The `$$.previous` of a circuit whose last execution was pruned.
CREATE TABLE pruned_ends (
    circuit_id TEXT PRIMARY KEY,
    begun_at {time} NOT NULL,
    body {bytes} NOT NULL
);

-- The state and the code of an item that did not succeed, as JSON text.
ALTER TABLE frames ADD COLUMN failed_at {bytes};
ALTER TABLE frames ADD COLUMN error_code {bytes};
ALTER TABLE old_frames ADD COLUMN failed_at {bytes};
ALTER TABLE old_frames ADD COLUMN error_code {bytes};
CREATE INDEX old_frames_of_batches ON old_frames (chain, kind, address) WHERE kind = 'batch';
CREATE INDEX old_frames_unsuccessful ON old_frames (chain, status, address)
    WHERE status <> 'success';

CREATE TABLE entry_pages (
    chain {name} NOT NULL,
    batch {name} NOT NULL,
    first_index BIGINT NOT NULL,
    size INTEGER NOT NULL,
    keys {bytes},
    body {bytes} NOT NULL,
    PRIMARY KEY (chain, batch, first_index)
);

CREATE TABLE item_keys (
    chain {name} NOT NULL,
    key_text {bytes} NOT NULL,
    batch {name} NOT NULL,
    item_index BIGINT NOT NULL,
    PRIMARY KEY (chain, key_text, batch)
) {clustered};

-- What one commit recorded of the plain items in one span of a batch.
CREATE TABLE item_progress (
    chain {name} NOT NULL,
    batch {name} NOT NULL,
    span BIGINT NOT NULL,
    generation INTEGER NOT NULL,
    position BIGINT NOT NULL,
    body {bytes} NOT NULL,
    PRIMARY KEY (chain, batch, span, generation, position)
) {clustered};

-- A call is in doubt from one generation until another. `result` is one that came late.
CREATE TABLE doubts (
    chain {name} NOT NULL,
    key {name} NOT NULL,
    item {name} NOT NULL,
    opened_in INTEGER NOT NULL,
    closed_in INTEGER,
    address {name} NOT NULL,
    state {bytes} NOT NULL,
    at_most_once INTEGER NOT NULL,
    result {bytes},
    PRIMARY KEY (chain, key, item, opened_in)
);
CREATE INDEX doubts_by_item ON doubts (chain, item);

-- The root's address, which is empty, dismisses the whole chain.
CREATE TABLE dismissals (
    chain {name} NOT NULL,
    address {name} NOT NULL,
    PRIMARY KEY (chain, address)
) {clustered};

CREATE TABLE messages (number {serial}, execution_id {name} NOT NULL, body {bytes} NOT NULL);
CREATE INDEX messages_by_execution ON messages (execution_id, number);

CREATE TABLE waits (
    number {serial},
    id {name} NOT NULL UNIQUE,
    execution_id {name} NOT NULL,
    family {name} NOT NULL,
    is_test INTEGER NOT NULL,
    kind TEXT NOT NULL,
    event {name},
    since {time} NOT NULL,
    expires_at {time} NOT NULL,
    body {bytes} NOT NULL
);
CREATE INDEX waits_by_event ON waits (event, is_test, number);
CREATE INDEX waits_by_execution ON waits (execution_id, number);

CREATE TABLE decisions (
    id {name} PRIMARY KEY,
    chain {name} NOT NULL,
    who TEXT NOT NULL,
    approved INTEGER NOT NULL
);
CREATE INDEX decisions_by_chain ON decisions (chain, id);

-- An event is kept while it has its `data`. Without, it remains so that a repeat is known.
CREATE TABLE events (
    number {serial},
    name {name} NOT NULL,
    id {name} UNIQUE,
    family {name},
    sent_at {time} NOT NULL,
    taken_by {name},
    data {bytes}
);
CREATE INDEX events_kept ON events (name, number) WHERE data IS NOT NULL;
CREATE INDEX events_by_age ON events (sent_at);
CREATE INDEX events_by_taker ON events (taken_by) WHERE taken_by IS NOT NULL;
CREATE INDEX events_by_family ON events (family) WHERE family IS NOT NULL;

-- Executions that were pruned, and whose other rows have yet to go.
CREATE TABLE pruned_chains (id {name} PRIMARY KEY);

CREATE TABLE callback_secret (secret {bytes} NOT NULL);
"""


def _make_secret(session: Session) -> None:
    session.insert("callback_secret (secret)", [(os.urandom(32),)])


STEPS: list[Step] = [_TABLES, _make_secret]
