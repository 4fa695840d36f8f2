"""cupact-watch."""

import argparse
import atexit
import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from cupact_conform import drivers, layout, outputs, spec
from cupact_conform.errors import CannotRun

from . import checks, child, files, findings, suppressions
from . import report as text
from .journal import Journal
from .report import Report

PROGRAM = "cupact-watch"
_OUTPUTS = "json", "junit", "html", "write_suppressions"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CannotRun(f"{message}; see --help")


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog=PROGRAM,
        usage="%(prog)s [OPTION ...] [--] COMMAND ...",
        description="Runs a command, and checks its driver calls against cupact's policy.",
        epilog="Exit status: the command's own if that is not 0; else 1 with a finding that is not "
        "suppressed; else 2 if the driver's calls could not be seen; else 0.",
    )
    for option, purpose in {
        "--json": "write the report as JSON",
        "--junit": "write the report as JUnit XML",
        "--html": "write the report as one web page",
        "--suppressions": "findings that do not fail the run, one `RULE, LIBRARY, FUNCTION` a line",
        "--write-suppressions": "write a suppression for each finding",
    }.items():
        parser.add_argument(
            option, type=lambda text: Path(text).expanduser(), metavar="FILE", help=purpose
        )
    parser.add_argument("--driver", type=str.lower, choices=["gpu", "model"], default="gpu")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    chosen = parser.parse_args(arguments)
    if chosen.command[:1] == ["--"]:
        del chosen.command[0]
    if not chosen.command:
        parser.error("no command was given")
    return chosen


class _Run:
    def __init__(self, chosen: argparse.Namespace, folder: Path) -> None:
        self._chosen = chosen
        rules = [rule.id for rule in spec.read_rules(layout.SPEC)]
        given = [chosen.suppressions] if chosen.suppressions else []
        self._suppressions = [each for file in given for each in suppressions.read(file, rules)]
        wanted = {f"--{name.replace('_', '-')}": getattr(chosen, name) for name in _OUTPUTS}
        program = [Path(word) for word in chosen.command if os.path.isfile(word)]  # noqa: PTH113
        outputs.check({option: file for option, file in wanted.items() if file}, given + program)
        self._has_files = any(wanted.values())
        self._written, self._next_writing = 0, 0.0
        self._kind = drivers.choose(chosen.driver, own_adapter=False)
        self._journal = Journal(folder)
        self._variables = child.environment(self._kind, folder)

    def finish(self) -> int:
        status = child.run(self._chosen.command, self._variables, self._look)
        self._journal.read_on()
        report = self._report(status)
        for finding in report.standing:
            _say("", *text.brief(finding))
        if report.calls:
            _say("", *text.limits(report), f"{PROGRAM}: {text.tally(report)}")
        if report.obstacle:
            _say(f"{PROGRAM}: {report.obstacle}")
        written = self._write(report)
        return status or (1 if report.standing else 2 if report.obstacle or not written else 0)

    def _look(self) -> None:
        """A deadlock is told at once. The files keep up, in case this process is killed too."""
        hung = [(new, 1) for new in self._journal.read_on() if new["check"] == "deadlock"]
        began, known = time.monotonic(), len(self._journal.breaches)
        if self._has_files and known > self._written and (hung or began > self._next_writing):
            self._write(self._report(None), only_files=True)
            # Naming frames reads large libraries, which must take little from the command.
            self._written, self._next_writing = known, began + 20 * (time.monotonic() - began)
        for finding in findings.merge(hung):
            process = hung[0][0]["process"]
            _say("", f"{PROGRAM}: process {process} seems to hang:", *text.brief(finding))

    def _report(self, status: int | None) -> Report:
        calls, breaches = self._journal.counts()
        merged = findings.merge(breaches)
        for finding in merged:
            finding.suppressed = any(each.covers(finding) for each in self._suppressions)
        facts = self._journal.facts
        driver = {"kind": "model" if facts.get("driver") == {"model"} else self._kind}
        driver |= {
            name: ", ".join(sorted(facts[name])) for name in ("device", "cuda") if name in facts
        }
        reviewed = checks.review(facts, calls)
        return Report(
            self._chosen.command, driver, status, calls, reviewed, merged, _obstacle(facts, calls)
        )

    def _write(self, report: Report, only_files: bool = False) -> bool:
        chosen = self._chosen
        writers = [
            (chosen.json, lambda file: files.write_json(file, report)),
            (chosen.junit, lambda file: files.write_junit(file, report)),
            (chosen.html, lambda file: files.write_html(file, report)),
            (chosen.write_suppressions, lambda file: suppressions.write(file, report.findings)),
        ]
        try:
            # A pipe cannot be written again.
            outputs.write_all(
                (file, write)
                for file, write in writers
                if file and not (only_files and file.exists() and not file.is_file())
            )
        except CannotRun as cause:
            _say(f"{PROGRAM}: {cause}")
            return False
        return True


def _obstacle(facts: checks.Facts, calls: int) -> str:
    ways_round = "by a full path, by an RPATH or with another LD_LIBRARY_PATH"
    if programs := facts.get("bypassed"):
        return (
            f"{', '.join(sorted(programs))} got round the watch: it loaded the driver {ways_round}"
        )
    if not calls:
        return (
            f"no driver call was seen: the command used no CUDA, or loaded the driver {ways_round}"
        )
    return ""


def _say(*lines: str) -> None:
    """The command's output stays as it is, and a closed stderr must not cost the report files."""
    with contextlib.suppress(OSError):
        os.write(2, "".join(f"{line}\n" for line in lines).encode(errors="backslashreplace"))


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        with tempfile.TemporaryDirectory(prefix="cupact-", ignore_cleanup_errors=True) as folder:
            status = _Run(_parse(arguments), Path(folder)).finish()
    except (CannotRun, OSError) as cause:
        _say(" ".join([f"{PROGRAM}:", *str(cause).splitlines()]))
        return 2
    if status < 0:
        atexit._run_exitfuncs()
        child.end_by_signal(-status)
    return status


if __name__ == "__main__":
    sys.exit(main())
