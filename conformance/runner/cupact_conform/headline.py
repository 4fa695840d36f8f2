"""Reports side by side, as a Markdown table."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from .findings import Finding, Report, find
from .results import Verdict
from .spec import Rule

_COLUMNS = ("Implementation", "Breaks a MUST", "Leaves a SHOULD to its caller", "Cases")


def markdown(
    reports: Sequence[Report],
    rules: Sequence[Rule],
    show_rule: Callable[[Report, Rule], str] = lambda _, rule: rule.id,
) -> str:
    """It counts only the cases that the reports have, so a new case does not change it."""
    if not reports:
        return "No implementation has been run on a GPU yet.\n"
    rows = [_COLUMNS, ["---"] * len(_COLUMNS), *(_row(one, rules, show_rule) for one in reports)]
    places = dict.fromkeys(_text(report.where) for report in reports)
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"{table}\nRun on {'; '.join(places)}.\n"


def _row(
    report: Report, rules: Sequence[Rule], show_rule: Callable[[Report, Rule], str]
) -> list[str]:
    cases = [case for case in report.runs if case.rule]
    counts = Counter(report.verdict(case) for case in cases)

    def listed(finding: Finding) -> str:
        found = [show_rule(report, rule) for rule in rules if find(report, rule, cases) == finding]
        return ", ".join(found) or "none found"

    return [
        _text(f"{report.name} {report.implementation['version']}")
        + " (model, not a GPU)" * report.on_model,
        listed(Finding.BREAKS),
        listed(Finding.LEAVES),
        ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict]),
    ]


def _text(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~${}]", r"\\\g<0>", " ".join(words.split()))
