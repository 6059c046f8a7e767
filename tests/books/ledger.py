"""The books. They know what is owed and what was done, and nothing of the engine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Answer:
    status: int
    body: object


class Ledger:
    def __init__(self, units, breaches):
        self._units, self._breaches = units, breaches
        self.standing = {}  # By debt: the state whose call settled it.
        self.refunded = set()  # The debts whose charge was given back, and not made again since.
        self.untouchable = set()  # The units that nobody has asked to be served just now.
        self._shipped_for = {}

    def owed(self):
        units = (unit for unit in self._units.values() if not unit.has_left)
        return {(unit.ref, name) for unit in units for name in unit.debts} - self.standing.keys()

    def do(self, action, told):
        if action == "pay-all":
            answers = [self.do("pay", told | record) for record in told["records"]]
            return Answer(200, {"results": [{"paid": it.status == 200} for it in answers]})
        ref, debt = told["ref"], (told["ref"], told["debt"])
        self._require(ref not in self.untouchable, "was served, though others were chosen", told)
        needs = {"pay": "account", "charge": "account", "ship": "address", "mail": "email"}
        if action in needs and told[needs[action]] == "wrong":
            return Answer(422, {"error": f"the {needs[action]} is wrong"})
        if action in ("pay", "charge", "ship"):
            self._require(not self._units[ref].has_left, "was served after leaving", told)
            self._require(debt not in self.standing, "was booked twice", told)
            self.standing[debt] = told["state"]
            self.refunded.discard(debt)
        if action == "ship":
            self._require((ref, told["paid_by"]) in self.standing, "was shipped unpaid", told)
            self._shipped_for[ref, told["paid_by"]] = debt
        elif action == "refund":
            self._require(self.standing.pop(debt, None), "was refunded with no charge", told)
            is_shipped = self._shipped_for.get(debt) in self.standing
            self._require(not is_shipped, "was shipped, and refunded too", told)
            self.refunded.add(debt)
        elif action == "void":
            self.standing = {it: by for it, by in self.standing.items() if not within(it[0], ref)}
            self.refunded = {it for it in self.refunded if not within(it[0], ref)}
        return Answer(200, {"done": action})

    def _require(self, holds, breach, told):
        if not holds:
            self._breaches.append(f"{told['ref']} {breach}, at {told['state']}")


def within(ref, outer):
    return f"{ref}-".startswith(f"{outer}-")
