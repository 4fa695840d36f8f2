"""Copies a renewal's results into the checkout, and rewrites what the docs take from them."""

import json
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from workspace import ROOT, CannotRun

_RESULTS = "conformance/results"
# A page quotes the stored check NAME between these two comments.
_BLOCK = re.compile(r"(<!-- check ([\w-]+) -->).*?(<!-- /check -->)", re.DOTALL)


def _require_gpu_result(file: Path) -> None:
    try:
        kind = json.loads(file.read_bytes())["stamp"]["kind"]
    except (ValueError, KeyError, TypeError) as cause:
        raise CannotRun(f"{file} is not a result of ./renew: {cause!r}") from None
    if kind != "gpu":
        raise CannotRun(f"{file} is from the model, not from a GPU")


def _quotation(name: str) -> str:
    file = ROOT / _RESULTS / f"checks/{name}.json"
    if not file.exists():
        return f"No run of `./renew {name}` is stored."
    check = json.loads(file.read_bytes())
    stamp = "({card}, driver {driver}, Python {python}, commit {commit}.)".format(**check["stamp"])
    failed = "" if check["passed"] else "**Failed.** "
    if "transcript" in check:
        return f"```console\n{check['transcript']}\n```\n\n{failed}{stamp}"
    text = f"{failed}{check['summary']} {stamp}"
    return textwrap.fill(text, 120, break_on_hyphens=False)


def stale_pages() -> dict[Path, str]:
    """Each page that does not quote the stored checks, with what it should say."""
    files = ROOT / "README.md", *(ROOT / "docs").glob("*.md")
    pages = {page: page.read_text("utf-8") for page in files}
    filled = {
        page: _BLOCK.sub(lambda block: f"{block[1]}\n\n{_quotation(block[2])}\n\n{block[3]}", text)
        for page, text in pages.items()
    }
    return {page: text for page, text in filled.items() if text != pages[page]}


def _call(script: str, *files: Path) -> None:
    if subprocess.call([sys.executable, "-B", ROOT / script, *files]):
        raise CannotRun(f"{script} failed, so the docs are stale")


def store(folder: Path) -> None:
    results = sorted((folder / "results").rglob("*.json"))
    # The run with the GIL comes first, since a free-threaded one cannot stand alone.
    runs = sorted((folder / "bench").glob("*.json"), key=lambda file: file.stem)
    if not results and not runs:
        raise CannotRun(f"{folder} has no results of ./renew")
    for file in results + runs:
        _require_gpu_result(file)
    for file in results:
        stored = ROOT / _RESULTS / file.relative_to(folder / "results")
        stored.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, stored)
    for page, text in stale_pages().items():
        page.write_text(text, "utf-8")
    if runs:
        _call("conformance/bench/publish.py", *runs)
    _call("docs/tools/update_readme.py")
    print(f"Stored {len(results) + len(runs)} results, and rewrote the docs")
