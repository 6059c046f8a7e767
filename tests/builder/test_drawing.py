"""The canvas."""

import json

import pytest
from playwright.sync_api import expect

LINE = {
    "A": {"type": "pass", "start": True, "next": "B"},
    "B": {"type": "function", "function_id": "book_desk", "next": "C"},
    "C": {"type": "pass", "next": "End"},
}


def links(text):
    return {name: state.get("next") for name, state in json.loads(text).items()}


def drag_outlet(studio, state, goal, target):
    studio.select(state)
    node = studio.state(state).locator("..")
    node.get_by_title(f"Drag to {goal}").hover()
    studio.page.mouse.down()
    box = target.bounding_box()
    studio.page.mouse.move(box["x"] + 30, box["y"] + 10, steps=4)
    studio.page.mouse.up()


def test_links_and_fallbacks_are_made_by_dragging(studio):
    studio.open("dragged", LINE)
    drag_outlet(studio, "B", "the state that follows an error", studio.state("C"))
    expect(studio.page.get_by_text("any error", exact=True)).to_be_visible()
    drag_outlet(studio, "B", "the next state", studio.page.get_by_text("End", exact=True).first)
    saved = json.loads(studio.save("dragged"))
    assert saved["B"]["on_error"] == [{"error_type": "any", "fallback": {"next": "C"}}]
    assert saved["B"]["next"] == "End"


def test_a_state_is_moved_by_dragging_it_to_another_link(studio):
    studio.open("moved", LINE)
    studio.state("A").drag_to(studio.gap_after("B"))
    assert links(studio.save("moved")) == {"A": "C", "B": "A", "C": "End"}


def test_renaming_and_deleting_keep_the_links_and_can_be_undone(studio):
    studio.open("edited", LINE)
    original = studio.file("edited").read_text()
    studio.select("B")
    studio.field("Name").fill("C")
    expect(studio.inspector).to_contain_text("Another state has this name.")
    studio.field("Name").fill("Desk")
    assert studio.save("edited") == original.replace('"B"', '"Desk"')
    studio.click("Delete the state")
    assert links(studio.save("edited")) == {"A": "C", "C": "End"}
    studio.click("Undo")
    studio.click("Undo")
    assert studio.save("edited") == original
    studio.click("Redo")
    expect(studio.state("Desk")).to_be_visible()


def test_a_circuit_is_edited_and_saved_without_a_mouse(studio):
    studio.open("keys", LINE)
    keyboard = studio.page.keyboard
    studio.choice("Failure").focus()
    keyboard.press("Tab")
    expect(studio.state("A")).to_be_focused()
    keyboard.press("ArrowDown")
    keyboard.press("Delete")
    studio.choice("Wait").press("Enter")
    studio.state("Wait").press("Enter")
    expect(studio.field("Name")).to_be_focused()
    keyboard.type("Rest")
    keyboard.press("ControlOrMeta+s")
    expect(studio.page.get_by_text("Saved", exact=True)).to_be_visible()
    assert links(studio.file("keys").read_text()) == {"A": "C", "C": "Rest", "Rest": "End"}


def test_a_path_is_drawn_inside_its_parallel(studio):
    studio.create("forked")
    studio.choice("Parallel").click()
    for path in ("path_1", "path_2"):
        studio.gap_after(f"Parallel, {path}").click()
        studio.choice("Pass", studio.dialog).click()
    studio.expect_no_problems()
    outer, first, second = (studio.state(n).bounding_box() for n in ("Parallel", "Pass", "Pass 2"))
    assert outer["x"] < first["x"] < second["x"] < outer["x"] + outer["width"]
    assert outer["y"] < first["y"] == second["y"] < outer["y"] + outer["height"]


def test_deleting_a_paths_only_state_leaves_a_circuit_that_runs(studio):
    paths = [{"name": "left", "root": "A"}, {"name": "right", "root": "B"}]
    leaves = {"A": {"type": "pass"}, "B": {"type": "pass"}}
    studio.open("emptied", {"Fork": {"type": "parallel", "paths": paths}} | leaves)
    studio.select("A")
    studio.click("Delete the state")
    expect(studio.gap_after("Fork, left")).to_be_visible()
    studio.save("emptied")
    assert studio.start("emptied", {})["status"] == "success"


def test_a_bound_circuit_opens_with_a_click_and_the_draft_waits(studio):
    studio.open("onboarding")
    studio.field("Description").fill("Not saved yet")
    studio.click("Open the circuit onboard_one")
    expect(studio.state("Grant access")).to_be_visible()
    studio.page.get_by_role("link", name="onboarding", exact=True).click()
    studio.page.on("dialog", lambda leaving: leaving.accept())
    studio.page.reload()
    expect(studio.field("Description")).to_have_value("Not saved yet")


@pytest.mark.parametrize(
    ("kind", "names"),
    [("Webhook", ["directory"]), ("Function", ["book_desk", "summarise"])],
)
def test_targets_are_picked_from_the_project(studio, kind, names):
    studio.create(f"picked_{kind}")
    studio.choice(kind).click()
    for name in names:
        studio.field(kind).select_option(name)
        expect(studio.state(kind)).to_contain_text(name)
