"""The part of a path that can match many places: wildcards, slices, unions, filters and `..`.

jsonpath-ng selects and descends. Its filters convert between types, so those are compiled here.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from jsonpath_ng import jsonpath

from latchwork_circuits.errors import DataError
from latchwork_circuits.expressions import numbers, pattern_dialects, patterns
from latchwork_circuits.expressions.operators import ORDERINGS, Binary, contains, equal, order
from latchwork_circuits.expressions.places import NOTHING, context_root, walk
from latchwork_circuits.expressions.tree import BadSyntax, Node, Path, Segment, Selector, quote
from latchwork_circuits.limits import check_limits
from latchwork_circuits.model import Json, Scope

# Each `..` or nested filter multiplies the work, so it is held to a multiple of the data's size.
_FREE_VISITS = 200_000
_VISITS_A_BYTE = 10


class _Search:
    """One evaluation of one path."""

    def __init__(self, source: str, start: Json, root: Json, scope: Scope) -> None:
        self.source, self.start, self.root, self.scope = source, start, root, scope
        self.absolute: dict[int, list[Json]] = {}
        self.visits_left = _FREE_VISITS
        self.measured = False

    def spend(self, visits: int) -> None:
        self.visits_left -= visits
        if self.visits_left < 0 and not self.measured:
            self.measured = True
            self.visits_left += _VISITS_A_BYTE * max(map(check_limits, (self.start, self.root)))
        if self.visits_left < 0:
            raise DataError(
                "TOO_LARGE", f"{quote(self.source)} visits the same data too many times over"
            )


_Select: TypeAlias = Callable[[Json, _Search], list[Json]]
_Operand: TypeAlias = Callable[[Json, _Search], Json]


def compile_search(path: Path) -> Callable[[Json, Json, Scope], list[Json]]:
    """From the value at the plain part, the data and the scope: the matches."""
    select = _segments(path.tail)
    return lambda start, root, scope: select(start, _Search(path.source, start, root, scope))


def _segments(segments: tuple[Segment, ...]) -> _Select:
    selects = [_segment(segment) for segment in segments]

    def select_all(start: Json, search: _Search) -> list[Json]:
        found = [start]
        for select in selects:
            found = [match for value in found for match in select(value, search)]
        return found

    return select_all


def _segment(segment: Segment) -> _Select:
    selects = [_selector(selector) for selector in segment.selectors]

    def select_children(value: Json, search: _Search) -> list[Json]:
        found: list[Json] = []
        for select in selects:
            matched = select(value, search)
            search.spend(1 + len(matched))
            found += matched
        return found

    def select_descendants(value: Json, search: _Search) -> list[Json]:
        visitor = _Visitor(lambda child: select_children(child, search))
        jsonpath.Descendants(jsonpath.This(), visitor).find(value)
        return visitor.found

    return select_descendants if segment.descends else select_children


class _Visitor(jsonpath.JSONPath):
    def __init__(self, select: Callable[[Json], list[Json]]) -> None:
        self.select = select
        self.found: list[Json] = []

    def find(self, data: Any) -> list[jsonpath.DatumInContext]:
        self.found += self.select(data.value)
        return []


def _selector(selector: Selector) -> _Select:
    if isinstance(selector, str | int):
        steps = (selector,)
        return lambda value, _: [] if (child := walk(value, steps)) is NOTHING else [child]
    if isinstance(selector, slice):
        finder = jsonpath.Slice(selector.start, selector.stop, selector.step or 1)
        return lambda value, _: [match.value for match in finder.find(value)]
    if selector is None:
        return lambda value, _: _children(value)
    test = _test(selector)

    def select(value: Json, search: _Search) -> list[Json]:
        children = _children(value)
        search.spend(len(children))
        return [child for child in children if test(child, search)]

    return select


def _children(value: Json) -> list[Json]:
    # A list is its own answer, where the library would make two objects for each member.
    if type(value) is list:
        return value
    return [match.value for match in jsonpath.Wildcard().find(value)]


def _comparison(symbol: str) -> Binary:
    """As RFC 9535 has it: values of different types are unequal and unordered, and no error."""
    if symbol == "in":
        return contains
    if symbol in ("==", "!="):
        return lambda left, right: equal(left, right) == (symbol == "==")
    holds = ORDERINGS[symbol]
    return lambda left, right: order(holds, left, right) or ("=" in symbol and equal(left, right))


def _test(node: Node) -> _Operand:
    if node.kind in ("and", "or"):
        tests, combine = [*map(_test, node.children)], all if node.kind == "and" else any
        return lambda value, search: combine(test(value, search) for test in tests)
    if node.kind == "not":
        test = _test(node.children[0])
        return lambda value, search: not test(value, search)
    if node.kind == "compare":
        compare, (left, right) = _comparison(node.value), map(_operand, node.children)
        return lambda value, search: compare(left(value, search), right(value, search))
    if node.kind == "path" and not node.value.size:
        return _matches(node)
    if _is_call(node, 1, "exists"):
        return _matches(node.children[0])
    if _is_call(node, 2, "match", "search", "matches"):
        return _pattern_test(node)
    _operand(node)
    raise BadSyntax("a filter needs a comparison, such as [?@.price > 10], or a path to look for")


def _pattern_test(node: Node) -> _Operand:
    read_text, read_pattern = map(_operand, node.children)
    dialect = pattern_dialects.python if node.value == "matches" else pattern_dialects.i_regexp
    if isinstance(literal := node.children[1].value, str) and node.children[1].kind == "literal":
        try:
            patterns.compile_pattern(literal, dialect)
        except DataError as error:
            raise BadSyntax(error.message) from None

    def test(value: Json, search: _Search) -> bool:
        text, pattern = read_text(value, search), read_pattern(value, search)
        if type(text) is not str or type(pattern) is not str:
            return False
        return patterns.matches(text, pattern, dialect, whole=node.value == "match")

    return test


def _is_call(node: Node, arguments: int, *names: str) -> bool:
    return node.kind == "call" and node.value in names and len(node.children) == arguments


def _matches(node: Node) -> _Select:
    if node.kind != "path":
        raise BadSyntax("exists(), count() and value() take a path")
    path: Path = node.value
    select = _segments(path.tail)

    def find(root: Json, search: _Search) -> list[Json]:
        start = walk(root, path.steps)
        if start is NOTHING:
            return []
        found = select(start, search)
        if not path.size:
            return found
        size = _length(found if path.tail else start)
        return [] if size is NOTHING else [size]

    def find_once(_: Json, search: _Search) -> list[Json]:
        if id(path) not in search.absolute:
            root = search.root if path.root == "$" else context_root(path, search.scope)
            search.absolute[id(path)] = find(root, search)
        return search.absolute[id(path)]

    return find if path.root == "@" else find_once


def _length(value: Json) -> Json:
    return len(value) if type(value) in (list, dict, str) else NOTHING


def _operand(node: Node) -> _Operand:
    if node.kind == "path" or _is_call(node, 1, "value"):
        if node.kind == "path" and node.value.tail and not node.value.size:
            raise BadSyntax(
                f"{quote(node.value.source)} can match many values, so a filter cannot compare it. "
                "Nest a filter instead, as in [?@.tags[?@ == 'new']]"
            )
        find = _matches(node if node.kind == "path" else node.children[0])
        return lambda value, search: found[0] if len(found := find(value, search)) == 1 else NOTHING
    if _is_call(node, 1, "count"):
        find = _matches(node.children[0])
        return lambda value, search: len(find(value, search))
    if _is_call(node, 1, "length"):
        read = _operand(node.children[0])
        return lambda value, search: _length(read(value, search))
    constant = _constant(node)
    return lambda value, search: constant


def _constant(node: Node) -> Json:
    if node.kind == "literal":
        return node.value
    if node.kind == "list":
        return [_constant(child) for child in node.children]
    if node.kind == "negate" and type(node.children[0].value) in numbers.NUMBER_TYPES:
        return numbers.negate(node.children[0].value)
    raise BadSyntax(
        "a filter compares paths and constants, and its only functions are length, count, value, "
        "exists, match and search. Calculate in an earlier state, or use a batch's `where`"
    )
