"""What a test does when it needs more than the package. In CI, nothing is skipped."""

import os

import pytest

IN_CI = bool(os.environ.get("CI"))

slow = pytest.mark.skipif(not IN_CI, reason="slow: run with `make test-all`")


def cannot_run(reason):
    (pytest.fail if IN_CI else pytest.skip)(reason)
