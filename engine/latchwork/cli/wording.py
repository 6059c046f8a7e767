"""How executions, items and errors are put into words, alike in every command."""

from collections.abc import Sequence
from datetime import UTC, datetime

from latchwork.cli.text import coloured, columns, duration, faint, plain
from latchwork.records import BatchProgress, Counts, Execution, Item
from latchwork_circuits.model import Json
from latchwork_circuits.values import as_text, encode

MESSAGE_WIDTH = 200


def glimpse(value: Json, width: int = 80) -> str:
    return plain(encode(value)[: width * 4 + 4].decode(errors="ignore"), width)


def title(execution: Execution) -> str:
    if execution.parent_id:
        return f"background batch {plain(execution.name, 60)}"
    return plain(execution.circuit_id)


def headline(execution: Execution) -> str:
    return f"{coloured(execution.status)}: {title(execution)} (execution {execution.id})"


def names(words: Sequence[str]) -> str:
    return ", ".join(plain(word, 60) for word in words)


def time_taken(record: Execution | BatchProgress) -> str:
    return duration(((record.ended_at or datetime.now(UTC)) - record.started_at).total_seconds())


def item_counts(counts: Counts, *, ended: bool = True) -> str:
    others = (
        (counts.failed, "failed", "failure"),
        (counts.reverted, "reverted", "reverted"),
        (counts.not_started, "not started" if ended else "to go", "not_started"),
    )
    return ", ".join(
        [f"{counts.succeeded:,} of {counts.total:,} succeeded"]
        + [coloured(status, f"{count:,} {words}") for count, words, status in others if count]
    )


def cause(error: dict[str, Json] | None, width: int = MESSAGE_WIDTH) -> str:
    if not error:
        return ""
    return plain(f"{as_text(error.get('error_code'))}: {as_text(error.get('message'))}", width)


def failed_step(error: dict[str, Json] | None) -> str:
    return plain(as_text(error.get("state") or ""), 40) if error else ""


def item_name(item: Item) -> str:
    """What `--item` takes for it."""
    return item.id if item.key is None else as_text(item.key)


def failed_item_lines(items: Sequence[Item], total: int, indent: str = "") -> list[str]:
    rows = [
        (plain(item_name(item), 60), f"at {failed_step(item.error)}", cause(item.error))
        for item in items
    ]
    more = [faint(f"{indent}and {total - len(items):,} more")] if total > len(items) else []
    return columns(rows, indent) + more
