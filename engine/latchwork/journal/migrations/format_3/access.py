"""What format 3 adds for named access and the audit trail."""

from latchwork.journal.migrations.steps import Step

STEPS: list[Step] = [
    """
-- `details` outlives pruning. `data` holds values from items, and goes with its chain.
CREATE TABLE audit (
    number {serial},
    at {time} NOT NULL,
    who TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    chain {name},
    details {bytes} NOT NULL,
    data {bytes}
);
CREATE INDEX audit_by_chain ON audit (chain, number) WHERE chain IS NOT NULL;
CREATE TABLE access_names (
    name {name} PRIMARY KEY,
    role TEXT NOT NULL,
    token_digest {name} NOT NULL UNIQUE,
    added_at {time} NOT NULL,
    added_by TEXT NOT NULL
);
-- `token_digest` is that of the name which signed in, and null for the server's own token.
CREATE TABLE sign_ins (
    digest {name} PRIMARY KEY,
    token_digest {name},
    ends_at {time} NOT NULL
);
"""
]
