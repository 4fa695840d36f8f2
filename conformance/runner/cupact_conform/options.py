"""The command line."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from . import compute_sanitizer, outputs
from .errors import CannotRun
from .spec import PROFILES

PROGRAM = "cupact-conform"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CannotRun(f"{message}; see --help")


def _seed(text: str) -> int:
    if not text.strip().isdecimal() or int(text) >= 2**63:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2**63 - 1")
    return int(text)


def _count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _path(text: str) -> Path:
    """No shell expands the ~ of --option=~/file."""
    return Path(os.path.expanduser(text))  # noqa: PTH111  # Path's own raises for an unknown user.


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog=PROGRAM,
        description="Checks an implementation against cupact's concurrency policy.",
        epilog="Exit status: 1 if a MUST is broken or blocked, 2 if nothing was judged, else 0.",
    )
    add = parser.add_argument
    add("ids", nargs="*", metavar="ID", help="PACK, PACK-5 or PACK-5.2 (default: all cases)")
    add("--profile", type=str.lower, choices=PROFILES, help="only this profile's cases")
    add("--adapter", default="reference", metavar="NAME|PATH", help="(default: reference)")
    add("--python", metavar="EXE", help="the interpreter for a Python adapter (default: this one)")
    add(
        "--driver",
        type=str.lower,
        choices=["auto", "gpu", "model"],
        default="auto",
        help="auto takes the model only for cupact's own adapters, where there is no NVIDIA driver",
    )
    add("--list", action="store_true", help="print the cases, and run none")
    add("--strict", action="store_true", help="let a broken SHOULD fail the run too")
    add("--known-failures", type=_path, metavar="FILE", help="cases that are expected not to pass")
    add(
        "--write-known-failures",
        type=_path,
        metavar="FILE",
        help="write that file from this run, and hold the run to it",
    )
    add("--compute-sanitizer", action="store_true", help="run each case under NVIDIA's memcheck")
    add("--repeat", type=_count, default=1, metavar="N", help="run each case with N seeds")
    add(
        "--recheck",
        type=_count,
        default=1,
        metavar="N",
        help="run each case that breaks a MUST N times in all, to tell a rate from a certainty",
    )
    add("--seed", type=_seed, metavar="N", help="the first seed (default: a random one)")
    add("-j", type=_count, dest="jobs", metavar="N", help="how many cases run at once")
    add("--json", type=_path, metavar="FILE", help="write the report as JSON")
    add("--junit", type=_path, metavar="FILE", help="write the report as JUnit XML")
    add("--html", type=_path, metavar="FILE", help="write the report as one web page")
    add(
        "--compare",
        type=_path,
        nargs="+",
        metavar="REPORT",
        help="run nothing: print a table of these JSON reports; --html writes their matrix",
    )
    add("--include-dir", action="store_true", help="print the folder of cupact_adapter.h")
    chosen = parser.parse_intermixed_args(arguments)
    if chosen.known_failures and chosen.write_known_failures:
        parser.error("--write-known-failures makes a new list, so leave --known-failures out")
    _check_files(chosen)
    return chosen


def _check_files(chosen: argparse.Namespace) -> None:
    written = {
        "--json": chosen.json,
        "--junit": chosen.junit,
        "--html": chosen.html,
        "--write-known-failures": chosen.write_known_failures,
    }
    read = [*(chosen.compare or ()), chosen.known_failures, _path(chosen.adapter)]
    inputs = (file for file in read if file and file.is_file())
    outputs.check({option: file for option, file in written.items() if file}, inputs)


def default_jobs(on_model: bool, sanitized: bool) -> int:
    """Cases mostly wait. On a GPU each has a context too, and contexts take turns."""
    cores = len(os.sched_getaffinity(0))
    if sanitized:
        return min(cores, compute_sanitizer.MOST_JOBS)
    return min(3 * cores, 24) if on_model else min(cores, 16)
