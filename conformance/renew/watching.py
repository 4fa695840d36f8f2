"""The watch's part: its reports on real work, and its own tests."""

import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from workspace import MAIN, ROOT, CannotRun, Workspace

_FOLDER = ROOT / "conformance/results/watch"
_CUPY_TESTS = [
    f"cupy_tests/{name}.py"
    for name in (
        *("cuda_tests/test_graph", "cuda_tests/test_stream", "cuda_tests/test_memory"),
        *("cuda_tests/test_pinned_memory", "core_tests/test_multithreading"),
    )
]
# The programs share one card.
_VARIABLES = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "PYTHONDONTWRITEBYTECODE": "1"}


def _commands(space: Workspace, scratch: Path) -> dict[str, list[str | Path]]:
    commands: dict[str, list[str | Path]] = {
        program.stem: [space.python(), program] for program in _FOLDER.glob("programs/*.py")
    }
    build_and_run = 'nvcc -arch=native -cudart static -g "$0" -o "$1" && exec "$1"'
    for source in _FOLDER.glob("programs/*.cu"):
        commands[source.stem] = ["sh", "-c", build_and_run, source, scratch / source.stem]
    if folder := os.environ.get("CUPACT_CUPY_TESTS"):
        # Some tests of a file count on the earlier ones.
        options = (
            "-q",
            "-pno:cacheprovider",
            "-n3",
            "--dist=loadfile",
            "-mnot slow and not multi_gpu",
        )
        tests = (Path(folder, name) for name in _CUPY_TESTS)
        commands["cupy_tests"] = [space.python(), "-m", "pytest", *options, *tests]
    return commands


def _watch(space: Workspace, name: str, command: list[str | Path]) -> tuple[bool, Any]:
    """It passes if the program does, and confirmed.txt has every finding."""
    file = space.new_file(f"results/watch/{name}.json")
    known = "--suppressions", _FOLDER / "confirmed.txt"
    watch = sys.executable, space.builds[MAIN] / "bin/cupact-watch", "--driver", space.driver
    try:
        ran = space.run(*watch, "--json", file, *known, "--", *command, **_VARIABLES)
    except CannotRun:
        file.unlink(missing_ok=True)  # It has no stamp, so it would spoil the storing of the rest.
        raise
    if not file.exists():
        raise CannotRun(ran.last_line)
    report = json.loads(file.read_bytes())
    space.write(file, report | {"printed": ran.output})
    return ran.status == 0, report


def _own_tests(space: Workspace) -> int:
    """Those of the checks. The others do not depend on the driver, and CI runs them."""
    chosen = "-R", "^watch.test_(checks|python|frameworks)$", "--no-tests=error"
    command = "ctest", "--test-dir", space.builds[MAIN], *chosen, "-j", "3", "--output-on-failure"
    return space.run(*command, PYTEST_ADDOPTS="-n 6").status


def real_work(space: Workspace) -> tuple[bool, str]:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(32) as pool:
        commands = _commands(space, Path(scratch))
        tests = pool.submit(_own_tests, space)
        outcomes = pool.map(partial(_watch, space), commands, commands.values())
        runs = dict(zip(commands, outcomes, strict=True))
    failed = sorted(name for name, (passed, _) in runs.items() if not passed)
    reports = [report for _, report in runs.values()]
    findings = [finding for report in reports for finding in report["findings"]]
    summary = (
        f"The tests of the eight checks {'failed' if tests.result() else 'passed'}. "
        f"{len(reports)} programs made {sum(report['calls'] for report in reports):,} driver calls "
        f"under it, and gave {len(findings)} findings, of which "
        f"{sum(finding['suppressed'] for finding in findings)} are confirmed."
    )
    summary += f" Failed: {', '.join(failed)}." if failed else ""
    return not failed and not tests.result(), summary
