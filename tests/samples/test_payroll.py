import asyncio
import csv
import json
import threading
from collections import Counter
from decimal import Decimal

from tests.cli.harness import wait_until
from tests.samples.copies import SAMPLES, sample_with, stand_in_class

RUN = ("run", "payroll", "--input", '{"period": "2027-03"}', "--json")
CLOSED = ["E0107", "E0642", "E1033"]
STAFF = list(csv.DictReader((SAMPLES / "payroll/staff.csv").read_text().splitlines()))
WAGES = {person["id"]: Decimal(person["amount"]) for person in STAFF}


class BankThatStallsHalfWay(stand_in_class("payroll/bank.py", "Bank")):
    """From the 600th payment on it books but does not answer, until the payer has been killed."""

    def __init__(self, **options):
        super().__init__(**options)
        self.payer_was_killed = threading.Event()
        self.busy_answers = Counter()

    async def pay(self, request):
        reply = await super().pay(request)
        if reply.status == 503:
            self.busy_answers[(await request.json())["account"]] += 1
        while len(self.booked) >= 600 and not self.payer_was_killed.is_set():
            await asyncio.sleep(0.01)
        return reply

    def times_paid(self):
        return Counter(payment["person"] for payment in self.booked)


def kill_half_way(cli, bank):
    process = cli.start(*RUN)
    wait_until(lambda: len(bank.booked) >= 600, process)
    process.kill()
    process.wait()
    bank.payer_was_killed.set()


def failed_items(cli, execution):
    return cli("items", execution["id"], "--status", "failure", "--json").json_lines


def test_everyone_is_paid_once_through_faults_a_kill_and_the_repair(tmp_path):
    bank = BankThatStallsHalfWay()
    with sample_with("payroll", bank.app(), tmp_path) as cli:
        kill_half_way(cli, bank)
        [killed] = cli("list", "--json").json
        second_start = cli(*RUN, exits=3)
        first = second_start.json

        assert first["id"] == killed["id"]
        assert first["items"] == {"total": 1200, "succeeded": 1196, "failed": 4}
        assert bank.times_paid() == {person: 1 for person in WAGES if person not in CLOSED}
        assert len(bank.booked) == 1197
        assert list(bank.busy_answers.values()) == [2] * 24
        stuck = dict.fromkeys(CLOSED, "Payment") | {"E0815": "Payslip"}
        assert {item["key"]: item["error"]["state"] for item in failed_items(cli, first)} == stuck
        assert first["output"]["stuck"] == stuck
        for key, step in stuck.items():
            assert f"{key}  at {step}" in second_start.err

        bank.calls.clear()
        assert cli(*RUN, exits=3).json["id"] == first["id"]
        assert not bank.calls

        corrections = {key: {"account": f"ACC-{key[1:]}"} for key in CLOSED}
        corrections["E0815"] = {"email": "e0815@example.com"}
        for key, correction in corrections.items():
            patch = json.dumps({"person": correction})
            exits = 0 if key == "E0815" else 3
            repair = cli("retry", first["id"], "--item", key, "--patch", patch, exits=exits)
            assert "do not run again: Report" in repair.err

        assert bank.calls == {"payment": 3, "payslip": 4}
        assert len(bank.booked) == len(bank.payslips) == 1200
        assert {paid["person"]: Decimal(str(paid["amount"])) for paid in bank.booked} == WAGES
        first = cli("show", first["id"], "--json").json
        assert first["status"] == "partial"
        assert cli("show", first["repaired_by"], "--json").json["status"] == "success"


def test_nobody_is_paid_twice_by_a_bank_that_ignores_keys(tmp_path):
    bank = BankThatStallsHalfWay(honours_keys=False)
    with sample_with("payroll", bank.app(), tmp_path) as cli:
        pay_one = json.loads((cli.path / "circuits/pay_one.json").read_text())
        pay_one["Payment"]["at_most_once"] = True
        cli.circuit("pay_one", pay_one)

        kill_half_way(cli, bank)
        first = cli(*RUN, exits=3).json
        cli("retry", first["id"], exits=3)

        errors = {item["key"]: item["error"]["error_code"] for item in failed_items(cli, first)}
        unknown = {key for key, code in errors.items() if code == "OUTCOME_UNKNOWN"}
        assert {"E0333", bank.booked[599]["person"]} <= unknown
        assert len(unknown) <= 1 + 20
        assert set(bank.times_paid().values()) == {1}
        assert WAGES.keys() - bank.times_paid().keys() <= unknown | set(CLOSED)

        bank.calls.clear()
        cli("retry", first["id"], "--item", "E0333", "--result", '{"reference": "R"}', exits=3)
        assert bank.calls == {"payslip": 1}
