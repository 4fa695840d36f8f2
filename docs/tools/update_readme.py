#!/usr/bin/env python3
"""Rewrites the README's table of results from conformance/results."""

import argparse
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "conformance/runner"))

import checkout
from cupact_conform import headline
from cupact_conform.errors import CannotRun

_START, _END = "<!-- results -->", "<!-- /results -->"


def _updated(readme: Path, text: str, results: Path) -> str:
    tree = checkout.read(results)
    block = f"{_START}\n\n{headline.markdown(tree.reports, tree.rules)}\n{_END}"
    updated, count = re.subn(f"{_START}.*?{_END}", lambda _: block, text, flags=re.DOTALL)
    if count != 1:
        raise CannotRun(f"{readme} must have one block from {_START} to {_END}")
    return updated


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if the table is stale")
    parser.add_argument("--readme", type=Path, default=checkout.ROOT / "README.md")
    parser.add_argument("--results", type=Path, default=checkout.RESULTS, metavar="FOLDER")
    chosen = parser.parse_args()
    try:
        text = chosen.readme.read_text(encoding="utf-8")
        updated = _updated(chosen.readme, text, chosen.results)
        if updated != text and not chosen.check:
            chosen.readme.write_text(updated, encoding="utf-8")
    except (CannotRun, OSError) as cause:
        parser.exit(2, f"{parser.prog}: {cause}\n")
    if updated != text and chosen.check:
        parser.exit(1, f"The results in {chosen.readme} are stale. Run docs/tools/{parser.prog}\n")


if __name__ == "__main__":
    main()
