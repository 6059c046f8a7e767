"""Edited circuits rank their states afresh, which must not hide work that is done."""

from collections import Counter

import pytest

from latchwork import Failure, testing
from tests.cli.harness import batch, call

GO_ON = [{"error_type": "any", "fallback": {"next": "Work"}}]
BOTH = [{"name": "only", "root": "Inside"}]
WORK = {
    "batch": {"Work": batch("pay")},
    "circuit": {"Work": {"type": "circuit", "circuit_id": "one"}},
    "parallel": {"Work": {"type": "parallel", "paths": BOTH}, "Inside": call("pay")},
}


def circuits(kind, last):
    states = WORK[kind] | {"Work": WORK[kind]["Work"] | {"next": "Last"}}
    first = call("optional", start=True, next="Work", on_error=GO_ON)
    return {"main": {"Try": first, **states, "Last": {"type": last}}, "one": {"Pay": call("pay")}}


async def retried_after_an_edit(journal, before, after, from_state="Last"):
    calls = Counter()

    def optional(_):
        raise Failure("not today")

    functions = {"optional": optional, "pay": lambda _: calls.update(["pay"])}
    setting = {"functions": functions, "journal": journal}
    async with testing.engine(circuits=circuits(before, "failure"), **setting) as engine:
        first = await engine.run("main", {"items": [1]})
    async with testing.engine(circuits=circuits(after, "success"), **setting) as engine:
        retry = await engine.retry(first.id, latest=True, from_state=from_state)
    assert (first.status, retry.status) == ("failure", "success")
    return calls["pay"]


@pytest.mark.parametrize("kind", WORK)
async def test_work_between_a_fallback_and_a_failure_state_stays_done(tmp_path, kind):
    assert await retried_after_an_edit(tmp_path / "journal.db", kind, kind) == 1


@pytest.mark.parametrize(
    ("before", "after"), [("batch", "circuit"), ("circuit", "parallel"), ("parallel", "batch")]
)
async def test_a_state_that_became_another_kind_does_its_own_work(tmp_path, before, after):
    assert await retried_after_an_edit(tmp_path / "journal.db", before, after, "Work") == 2
