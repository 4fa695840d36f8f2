"""The end of a run's report, which the terminal and the web page share."""

from collections import Counter
from collections.abc import Iterable, Sequence

from . import claims
from .catalog import Case
from .findings import Finding, Report, find
from .results import Verdict
from .spec import PROFILES

Row = tuple[str, str, str, str]


def family_rows(report: Report) -> list[Row]:
    """Each family's name, rules judged, counts and standing; then the whole run's."""
    rows = [
        _row(report, family, [case for case in report.scope if case.family == family])
        for family in dict.fromkeys(case.family for case in report.runs)
    ]
    return [*rows, ("All", _judged(report, report.scope), _counts(report, report.runs, True), "")]


def profile_rows(report: Report) -> list[Row]:
    profiles = {profile: claims.in_profile(profile, report.scope) for profile in PROFILES}
    return [
        _row(report, profile, cases)
        for profile, cases in profiles.items()
        if any(case in report.runs for case in cases)
    ]


def rates(report: Report) -> list[str]:
    """The faults that come and go."""
    return [f"{case.id} broke in {rate}" for case in report.runs if (rate := report.rate(case))]


def _row(report: Report, name: str, cases: Sequence[Case]) -> Row:
    rules = claims.rules_of(cases)
    if not rules:
        purpose = "checks the model" if report.on_model else "for information"
        return name, "", _counts(report, cases), purpose
    standing = claims.standing(report, cases)
    findings = {find(report, rule, cases) for rule in rules}
    if Finding.LEAVES in findings and Finding.BREAKS not in findings:
        standing += "; leaves a SHOULD to its caller"
    return name, _judged(report, cases), _counts(report, cases), standing


def _judged(report: Report, cases: Sequence[Case]) -> str:
    return f"{claims.judged(report, cases)} rules judged"


def _counts(report: Report, cases: Iterable[Case], with_zeros: bool = False) -> str:
    counts = Counter(run.verdict for case in cases for run in report.runs.get(case, ()))
    shown = (verdict for verdict in Verdict if counts[verdict] or with_zeros)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in shown)
