"""Notices: mail and chat messages, sent through Apprise."""

from importlib.util import find_spec


def missing_extra() -> str | None:
    """What to install, if notices cannot be sent. It does not import Apprise, which is slow."""
    if find_spec("apprise") is not None:
        return None
    return "a notice needs the notify extra. In a clone of Latchwork, run: pip install '.[notify]'"
