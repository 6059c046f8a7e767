"""Schedules, themes, and what shows when something is missing."""

from playwright.sync_api import expect

SCHEDULES = """
[schedules.new_year]
circuit = "tick"
cron = "30 2 1 1 *"
timezone = "Asia/Tokyo"

[schedules.arrivals]
circuit = "tick"
on_file = "inbox/*.csv"
"""


def test_schedules_show_their_next_times_and_past_ticks(studio):
    page = studio.page
    studio.go("schedules")
    expect(page.get_by_text("No schedules")).to_be_visible()
    studio.write("tick", {"Done": {"type": "success"}})
    with (studio.server.folder.path / "latchwork.toml").open("a") as settings:
        settings.write(SCHEDULES)
    page.get_by_role("link", name="new_year").click()
    expect(page.get_by_role("table", name="Next times")).to_contain_text("02:30:00")
    (studio.server.folder.path / "inbox").mkdir()
    (studio.server.folder.path / "inbox/new.csv").write_text("id\n1\n")
    page.get_by_role("link", name="arrivals").click()
    expect(page.get_by_text("It fires when a new file is complete.")).to_be_visible()
    expect(page.get_by_text("For inbox/new.csv")).to_be_visible()
    page.get_by_role("table", name="Past ticks").get_by_role("link").last.click()
    studio.expect_status("Success")


def test_the_theme_follows_the_system_until_one_is_chosen(studio):
    page, body = studio.page, studio.page.locator("body")
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", "rgb(17, 19, 24)")
    page.get_by_label("Switch to light").click()
    page.reload()
    expect(body).to_have_css("background-color", "rgb(246, 247, 249)")


def test_what_is_missing_is_said(studio):
    for route in ("circuits/absent", "executions/absent"):
        studio.go(route)
        expect(studio.page.get_by_role("alert")).to_contain_text("absent")
