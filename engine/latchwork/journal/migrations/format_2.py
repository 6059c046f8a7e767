"""Format 2: schedules and their ticks. It was released, so it is never edited."""

TABLES = """
-- The schedules that are on. Every tick up to `looked_until` is recorded.
CREATE TABLE schedules (
    name {name} PRIMARY KEY,
    timing TEXT NOT NULL,
    looked_until {time} NOT NULL
);

CREATE TABLE ticks (
    schedule {name} NOT NULL,
    number BIGINT NOT NULL,
    due_at {time} NOT NULL,
    outcome TEXT NOT NULL,
    reason TEXT,
    subject TEXT,
    execution_id {name},
    PRIMARY KEY (schedule, number)
);
CREATE INDEX ticks_queued ON ticks (schedule, outcome, number) WHERE outcome = 'queued';
CREATE INDEX ticks_that_ran ON ticks (schedule, number, execution_id)
    WHERE execution_id IS NOT NULL;

-- The files that an on_file schedule has taken. They outlive pruning, as keys do.
CREATE TABLE schedule_files (
    schedule {name} NOT NULL,
    file {name} NOT NULL,
    stamp TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (schedule, file)
) {clustered};

-- The chains that a retry schedule has taken up, and the last tick that looked at each.
CREATE TABLE schedule_retries (
    schedule {name} NOT NULL,
    first_id {name} NOT NULL,
    tries BIGINT NOT NULL,
    tick BIGINT NOT NULL,
    closed INTEGER NOT NULL,
    PRIMARY KEY (schedule, first_id)
) {clustered};
"""
