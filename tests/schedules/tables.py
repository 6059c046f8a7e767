"""Schedules from the text of their tables."""

import tomllib
from datetime import datetime

from latchwork.schedules.definitions import read_schedules
from latchwork_bindings.settings import settings_from


def read(text):
    table = {"circuit": "sync", "timezone": "UTC"} | tomllib.loads(text.replace("; ", "\n"))
    return read_schedules(settings_from({"schedules": {"it": table}}), ["sync", "alert"])


def schedule(text):
    schedules, problems = read(text)
    assert problems == []
    return schedules["it"]


def instant(text):
    return datetime.fromisoformat(text).timestamp()
