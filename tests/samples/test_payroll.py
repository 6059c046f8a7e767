"""The payroll story, judged by the bank's books and finance's mail."""

import asyncio
import io
import json
import threading
import urllib.request
from collections import Counter
from decimal import Decimal

import openpyxl

from tests.cli.harness import advised, read_until, wait_until
from tests.samples.copies import SAMPLES, payroll_with, stand_in_class

TOKEN = "t" * 32
ROWS = [*openpyxl.load_workbook(SAMPLES / "payroll/staff.xlsx").active.values][3:]
WAGES = {person: Decimal(str(pay)) for person, _, pay, _ in ROWS}
STUCK = {"E0107": "Payment", "E0642": "Returned", "E0815": "Payslip", "E1033": "Payment"}


class SlowBank(stand_in_class("payroll/bank.py", "Bank")):
    """It holds its callbacks back while `is_answering` is clear."""

    def __init__(self, **options):
        super().__init__(**options)
        self.is_answering = threading.Event()
        self.is_answering.set()

    async def call_back(self, url, answer):
        while not self.is_answering.is_set():
            await asyncio.sleep(0.2)
        await super().call_back(url, answer)

    def times_paid(self):
        return Counter(payment["person"] for payment in self.booked)


class Server:
    def __init__(self, cli, port):
        self.cli, self.port = cli, port
        self.start()

    def start(self):
        self.process = self.cli.start("serve", "--port", self.port, env={"LATCHWORK_TOKEN": TOKEN})
        read_until(self.process.stderr, "Serving")
        threading.Thread(target=self.process.stderr.read, daemon=True).start()

    def kill_and_start(self):
        self.process.kill()
        self.process.wait()
        self.start()

    def __call__(self, path, body=None):
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}/api{path}", data, headers)
        with urllib.request.urlopen(request) as reply:
            return json.load(reply)

    def wait_for(self, execution_id, status):
        wait_until(lambda: self(f"/executions/{execution_id}")["status"] == status, self.process)


def correct_as_advised(cli, said):
    """Someone who knows the true details follows each summary. Gives the last."""
    while "Correct one:" in said:
        words = advised(said, "Correct one:")
        person = words[words.index("--item") + 1]
        details = {"account": f"ACC-{person[1:]}", "email": f"{person.lower()}@example.com"}
        process = cli.start(*words[:-1], json.dumps({"person": details}))
        said = process.communicate()[1]
        assert process.returncode in (0, 3), said
    return said


def sheet_of(mail):
    [attachment] = mail.iter_attachments()
    header, *rows = openpyxl.load_workbook(io.BytesIO(attachment.get_content())).active.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_the_whole_story_with_the_server_killed_at_each_wait(tmp_path):
    bank = SlowBank()
    with payroll_with(bank, tmp_path) as (cli, mails, port):
        api = Server(cli, port)
        march = json.loads((cli.path / "march.json").read_text())
        first = api("/executions", {"circuit_id": "payroll", "input": march, "pause_after": 5})[
            "id"
        ]
        [approval] = wait_until(lambda: api("/approvals")["approvals"])
        assert approval["title"] == f"Pay {sum(WAGES.values()):,.2f} EUR for 2027-03"

        api.kill_and_start()
        assert not bank.calls
        api(f"/approvals/{approval['id']}", {"approve": True})
        api.wait_for(first, "paused")
        assert bank.times_paid() == dict.fromkeys([*WAGES][:5], 1)

        bank.is_answering.clear()
        api(f"/executions/{first}/resume", {})
        wait_until(lambda: len(bank.booked) == 205, api.process)
        api.wait_for(first, "waiting")
        api.process.kill()
        bank.is_answering.set()
        api.kill_and_start()
        joined = cli("run", "payroll", "--input", "march.json", exits=3)

        assert joined.json["stuck"] == STUCK
        assert "account CLOSED-0107 is closed" in joined.err
        unpaid = STUCK.keys() - {"E0815"}
        assert bank.times_paid() == dict.fromkeys(WAGES.keys() - unpaid, 1)
        [mail] = mails
        assert {row["id"]: row["stopped at"] for row in sheet_of(mail) if row["problem"]} == STUCK

        bank.calls.clear()
        assert "\nsuccess: payroll" in correct_as_advised(cli, joined.err)
        assert bank.calls == {"payment": 3, "payslip": 4}
        assert len(bank.booked) == len(bank.payslips) == 1200
        assert {paid["person"]: Decimal(str(paid["amount"])) for paid in bank.booked} == WAGES
        assert [mail["Subject"].split()[-1] for mail in mails] == ["partial"] * 4 + ["repaired"]
        sheet = sheet_of(mails[-1])
        assert {row["id"]: Decimal(str(row["net pay"])) for row in sheet} == WAGES
        assert {(row["status"], row["account"][:4]) for row in sheet} == {("success", "ACC-")}
        assert len({row["reference"] for row in sheet}) == 1200
        assert cli("list", "--open", "--json").json == []


def test_nobody_is_paid_twice_by_a_bank_that_ignores_keys(tmp_path):
    bank = SlowBank(honours_keys=False)
    with payroll_with(bank, tmp_path) as (cli, _, port):
        pay_one = json.loads((cli.path / "circuits/pay_one.json").read_text())
        pay_one["Payment"]["at_most_once"] = True
        cli.circuit("pay_one", pay_one)
        few = ROWS[320:345]
        lines = ["id,account,net_pay,email", *(",".join(map(str, row)) for row in few)]
        cli.write("few.csv", "\n".join(lines))
        Server(cli, port)

        run = cli.start("run", "payroll", "--input", '{"period": "2027-03", "file": "few.csv"}')
        cli(*advised(read_until(run.stderr, "To approve:"), "To approve:"))
        said = run.stderr.read()
        assert (run.wait(), "Try" in said) == (3, False)
        assert "E0333" in bank.times_paid()
        cli(*advised(said, "went through:", JSON="{}"))
        assert bank.times_paid() == {row[0]: 1 for row in few}
        assert len(bank.payslips) == len(few)
