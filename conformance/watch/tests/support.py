"""Runs cupact-watch as its users do."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
DRIVER = os.environ["CUPACT_TEST_DRIVER"]
PROGRAMS = Path(os.environ["CUPACT_TEST_PROGRAMS"])
WATCH = [sys.executable, os.environ["CUPACT_TEST_WATCH"], "--driver", DRIVER]
# A watched program must need nothing of cupact's.
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(HERE), "PYTHONDONTWRITEBYTECODE": "1"}
ENVIRONMENT.pop("PYTEST_CURRENT_TEST", None)


@dataclass
class Run:
    status: int
    output: str
    errors: str
    report: dict

    @property
    def findings(self):
        return self.report["findings"]

    @property
    def rules(self):
        return sorted({finding["rule"] for finding in self.findings})


def watch(*words, **options):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "report.json")
        command = [*WATCH, "--json", file, *words]
        options = {
            "env": ENVIRONMENT,
            "capture_output": True,
            "text": True,
            "timeout": 600,
        } | options
        done = subprocess.run(command, **options)
        report = json.loads(file.read_text()) if file.exists() else {}
    return Run(done.returncode, done.stdout, done.stderr, report)


def python(source):
    return sys.executable, "-c", source


def scene(name, twin="wrong", file="scenes.py"):
    return sys.executable, str(HERE / file), name, twin


def source_lines(stack):
    """The text of each line of this folder's programs on a stack."""
    frames = (frame for frame in stack["frames"] if Path(frame["file"]).parent == HERE)
    return [Path(f["file"]).read_text().splitlines()[f["line"] - 1] for f in frames]


def check_pair(name, rule, file="scenes.py", besides=()):
    """The scene gives one finding, whose stacks pass the marked lines. Its twin gives none."""
    wrong, right = watch(*scene(name, "wrong", file)), watch(*scene(name, "right", file))
    assert right.output == "done\n", right.errors
    assert set(right.rules) <= set(besides), right.errors
    assert right.status == bool(right.findings)
    findings = [finding for finding in wrong.findings if finding["rule"] not in besides]
    assert [finding["rule"] for finding in findings] == [rule], wrong.errors
    assert wrong.status != 0
    for stack in findings[0]["stacks"]:
        if stack["role"] != "entered":
            marks = [line.partition("# ")[2].split(", ") for line in source_lines(stack)]
            assert any(stack["role"] in mark for mark in marks), (stack, wrong.errors)
    return findings[0]
