"""The build hook. These need the package indexes, so only CI runs them."""

import os
import re
import subprocess
import sys
from zipfile import ZipFile

from tests.cli.harness import REPOSITORY
from tests.requirements import slow

pytestmark = slow
STATIC = "latchwork/server/static/"


def wheel(folder, path):
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, REPOSITORY]
    settings = os.environ | {"PATH": path, "LATCHWORK_SKIP_BUILDER": ""}
    subprocess.run(command, env=settings, check=True)
    return ZipFile(next(folder.glob("latchwork-*.whl")))


def test_a_wheel_built_with_npm_holds_the_page_and_all_that_it_names(tmp_path):
    with wheel(tmp_path, os.environ["PATH"]) as built:
        named = re.findall(r'(?:src|href)="\./([^"]+)"', built.read(f"{STATIC}index.html").decode())
        assert {name.rpartition(".")[2] for name in named} == {"js", "css", "svg"}
        assert {STATIC + name for name in named} <= set(built.namelist())


def test_a_wheel_built_without_npm_holds_everything_else(tmp_path):
    with wheel(tmp_path, path=str(tmp_path)) as built:
        assert "latchwork/server/static_files.py" in built.namelist()
        assert not [name for name in built.namelist() if name.startswith(STATIC)]
