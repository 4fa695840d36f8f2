"""What the parts share: the builds, the folder of results, and the stamp that each result gets."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
# The names of the builds.
MAIN, FREE_THREADED, EARLIER = "main", "free-threaded", "earlier"
# The benchmark's lines that say "no slower" compare cupact with this commit.
EARLIER_COMMIT = "6dba570"
_MOST_SECONDS = 570
_Word = str | Path


class CannotRun(Exception):
    pass


@dataclass(frozen=True)
class Ran:
    status: int
    output: str

    @property
    def last_line(self) -> str:
        return self.output.strip().rpartition("\n")[2]


@dataclass
class Workspace:
    out: Path
    commit: str
    driver: str
    pythons: Mapping[str, str]
    soak_seconds: int
    # How many parts share the machine with this one, itself included.
    sharers: int = 1
    stopping: threading.Event = field(default_factory=threading.Event)
    builds: dict[str, Path] = field(default_factory=dict)
    _device: dict[str, str] = field(default_factory=dict)
    _log: Path = Path()

    def python(self, name: str = MAIN) -> str:
        return self.pythons.get(name, sys.executable)

    def prepare(self, wanted: set[str], main: Path | None, earlier_source: Path | None) -> None:
        """Everything is built first, so that no compiler disturbs a part."""
        self._log = self._new_log("build")
        makers: dict[str, Callable[[], Path]] = {
            MAIN: partial(self._given, main) if main else partial(self._build, MAIN, ROOT),
            FREE_THREADED: partial(self._build, FREE_THREADED, ROOT),
        }
        if EARLIER in wanted:
            source, targets = earlier_source or _unpack_earlier(), ("cupact_bench", "cupact_python")
            makers[EARLIER] = partial(self._build, EARLIER, source, *targets)
        with ThreadPoolExecutor() as pool:
            started = {name: pool.submit(makers[name]) for name in wanted | {MAIN}}
        self.builds = {name: build.result() for name, build in started.items()}
        self._device = self._describe_device()

    def for_part(self, name: str, sharers: int) -> "Workspace":
        return replace(self, sharers=sharers, _log=self._new_log(name))

    def run(self, *command: _Word, **variables: _Word) -> Ran:
        """`timeout` ends a command with SIGTERM, which lets it end its own children."""
        self._check_interrupt()
        words = ["timeout", "--foreground", "-k", "10", str(_MOST_SECONDS), *map(str, command)]
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        done = subprocess.run(
            words,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            check=False,
        )
        with self._log.open("a") as log:
            log.write(f"$ {shlex.join(map(str, command))}\n{done.stdout}\n")
        self._check_interrupt()
        if done.returncode == 124:
            raise CannotRun(f"it did not end in {_MOST_SECONDS} s; see {self._log}")
        return Ran(done.returncode, done.stdout)

    def conform(
        self, build: str, report: Path, *words: _Word, **variables: _Word
    ) -> tuple[Ran, Any]:
        """Runs the suite, and gives its report too."""
        program = self.builds[build] / "bin/cupact-conform"
        options: list[_Word] = ["--driver", self.driver, "--json", report]
        if self.sharers > 1:
            # The driver makes one context at a time, and a longer line would outlast a case.
            cases_at_once = min(24, 3 * len(os.sched_getaffinity(0)))
            options += ["-j", str(max(cases_at_once // self.sharers, 1))]
        ran = self.run(sys.executable, program, *options, *words, **variables)
        if ran.status not in (0, 1) or not report.exists():
            report.unlink(missing_ok=True)
            raise CannotRun(ran.last_line)
        return ran, json.loads(report.read_bytes())

    def new_file(self, name: str) -> Path:
        """An earlier run's file is removed, so that a failure leaves nothing stale to store."""
        file = self.out / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        return file

    def write(self, file: Path, content: Mapping[str, object], python: str = MAIN) -> None:
        code = "import sys; print(sys.version.split()[0] + sys.abiflags)"
        stamp = {
            "commit": self.commit,
            **self._device,
            "python": self.run(self.python(python), "-c", code).last_line,
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        text = json.dumps({**content, "stamp": stamp}, indent=1)
        file.write_text(_without_folders(text) + "\n")

    def _new_log(self, name: str) -> Path:
        log = self.new_file(f"logs/{name}.log")
        log.touch()
        return log

    def _check_interrupt(self) -> None:
        """What an interrupted command has printed is no result."""
        if self.stopping.is_set():
            raise CannotRun("it was interrupted")

    def _given(self, folder: Path) -> Path:
        """Tests that ran on the model must not get a GPU's stamp."""
        cache = (folder / "CMakeCache.txt").read_text()
        if not re.search(f"^CUPACT_TEST_DRIVER:\\w+={self.driver}$", cache, re.MULTILINE):
            raise CannotRun(f"{folder} was not configured with -DCUPACT_TEST_DRIVER={self.driver}")
        return folder.resolve()

    def _build(self, name: str, source: Path, *targets: str) -> Path:
        folder = ROOT / "build/renew" / name
        options = [
            *(["-GNinja"] if shutil.which("ninja") and not folder.exists() else []),
            "-DCUPACT_BUILD_PYTHON=ON",
            f"-DCUPACT_BUILD_TESTS={name != EARLIER}",
            f"-DCUPACT_TEST_DRIVER={self.driver}",
            f"-DPython_EXECUTABLE={self.python(name)}",
        ]
        jobs = str(len(os.sched_getaffinity(0)))
        for command in (
            ["-S", str(source), "-B", str(folder), *options],
            ["--build", str(folder), "-j", jobs, *(["--target", *targets] if targets else [])],
        ):
            if self.run("cmake", *command).status:
                raise CannotRun(f"the {name} build failed; see {self._log}")
        return folder

    def _describe_device(self) -> dict[str, str]:
        """The suite is asked, so that the stamp names the device that the parts get."""
        driver = self.conform(MAIN, self.new_file("logs/device.json"), "PACK-3.1")[1]["driver"]
        release = driver.get("release", driver["cuda"])
        return {"kind": driver["kind"], "card": driver["device"], "driver": release}


def _without_folders(text: str) -> str:
    """A stored result names a file from the checkout's root or its package, or by itself."""

    def shorten(path: re.Match[str]) -> str:
        inside = re.match(rf"(?:.*/(?:site|dist)-packages|{re.escape(str(ROOT))})/(.+)", path[0])
        return inside[1] if inside else path[0].rpartition("/")[2]

    # In JSON, a path at the start of a line follows the letter of an escape.
    return re.sub(r"(?:(?<=\\n)|(?<![\w.)>/:]))(?:\.\.)*/[\w.+-]+(?:/[\w.+-]+)+", shorten, text)


def _unpack_earlier() -> Path:
    folder = ROOT / "build/renew" / EARLIER_COMMIT
    command = ["git", "-C", str(ROOT), "archive", EARLIER_COMMIT]
    archive = shutil.which("git") and subprocess.run(command, capture_output=True, check=False)
    if not archive or archive.returncode:
        raise CannotRun(f"git has no commit {EARLIER_COMMIT} here; give its source with --earlier")
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
    return folder
