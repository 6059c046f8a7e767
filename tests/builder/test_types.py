"""The builder's record types follow the server's OpenAPI description."""

import os
import subprocess
import sys

from tests.builder.conftest import SOURCE


def test_the_generated_types_are_not_stale(npm):
    checked = subprocess.run(
        [npm, "run", "--silent", "types", "--", "--check"],
        cwd=SOURCE,
        env=os.environ | {"PYTHON": sys.executable},
        capture_output=True,
        text=True,
        check=False,
    )
    assert checked.returncode == 0, checked.stderr
