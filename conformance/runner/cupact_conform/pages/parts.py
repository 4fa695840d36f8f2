"""What both pages and the manual show: marks, a rule, and the evidence of a case."""

from collections.abc import Iterable, Mapping

from ..catalog import Case, Flag
from ..findings import Breach, Finding, Report, found_elsewhere, rate_of
from ..results import BROKEN, Verdict
from ..spec import Rule
from .markup import Node, tag


def mark(finding: Finding, report: Report, rule: Rule, name: str = "span", **more: str) -> Node:
    """Whatever was found on the model says so in words, and has stripes."""
    on_model = report.on_model and finding not in (Finding.NOT_RUN, Finding.MODEL_PASSES)
    rate = rate_of(report, rule)
    source = "model" if on_model else found_elsewhere(report, rule)
    label = finding.label + (f" {rate.broken}/{rate.runs}" if rate else "")
    label += f" ({source})" if source else ""
    style = finding.name.lower() + ".model" * on_model
    return tag(f"{name}.mark.{style}", label, **more)


def legend(findings: Iterable[Finding]) -> Node:
    shown = set(findings)
    entries = (
        tag("li", tag(f"span.mark.{one.name.lower()}", one.label), " ", one.meaning)
        for one in Finding
        if one in shown
    )
    return tag("ul.legend", *entries)


def facts(entries: Mapping[str, str]) -> Node:
    pairs = ((tag("dt", key), tag("dd", value)) for key, value in entries.items())
    return tag("dl.facts", *(node for pair in pairs for node in pair))


def report_facts(report: Report) -> Node:
    return facts({**report.implementation, "ran on": report.where, "date": report.date})


def model_notice(subject: str) -> Node:
    words = f"{subject} on the model of the driver, not on a GPU. That is no conformance claim."
    return tag("p.notice", words)


def _words(text: str) -> list[Node | str]:
    """What stands between backticks is code."""
    pieces = enumerate(text.split("`"))
    return [tag("code", piece) if place % 2 else piece for place, piece in pieces]


def statement(rule: Rule) -> Node:
    scope = f", binds the {rule.binds}" + (f", profile {rule.profile}" if rule.profile else "")
    return tag("p.statement", tag("b", rule.level), f"{scope}. ", *_words(rule.statement))


def breach(library: str, confirmed: Breach) -> Node:
    finder = "Found by the watch, and shown" if confirmed.watch else "Shown"
    sources: list[Node | str] = [f"{finder} on Python {confirmed.python} by "]
    sources += tag("code", confirmed.reproducer), "."
    if confirmed.upstream:
        sources += " ", tag("a", "The upstream issue", href=confirmed.upstream), "."
    story = _words(f" {confirmed.seen} {confirmed.cause}")
    return tag("div.breach", tag("p", tag("b", f"{library}:"), *story), tag("p", *sources))


def case_title(case: Case) -> Node:
    stress: list[Node | str] = [" ", tag("small", "(stress)")] if Flag.STRESS in case.flags else []
    return tag("span", tag("b", case.id), " ", case.title, *stress)


def evidence(report: Report, case: Case) -> Node:
    """Of repeated runs, it shows the first with the worst verdict."""
    verdict = report.verdict(case)
    if not verdict:
        absent = "not in this run" if report.on_model else Finding.NOT_RUN.meaning
        return tag("div.case", tag("p", tag("span.mark.not_run", absent), case_title(case)))
    runs = report.runs[case]
    alike = [run for run in runs if run.verdict == verdict]
    count = report.rate(case) or f"{len(alike)} of {len(runs)} runs"
    label = f"{verdict}, {count}" if len(runs) > 1 else verdict
    style = _colour(report, case, verdict).name.lower() + ".model" * report.on_model
    return tag(
        "div.case",
        tag("p", tag(f"span.mark.{style}", label), case_title(case)),
        *([tag("pre", alike[0].text)] if alike[0].text else []),
        tag("pre.command", alike[0].command),
    )


def _colour(report: Report, case: Case, verdict: Verdict) -> Finding:
    if verdict in BROKEN:
        return Finding.BREAKS if case.rule and case.rule.level == "MUST" else Finding.LEAVES
    if verdict == Verdict.PASS:
        return Finding.MODEL_PASSES if report.on_model else Finding.KEEPS
    return Finding.SKIPPED if verdict == Verdict.SKIP else Finding[verdict.name]
