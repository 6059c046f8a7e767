import re

from tests.cli.harness import REPOSITORY


def test_every_test_that_the_guarantees_name_exists():
    page = (REPOSITORY / "docs" / "guarantees.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`(test_\w+)`", page))
    code = "".join(it.read_text(encoding="utf-8") for it in REPOSITORY.glob("tests/*/test_*.py"))
    assert named
    assert named - set(re.findall(r"def (test_\w+)", code)) == set()
