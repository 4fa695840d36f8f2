"""The matrix of rules by implementations. Each cell opens its rule, evidence and commands."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

from .. import claims
from ..catalog import Case
from ..findings import Finding, Report, cases_of, find
from ..results import BROKEN
from ..spec import PROFILES, Rule
from . import parts
from .markup import Node, asset, tag, write_page

_TITLE = "Rules by implementations"
_Row = list[tuple[Report, Finding]]


def anchor(report: Report, rule: Rule) -> str:
    """The lasting address of a cell, after the #."""
    return f"{quote(report.name, safe='')}/{rule.id}"


def write(
    file: Path,
    reports: Sequence[Report],
    rules: Sequence[Rule],
    cases: Sequence[Case],
    manual: str | None = None,
) -> None:
    """`manual` is the address of the page that leads here, if there is one."""
    rows = {rule: [(report, find(report, rule, cases)) for report in reports] for rule in rules}
    origin = tag("a", "cupact manual", href=manual) if manual else "cupact"
    top = [tag("small", origin), tag("h1", _TITLE)]
    if on_model := [report.label for report in reports if report.on_model]:
        top.append(parts.model_notice(f"{', '.join(on_model)} ran"))
    places = dict.fromkeys(one.where for one in reports if one.runs and not one.on_model)
    hardware = f"{'The others ran' if on_model else 'Run'} on {'; '.join(places)}. "
    top.append(tag("p", hardware if places else "", _advice(reports)))
    top.append(parts.legend(finding for row in rows.values() for _, finding in row))
    head = tag("tr", tag("th", "Rule", scope="col"), *map(_column_head, reports))
    table = tag("table.matrix", tag("thead", head), *_totals(reports, rows), *_families(rows))
    dialogs = (_dialog(one, rule, found, cases) for rule in rules for one, found in rows[rule])
    script = tag("script", asset("dialogs.js"))
    write_page(file, f"{_TITLE}: cupact", tag("main", tag("header", *top), table), *dialogs, script)


def _advice(reports: Sequence[Report]) -> str:
    if not reports:
        return "No implementation has been run on a GPU yet."
    return "Select a cell for the rule, the evidence and the command that repeats it."


def _column_head(report: Report) -> Node:
    model = [tag("small.warning", "model, not a GPU")] if report.on_model else []
    version = tag("small", report.implementation["version"])
    return tag("th", report.label, version, *model, scope="col")


def _totals(reports: Sequence[Report], rows: dict[Rule, _Row]) -> Iterator[Node]:
    columns = [Counter(found for _, found in cells) for cells in zip(*rows.values(), strict=True)]
    totals = [_total("Rules judged", (tag("td", claims.judged(one, one.scope)) for one in reports))]
    for profile in PROFILES:
        totals.append(_total(f"Profile {profile}", (_standing(one, profile) for one in reports)))
    for finding, heading in (Finding.BREAKS, "MUSTs broken"), (Finding.LEAVES, "SHOULDs left"):
        style = f"td.{finding.name.lower()}"
        counts = (tag(style if n[finding] else "td", str(n[finding])) for n in columns)
        totals.append(tag("tr", tag("th", heading, scope="row"), *counts))
    if columns:
        yield tag("tbody.totals", *totals)


def _total(heading: str, cells: Iterable[Node]) -> Node:
    return tag("tr", tag("th", heading, scope="row"), *cells)


def _standing(report: Report, profile: str) -> Node:
    """A claim comes with its count. A column is narrow, so a gap's reason is only a title."""
    cases = claims.in_profile(profile, report.scope)
    words = claims.standing(report, cases)
    count = tag("span.count", f" ({claims.judged(report, cases)})")
    return tag(
        "td", words.partition(":")[0], count if words == claims.CONFORMS else "", title=words
    )


def _families(rows: dict[Rule, _Row]) -> Iterator[Node]:
    for _, family in groupby(rows, lambda rule: rule.id.partition("-")[0]):
        yield tag("tbody", *(_row(rule, rows[rule]) for rule in family))


def _row(rule: Rule, row: _Row) -> Node:
    name = tag("b", rule.id), " ", tag("span.title", rule.title), " ", tag("small", rule.level)
    cells = (
        parts.mark(found, one, rule, "a", href=f"#{anchor(one, rule)}", title=found.meaning)
        for one, found in row
    )
    return tag("tr", tag("th", *name, scope="row"), *(tag("td", cell) for cell in cells))


def _dialog(report: Report, rule: Rule, finding: Finding, cases: Sequence[Case]) -> Node:
    broken_first = sorted(cases_of(rule, cases), key=lambda one: report.verdict(one) not in BROKEN)
    meaning = (
        "not in this run" if report.on_model and finding == Finding.NOT_RUN else finding.meaning
    )
    content = tag(
        "article",
        tag("a.close", "Close", href="#closed"),
        tag("h2", f"{rule.id}: {rule.title}"),
        parts.statement(rule),
        tag("p", parts.mark(finding, report, rule), " ", tag("b", report.label), f": {meaning}."),
        *([parts.model_notice("This ran")] if report.on_model else []),
        *(parts.breach(report.label, breach) for breach in report.confirmed(rule)),
        *(parts.evidence(report, case) for case in broken_first if report.runs),
        parts.report_facts(report),
    )
    label = f"{rule.id}, {report.label}"
    return tag("dialog", content, id=anchor(report, rule), aria_label=label, closedby="any")
