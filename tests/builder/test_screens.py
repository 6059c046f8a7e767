"""Themes, and what shows when something is missing."""

from playwright.sync_api import expect


def test_the_theme_follows_the_system_until_one_is_chosen(studio):
    page, body = studio.page, studio.page.locator("body")
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", "rgb(17, 19, 24)")
    page.get_by_label("Switch to light").click()
    page.reload()
    expect(body).to_have_css("background-color", "rgb(246, 247, 249)")


def test_what_is_missing_is_said(studio):
    for route in ("circuits/absent", "executions/absent", "schedules/absent"):
        studio.go(route)
        expect(studio.page.get_by_role("alert")).to_contain_text("absent")
