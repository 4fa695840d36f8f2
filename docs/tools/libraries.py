"""Joins the stored reports with libraries.toml: titles, order and confirmed breaches."""

import json
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cupact_conform.catalog import Case
from cupact_conform.errors import CannotRun
from cupact_conform.findings import Breach, Report
from cupact_conform.spec import Rule


def published(
    reports: Sequence[Report], results: Path, rules: Sequence[Rule], cases: Sequence[Case]
) -> list[Report]:
    """One report for each library. Those that the file does not name come last."""
    file = results / "libraries.toml"
    others = {report.name: report for report in reports}
    joined = []
    try:
        entries = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.exists() else {}
        for name, entry in entries.items():
            breaches = [Breach(**facts) for facts in entry.get("breaches", ())]
            for breach in breaches:
                _check(breach, results, rules)
            report = others.pop(name, None) or _watched(name, entry, breaches, results, cases)
            _require_version(entry, report)
            joined.append(replace(report, title=entry["title"], breaches=breaches))
            for variant in entry.get("variants", ()):
                others.pop(variant, None)
    except KeyError as error:
        raise CannotRun(f"{file}: an entry lacks {error}") from error
    except (OSError, TypeError, ValueError) as error:
        raise CannotRun(f"{file}: {error}") from error
    return [*joined, *others.values()]


def _check(breach: Breach, results: Path, rules: Sequence[Rule]) -> None:
    if breach.rule not in {rule.id for rule in rules}:
        raise ValueError(f"the policy has no rule {breach.rule}")
    if not (results / breach.reproducer.partition(" ")[0]).is_file():
        raise ValueError(f"there is no reproducer {breach.reproducer}")
    if breach.upstream and not breach.upstream.startswith("https://"):
        raise ValueError(f"{breach.upstream} is not a web address")
    if breach.watch:
        watched = json.loads((results / breach.watch).read_bytes())
        found = {finding["rule"] for finding in watched["findings"]}
        if breach.rule not in found or watched["driver"]["kind"] != "gpu":
            raise ValueError(f"{breach.watch} does not show {breach.rule} on a GPU")


def _require_version(entry: Any, report: Report) -> None:
    """A breach was confirmed in one release, and another may have mended it."""
    ran = report.implementation["version"]
    if entry.get("breaches") and entry["version"] != ran:
        raise ValueError(f"check the breaches of {report.name} {entry['version']} in {ran}")


def _watched(
    name: str, entry: Any, breaches: Sequence[Breach], results: Path, cases: Sequence[Case]
) -> Report:
    """Stands for a library that has no adapter."""
    if not breaches or not breaches[0].watch:
        raise ValueError(f"{name} has neither a report nor a finding of the watch")
    watched = json.loads((results / breaches[0].watch).read_bytes())
    facts = {"name": entry["title"], "version": entry["version"]}
    return Report(name, watched["date"], facts, watched["driver"], {}, cases)
