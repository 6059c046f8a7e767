"""Format 1: executions and their frames. It was released, so it is never edited."""

TABLES = """
CREATE TABLE definitions (digest {name} PRIMARY KEY, circuits {bytes} NOT NULL);

CREATE TABLE executions (
    number {serial},
    id {name} NOT NULL UNIQUE,
    chain {name} NOT NULL,
    generation INTEGER NOT NULL,
    circuit_id TEXT NOT NULL,
    name TEXT NOT NULL,
    key TEXT,
    origin TEXT NOT NULL,
    parent_id {name},
    retry_of {name},
    max_running BIGINT,
    started_at {time} NOT NULL,
    definitions {name} NOT NULL,
    plan {bytes} NOT NULL,
    input {bytes} NOT NULL,
    status TEXT NOT NULL,
    ended_at {time},
    output {bytes},
    error {bytes},
    total BIGINT NOT NULL,
    succeeded BIGINT NOT NULL,
    failed BIGINT NOT NULL,
    reverted BIGINT NOT NULL,
    history_length BIGINT NOT NULL,
    backgrounds BIGINT NOT NULL,
    owner {name},
    token {name},
    wake_at {time},
    aborting INTEGER NOT NULL
);
CREATE UNIQUE INDEX executions_by_chain ON executions (chain, generation);
CREATE INDEX executions_by_circuit ON executions (circuit_id, status, number);
CREATE INDEX executions_by_parent ON executions (parent_id, number) WHERE parent_id IS NOT NULL;
CREATE INDEX executions_due ON executions (owner, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX executions_driven ON executions (owner) WHERE token IS NOT NULL;

-- These outlive pruning, which leaves in `remains` what a later start is told.
CREATE TABLE execution_keys (
    circuit_id TEXT NOT NULL,
    key TEXT NOT NULL,
    execution_id {name} NOT NULL UNIQUE,
    remains {bytes},
    PRIMARY KEY (circuit_id, key)
);

CREATE TABLE owners (id {name} PRIMARY KEY);

CREATE TABLE frames (
    chain {name} NOT NULL,
    address {name} NOT NULL,
    level INTEGER NOT NULL,
    kind TEXT NOT NULL,
    generation INTEGER NOT NULL,
    status TEXT NOT NULL,
    body {bytes} NOT NULL,
    PRIMARY KEY (chain, address)
) {clustered};
CREATE INDEX frames_unsuccessful ON frames (chain, status, address) WHERE status <> 'success';
CREATE INDEX frames_of_batches ON frames (chain, kind, address) WHERE kind = 'batch';

CREATE TABLE old_frames (
    chain {name} NOT NULL,
    address {name} NOT NULL,
    level INTEGER NOT NULL,
    kind TEXT NOT NULL,
    generation INTEGER NOT NULL,
    status TEXT NOT NULL,
    body {bytes} NOT NULL,
    replaced_in INTEGER NOT NULL,
    PRIMARY KEY (chain, address, generation)
) {clustered};

CREATE TABLE entries (
    chain {name} NOT NULL,
    address {name} NOT NULL,
    level INTEGER NOT NULL,
    generation INTEGER NOT NULL,
    key_text {bytes},
    key {bytes},
    value {bytes} NOT NULL,
    PRIMARY KEY (chain, address)
) {clustered};
CREATE INDEX entries_by_key ON entries (chain, key_text, address) WHERE key_text IS NOT NULL;

CREATE TABLE large_values (
    chain {name} NOT NULL,
    digest {name} NOT NULL,
    body {bytes} NOT NULL,
    PRIMARY KEY (chain, digest)
);

-- An at_most_once call that has left. Without a result, its outcome is unknown.
CREATE TABLE sent_marks (
    chain {name} NOT NULL,
    key {name} NOT NULL,
    result {bytes},
    PRIMARY KEY (chain, key)
) {clustered};

-- The lines of one commit, with the position of the last and the range of their addresses.
-- `outside_items` is 1 if any is, so that the main line is read without a million items' lines.
CREATE TABLE history (
    execution_id {name} NOT NULL,
    position BIGINT NOT NULL,
    low {name} NOT NULL,
    high {name} NOT NULL,
    outside_items INTEGER NOT NULL,
    lines {bytes} NOT NULL,
    PRIMARY KEY (execution_id, outside_items, position)
);
"""
