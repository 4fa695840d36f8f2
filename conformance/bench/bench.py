"""Times cupact against the bare driver and against whichever peers are installed.

The status is 1 if a contestant failed, and 2 if nothing could run. A missed target is no failure.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import tables
import targets
from record import FORMAT, UNKNOWN, Run


def _positive(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("build", type=Path, help="a build folder that has the Python module")
    add("--against", type=Path, metavar="BUILD", help="also time this build, of another commit")
    add("--only", action="append", metavar="TEXT", help="a part of a section or title; may repeat")
    add("--skip", action="append", metavar="TEXT", default=[], help="the same, to leave out")
    add("--list", action="store_true", help="only print the sections and titles")
    add("--rounds", type=_positive, default=sys.maxsize, metavar="N", help="at most so many")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add("--commit", default="", metavar="TEXT", help="the build's commit, if git cannot tell")
    add("--against-commit", default="", metavar="TEXT", help="the same for the other build")
    add("--note", default="", metavar="TEXT", help="a sentence to publish with the figures")
    add("--model", action="store_true", help="try it on the model, with at most 200 objects")
    return parser


def _matches(name: str, parts: list[str]) -> bool:
    return any(" ".join(part.lower().split()) in name.lower() for part in parts)


def _commit_of(build: Path) -> str:
    cache = (build / "CMakeCache.txt").read_text()
    source = re.search(r"^CMAKE_HOME_DIRECTORY:INTERNAL=(.*)", cache, re.MULTILINE)
    # An unpacked archive may lie inside a checkout of some other commit.
    if not source or not Path(source[1], ".git").exists():
        return ""
    command = ["git", "-C", source[1], "describe", "--always", "--dirty", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    build, began = options.build.resolve(), time.perf_counter()
    against = options.against and options.against.resolve()
    for folder in filter(None, (build, against)):
        if not (folder / "lib/cupact/bench.so").exists():
            parser.error(f"{folder} has no benchmark: build it with -DCUPACT_BUILD_PYTHON=ON")
    if against == build:
        parser.error("--against needs another folder; to compare a build with itself, copy it")
    sys.path.insert(0, str(build / "python"))
    try:
        import session
    except ImportError as error:
        parser.error(f"is {build} built for {sys.executable}? {error}")

    names = {f"{contest.section} / {contest.title}": contest for contest in session.CONTESTS}
    chosen = {
        name: contest
        for name, contest in names.items()
        if _matches(name, options.only or [""]) and not _matches(name, options.skip)
    }
    if not chosen:
        parser.error("no title is left; --list without --only and --skip shows them all")
    if options.list:
        print(*chosen, sep="\n")
        return

    most_objects = 200 if options.model else 100_000
    settings = session.Settings(build, against, options.model, options.rounds, most_objects)
    run: Run | None = None
    try:
        commit = options.commit or _commit_of(build) or UNKNOWN
        other = (options.against_commit or _commit_of(against) or UNKNOWN) if against else ""
        for contest, outcome, machine in session.run(list(chosen.values()), settings):
            if not run:
                run = Run(
                    format=FORMAT,
                    commit=commit,
                    against=other,
                    note=options.note,
                    machine=machine,
                    seconds=0,
                    contests={},
                )
                print(tables.stamp(run), "", tables.HEAD, sep="\n")
            run["machine"]["versions"] |= machine["versions"]
            run["contests"][contest.title] = outcome
            run["seconds"] = round(time.perf_counter() - began, 1)
            for line in tables.rows(contest.title, outcome):
                print(line, flush=True)
            if options.json:  # After each, so that a run that is cut short leaves what it had.
                options.json.write_text(json.dumps(run, indent=1) + "\n")
    except session.CannotStart as cause:
        parser.exit(2, f"{parser.prog}: {cause}. Without a GPU, --model tries it on the model.\n")
    except OSError as cause:
        parser.exit(2, f"{parser.prog}: {cause}\n")
    assert run
    sys.exit(_conclude(run))


def _conclude(run: Run) -> int:
    absent = {
        f"Left out {title if name == 'all' else name}: {reason}": None
        for title, outcome in run["contests"].items()
        for name, reason in outcome["absent"].items()
    }
    failed = tables.failures(run)
    if not run["machine"]["model"]:
        print("", targets.table(run, measured_only=True), "", targets.misses(run), sep="\n")
    print("", *absent, *failed, f"{run['seconds']} s. {tables.stamp(run)}", sep="\n")
    return 1 if failed else 0


if __name__ == "__main__":
    main()
