"""Places a diagram in layers, from the top down.

Boxes take the even layers. An arrow has a spot of its own in each layer that it crosses, the first
of which holds its label, so nothing is drawn over anything else.
"""

import unicodedata
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from latchwork_circuits.definitions.graph import reverse_postorder
from latchwork_circuits.export.diagram import Arrow, Box, Diagram, one_line
from latchwork_circuits.export.rows import Spot, align, untangle

TITLE_SIZE, SMALL_SIZE = 14, 11
_MARGIN, _LAYER_GAP = 24, 20
# Arrows can need spots by the square of the states. Past this, long ones end in a signpost.
_MOST_SPOTS = 20_000


class Route(NamedTuple):
    arrow: Arrow
    spots: list[Spot]  # From the top down, with a box at each end.
    rises: bool


class Layout(NamedTuple):
    spots: dict[int, Spot]  # By the index of the box. Signposts come after the diagram's own.
    routes: list[Route]
    width: float
    height: float


def shown(text: str) -> str:
    return one_line(text, 44)


def _text_width(text: str, size: int) -> float:
    """A generous guess, as the font is the viewer's."""
    ems = 0.0
    for character in shown(text):
        if unicodedata.east_asian_width(character) in "WF" or character in "MWmw@%…":
            ems += 1.05
        elif not unicodedata.combining(character):
            ems += 0.4 if character in " .,:;'!|ijlft" else 0.78 if character.isupper() else 0.68
    return ems * size


def _box_spot(box: Box, layer: int) -> Spot:
    if box.kind == "join":
        return Spot(layer, 120, 8, box)
    if not box.detail:
        return Spot(layer, _text_width(box.title, SMALL_SIZE) + 36, 26, box)
    text = max(_text_width(box.title, TITLE_SIZE), _text_width(box.detail, SMALL_SIZE))
    return Spot(layer, max(120, text + 32), 50, box)


def lay_out(diagram: Diagram) -> Layout:
    layers = _layers(diagram)
    spots = {index: _box_spot(diagram.boxes[index], layer) for index, layer in layers.items()}
    spans = [abs(layers[arrow.source] - layers[arrow.target]) for arrow in diagram.arrows]
    longest = _longest_affordable(spans)
    routes: list[Route] = []
    for arrow, span in zip(diagram.arrows, spans, strict=True):
        source, target = spots[arrow.source], spots[arrow.target]
        if not 0 < span <= longest:
            signpost = Box("jump", f"to {diagram.boxes[arrow.target].title}")
            target = spots[len(diagram.boxes) + len(routes)] = _box_spot(signpost, source.layer + 2)
        routes.append(_route(arrow, source, target))
    rows = untangle(_rows(spots))
    align(rows)
    return Layout(spots, routes, *_settle(rows))


def _layers(diagram: Diagram) -> dict[int, int]:
    successors = defaultdict(list)
    for arrow in diagram.arrows:
        successors[arrow.source].append(arrow.target)
    layers = dict.fromkeys(reverse_postorder(0, successors), 0)
    placed = set()
    for index in layers:
        placed.add(index)
        for target in successors[index]:
            if target not in placed:
                layers[target] = max(layers[target], layers[index] + 2)
    for index in layers:
        if diagram.boxes[index].kind == "end":
            layers[index] = max(layer + 2 for other, layer in layers.items() if other != index)
    return layers


def _longest_affordable(spans: list[int]) -> int:
    spots = 0
    for span in sorted(spans):
        spots += max(0, span - 2)
        if spots > _MOST_SPOTS:
            return span - 1
    return max(spans)


def _route(arrow: Arrow, source: Spot, target: Spot) -> Route:
    rises = target.layer < source.layer
    top, bottom = (target, source) if rises else (source, target)
    spots = [top, *map(Spot, range(top.layer + 1, bottom.layer)), bottom]
    if arrow.label:
        label = spots[-2 if rises else 1]
        label.width, label.height = _text_width(arrow.label, SMALL_SIZE) + 10, 18
    for upper, lower in pairwise(spots):
        upper.below.append(lower)
        lower.above.append(upper)
    return Route(arrow, spots, rises)


def _rows(spots: dict[int, Spot]) -> list[list[Spot]]:
    """Depth first, which keeps branches and paths in the order that they were written."""
    rows = defaultdict(list)
    pending, seen = [*reversed(spots.values())], set()
    while pending:
        if (spot := pending.pop()) not in seen:
            seen.add(spot)
            rows[spot.layer].append(spot)
            pending += reversed(spot.below)
    return [rows[layer] for layer in sorted(rows)]


def _settle(rows: list[list[Spot]]) -> tuple[float, float]:
    """Moves everything onto the page, and gives the page's size."""
    left = min(row[0].x - row[0].width / 2 for row in rows) - _MARGIN
    right = max(row[-1].x + row[-1].width / 2 for row in rows) + _MARGIN
    y = float(_MARGIN)
    for row in rows:
        reach = max(spot.height for spot in row) / 2
        # An arrow that moves far to one side needs more height, or it would lie flat.
        drift = max((abs(spot.x - left - up.x) for spot in row for up in spot.above), default=None)
        y += reach + (0 if drift is None else _LAYER_GAP + min(drift / 10, 60))
        for spot in row:
            spot.x, spot.y, spot.reach = spot.x - left, y, reach
        y += reach
    return right - left, y + _MARGIN
