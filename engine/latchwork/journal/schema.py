"""The journal's tables, and the migrations that make them.

An *execution* is one start of a circuit, one background batch, or one retry by a person. An
execution and its retries form a *chain*, which bears the first one's id and numbers them by
*generation*. Frames, entries, large values and "sent" marks belong to the chain, so a retry of
three items in a million writes three items.

A *frame* is a position in a circuit (see `machine.frames`). Recovery reads the frames whose status
is `running` or `waiting`, and never the history. When a retry changes a frame, the earlier version
moves to `old_frames`, so each execution still shows what it ended with. An *entry* is one iteration
of a batch, written before any starts; it shares its address with the item's frame.

An execution is *driven* while its `token` is set: that process has it in memory, and each of its
commits is conditional on the token. One that is not driven is due at `wake_at`, or is queued or has
ended if that is null. `owner` names the process that will drive it next, if any has claimed it.

Values are bytes (see `machine.packing`), and times are seconds since the epoch.
"""

from latchwork.errors import JournalError
from latchwork.journal.database import Database, Session
from latchwork.journal.schedule_tables import SCHEDULE_TABLES

_FIRST = """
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

# The n-th takes a journal from format n-1 to format n. A released one is never edited.
MIGRATIONS = [_FIRST, SCHEDULE_TABLES]


def migrate(database: Database) -> None:
    with database.reading() as session:
        if _format(database, session) == len(MIGRATIONS):
            return
    with database.writing() as session:
        session.lock("migration")
        found = _format(database, session)
        if found == 0:
            session.execute("CREATE TABLE latchwork_format (version INTEGER NOT NULL)")
            session.execute("INSERT INTO latchwork_format VALUES (0)")
        for migration in MIGRATIONS[found:]:
            for statement in migration.format_map(database.types).split(";\n"):
                if statement.strip():
                    session.execute(statement)
        session.execute("UPDATE latchwork_format SET version = ?", [len(MIGRATIONS)])


def _format(database: Database, session: Session) -> int:
    if not database.has_table(session, "latchwork_format"):
        return 0
    found: int = session.rows("SELECT version FROM latchwork_format")[0][0]
    if found > len(MIGRATIONS):
        raise JournalError(
            f"The journal {database.name} has format {found}, and this Latchwork reads up to format"
            f" {len(MIGRATIONS)}. Upgrade Latchwork to open it."
        )
    return found
