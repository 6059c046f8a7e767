"""A stand-in for a CRM, on loopback: 1,050 sample contacts, served 100 to a page."""

import sys

from aiohttp import web

PORT = 8803
PAGE_SIZE = 100


class Crm:
    def __init__(self, repeats_cursor=False):
        self.repeats_cursor = repeats_cursor
        self.contacts = {}
        self.version = 0
        self.pages_served = 0
        for number in range(1, 1051):
            self.change(f"C{number:04}", f"c{number:04}@example.com")

    def change(self, contact_id, email):
        self.version += 1
        self.contacts[contact_id] = {"id": contact_id, "email": email, "version": self.version}

    def app(self):
        app = web.Application()
        app.router.add_get("/contacts", self.page)
        return app

    async def page(self, request):
        if request.headers.get("Authorization") != "Bearer sample-token":
            return web.json_response({"error": "log in first"}, status=401)
        self.pages_served += 1
        after = int(request.query["cursor"].removeprefix("after-") or request.query["since"])
        changed = [contact for contact in self.contacts.values() if contact["version"] > after]
        page = sorted(changed, key=lambda contact: contact["version"])[:PAGE_SIZE]
        last = page[-1]["version"] if page else after
        next_cursor = f"after-{last}" if len(changed) > PAGE_SIZE else None
        if self.repeats_cursor and last == 3 * PAGE_SIZE:
            next_cursor = f"after-{PAGE_SIZE}"
        return web.json_response({"contacts": page, "next_cursor": next_cursor, "bookmark": last})


if __name__ == "__main__":
    crm = Crm(repeats_cursor="--repeat-cursor" in sys.argv)
    web.run_app(crm.app(), host="127.0.0.1", port=PORT)
