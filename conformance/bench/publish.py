"""Stores runs of bench.py in record.json, and rewrites docs/speed.md and its chart from that.

The record has one run with the GIL and one free-threaded. A new run replaces the one of its kind.
"""

import argparse
import json
import re
from pathlib import Path

import chart
import tables
import targets
from record import Run

_GIL, _FREE = "with the GIL", "free-threaded"
_RECORD, _PAGE, _CHART = "conformance/bench/record.json", "docs/speed.md", "docs/speed.svg"


def _read_run(file: Path) -> tuple[str, Run]:
    try:
        run: Run = json.loads(file.read_bytes())
        if run["format"] != 1:
            raise ValueError(f"its format is {run['format']!r}")
        model, free = run["machine"]["model"], run["machine"]["free_threaded"]
    except (ValueError, KeyError, TypeError) as cause:
        raise ValueError(f"{file} is not from bench.py --json: {cause!r}") from None
    if model:
        raise ValueError(f"{file} is a run on the model, not on a GPU")
    return _FREE if free else _GIL, run


def _about(run: Run) -> str:
    lines = [f"{tables.machine(run['machine'])} The run took {run['seconds']:.0f} s."]
    lines += (f"    {' '.join(failure.split())}" for failure in tables.failures(run))
    return "\n\n".join(lines)


def _blocks(record: dict[str, Run]) -> dict[str, str]:
    run, free = record[_GIL], record.get(_FREE)
    return {
        "machine": _about(run),
        "targets": targets.table(list(record.values())),
        "launches": tables.full(run, "Launches"),
        "other work": tables.full(run, "Other work"),
        "threads": tables.full(run, "Threads"),
        "free-threaded": f"{_about(free)}\n\n{tables.full(free, 'Launches', 'Threads')}"
        if free
        else "Not measured.",
        "spinning": tables.full(run, "Spinning"),
        "profile": tables.full(run, "Profile"),
        "operations": tables.operations(run),
    }


def _page(text: str, record: dict[str, Run]) -> str:
    for name, block in _blocks(record).items():
        start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        parts = re.split(f"{start}.*?{end}", text, flags=re.DOTALL)
        if len(parts) != 2:
            raise ValueError(f"{_PAGE} must have one block from {start} to {end}")
        text = f"{start}\n\n{block}\n\n{end}".join(parts)
    return text


def _stale(root: Path, runs: list[Path]) -> dict[Path, str]:
    """Each file that is not what it should be, with what it should be."""
    stored = {name: (root / name).read_text("utf-8") for name in (_RECORD, _PAGE, _CHART)}
    record = json.loads(stored[_RECORD]) | dict(map(_read_run, runs))
    if _GIL not in record:
        raise ValueError(f"{_RECORD} needs a run {_GIL}")
    wanted = {
        _RECORD: json.dumps(record, indent=1) + "\n",
        _PAGE: _page(stored[_PAGE], record),
        _CHART: chart.svg(record[_GIL]),
    }
    return {root / name: text for name, text in wanted.items() if text != stored[name]}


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
