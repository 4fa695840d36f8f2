"""The parts of a renewal. Each writes its files under the names that they are stored by."""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from xml.etree import ElementTree

import watching
from workspace import EARLIER, EARLIER_COMMIT, FREE_THREADED, MAIN, ROOT, CannotRun, Workspace

# PyTorch, Triton and Numba keep the CPU busy with imports, and the others wait for the driver to
# make contexts. In this order, one of each kind runs at a time.
PYTHON_LIBRARIES = ["torch", "cuda-core", "triton", "cupy", "numba-cuda", "cuda-bindings", "pycuda"]
_C_LIBRARIES = ["cuda-runtime"]
_README_PROGRAM = ROOT / "docs/examples/freed_replay.py"
# Whether it passed, and a sentence.
_Outcome = tuple[bool, str]


@dataclass(frozen=True)
class Part:
    name: str
    group: str
    run: Callable[[Workspace], _Outcome]
    builds: tuple[str, ...] = ()
    # Nothing runs beside it, as when it measures time or the whole card's memory.
    alone: bool = False


def _verdicts(report: Any) -> str:
    counts = Counter(result["verdict"] for result in report["results"])
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())


def _own_report(name: str, adapter: str, build: str, space: Workspace) -> _Outcome:
    file = space.new_file(f"results/{name}.json")
    python = [] if adapter == "reference" else ["--python", space.python(build)]
    ran, report = space.conform(build, file, "--strict", "--adapter", adapter, *python)
    space.write(file, report, build)
    return ran.status == 0, _verdicts(report)


def _library_report(name: str, space: Workspace) -> _Outcome:
    file = space.new_file(f"results/{name}.json")
    python = ["--python", space.python(name)] if name in PYTHON_LIBRARIES else []
    # The DRIVER cases belong to no profile, and use no adapter.
    listing = space.run(sys.executable, space.builds[MAIN] / "bin/cupact-conform", "--list").output
    families = sorted(set(re.findall(r"^\s*([A-Z]+)-\d", listing, re.MULTILINE)) - {"DRIVER"})
    _, report = space.conform(MAIN, file, "--adapter", name, *python, "--recheck", "5", *families)
    space.write(file, report, name)
    return True, _verdicts(report)


def _watch_example(space: Workspace) -> _Outcome:
    file = space.new_file("results/checks/watch-example.json")
    found = space.new_file("logs/watch-example.json")
    watch = sys.executable, space.builds[MAIN] / "bin/cupact-watch", "--driver", space.driver
    program = sys.executable, _README_PROGRAM.name
    ran = space.run("env", "-C", _README_PROGRAM.parent, *watch, "--json", found, *program)
    if not found.exists() or json.loads(found.read_bytes())["status"]:
        raise CannotRun(f"{_README_PROGRAM.name} did not run to its end under the watch")
    passed = ran.status == 1 and "GRAPH-2" in ran.output
    transcript = f"$ cupact-watch python {_README_PROGRAM.name}\n{ran.output.strip()}"
    space.write(file, {"passed": passed, "transcript": transcript})
    return passed, ran.last_line


def _check(
    name: str, work: Callable[[Workspace], _Outcome], build: str = MAIN, alone: bool = False
) -> Part:
    """A part whose whole result is its sentence."""

    def run(space: Workspace) -> _Outcome:
        file = space.new_file(f"results/checks/{name}.json")
        passed, summary = work(space)
        space.write(file, {"passed": passed, "summary": summary}, build)
        return passed, summary

    return Part(name, "checks" if build == MAIN else build, run, (build,), alone)


def _faults(space: Workspace) -> _Outcome:
    ran = space.run(
        *(sys.executable, "-B", ROOT / "conformance/adapters/faulty/catch.py"),
        *("--driver", space.driver, "--runs", "1", "--stress-runs", "3"),
        PYTHONPATH=space.builds[MAIN] / "lib/cupact",
    )
    counts = re.match(r"(\d+) of (\d+) caught", ran.last_line)
    if not counts:
        raise CannotRun(ran.last_line)
    summary = f"{counts[1]} of {counts[2]} faulty implementations were caught."
    for label, pattern in ("Missed", r"^\S+ missed (\S+):"), ("Not run", r"^(\S+) not run:"):
        if names := re.findall(pattern, ran.output, re.MULTILINE):
            summary += f" {label}: {', '.join(names)}."
    return ran.status == 0, summary


def _sanitizer(space: Workspace) -> _Outcome:
    file = space.new_file("logs/sanitizer.json")
    ran, report = space.conform(MAIN, file, "--compute-sanitizer", CUPACT_TIME_LIMIT="60")
    total = re.search(r"^compute-sanitizer: (\d+ errors?) in (\d+ cases)", ran.output, re.MULTILINE)
    if not total:
        raise CannotRun("the suite gave no total of compute-sanitizer's errors")
    summary = f"compute-sanitizer found {total[1]} in {total[2]} against the reference."
    return ran.status == 0, f"{summary} The verdicts were {_verdicts(report)}."


def _examples(space: Workspace) -> _Outcome:
    file, build = space.new_file("logs/examples.xml"), space.builds[MAIN]
    options = "-L", "examples", "-j", "16", "--output-on-failure", "--no-tests=error"
    ran = space.run("ctest", "--test-dir", build, *options, "--output-junit", file)
    if not file.exists():
        raise CannotRun(ran.last_line)
    tests = list(ElementTree.parse(file).iter("testcase"))
    others = [test.attrib["name"] for test in tests if test.get("status") != "run"]
    summary = f"{len(tests) - len(others)} of {len(tests)} examples gave the right result."
    summary += f" Failed or skipped: {', '.join(others)}." if others else ""
    return ran.status == 0 and not others, summary


def _soak(build: str, space: Workspace) -> _Outcome:
    ran = space.run(
        *("ctest", "--test-dir", space.builds[build], "-V", "-R", "^python.pytest$"),
        PYTEST_ADDOPTS="-s -o python_files=test_soak.py",
        CUPACT_TEST_SOAK_SECONDS=str(space.soak_seconds),
    )
    # The first reading follows the warm-up.
    readings = re.findall(r"(\d+) rounds, host (\S+) MiB, device (\S+) MiB", ran.output)[1:]
    if not readings:
        return False, "The soak test failed before its first reading."
    rounds, host, device = zip(*readings, strict=True)
    return ran.status == 0, (
        f"In {space.soak_seconds} s the soak test ran {int(rounds[-1]):,} rounds. "
        f"Host memory read {', '.join(host)} MiB, and device memory {', '.join(device)} MiB."
    )


def _bench(name: str, build: str, space: Workspace) -> _Outcome:
    file = space.new_file(f"bench/{name}.json")
    against = "--against", str(space.builds.get(EARLIER)), "--against-commit", EARLIER_COMMIT
    ran = space.run(
        *(space.python(build), "-B", ROOT / "conformance/bench/bench.py", space.builds[build]),
        *("--commit", space.commit, "--json", file),
        *(against if build == MAIN else ["--only", "threads /"]),
        *(["--model", "--rounds", "1"] if space.driver == "model" else []),
    )
    if not file.exists():
        raise CannotRun(ran.last_line)
    run = json.loads(file.read_bytes())
    space.write(file, run, build)
    missed = ran.output.count("**missed**")
    return ran.status == 0, f"{len(run['contests'])} contests ran. Targets missed: {missed}."


def _all() -> Iterator[Part]:
    """What the README shows comes first, in case the run is cut short."""

    def own(adapter: str, build: str = MAIN) -> Part:
        name, group = (adapter, "cupact") if build == MAIN else (f"{adapter}-{build}", build)
        # The driver's pace of making contexts bounds these, so neighbours would gain nothing.
        return Part(name, group, partial(_own_report, name, adapter, build), (build,), alone=True)

    yield Part("bench", "speed", partial(_bench, "bench", MAIN), (EARLIER,), alone=True)
    yield own("reference")
    yield own("python")
    yield _check("soak", partial(_soak, MAIN), alone=True)
    yield Part("watch-example", "watch", _watch_example)
    yield _check("examples", _examples)
    yield replace(_check("watch-programs", watching.real_work), group="watch")
    yield _check("faults", _faults)
    for name in PYTHON_LIBRARIES + _C_LIBRARIES:
        yield Part(name, "libraries", partial(_library_report, name))

    free = FREE_THREADED
    yield own("python", free)
    yield Part(f"bench-{free}", free, partial(_bench, f"bench-{free}", free), (free,), alone=True)
    yield _check(f"soak-{free}", partial(_soak, free), free, alone=True)
    # Its cases are slow enough without neighbours.
    yield _check("sanitizer", _sanitizer, alone=True)
    yield own("python-main-thread")
    yield own("python-main-thread", free)


def select(names: Sequence[str]) -> list[Part]:
    """In the order of the names."""
    parts = list(_all())
    chosen: dict[str, Part] = {}
    for name in names:
        if not (named := {part.name: part for part in parts if name in (part.name, part.group)}):
            raise CannotRun(f"{name!r} is neither a part nor a group; --list shows them")
        chosen |= named
    return list(chosen.values()) or parts
