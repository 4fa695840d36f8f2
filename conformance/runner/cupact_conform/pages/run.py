"""The page of one run: a summary, then each rule, broken ones first."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from .. import catalog, summary
from ..catalog import Case
from ..findings import Finding, Report, cases_of, find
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


def write(file: Path, report: Report, objections: Mapping[Case, str]) -> None:
    all_cases = sorted(report.scope, key=catalog.numbers_of)
    rules = dict.fromkeys(case.rule for case in report.runs if case.rule)
    found = {rule: find(report, rule, all_cases) for rule in rules}
    title = f"{report.name} {report.implementation['version']}"
    body = [tag("header", tag("small", "cupact conformance report"), tag("h1", title))]
    body += [parts.model_notice("This ran")] if report.on_model else []
    body += [_overview(found), parts.report_facts(report), *_summary(report, objections)]
    for heading, findings in _GROUPS.items():
        if members := [rule for rule in rules if found[rule] in findings]:
            body.append(tag("h2", heading, " ", tag("small", str(len(members)))))
            body += (_rule(report, rule, found[rule], all_cases) for rule in members)
    if driver_cases := cases_of(None, list(report.runs)):
        opener = tag("summary", "DRIVER cases, which compare the model with a real driver")
        shown = (parts.evidence(report, case) for case in driver_cases)
        body += [tag("h2", "The driver"), tag("details", opener, *shown)]
    write_page(file, f"{title}: cupact report", tag("main.run", *body))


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


def _table(kind: str, rows: Sequence[summary.Row]) -> Node:
    head = tag("tr", *(tag("th", cell) for cell in (kind, "Rules", "Cases", "Standing")))
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("table.summary", head, *body)


def _summary(report: Report, objections: Mapping[Case, str]) -> list[Node]:
    body = [
        tag("h2", "Summary"),
        _table("Profile", summary.profile_rows(report)),
        _table("Family", summary.family_rows(report)),
        *(tag("p", f"{rate}.") for rate in summary.rates(report)),
    ]
    if objections:
        reasons = (tag("li", tag("b", case.id), f" {why}") for case, why in objections.items())
        body.append(tag("details", tag("summary", "Why the run fails"), tag("ul", *reasons)))
    return body


def _rule(report: Report, rule: Rule, finding: Finding, cases: Sequence[Case]) -> Node:
    name = tag("span", tag("b", rule.id), f" {rule.title}")
    heading = tag("summary", parts.mark(finding, report, rule), name)
    shown = (parts.evidence(report, case) for case in cases_of(rule, cases))
    node = tag("details.rule", heading, parts.statement(rule), *shown, id=rule.id.lower())
    if finding in (Finding.BREAKS, Finding.LEAVES):
        node.set("open", "")
    return node
