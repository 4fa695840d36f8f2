"""What a report lets a library claim, as spec/profiles.md defines it."""

from collections.abc import Sequence

from .catalog import Case
from .findings import Finding, Report, find, is_excused_skip
from .results import BROKEN, Verdict
from .spec import Rule

CONFORMS = "conforms"
_GAPS = {
    Verdict.BLOCKED: "incomplete: a MUST is blocked",
    Verdict.UNSUPPORTED: "incomplete: a MUST is unsupported",
    Verdict.SKIP: "incomplete: a MUST was skipped",
}


def rules_of(cases: Sequence[Case]) -> list[Rule]:
    return list(dict.fromkeys(case.rule for case in cases if case.rule))


def in_profile(profile: str, cases: Sequence[Case]) -> list[Case]:
    return [case for case in cases if case.profile == profile]


def judged(report: Report, cases: Sequence[Case]) -> str:
    """How many of these cases' rules have a case that passed or broke: "3 of 5"."""
    if report.breaches and not report.runs:
        return "watch only"
    decided = [case for case in cases if report.verdict(case) in {Verdict.PASS, *BROKEN}]
    return f"{len(rules_of(decided))} of {len(rules_of(cases))}"


def standing(report: Report, cases: Sequence[Case]) -> str:
    """What may be said of a profile or a family, given all of its cases."""
    findings = {find(report, rule, cases) for rule in rules_of(cases)}
    if Finding.BREAKS in findings:
        return "breaks a MUST"
    counted = [case for case in cases if not is_excused_skip(case, report.verdict(case))]
    verdicts = {report.verdict(case) for case in counted}
    musts = {report.verdict(case) for case in counted if case.rule and case.rule.level == "MUST"}
    if verdicts <= {None}:
        return "not judged"
    if verdicts == {Verdict.NOT_APPLICABLE}:
        return "not applicable"
    for verdict, gap in _GAPS.items():
        if verdict in musts:
            return gap
    if Verdict.UNSUPPORTED in verdicts:
        return "incomplete: a SHOULD is unsupported"
    if report.on_model or None in verdicts:
        return "no MUST broken in these cases"
    return CONFORMS if Verdict.PASS in musts else "no MUST applies"
