"""Reports side by side, as a Markdown table."""

import re
from collections.abc import Callable, Sequence

from . import claims
from .findings import Finding, Report, find, found_elsewhere, rate_of
from .spec import PROFILES, Rule

_COLUMNS = "Implementation", "Rules judged", "Conforms to", "Breaks a MUST", "SHOULDs left"


def markdown(
    reports: Sequence[Report],
    rules: Sequence[Rule],
    show_rule: Callable[[Report, Rule], str] = lambda _, rule: rule.id,
    brief: bool = False,
) -> str:
    """A brief table only counts the SHOULDs that are left to the caller."""
    if not reports:
        return "No implementation has been run on a GPU yet.\n"
    rows = [_COLUMNS, ["---"] * len(_COLUMNS)]
    rows += (_row(report, rules, show_rule, brief) for report in reports)
    places = dict.fromkeys(_text(report.where) for report in reports if report.runs)
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"{table}\nRun on {'; '.join(places)}.\n"


def _row(
    report: Report, rules: Sequence[Rule], show_rule: Callable[[Report, Rule], str], brief: bool
) -> list[str]:
    cases = report.scope

    def shown(rule: Rule) -> str:
        remarks = (breach.remark for breach in report.confirmed(rule))
        notes = rate_of(report, rule), found_elsewhere(report, rule), *remarks
        note = "; ".join(_text(str(one)) for one in notes if one)
        return show_rule(report, rule) + (f" ({note})" if note else "")

    def listed(finding: Finding) -> str:
        found = [shown(rule) for rule in rules if find(report, rule, cases) == finding]
        if found and brief and finding == Finding.LEAVES:
            return str(len(found))
        return ", ".join(found) or "none found"

    profiles = {name: claims.in_profile(name, cases) for name in PROFILES}
    earned = (
        f"{name} ({claims.judged(report, own)})"
        for name, own in profiles.items()
        if claims.standing(report, own) == claims.CONFORMS
    )
    return [
        _text(f"{report.label} {report.implementation['version']}")
        + " (model, not a GPU)" * report.on_model,
        claims.judged(report, cases),
        ", ".join(earned) or "none",
        listed(Finding.BREAKS),
        listed(Finding.LEAVES),
    ]


def _text(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~${}]", r"\\\g<0>", " ".join(words.split()))
