"""A stand-in for a bank and a payslip mailer, on loopback, with the faults that real ones have."""

import sys
from collections import Counter

from aiohttp import web

PORT = 8801
BUSY_TWICE = {f"ACC-{number:04}" for number in range(50, 1201, 50)}
REPLY_LOST_ONCE = "ACC-0333"


class Bank:
    def __init__(self, honours_keys=True):
        self.honours_keys = honours_keys
        self.booked = []
        self.payslips = {}
        self.calls = Counter()
        self._tries = Counter()
        self._replies = {}

    def app(self):
        app = web.Application()
        app.router.add_post("/runs", self.open_run)
        app.router.add_post("/payments", self.pay)
        app.router.add_post("/payslips", self.send_payslip)
        app.router.add_get("/", self.statement)
        return app

    async def open_run(self, request):
        return web.json_response({"run": f"RUN-{(await request.json())['period']}"})

    async def pay(self, request):
        payment, key = await request.json(), request.headers["Idempotency-Key"]
        account = payment["account"]
        self.calls["payment"] += 1
        self._tries[payment["run"], account] += 1
        tries = self._tries[payment["run"], account]
        if self.honours_keys and key in self._replies:
            return web.json_response(self._replies[key])
        if not account.startswith("ACC-"):
            return web.json_response({"error": f"account {account} is closed"}, status=422)
        if account in BUSY_TWICE and tries <= 2:
            return web.json_response({"error": "busy, try again"}, status=503)
        self.booked.append(payment)
        self._replies[key] = {"reference": f"PAY-{len(self.booked):05}"}
        if account == REPLY_LOST_ONCE and tries == 1 and request.transport:
            request.transport.abort()
        return web.json_response(self._replies[key])

    async def send_payslip(self, request):
        payslip = await request.json()
        self.calls["payslip"] += 1
        if payslip["to"].endswith(".invalid"):
            return web.json_response({"error": f"no mailbox {payslip['to']}"}, status=500)
        self.payslips[request.headers["Idempotency-Key"]] = payslip
        return web.json_response({"sent": True})

    async def statement(self, request):
        times_paid = Counter((payment["run"], payment["person"]) for payment in self.booked)
        twice = [person for (_, person), times in times_paid.items() if times > 1]
        return web.json_response({"paid": len(times_paid), "paid_twice": twice, **self.calls})


if __name__ == "__main__":
    bank = Bank(honours_keys="--ignore-keys" not in sys.argv)
    web.run_app(bank.app(), host="127.0.0.1", port=PORT)
