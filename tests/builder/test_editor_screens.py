"""The author's screens, on a desk and on a phone, in both themes."""

import pytest
from playwright.sync_api import expect

PAYROLL = {
    "$circuit": {"key": "$.period", "on_end": {"circuit_id": "onboard_one"}},
    "Ask": {"type": "approval", "title": "Pay {{ $.period }}", "timeout": 86400, "next": "Pay"},
    "Pay": {
        "type": "batch",
        "source": {"file": "$.file", "columns": {"id": "string"}},
        "collection_variable": "person",
        "bind": {"type": "function", "function_id": "book_desk", "at_most_once": True},
        "write_to": {"file": "out/{{ $.period }}.xlsx"},
        "on_error": [{"error_type": "any", "retry": {}, "fallback": {"next": "Stop"}}],
        "next": "Bank",
    },
    "Bank": {"type": "wait", "event": "bank:{{ $.period }}", "next": "Tell"},
    "Tell": {"type": "notify", "channel": "finance", "title": "Paid", "titel": "A slip"},
    "Stop": {"type": "failure", "final": True},
}


@pytest.mark.parametrize(("width", "theme"), [(1280, "light"), (390, "dark")])
def test_the_screens_are_accessible_and_fit(studio, width, theme):
    page = studio.page
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=theme)
    expect(page.get_by_role("table", name="Circuits")).to_be_visible()
    studio.expect_accessible()
    studio.open("payroll", PAYROLL)
    expect(studio.problems).to_contain_text("1 problem")
    studio.state("Pay").dispatch_event("click")
    studio.expect_accessible()
    studio.tab("Split")
    studio.click("Test run")
    studio.expect_accessible()
    for dialog in ("Import", "Export"):
        studio.click(dialog)
        studio.expect_accessible()
        studio.click("Cancel")
