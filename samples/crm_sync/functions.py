"""The local copy: a SQLite file that holds the contacts and the bookmark."""

import os
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

from latchwork import function

COPY = Path(__file__).parent / "out" / "contacts.db"


@contextmanager
def local_copy():
    COPY.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(COPY, timeout=60)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS contacts (id PRIMARY KEY, email, version)")
        database.execute("CREATE TABLE IF NOT EXISTS bookmarks (source PRIMARY KEY, version)")
        yield database


@function
def crm_login(payload):
    """A real one would trade a refresh token for an access token. It runs again after a 401."""
    return {"Authorization": f"Bearer {os.environ.get('CRM_TOKEN', 'sample-token')}"}


@function
def read_bookmark(payload):
    with local_copy() as database:
        return database.execute("SELECT coalesce(max(version), 0) FROM bookmarks").fetchone()[0]


@function
def write_contacts(payload):
    """A chunk that is repeated after a crash changes nothing, and an old one undoes nothing."""
    with local_copy() as database:
        database.executemany(
            """INSERT INTO contacts VALUES (:id, :email, :version) ON CONFLICT (id)
            DO UPDATE SET email = :email, version = :version WHERE version < :version""",
            payload["contacts"],
        )
    return len(payload["contacts"])


@function
def save_bookmark(progress):
    with local_copy() as database:
        database.execute("REPLACE INTO bookmarks VALUES ('crm', :bookmark)", progress)
    return progress
