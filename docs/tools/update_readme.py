#!/usr/bin/env python3
"""Rewrites the README's results and the breaches in docs/findings.md from conformance/results."""

import argparse
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "conformance/runner"))

import breach_tables
import checkout
from cupact_conform import headline
from cupact_conform.errors import CannotRun


def _update(page: Path, name: str, content: str, only_check: bool) -> bool:
    """Tells whether the page was stale."""
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    text, block = page.read_text(encoding="utf-8"), f"{start}\n\n{content}\n{end}"
    updated, count = re.subn(f"{start}.*?{end}", lambda _: block, text, flags=re.DOTALL)
    if count != 1:
        raise CannotRun(f"{page} must have one block from {start} to {end}")
    if updated != text and not only_check:
        page.write_text(updated, encoding="utf-8")
    return updated != text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if a page is stale")
    parser.add_argument("--readme", type=Path, default=checkout.ROOT / "README.md")
    parser.add_argument("--findings", type=Path, default=checkout.ROOT / "docs/findings.md")
    parser.add_argument("--results", type=Path, default=checkout.RESULTS, metavar="FOLDER")
    chosen = parser.parse_args()
    try:
        tree = checkout.read(chosen.results)
        blocks = (
            (chosen.readme, "results", headline.markdown(tree.reports, tree.rules, brief=True)),
            (chosen.findings, "breaches", breach_tables.markdown(tree.reports, tree.rules)),
        )
        stale = [page for page, name, text in blocks if _update(page, name, text, chosen.check)]
    except (CannotRun, OSError) as cause:
        parser.exit(2, f"{parser.prog}: {cause}\n")
    if stale and chosen.check:
        parser.exit(1, f"The results in {stale[0]} are stale. Run docs/tools/{parser.prog}\n")


if __name__ == "__main__":
    main()
