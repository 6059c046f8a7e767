"""Generated circuits under crashes, failed commits, shutdowns, and late and repeated events.

Each play checks every call as it is made (`world`), every count of every execution (`accounts`),
and, where timing cannot decide it, the outcome and the calls against a second interpreter
(`reference`). LATCHWORK_SIMULATION=20 plays twenty times as many seeds.
"""

import os
from collections import Counter

import pytest

from tests.simulation.circuits import generate
from tests.simulation.stage import MISHAPS, play

ROUNDS = range(int(os.environ.get("LATCHWORK_SIMULATION", "1")))
pytestmark = pytest.mark.parametrize("round_number", ROUNDS)


def scenarios(round_number, count, *, racy):
    seeds = range(round_number * count, (round_number + 1) * count)
    return [generate(seed, racy=racy, size=7 + seed % 4 * 4) for seed in seeds]


def test_a_crash_just_before_or_after_any_commit_changes_nothing(tmp_path, round_number):
    seen = Counter()
    for seed in range(round_number * 1000, (round_number + 1) * 1000):
        scenario = generate(seed, racy=False)
        calm = play(scenario, tmp_path)
        ends = calm["success"] + calm["partial"] + calm["failure"]
        # Worth the many plays: it needs a repair, and the reference follows it to the end.
        if not (20 <= calm["commits"] <= 45 and calm["compared"] == ends > 1):
            continue
        for commit in range(1, calm["commits"] + 1):
            for mishap in ("dies before", "dies after"):
                seen += play(scenario, tmp_path, mishaps={commit: mishap})
        seen["commits to crash at"] += calm["commits"]
        if seen["commits to crash at"] >= 80:
            break
    assert seen["dies before"] == seen["dies after"] == seen["commits to crash at"] >= 80
    assert seen["compared"] > seen["commits to crash at"]


def test_many_mishaps_in_one_execution_change_nothing(tmp_path, round_number):
    plays = [play(it, tmp_path, share=0.08) for it in scenarios(round_number, 120, racy=False)]
    seen = sum(plays, Counter())
    assert all(seen[event] > 20 for event in (*MISHAPS, "partial", "failure", "compared"))


def test_retries_repair_whatever_aborts_deadlines_and_mishaps_leave(tmp_path, round_number):
    plays = [
        play(it, tmp_path, share=0.08 * (it.seed % 5 > 0), meddling=True)
        for it in scenarios(round_number, 120, racy=True)
    ]
    assert all(it["success"] for it in plays)
    seen = sum(plays, Counter())
    assert all(seen[event] > 20 for event in (*MISHAPS, "partial", "failure", "aborted"))
