"""Generated work, troubled services and a person who follows advice, judged by the books alone.

LATCHWORK_BOOKS=5000 plays that many scenarios.
"""

import os
from collections import Counter

import pytest

from tests.books.office import Office

_PER_TEST = 100
_SCENARIOS = int(os.environ.get("LATCHWORK_BOOKS", "300"))
_MUST_HAPPEN = (
    *("replay", "overlap", "dies before", "dies after", "aborted", "trial", "edit", "dismissed"),
    *("in_doubt", "taken_back", "resend", "result", "patch", "plan compared"),
)


@pytest.mark.parametrize("first", range(0, _SCENARIOS, _PER_TEST))
def test_each_debt_is_booked_once_and_the_status_tells_the_truth(tmp_path, first):
    seen, failures = Counter(), []
    for seed in range(first, first + _PER_TEST):
        try:
            seen += Office(seed, tmp_path).play()
        except AssertionError as failure:
            failures.append(failure)
    if failures:
        raise ExceptionGroup("the books are wrong, or the work is stuck", failures)
    assert not [event for event in _MUST_HAPPEN if not seen[event]]
