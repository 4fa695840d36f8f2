"""The page of one run: a summary, then each rule, broken ones first."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from .. import console
from ..catalog import Case
from ..findings import Evidence, Finding, Report, cases_of, find
from ..judgement import Terms
from ..results import WENT_WRONG, Result
from ..session import Session
from ..spec import Rule
from . import parts
from .markup import Node, tag, write_page

_GROUPS = {
    "Breaks a MUST": {Finding.BREAKS},
    "Leaves a SHOULD to its caller": {Finding.LEAVES},
    "Not fully checked": {Finding.PARTLY, Finding.BLOCKED, Finding.UNSUPPORTED, Finding.SKIPPED},
    "Keeps": {Finding.KEEPS},
    "Passes on the model": {Finding.MODEL_PASSES},
    "Not applicable": {Finding.NOT_APPLICABLE},
}


def write(
    file: Path,
    session: Session,
    results: Sequence[Result],
    all_cases: Sequence[Case],
    terms: Terms,
    repeat_command: Callable[[Result], str],
) -> None:
    report = _as_report(session, results, terms, repeat_command)
    rules = dict.fromkeys(case.rule for case in report.runs if case.rule)
    found = {rule: find(report, rule, all_cases) for rule in rules}
    title = f"{report.name} {report.implementation['version']}"
    body = [tag("header", tag("small", "cupact conformance report"), tag("h1", title))]
    body += [parts.model_notice("This ran")] if report.on_model else []
    body += [_overview(found), parts.report_facts(report), *_summary(results, all_cases, terms)]
    for heading, findings in _GROUPS.items():
        if members := [rule for rule in rules if found[rule] in findings]:
            body.append(tag("h2", heading, " ", tag("small", str(len(members)))))
            body += (_rule(report, rule, found[rule], all_cases) for rule in members)
    if driver_cases := cases_of(None, list(report.runs)):
        summary = tag("summary", "DRIVER cases, which compare the model with a real driver")
        shown = (parts.evidence(report, case) for case in driver_cases)
        body += [tag("h2", "The driver"), tag("details", summary, *shown)]
    write_page(file, f"{title}: cupact report", tag("main.run", *body))


def _as_report(
    session: Session, results: Sequence[Result], terms: Terms, command: Callable[[Result], str]
) -> Report:
    runs: dict[Case, list[Evidence]] = {}
    for result in results:
        lines = ["listed as a known failure"] if terms.excuses(result.case) else []
        lines += result.detail.splitlines()
        lines += console.last_output(result) if result.verdict in WENT_WRONG else []
        evidence = Evidence(result.verdict, "\n".join(lines), command(result))
        runs.setdefault(result.case, []).append(evidence)
    date = datetime.now(UTC).isoformat(timespec="seconds")
    return Report(
        session.implementation["name"], date, session.implementation, session.driver, runs
    )


def _overview(found: Mapping[Rule, Finding]) -> Node:
    lines = []
    for finding in Finding.BREAKS, Finding.LEAVES:
        style = f"a.mark.{finding.name.lower()}"
        rules = [rule for rule in found if found[rule] == finding]
        links = [tag(style, one.id, href=f"#{one.id.lower()}", title=one.title) for one in rules]
        none = "" if links else "none found"
        lines.append(
            tag("p", tag("b", f"{finding.meaning[0].upper()}{finding.meaning[1:]}:"), *links, none)
        )
    return tag("div.overview", *lines)


def _summary(results: Sequence[Result], all_cases: Sequence[Case], terms: Terms) -> list[Node]:
    rows = [("Family", "Cases", "Standing"), *console.summary_rows(results, all_cases, terms)]
    table = tag(
        "table.summary",
        *(
            tag("tr", *(tag("td" if n else "th", cell) for cell in row))
            for n, row in enumerate(rows)
        ),
    )
    body = [tag("h2", "Summary"), table]
    if objections := terms.objections(results):
        reasons = (tag("li", tag("b", case.id), f" {why}") for case, why in objections.items())
        body.append(tag("details", tag("summary", "Why the run fails"), tag("ul", *reasons)))
    return body


def _rule(report: Report, rule: Rule, finding: Finding, cases: Sequence[Case]) -> Node:
    heading = tag(
        "summary", parts.mark(finding, report), tag("span", tag("b", rule.id), f" {rule.title}")
    )
    shown = (parts.evidence(report, case) for case in cases_of(rule, cases))
    node = tag("details.rule", heading, parts.statement(rule), *shown, id=rule.id.lower())
    if finding in (Finding.BREAKS, Finding.LEAVES):
        node.set("open", "")
    return node
