"""Generated circuits under crashes, failed commits, shutdowns, and late and repeated events.

Each play checks every call as it is made (`world`), every count of every execution (`accounts`),
and, where timing cannot decide it, the outcome and the calls against a second interpreter
(`reference`). LATCHWORK_SIMULATION=20 plays twenty times as many seeds.
"""

import itertools
import os
import re
from collections import Counter

import pytest

from tests.simulation.circuits import generate
from tests.simulation.stage import MISHAPS, play

ROUNDS = range(int(os.environ.get("LATCHWORK_SIMULATION", "1")))
FEATURES = {
    "blocks": "'degree': 3[^}]*}, 'block_size': 3, 'undo'",
    "max_failures": "max_failures",
    "parallel": "parallel",
    "at_most_once": "at_most_once",
}
pytestmark = pytest.mark.parametrize("round_number", ROUNDS)


def scenarios(round_number, count, *, racy):
    seeds = range(round_number * count, (round_number + 1) * count)
    return [generate(seed, racy=racy, size=7 + seed % 4 * 4) for seed in seeds]


def worth_many_plays(folder, first_seed, feature):
    """A short scenario that needs a repair, and that the reference follows to its end."""
    for seed in itertools.count(first_seed):
        scenario = generate(seed, racy=False, size=4)
        if re.search(feature, str(scenario.circuits)):
            calm = play(scenario, folder)
            ends = calm["success"] + calm["partial"] + calm["failure"]
            undoes = calm["reverted"] or "undo" not in feature
            if calm["commits"] <= 40 and calm["compared"] == ends > 1 and undoes:
                return scenario, calm["commits"]
    raise AssertionError


@pytest.mark.parametrize("feature", FEATURES)
def test_a_crash_just_before_or_after_any_commit_changes_nothing(tmp_path, round_number, feature):
    scenario, commits = worth_many_plays(tmp_path, round_number * 1000, FEATURES[feature])
    for commit in range(1, commits + 1):
        for mishap in ("dies before", "dies after"):
            seen = play(scenario, tmp_path, mishaps={commit: mishap})
            assert seen[mishap] == 1
            assert seen["compared"] or "at_most_once" in str(scenario.circuits)


def test_many_mishaps_in_one_execution_change_nothing(tmp_path, round_number):
    plays = [play(it, tmp_path, share=0.08) for it in scenarios(round_number, 120, racy=False)]
    seen = sum(plays, Counter())
    assert all(seen[event] > 5 for event in (*MISHAPS, "partial", "failure", "compared"))


def test_retries_repair_whatever_aborts_deadlines_and_mishaps_leave(tmp_path, round_number):
    plays = [
        play(it, tmp_path, share=0.08 * (it.seed % 5 > 0), meddling=True)
        for it in scenarios(round_number, 120, racy=True)
    ]
    assert all(it["success"] for it in plays)
    seen = sum(plays, Counter())
    assert all(seen[event] > 5 for event in (*MISHAPS, "partial", "failure", "aborted"))
