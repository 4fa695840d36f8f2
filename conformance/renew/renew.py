"""Renews every stored result that needs a GPU, and the figures that the docs take from them.

The status is 1 if a part failed, and 2 if none could run. Another library's breach is no failure.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

import parts
import storing
from workspace import FREE_THREADED, ROOT, CannotRun, Workspace


def _interpreter(text: str) -> tuple[str, str]:
    name, _, given = (side.strip() for side in text.partition("="))
    if name.lower() not in (FREE_THREADED, *parts.PYTHON_LIBRARIES):
        names = ", ".join([FREE_THREADED, *parts.PYTHON_LIBRARIES])
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {names}")
    path = Path(given).expanduser()
    program = shutil.which(path / "bin/python") or shutil.which(path)
    if not program:
        raise argparse.ArgumentTypeError(f"{given!r} is neither a program nor an environment")
    return name.lower(), str(Path(program).absolute())


def _number(text: str) -> int:
    if not text.strip().isdecimal() or not 1 <= int(text) <= 500:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 500")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="renew", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", type=str.lower, metavar="PART", help="or a group (default: all)")
    add("--list", action="store_true", help="only print each part and its group")
    add("--out", type=Path, metavar="FOLDER", help="leave the results here, and store nothing")
    add("--store", type=Path, metavar="FOLDER", help="run nothing, and store the results of --out")
    add("--commit", default=os.environ.get("CUPACT_COMMIT"), help="if git cannot tell")
    add("--earlier", type=Path, metavar="FOLDER", help="the source of the benchmark's other build")
    add(
        "--python",
        type=_interpreter,
        action="append",
        default=[],
        metavar="NAME=EXE",
        help=f"the interpreter for a library, or for `{FREE_THREADED}`; may repeat",
    )
    add("--soak-seconds", type=_number, default=30, metavar="N", help="(default: 30)")
    add("-j", type=_number, default=3, dest="jobs", metavar="N", help="parts at once (default: 3)")
    add("--build", type=Path, metavar="FOLDER", help="use this build as it is")
    add("--model", action="store_true", help="try it on the model; nothing can be stored")
    return parser


def _commit() -> str:
    """Storing one part's results does not make the next part's commit dirty."""
    if not (ROOT / ".git").exists():
        raise CannotRun(f"{ROOT} is no git checkout, so name its commit with --commit")
    git = ["git", "-C", str(ROOT)]
    commit = subprocess.check_output([*git, "rev-parse", "--short", "HEAD"], text=True).strip()
    code = [":!*.json", ":!README.md", ":!docs/*.md", ":!docs/*.svg"]
    changes = subprocess.check_output([*git, "status", "--porcelain", "--", *code])
    return f"{commit}-dirty" if changes else commit


def _run(part: parts.Part, space: Workspace, sharers: int) -> bool:
    began = time.monotonic()
    try:
        passed, summary = part.run(space.for_part(part.name, sharers))
    except CannotRun as cause:
        passed, summary = False, str(cause)
    verdict, seconds = "ok" if passed else "FAILED", time.monotonic() - began
    print(f"{part.name:<34}{verdict:<7}{seconds:4.0f} s  {summary}\n", end="", flush=True)
    return passed


def _run_all(chosen: list[parts.Part], space: Workspace, jobs: int) -> bool:
    """The parts start in their order. One that measures has the machine to itself."""
    passed = []
    for alone, neighbours in groupby(chosen, lambda part: part.alone):
        batch = list(neighbours)
        sharers = 1 if alone else min(jobs, len(batch))
        with ThreadPoolExecutor(sharers) as pool:
            try:
                started = [pool.submit(_run, part, space, sharers) for part in batch]
                passed += [part.result() for part in started]
            except BaseException:
                space.stopping.set()
                pool.shutdown(cancel_futures=True)
                raise
    return all(passed)


def _renew(options: argparse.Namespace) -> int:
    pythons = dict(options.python)
    chosen = parts.select(options.parts)
    if options.list:
        print(*(f"{part.name:<34}{part.group}" for part in chosen), sep="\n")
        return 0
    if FREE_THREADED not in pythons and any(part.group == FREE_THREADED for part in chosen):
        lack = f"the free-threaded parts need --python {FREE_THREADED}=EXE"
        if options.parts:
            raise CannotRun(lack)
        print(f"Left out: {lack}")
        chosen = [part for part in chosen if part.group != FREE_THREADED]
    # Each run has a new folder, so that it stores only its own results.
    out = (options.out or ROOT / time.strftime("build/renew/run-%Y%m%d-%H%M%S")).resolve()
    space = Workspace(
        out=out,
        commit=(options.commit or "").strip() or _commit(),
        driver="model" if options.model else "gpu",
        pythons=pythons,
        soak_seconds=options.soak_seconds,
    )
    space.prepare({name for part in chosen for name in part.builds}, options.build, options.earlier)
    passed = _run_all(chosen, space, options.jobs)
    print(f"The results and their logs are in {out}")
    if not options.out and not options.model:
        storing.store(out)
    return 0 if passed else 1


def main() -> int:
    parser = _parser()
    options = parser.parse_intermixed_args()
    if options.store and (options.parts or options.out):
        parser.error("--store runs nothing, so it takes no parts and no --out")
    try:
        if options.store:
            storing.store(options.store)
            return 0
        return _renew(options)
    except (CannotRun, OSError, subprocess.CalledProcessError) as cause:
        parser.exit(2, f"{parser.prog}: {cause}\n")
    except KeyboardInterrupt:
        parser.exit(130, f"\n{parser.prog}: interrupted\n")


if __name__ == "__main__":
    sys.exit(main())
