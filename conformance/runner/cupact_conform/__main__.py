"""cupact-conform."""

import argparse
import io
import os
import random
import shlex
import shutil
import signal
import sys
import time
from collections.abc import Sequence

from . import (
    adapters,
    catalog,
    compute_sanitizer,
    console,
    drivers,
    known_failures,
    layout,
    options,
    reports,
    spec,
)
from .compare import compare
from .errors import CannotRun
from .judgement import Terms
from .pages import run as run_page
from .results import UNJUDGED, Result, Verdict
from .session import Session


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # An implementation may say anything.
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        status = _conform(options.parse(arguments))
        sys.stdout.flush()
    except BrokenPipeError:
        # Whoever was reading has had enough. Python would flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (CannotRun, OSError) as cause:
        print(f"{options.PROGRAM}:", *str(cause).splitlines(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"\n{options.PROGRAM}: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    return status


def _conform(chosen: argparse.Namespace) -> int:
    if chosen.include_dir:
        print(layout.INCLUDE)
        return 0
    all_cases = catalog.list_cases(spec.read_rules(layout.SPEC))
    if chosen.compare:
        compare(chosen, all_cases)
        return 0
    cases = catalog.select(all_cases, chosen.ids)
    if chosen.list:
        print(*map(console.list_line, cases), sep="\n")
        return 0

    known = chosen.known_failures and known_failures.read(chosen.known_failures, all_cases)
    adapter = adapters.resolve(chosen.adapter, chosen.python)
    session = Session(adapter, drivers.choose(chosen.driver, adapter.own))
    if chosen.compute_sanitizer:
        session.use_compute_sanitizer(*catalog.matching(all_cases, compute_sanitizer.CONTROL_CASE))
    terms = Terms(session.kind == "model", chosen.strict, known)
    seed = random.randrange(10**6) if chosen.seed is None else chosen.seed
    runs = [(case, seed + repeat) for case in cases for repeat in range(chosen.repeat)]

    def repeat_command(result: Result) -> str:
        words = [_program(), result.case.id, "--adapter", adapter.name, "--driver", session.kind]
        words += ["--python", chosen.python] if chosen.python else []
        words += ["--seed", str(result.seed), *["--strict"] * chosen.strict]
        return shlex.join(words + ["--compute-sanitizer"] * chosen.compute_sanitizer)

    name, version = session.implementation["name"], session.implementation["version"]
    print(f"Checking {name} {version} {session.where()}", flush=True)
    start = time.monotonic()
    tree = console.Tree(len(runs), terms, repeat_command)
    jobs = chosen.jobs or options.default_jobs(terms.on_model, chosen.compute_sanitizer)
    results = session.run(runs, jobs, tree.show)
    print(*console.summary(results, all_cases, terms), sep="\n")
    print(f"\nRan in {time.monotonic() - start:.1f} s with seed {seed}, {session.where()}")

    objections = terms.objections(results)
    if chosen.json:
        reports.write_json(chosen.json, session, seed, results)
    if chosen.junit:
        reports.write_junit(chosen.junit, session, results, objections, repeat_command)
    if chosen.html:
        run_page.write(chosen.html, session, results, all_cases, terms, repeat_command)
    if all(result.verdict in UNJUDGED for result in results):
        first = min(results, key=lambda result: result.verdict != Verdict.BLOCKED)
        cause = f"{first.case.id} is `{first.verdict}`: {first.remarks[0]}"
        raise CannotRun(f"no case was judged; {cause}")
    return 1 if objections else 0


def _program() -> str:
    """A way to start this same program again."""
    started_as = sys.argv[0]
    is_on_path = shutil.which(options.PROGRAM) == started_as
    return options.PROGRAM if is_on_path or started_as.endswith(".py") else started_as


if __name__ == "__main__":
    sys.exit(main())
