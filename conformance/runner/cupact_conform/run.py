"""One run of the suite: its cases, its summary, its files and its exit status."""

import argparse
import random
import shlex
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from . import (
    adapters,
    catalog,
    compute_sanitizer,
    console,
    drivers,
    known_failures,
    options,
    outputs,
    reports,
)
from .catalog import Case
from .errors import CannotRun
from .findings import Evidence, Report
from .judgement import Terms
from .pages import run as run_page
from .results import BROKEN, UNJUDGED, WENT_WRONG, Result, Verdict
from .session import Session


class Run:
    def __init__(self, chosen: argparse.Namespace, all_cases: Sequence[Case], program: str) -> None:
        self._chosen = chosen
        self._all_cases = all_cases
        self._program = program
        known = chosen.known_failures and known_failures.read(chosen.known_failures, all_cases)
        adapter = adapters.resolve(chosen.adapter, chosen.python)
        self._session = Session(adapter, drivers.choose(chosen.driver, adapter.own))
        if chosen.compute_sanitizer:
            (control,) = catalog.matching(all_cases, compute_sanitizer.CONTROL_CASE)
            self._session.use_compute_sanitizer(control)
        self._terms = Terms(self._session.kind == "model", chosen.strict, known)
        self._seed = random.randrange(10**6) if chosen.seed is None else chosen.seed

    def check(self, cases: Sequence[Case]) -> int:
        """Gives the exit status."""
        print(f"Checking {self._subject()}", flush=True)
        start = time.monotonic()
        results: list[Result] = []
        try:
            self._run_cases(cases, results)
        except KeyboardInterrupt:
            self._save_unfinished(results)
            raise
        results.sort(key=lambda result: cases.index(result.case))
        if self._chosen.write_known_failures:
            listed = known_failures.to_list(results, self._terms.on_model)
            self._terms = replace(self._terms, known=frozenset(listed))
        report = self._report(results)
        print(*console.ending(report, results, self._terms), sep="\n")
        seconds = time.monotonic() - start
        print(f"\nRan in {seconds:.1f} s with seed {self._seed}, {self._session.where()}")
        self._write_files(results, report)
        if all(result.verdict in UNJUDGED for result in results):
            first = min(results, key=lambda result: result.verdict != Verdict.BLOCKED)
            cause = f"{first.case.id} is `{first.verdict}`: {first.remarks[0]}"
            raise CannotRun(f"no case was judged; {cause}")
        return 1 if self._terms.objections(results) else 0

    def _subject(self) -> str:
        facts = self._session.implementation
        return f"{facts['name']} {facts['version']} {self._session.where()}"

    def _save_unfinished(self, results: Sequence[Result]) -> None:
        """Time on a GPU is dear, and the JSON report names the cases that it lacks."""
        if self._chosen.json and results:
            report = self._report(results)
            reports.write_json(self._chosen.json, self._session, self._seed, results, report)

    def _run_cases(self, cases: Sequence[Case], results: list[Result]) -> None:
        chosen = self._chosen
        jobs = chosen.jobs or options.default_jobs(self._terms.on_model, chosen.compute_sanitizer)
        runs = [(case, self._seed + number) for case in cases for number in range(chosen.repeat)]
        tree = console.Tree(len(runs), self._terms, self._repeat_command)

        def keep_and_show(result: Result) -> None:
            results.append(result)
            tree.show(result)

        self._session.run(runs, jobs, keep_and_show)
        broken = {result.case for result in results if result.verdict in BROKEN}
        again = [
            (case, self._seed + number)
            for case in cases
            if case in broken and case.rule and case.rule.level == "MUST"
            for number in range(chosen.repeat, chosen.recheck)
        ]
        if again:
            print(f"\nRunning the cases that break a MUST again: {len(again)} runs", flush=True)
            self._session.run(again, jobs, results.append)

    def _repeat_command(self, result: Result) -> str:
        chosen, session = self._chosen, self._session
        words = [self._program, result.case.id, "--adapter", session.adapter.name]
        words += ["--driver", session.kind, *(["--python", chosen.python] if chosen.python else [])]
        words += ["--seed", str(result.seed), *["--strict"] * chosen.strict]
        return shlex.join(words + ["--compute-sanitizer"] * chosen.compute_sanitizer)

    def _report(self, results: Sequence[Result]) -> Report:
        runs: dict[Case, list[Evidence]] = {}
        for result in results:
            lines = ["listed as a known failure"] if self._terms.excuses(result.case) else []
            lines += result.detail.splitlines()
            lines += console.last_output(result) if result.verdict in WENT_WRONG else []
            evidence = Evidence(result.verdict, "\n".join(lines), self._repeat_command(result))
            runs.setdefault(result.case, []).append(evidence)
        date = datetime.now(UTC).isoformat(timespec="seconds")
        facts = self._session.implementation
        left_out = [case for case in self._all_cases if case not in runs]
        return Report(facts["name"], date, facts, self._session.driver, runs, left_out)

    def _write_files(self, results: Sequence[Result], report: Report) -> None:
        chosen, session = self._chosen, self._session
        objections = self._terms.objections(results)
        listed = known_failures.to_list(results, self._terms.on_model)
        command, subject = self._repeat_command, self._subject()
        writers: dict[str, Callable[[Path], None]] = {
            "json": lambda file: reports.write_json(file, session, self._seed, results, report),
            "junit": lambda file: reports.write_junit(
                file, session, results, report, objections, command
            ),
            "html": lambda file: run_page.write(file, report, objections),
            "write_known_failures": lambda file: known_failures.write(file, subject, listed),
        }
        outputs.write_all((getattr(chosen, option), write) for option, write in writers.items())
