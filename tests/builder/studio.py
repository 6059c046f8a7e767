"""Drives the builder as a person does: by what things are called on the screen."""

import json

from playwright.sync_api import expect


class Studio:
    def __init__(self, page, server):
        self.page, self.server, self.faults = page, server, []
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("console", self._heard)
        page.on("request", self._requested)
        page.goto(server.announced["builder"])
        self.inspector = page.get_by_role("complementary", name="Inspector")
        self.problems = page.get_by_role("region", name="Problems")
        self.dialog = page.get_by_role("dialog")

    def _heard(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)

    def _requested(self, request):
        if not request.url.startswith((self.server.url, "data:", "blob:")):
            self.faults.append(request.url)

    def go(self, route):
        self.page.goto(f"{self.server.url}/#/{route}")

    def file(self, circuit_id):
        return self.server.folder.path / "circuits" / f"{circuit_id}.json"

    def write(self, circuit_id, circuit):
        text = circuit if isinstance(circuit, str) else json.dumps(circuit, indent=2)
        self.file(circuit_id).write_text(text, encoding="utf-8")

    def open(self, circuit_id, circuit=None):
        if circuit is not None:
            self.write(circuit_id, circuit)
        self.go(f"circuits/{circuit_id}")
        expect(self.page.get_by_role("heading", name=circuit_id, exact=True)).to_be_visible()

    def create(self, circuit_id):
        self.click("New circuit")
        self.dialog.get_by_label("Id").fill(circuit_id)
        self.click("Create")

    def start(self, circuit_id, data, wait=True):
        """Starts an execution through the API, and shows it."""
        answer = self.page.request.post(
            f"{self.server.url}/api/executions",
            headers={"Authorization": f"Bearer {self.server.token}"},
            data=json.dumps({"circuit_id": circuit_id, "input": data, "wait": 120 if wait else 0}),
        )
        assert answer.ok, answer.text()
        self.go(f"executions/{answer.json()['id']}")
        return answer.json()

    def click(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def state(self, name):
        return self.page.get_by_role("region", name="Canvas").get_by_role(
            "group", name=name, exact=True
        )

    def select(self, name):
        self.state(name).click(position={"x": 20, "y": 20})

    def field(self, label):
        return self.inspector.get_by_label(label, exact=True)

    def unfold(self, section):
        self.inspector.locator("details:not([open]) > summary", has_text=section).click()

    def choice(self, title):
        return self.page.get_by_role("navigation", name="Palette").get_by_label(title, exact=True)

    def gap_after(self, name):
        return self.page.get_by_label(f"Add a state after {name}", exact=True)

    def code(self, label="Circuit JSON"):
        return self.page.get_by_role("textbox", name=label, exact=True)

    def retype(self, label, text):
        self.code(label).press("ControlOrMeta+a")
        self.page.keyboard.insert_text(text)

    def save(self, circuit_id):
        """Saves the draft, and gives the file's text."""
        self.click("Save")
        expect(self.page.get_by_text("Saved", exact=True)).to_be_visible()
        return self.file(circuit_id).read_text(encoding="utf-8")

    def expect_no_problems(self):
        expect(self.problems).to_contain_text("No problems")

    def expect_status(self, status):
        expect(self.page.get_by_role("status", name="Status")).to_have_text(status)
