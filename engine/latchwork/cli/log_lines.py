"""The log of a command that runs until it is stopped."""

import logging
from datetime import datetime

from latchwork.cli.streams import say
from latchwork.cli.text import faint, plain, without_passwords


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = without_passwords(self.format(record)).rstrip()
        lines = text.split("\n") if record.exc_info else [text]
        time = faint(f"{datetime.fromtimestamp(record.created):%Y-%m-%d %H:%M:%S}")
        label = "" if record.levelno < logging.WARNING else f"{record.levelname.capitalize()}: "
        say(f"{time} {label}{plain(lines[0])}", *map(plain, lines[1:]))


def log_to_standard_error() -> None:
    for name, level in (("latchwork", logging.INFO), ("uvicorn", logging.WARNING)):
        logger = logging.getLogger(name)
        logger.setLevel(level)
        logger.addHandler(_Lines())
        logger.propagate = False  # Or a project that sets up logging would have each line twice.
