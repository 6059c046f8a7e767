"""Schedules, the token, themes, and what shows when something is missing."""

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


def test_the_token_leaves_the_address_and_a_wrong_one_is_asked_for_again(studio):
    page = studio.page
    expect(page.get_by_role("link", name="onboard_one")).to_be_visible()
    assert studio.server.token not in page.url
    page.goto(studio.server.announced["builder"] + "x")
    expect(page.get_by_text("The server refused the last token.")).to_be_visible()
    page.get_by_label("Token").fill(studio.server.token)
    studio.click("Continue")
    expect(page.get_by_role("link", name="onboard_one")).to_be_visible()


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


def test_a_file_that_is_not_json_does_not_pass_for_an_empty_circuit(studio):
    studio.open("torn", '{"A": {"type": "pass",')
    expect(studio.page.get_by_text("The canvas waits")).to_be_visible()
    expect(studio.page.get_by_text("Start with a state")).to_be_hidden()


def test_a_draft_outlasts_a_server_that_does_not_answer(studio):
    studio.open("cut_off", {"A": {"type": "pass"}})
    studio.page.route("**/api/**", lambda request: request.abort())
    studio.field("Description").fill("kept")
    studio.click("Save")
    expect(studio.page.get_by_role("alert")).to_contain_text("The server does not answer.")
    studio.page.unroute("**/api/**")
    assert '"kept"' in studio.save("cut_off")
    studio.expect_no_problems()
