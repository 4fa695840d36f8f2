"""Stores runs of bench.py in record.json, and rewrites every figure in the docs from that.

The record has one run with the GIL, and may have a free-threaded one. Runs of the same commits on
the same kind of machine add up, so the benchmark can be run a part at a time.
"""

import argparse
import json
import re
from pathlib import Path

import chart
import headline
import tables
import targets
from record import FORMAT, UNKNOWN, Run

_GIL, _FREE = "with the GIL", "free-threaded"
_RECORD, _CHART = "conformance/bench/record.json", "docs/speed.svg"
_Record = dict[str, Run]


def _read_run(file: Path) -> Run:
    try:
        run: Run = json.loads(file.read_bytes())
        if run["format"] != FORMAT:
            raise ValueError(f"its format is {run['format']!r}")
        model, commits = run["machine"]["model"], (run["commit"], run["against"])
    except (ValueError, KeyError, TypeError) as cause:
        raise ValueError(f"{file} is not from bench.py --json: {cause!r}") from None
    if model:
        raise ValueError(f"{file} is a run on the model, not on a GPU")
    if UNKNOWN in commits:
        raise ValueError(f"{file} names no commit: see --commit and --against-commit of bench.py")
    return run


def _origin(run: Run) -> object:
    machine = {**run["machine"], "versions": None}
    return run["commit"], run["against"], run["note"], machine


def _add(record: _Record, run: Run) -> _Record:
    """No figure of another commit stays."""
    kind = _FREE if run["machine"]["free_threaded"] else _GIL
    earlier = record.get(kind)
    if earlier and _origin(earlier) == _origin(run):
        run["contests"] = earlier["contests"] | run["contests"]
        run["machine"]["versions"] = earlier["machine"]["versions"] | run["machine"]["versions"]
    current = {key: one for key, one in record.items() if one["commit"] == run["commit"]}
    return current | {kind: run}


def _about(run: Run) -> str:
    failures = (f"    {' '.join(failure.split())}" for failure in tables.failures(run))
    return "\n\n".join([tables.stamp(run), *failures])


def _pages(record: _Record) -> dict[str, dict[str, str]]:
    """The blocks of each page, by name."""
    run, free = record[_GIL], record.get(_FREE)
    return {
        "README.md": {"speed": headline.text(run)},
        "docs/speed.md": {
            "targets": targets.table(run),
            "stamp": _about(run),
            "misses": targets.misses(run),
        },
        "docs/speed-tables.md": {
            "stamp": _about(run),
            "real work": tables.full(run, "Real work"),
            "arrays": tables.full(run, "Launches with arrays"),
            "numbers": tables.full(run, "Launches with numbers"),
            "other work": tables.full(run, "Other work"),
            "threads": tables.full(run, "Threads"),
            "free-threaded": f"{_about(free)}\n\n{tables.full(free, 'Threads')}"
            if free
            else "Not measured at this commit.",
            "spinning": tables.full(run, "Spinning"),
            "checkers": tables.full(run, "Checkers"),
            "profile": tables.full(run, "Profile"),
            "operations": tables.operations(run),
        },
    }


def _filled(page: Path, blocks: dict[str, str]) -> str:
    text = page.read_text("utf-8")
    for name, block in blocks.items():
        start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        parts = re.split(f"{start}.*?{end}", text, flags=re.DOTALL)
        if len(parts) != 2:
            raise ValueError(f"{page} must have one block from {start} to {end}")
        text = f"{start}\n\n{block}\n\n{end}".join(parts)
    return text


def _stale(root: Path, runs: list[Path]) -> dict[Path, str]:
    """Each file that is not what it should be, with what it should be."""
    record: _Record = json.loads((root / _RECORD).read_bytes())
    for file in runs:
        record = _add(record, _read_run(file))
    if _GIL not in record:
        raise ValueError(f"{_RECORD} needs a run {_GIL} of the same commit")
    wanted = {root / name: _filled(root / name, blocks) for name, blocks in _pages(record).items()}
    wanted[root / _RECORD] = json.dumps(record, indent=1) + "\n"
    wanted[root / _CHART] = chart.svg(record[_GIL])
    return {file: text for file, text in wanted.items() if text != file.read_text("utf-8")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path, metavar="FILE", help="from bench.py --json")
    parser.add_argument("--check", action="store_true", help="only fail if a file is stale")
    parser.add_argument(
        "--root", type=Path, default=Path(__file__).resolve().parents[2], help="the checkout"
    )
    options = parser.parse_args()
    try:
        for file, text in _stale(options.root, options.runs).items():
            if options.check:
                parser.exit(1, f"{file} is stale. Run conformance/bench/{parser.prog}\n")
            file.write_text(text, "utf-8")
    except (OSError, ValueError) as cause:
        parser.exit(2, f"{parser.prog}: {cause}\n")


if __name__ == "__main__":
    main()
