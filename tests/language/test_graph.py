import pytest

from tests.language.circuits import every_state, load, parallel, problems_of


def step(to=None, **fields):
    return {"type": "pass", **({"next": to} if to else {}), **fields}


def branch(*targets, **fields):
    branches = [{"condition": "true", "next": target} for target in targets]
    return {"type": "branch", "branches": branches, **fields}


def test_the_start_is_the_one_state_that_nothing_else_points_to():
    assert load({"Last": step(), "First": branch("First", "Last")}).start == "First"


def test_a_branch_tells_a_default_of_end_from_no_default():
    assert load({"A": branch("End", next="End")}).states["A"].has_default
    assert not load({"A": branch("End")}).states["A"].has_default


def test_an_edge_from_a_path_to_its_join_ends_the_path():
    work = {"type": "function", "function_id": "f", "on_error": [{"fallback": {"next": "Join"}}]}
    states = load(
        {
            "Outer": parallel("Work", "Choose", "Inner", next="Join"),
            "Work": work,
            "Choose": branch("Join"),
            "Inner": parallel("Deep", next="Join"),
            "Deep": step("Join"),
            "Join": step(),
        }
    ).states
    assert states["Outer"].next == "Join"
    assert states["Work"].on_error[0].fallback.next is None
    assert states["Choose"].branches[0][1] is None
    assert (states["Inner"].next, states["Deep"].next) == (None, None)


def test_paths_and_the_main_line_may_share_an_ending():
    document = {
        "P": parallel("A", "B", next="After"),
        **dict.fromkeys(["A", "B", "After"], step("Stop")),
        "Stop": {"type": "failure"},
    }
    assert load(document).states["A"].next == "Stop"


def test_a_fallback_is_a_way_out_of_a_loop():
    poll = {"type": "function", "function_id": "f", "on_error": [{"fallback": {"next": "End"}}]}
    assert load({"A": poll | {"next": "A"}}).start == "A"


def test_only_the_edge_that_closes_a_loop_leads_to_a_lower_rank():
    states = load(every_state()).states
    backward = [s.name for s in states.values() if s.next and states[s.next].rank <= s.rank]
    assert backward == ["Pause"]


@pytest.mark.parametrize(
    ("document", "state", "words"),
    [
        ({"A": step("Reprot"), "Report": step()}, "A", "Did you mean 'Report'?"),
        ({"A": step("end")}, "A", "Did you mean 'End'?"),
        ({"A": step(nxt="B"), "B": step()}, "A", "Did you mean 'next'?"),
        ({"A": {"type": "ssh", "next": "B"}, "B": step()}, "A", "connector"),
        ({"A": step(), "B": step()}, "A", "nothing points to any of 'A', 'B'"),
        ({"A": step("B"), "B": branch("A", "End")}, "A", '"start": true'),
        ({"A": step("B", start=True), "B": step(start=True)}, "B", "is the start too"),
        ({"A": step(start=True), "B": step()}, "B", "cannot be reached"),
        ({"A": step("B"), "B": step("C"), "C": branch("B")}, "B", "'B' → 'C' → 'B' has no way"),
        ({"P": parallel("A"), "A": step("A")}, "A", "no way out"),
        ({"P": parallel("A", next="P", start=True), "A": step()}, "P", "no way out"),
        ({"P": parallel("A", "B"), "A": step("B"), "B": step()}, "P", "belongs to path 'a' of 'P'"),
        (
            {"P": parallel("A", next="J"), "A": step("K"), "J": step("K"), "K": step()},
            "A",
            "'K' belongs to the main line",
        ),
        ({"P": parallel("A", start=True), "A": branch("P", "End")}, "A", "the main line"),
        ({"P": parallel("J", next="J"), "J": step()}, "P", "a state of its own"),
        ({"P": parallel("A", "a"), "A": step(), "a": step()}, "P", "another path is named"),
    ],
)
def test_one_fault_in_the_graph_is_one_problem(document, state, words):
    [problem] = problems_of(document)
    assert problem.state == state
    assert words in problem.message
