import re
from decimal import Decimal
from itertools import combinations
from xml.etree import ElementTree

import pytest

from latchwork_circuits.export import export
from latchwork_circuits.values import parse
from tests.language.circuits import every_state, load, parallel, problems_of

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = [
    '"] --> x["',
    "<script>alert(1)</script>",
    "&amp; #35; `**bold**` $$x$$",
    "direction LR",
    "a\nclick s1 call f()\x00\u202e",
    "end",
    "",
]


def awkward_circuit():
    choices = [{"condition": "$.a == '\"|<b>'", "next": name} for name in AWKWARD]
    states = dict.fromkeys(AWKWARD, {"type": "pass"})  # noqa: RUF024 - never changed
    return load({"Choose": {"type": "branch", "branches": choices}, **states})


def assert_nothing_overlaps(svg):
    root = ElementTree.fromstring(svg)
    boxes = [
        [float(group.find(f"{SVG}rect").get(name)) for name in ("x", "y", "width", "height")]
        for group in root.iter(f"{SVG}g")
    ]
    for x, y, width, height in boxes:
        assert 0 < x < x + width < float(root.get("width"))
        assert 0 < y < y + height < float(root.get("height"))
    for (x, y, width, height), (u, v, other_width, other_height) in combinations(boxes, 2):
        assert x + width <= u or u + other_width <= x or y + height <= v or v + other_height <= y


@pytest.mark.parametrize("format", ["json", "builder"])
def test_an_export_loads_again_with_no_field_or_digit_lost(format):
    document = every_state()
    document["Note"]["result"] = [Decimal("0.1000000000000000000001"), 10**40]
    assert load(export(load(document), format).encode()).document == document


def test_the_builder_export_has_each_kind_of_edge_and_a_place_for_each_node():
    graph = parse(export(load(every_state()), "builder"))
    edges = {(edge["source"], edge["kind"], edge["target"]) for edge in graph["edges"]}
    assert edges >= {
        ("Fetch page", "fallback", "Give up"),
        ("Any rows?", "branch", "Write rows"),
        ("Any rows?", "default", "Wrap up"),
        ("Wrap up", "path", "Mail"),
        ("Mail", "next", "Done"),
    }
    assert len({tuple(node["position"].values()) for node in graph["nodes"]}) == 12


def test_an_edge_that_disagrees_with_its_node_is_refused():
    graph = parse(export(load(every_state()), "builder"))
    graph["edges"][0]["target"] = "Done"
    assert [problem.field for problem in problems_of(graph)] == ["edges[0]", "edges"]


def test_states_may_be_named_like_the_builder_exports_keys():
    document = {"format": {"type": "pass", "next": "nodes"}, "nodes": {"type": "pass"}}
    assert load(document).start == "format"


def test_a_diagram_joins_the_paths_before_it_goes_on():
    mermaid = export(load(every_state()), "mermaid")
    titles = dict(re.findall(r'^ +(s\d+)\S+?"([^"<]*)', mermaid, re.MULTILINE))
    arrows = {
        (titles[a], titles[b]) for a, b in re.findall(r"(s\d+) -.*>.* (s\d+)$", mermaid, re.M)
    }
    assert arrows >= {("Start", "Fetch page"), ("Mail", "join"), ("join", "Done"), ("Done", "End")}
    assert ("Wrap up", "Done") not in arrows


def test_names_stay_text_in_mermaid():
    mermaid = export(awkward_circuit(), "mermaid")
    text = r'"([^\W_]| |#\d+;|<br>)+"'
    for line in mermaid.splitlines()[1:]:
        assert re.fullmatch(rf" +s\d+([(\[{{]+{text}[)\]}}]+| -->(\|{text}\|)? s\d+)", line)
    assert "direction LR" not in mermaid
    assert AWKWARD[1] in re.sub(r"#(\d+);", lambda found: chr(int(found[1])), mermaid)


def test_names_stay_text_in_svg():
    root = ElementTree.fromstring(export(awkward_circuit(), "svg"))
    tags = {element.tag.removeprefix(SVG) for element in root.iter()}
    assert tags == {"svg", "title", "defs", "marker", "path", "rect", "g", "text"}
    assert {text.text for text in root.iter(f"{SVG}text")} >= set(AWKWARD[:4])


def test_a_picture_shows_every_state_apart_and_no_address():
    svg = export(load(every_state()), "svg")
    assert_nothing_overlaps(svg)
    assert all(f">{name}</text>" in svg for name in load(every_state()).states)
    assert "crm.example" not in svg


def test_what_follows_a_parallel_is_drawn_even_if_all_its_paths_fail():
    document = {"P": parallel("No", next="After"), "No": {"type": "failure"}}
    assert ">After</text>" in export(load(document | {"After": {"type": "pass"}}), "svg")
