"""Runs one process of the suite under a watchdog, and leaves none of its children behind."""

import contextlib
import fcntl
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .errors import CannotRun

_DEFAULT_SECONDS = "30"
_SECONDS_FOR_STACKS = 1.0
_SECONDS_BETWEEN_LOOKS = 0.02
_OUTPUT_BYTES = 16384

# Set once the run is abandoned: each waiting thread then kills its own process.
stopping = threading.Event()


@dataclass(frozen=True)
class Outcome:
    status: int | None  # None if the watchdog ended it; negative for a signal.
    seconds: float
    records: list[tuple[str, str, str]]
    output: str

    def fields(self, kind: str) -> list[tuple[str, str]]:
        return [(first, second) for name, first, second in self.records if name == kind]

    def ending(self) -> str:
        if self.status is None:
            return f"still running after {time_limit():g} s"
        if self.status < 0:
            return f"killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"

    def require_success(self, activity: str) -> None:
        if causes := self.fields("cannot_run"):
            raise CannotRun(causes[0][1])
        if self.status != 0:
            last_words = self.output.strip().splitlines()[-1:]
            raise CannotRun(": ".join([f"{activity} failed", self.ending(), *last_words]))


def time_limit() -> float:
    text = os.environ.get("CUPACT_TIME_LIMIT") or _DEFAULT_SECONDS
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise CannotRun(f"CUPACT_TIME_LIMIT must be a number of seconds above 0, not {text!r}")


def run(command: Sequence[str], environment: Mapping[str, str]) -> Outcome:
    limit = time_limit()
    # Files, unlike pipes, never make a writer wait, and need no end from an orphaned child.
    with tempfile.TemporaryFile("a+b") as records, tempfile.TemporaryFile("a+b") as output:
        _append_only(records.fileno())
        start = time.monotonic()
        child = subprocess.Popen(
            command,
            env={**environment, "CUPACT_RECORDS": str(records.fileno())},
            pass_fds=[records.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            status = _watch(child, start + limit)
        finally:
            _signal_group(child, signal.SIGKILL)
            child.wait()
        seconds = time.monotonic() - start
        records.seek(0)
        output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
        fields = records.read().decode(errors="replace").split("\0")
        triples = list(zip(fields[::3], fields[1::3], fields[2::3], strict=False))
        return Outcome(status, seconds, triples, output.read().decode(errors="replace"))


def _append_only(descriptor: int) -> None:
    """Threads and children write records at once, and none may overwrite another's."""
    fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_APPEND)


def _watch(child: subprocess.Popen[bytes], deadline: float) -> int | None:
    while child.poll() is None and not stopping.wait(_SECONDS_BETWEEN_LOOKS):
        if time.monotonic() > deadline:
            _signal_group(child, signal.SIGTRAP)
            stopping.wait(_SECONDS_FOR_STACKS)
            return None
    return child.returncode


def _signal_group(child: subprocess.Popen[bytes], number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, number)
