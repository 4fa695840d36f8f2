"""What the watch and two other checkers cost a training step. Each has a process of its own."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from contest import Contest, Entries
from record import WATCH
from timing import Trial
from world import Absent, World

_PROGRAM = sys.executable, "-B", str(Path(__file__).with_name("training.py"))
_PATIENCE_SECONDS = 40


class _Training:
    def __init__(self, world: World, command: list[str]) -> None:
        enter = world.during_contest.enter_context
        self._errors = enter(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
        pipe = subprocess.PIPE
        self._process = enter(
            subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=self._errors, bufsize=0, process_group=0
            )
        )
        world.during_contest.callback(os.killpg, self._process.pid, signal.SIGTERM)

    def trial(self) -> dict[str, float]:
        questions, answers = self._process.stdin, self._process.stdout
        assert questions and answers
        questions.write(b"\n")
        while select.select([answers], [], [], _PATIENCE_SECONDS)[0] and (
            line := answers.readline()
        ):
            if line.startswith(b"{"):  # A checker may print too.
                times: dict[str, float] = json.loads(line)
                return times
        self._errors.seek(0)
        raise RuntimeError(f"the program gave no answer: {self._errors.read().strip()[-300:]}")

    def warm(self) -> Trial:
        self.trial()
        return self.trial


def _entries(world: World, advanced: bool) -> Entries:
    world.need_gpu()
    if not find_spec("torch"):
        raise Absent("No module named 'torch'")
    tools = {"no checker": [], WATCH: [sys.executable, str(world.build / "bin/cupact-watch")]}
    if shutil.which("compute-sanitizer"):
        tools["compute-sanitizer"] = ["compute-sanitizer"]
    if not advanced:
        tools["PyTorch's sanitizer"] = ["env", "TORCH_CUDA_SANITIZER=1"]
    arguments = ["advanced"] if advanced else []
    # All start at once, since a start takes longer than the contest.
    return {
        name: _Training(world, [*tool, *_PROGRAM, *arguments]).warm for name, tool in tools.items()
    }


def contests() -> Iterator[Contest]:
    contest = partial(Contest, "Checkers", rounds=30, seconds=4)
    yield contest("A checked training step", partial(_entries, advanced=False))
    yield contest("A checked step with streams and graphs", partial(_entries, advanced=True))
