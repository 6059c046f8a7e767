"""Compiles the builder into the package when npm is on the PATH, so that a wheel needs no Node."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

STATIC = "latchwork/server/static"
OLDEST_NODE = (20, 19)


class CompileBuilder(BuildHookInterface[Any]):
    scratch: TemporaryDirectory[str] | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if os.environ.get("LATCHWORK_SKIP_BUILDER"):
            return
        npm, node = shutil.which("npm"), shutil.which("node")
        if not (npm and node and node_version(node) >= OLDEST_NODE):
            self.app.display_warning("The builder is left out: it needs npm and Node.js 20.19+.")
            return

        # In a copy, so that an install neither leaves a node_modules behind nor replaces one.
        self.scratch = TemporaryDirectory()
        source = Path(self.scratch.name, "builder")
        without_modules = shutil.ignore_patterns("node_modules")
        shutil.copytree(Path(self.root, "builder"), source, ignore=without_modules)
        if version == "editable":
            output = Path(self.root, "engine", STATIC)
        else:
            output = Path(self.scratch.name, "static")
            build_data["force_include"][str(output)] = STATIC
        try:
            run([npm, "ci", "--omit=dev", "--ignore-scripts"], source)
            run([npm, "run", "build", "--", "--outDir", str(output)], source)
        except subprocess.CalledProcessError as error:
            self.app.abort(
                f"{error.stdout}{error.stderr}\nThe builder did not compile. "
                "To install everything else, set LATCHWORK_SKIP_BUILDER=1."
            )

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self.scratch:
            self.scratch.cleanup()


def run(command: list[str], folder: Path | None = None) -> str:
    return subprocess.run(command, cwd=folder, check=True, text=True, capture_output=True).stdout


def node_version(node: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", run([node, "--version"]))))
