"""A stand-in for an accounts ledger, on loopback: 300 open orders, one from a closed customer."""

from aiohttp import web

PORT = 8802


class Ledger:
    def __init__(self):
        self.orders = [
            {"id": f"O{number:03}", "customer": f"C{number:03}", "amount": f"{number * 7}.50"}
            for number in range(1, 301)
        ]
        self.closed_customers = {"C137"}
        self.standing = {}
        self.voided = []
        self._numbers = {}

    def app(self):
        app = web.Application()
        app.router.add_get("/orders", self.open_orders)
        app.router.add_get("/invoices", self.invoices)
        app.router.add_post("/invoices", self.book)
        app.router.add_delete("/invoices/{number}", self.void)
        app.router.add_post("/customers/{customer}/reopen", self.reopen)
        return app

    async def open_orders(self, request):
        booked = {invoice["id"] for invoice in self.standing.values()}
        return web.json_response({"orders": [o for o in self.orders if o["id"] not in booked]})

    async def invoices(self, request):
        return web.json_response({"invoices": list(self.standing.values())})

    async def book(self, request):
        order, key = await request.json(), request.headers["Idempotency-Key"]
        if key not in self._numbers:
            if order["customer"] in self.closed_customers:
                error = f"customer {order['customer']} is closed"
                return web.json_response({"error": error}, status=422)
            if any(invoice["id"] == order["id"] for invoice in self.standing.values()):
                return web.json_response({"error": "the order is booked already"}, status=409)
            number = self._numbers[key] = f"INV-{len(self._numbers) + 1:04}"
            self.standing[number] = {**order, "number": number}
        return web.json_response({"number": self._numbers[key]})

    async def void(self, request):
        if invoice := self.standing.pop(request.match_info["number"], None):
            self.voided.append(invoice)
        return web.Response(status=204)

    async def reopen(self, request):
        self.closed_customers.discard(request.match_info["customer"])
        return web.json_response({"reopened": request.match_info["customer"]})


if __name__ == "__main__":
    web.run_app(Ledger().app(), host="127.0.0.1", port=PORT)
