"""Finds the examples in a page, and runs them in a scratch project.

    ```json                  a whole circuit, which must load
    ```json state            one state's fields
    ```json data             any JSON
    ```toml                  must load as latchwork.toml
    ```python                is run
    ```console               its `$ ` lines are run
    ```any title="path"      is written to that path (and, if Python, not run)
    ```sh, ```text           are left alone

A `$ ` line must exit with 0, unless it ends in `# exits with N`. One that ends in `&` runs in the
background until the page ends, or until `wait $!`. ID stands for the latest execution that
`latchwork run` started, FIRST_ID for the first, and APPROVAL for the oldest open approval. `cd` and
`export` carry over to later lines.
"""

import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from markdown_it import MarkdownIt

from latchwork_bindings.settings import settings_from
from latchwork_circuits.loading import load_circuit
from latchwork_circuits.values import parse
from tests.cli.harness import PATIENCE, environment, wait_until

DOCUMENTED_PORT = re.compile(r"(?:(?<=127\.0\.0\.1:)|(?<=PORT = )|(?<=--port ))(?:88\d\d|8700)\b")


@dataclass
class Example:
    line: int
    language: str
    kind: str | None
    title: str | None
    text: str


def examples_in(markdown):
    for token in MarkdownIt().parse(markdown):
        if token.type == "fence":
            words = shlex.split(token.info) or ["text"]
            title = next((word[6:] for word in words if word.startswith("title=")), None)
            kind = next((word for word in words[1:] if word in ("data", "state")), None)
            yield Example(token.map[0] + 1, words[0], kind, title, token.content)


def check_state(fields):
    """Loads one state in a circuit that has whatever other states it names."""
    named = set()

    def collect(value):
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, dict):
                named.update(each[key] for key in ("next", "root") if key in each)
                for key in ("branches", "paths", "on_error", "fallback"):
                    collect(each.get(key))

    collect(fields)
    others = {name: {"type": "pass"} for name in named - {"End"}}
    load_circuit("example", {"The example": {**fields, "start": True}, **others})


class Reader(ExitStack):
    """Someone who follows a page from top to bottom."""

    def __init__(self, folder, scratch):
        super().__init__()
        self.folder = folder
        self.scratch = scratch
        self.environment = environment(PYTHONUNBUFFERED="1")
        self.ports = {}
        self.ids = {}
        for file in [*folder.rglob("*.toml"), *folder.rglob("*.py")]:
            file.write_text(self.with_free_ports(file.read_text("utf-8")), "utf-8")

    def with_free_ports(self, text):
        for port in set(DOCUMENTED_PORT.findall(text)) - self.ports.keys():
            with socket.create_server(("127.0.0.1", 0)) as probe:
                self.ports[port] = str(probe.getsockname()[1])
        return DOCUMENTED_PORT.sub(lambda found: self.ports[found[0]], text)

    def follow(self, example):
        text = self.with_free_ports(example.text)
        if example.title:
            (self.folder / example.title).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / example.title).write_text(text, encoding="utf-8")
        if example.language == "json":
            value = parse(text)
            if example.kind == "state":
                check_state(value)
            elif example.kind is None:
                load_circuit("example", text.encode())
        elif example.language == "toml":
            settings_from(tomllib.loads(text))
        elif example.language == "python" and not example.title:
            (self.folder / "page_example.py").write_text(text, encoding="utf-8")
            self.type(f"{shlex.quote(sys.executable)} page_example.py")
        elif example.language == "console":
            for line in re.findall(r"^\$ ((?:.*\\\n)*.*)", text, re.MULTILINE):
                self.type(line)

    def type(self, line):
        line = re.sub(r"(?<= )(FIRST_)?ID\b", lambda found: self.ids[found[0]], line)
        line = re.sub(r"(?<= )APPROVAL\b", lambda _: wait_until(self.approvals)[0]["id"], line)
        if line.startswith("cd "):
            self.folder = self.folder / shlex.split(line)[1]
        elif line.startswith("export "):
            self.environment.update(word.split("=", 1) for word in shlex.split(line, True)[1:])
        elif line.endswith(" &"):
            process, printed = self.in_background = self.start(line[:-2])
            wait_until(lambda: printed.stat().st_size, process)
            self.note_id(printed.read_text(encoding="utf-8"))
        else:
            is_wait = line.startswith("wait $!")
            process, printed = self.in_background if is_wait else self.start(line)
            process.wait(PATIENCE)
            said = printed.read_text(encoding="utf-8")
            expected = re.search(r"# exits with (\d+)$", line)
            assert process.returncode == (int(expected[1]) if expected else 0), f"{line}\n{said}"
            self.note_id(said)

    def note_id(self, said):
        if started := re.search(r"^(?:Running|Joined) .*\(execution (\S+)\)", said, re.M):
            self.ids = {"FIRST_ID": started[1]} | self.ids | {"ID": started[1]}

    def approvals(self):
        process, printed = self.start("latchwork approvals --json")
        process.wait(PATIENCE)
        return json.loads(printed.read_text(encoding="utf-8"))

    def start(self, line):
        printed = self.scratch / f"printed-{len(list(self.scratch.iterdir()))}"
        with printed.open("wb") as file:
            process = subprocess.Popen(
                ["bash", "-o", "pipefail", "-c", line],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self.callback(stop, process)
        return process, printed


def stop(process):
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
