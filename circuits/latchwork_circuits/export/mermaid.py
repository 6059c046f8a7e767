"""A circuit as a Mermaid flowchart."""

import re

from latchwork_circuits.export.diagram import draw, one_line
from latchwork_circuits.model import Circuit

_SHAPES = {
    **dict.fromkeys(("start", "end", "success", "failure"), ("([", "])")),
    **dict.fromkeys(("batch", "circuit"), ("[[", "]]")),
    "branch": ("{{", "}}"),
    "parallel": ("[/", "\\]"),
    "join": ("[\\", "/]"),
    **dict.fromkeys(("wait", "approval"), ("(", ")")),
}


def _escape(text: str) -> str:
    """Mermaid finds HTML, Markdown, icons, maths and even `direction TB` inside quotes."""
    shown = one_line(text, 200).strip() or "\u2423"
    return re.sub(r"[^\w ]|_|(?<=direction) ", lambda found: f"#{ord(found[0])};", shown)


def write_mermaid(circuit: Circuit) -> str:
    boxes, arrows = draw(circuit)
    used = {arrow.source for arrow in arrows} | {arrow.target for arrow in arrows}
    lines = ["flowchart TD"]
    for index, box in enumerate(boxes):
        opening, closing = _SHAPES.get(box.kind, ("[", "]"))
        texts = ["join"] if box.kind == "join" else [box.title, *filter(None, [box.detail])]
        if index in used:
            lines.append(f'    s{index}{opening}"{"<br>".join(map(_escape, texts))}"{closing}')
    for arrow in arrows:
        line = "-.->" if arrow.kind == "fallback" else "-->"
        label = f'|"{_escape(arrow.label)}"|' if arrow.label else ""
        lines.append(f"    s{arrow.source} {line}{label} s{arrow.target}")
    return "\n".join(lines) + "\n"
