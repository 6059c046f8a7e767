"""Puts together a journal, the outside world and a steward, for the kind of journal asked for."""

import os
from pathlib import Path

from latchwork.errors import Refused
from latchwork.journal.journal import Journal
from latchwork.journal.sqlite import SqliteDatabase
from latchwork.project import Project
from latchwork.runtime.runtime import Runtime
from latchwork.runtime.steward import LocalSteward
from latchwork_bindings.clock import Clock
from latchwork_bindings.outside import Outside


def open_runtime(
    project: Project, location: str | os.PathLike[str] | None, clock: Clock
) -> Runtime:
    if isinstance(location, str) and "://" in location:
        raise Refused("A journal is the path of a file, or a postgresql:// URL.")
    path = None if location in (None, ":memory:") else Path(location or "").absolute()
    outside = Outside(
        project.functions,
        project.settings,
        project_dir=project.directory,
        clock=clock,
        webhook_stand_ins=project.stand_in_webhooks,
    )
    journal = Journal(SqliteDatabase(path), clock)
    runtime = Runtime(journal, outside, clock, project.known, project.settings.context)
    runtime.steward = LocalSteward(runtime, path)
    return runtime
