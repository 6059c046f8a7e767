"""A notice as it is sent, with the bytes of its attachments."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from latchwork_circuits.errors import DataError
from latchwork_circuits.values import decode

# Mail servers commonly refuse more, and a notice is held in memory while it is sent.
MOST_ATTACHED_BYTES = 25_000_000


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    content: bytes


@dataclass(frozen=True, slots=True)
class Notice:
    channel: str
    title: str
    body: str
    attachments: tuple[Attachment, ...] = ()


def read_notice(channel: str, payload: bytes, folder: Path, data_dirs: Sequence[str]) -> Notice:
    """Blocks. A file may be attached only if a batch could read it as its source."""
    from latchwork_bindings.sources.files import locate  # It brings in every reader of tables.

    fields = decode(payload)
    attachments, room = [], MOST_ATTACHED_BYTES
    for path in fields["attach"]:
        content = _read(path, locate(path, folder, data_dirs), room)
        attachments.append(Attachment(" ".join(Path(path).name.splitlines()), content))
        room -= len(content)
    if not (fields["title"].strip() or fields["body"].strip() or attachments):
        raise DataError("BAD_NOTICE", "The notice has no title, no body and no attachment.")
    return Notice(channel, fields["title"], fields["body"], tuple(attachments))


def _read(path: str, found: Path, room: int) -> bytes:
    try:
        # Opening a pipe would wait for a writer, so the kind of file is checked first.
        if not found.is_file():
            cause = "it is a folder or a device" if found.exists() else "there is no such file"
        elif found.stat().st_size > room:
            cause = f"a notice's attachments may hold {MOST_ATTACHED_BYTES:,} bytes in all"
        else:
            return found.read_bytes()
    except OSError as error:
        cause = f"it cannot be read ({error.strerror})"
    raise DataError("BAD_NOTICE", f"{path!r} cannot be attached: {cause}.")
