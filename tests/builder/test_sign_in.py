"""Signing in once, and what each role is offered in the editor."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.builder.studio import Studio
from tests.cli.harness import Folder
from tests.server.harness import Server


def test_a_sign_in_lasts_for_every_tab_and_across_a_restart(browser, tmp_path):
    with Folder(tmp_path / "project") as folder, browser.new_context() as context:
        folder.circuit("hello", {"Greet": {"type": "pass"}})
        server = Server(folder, "--grace", 0, token=None)
        deep = context.new_page()
        deep.goto(f"{server.url}/#/circuits/hello")
        deep.get_by_label("Token").fill("wrong")
        deep.get_by_role("button", name="Sign in").click()
        expect(deep.get_by_role("alert")).to_be_visible()

        studio = Studio(context.new_page(), server)
        page = studio.page
        expect(deep.get_by_role("group", name="Greet")).to_be_visible()
        assert server.token not in page.url + page.evaluate("JSON.stringify(localStorage)")
        assert page.evaluate("document.cookie") == ""

        studio.open("hello")
        server.stop()
        again = Server(folder, "--port", urlsplit(server.url).port, token=None)
        deep.reload()
        expect(deep.get_by_role("group", name="Greet")).to_be_visible()
        with page.expect_response("**/api/sign-in"):
            page.goto(again.announced["builder"])
        studio.field("Description").fill("Alive")
        assert "Alive" in studio.save("hello")
        expect(page.get_by_role("alert")).to_have_count(0)

        page.get_by_label("Sign out").click()
        expect(deep.get_by_role("heading", name="Sign in")).to_be_visible()


def test_only_an_admin_is_offered_edits(studio):
    page = studio.page
    for role, runs in (("viewer", 0), ("operator", 1)):
        studio.go("circuits")
        studio.sign_in(f"the {role}", role)
        expect(page.get_by_role("link", name="onboard_one")).to_be_visible()
        expect(page.get_by_role("button", name="New circuit")).to_have_count(0)
        expect(page.get_by_role("button", name="Run onboard_one")).to_have_count(runs)
        studio.open("onboard_one")
        studio.select("Grant access")
        expect(studio.field("Name")).to_be_disabled()
        for control in ("Save", "Test run", "Import", "Undo", "Delete the state", "Function"):
            expect(page.get_by_role("button", name=control, exact=True)).to_have_count(0)
        expect(page.get_by_label("More actions")).to_have_count(0)
