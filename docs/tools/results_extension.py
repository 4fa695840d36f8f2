"""Gives the site its results: the matrix, a {results-table}, and the evidence under each rule."""

from pathlib import Path

import checkout
import source_pages
from cupact_conform import headline
from cupact_conform.errors import CannotRun
from cupact_conform.findings import Report, cases_of, find
from cupact_conform.pages import markup, matrix, parts
from cupact_conform.pages.markup import Node, tag
from cupact_conform.spec import Rule
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.errors import ConfigError
from sphinx.util.docutils import SphinxDirective

_MATRIX = "matrix.html"


class _Results:
    def __init__(self, app: Sphinx) -> None:
        try:
            self.tree = checkout.read(Path(app.config.results_folder))
        except CannotRun as cause:
            raise ConfigError(str(cause)) from cause
        self.citations = checkout.citations()

    def annotate(self, app: Sphinx, document: nodes.document, page: str) -> None:
        rules = {rule.id.lower(): rule for rule in self.tree.rules}
        root = "../" * page.count("/")
        for section in document.findall(nodes.section):
            for label in rules.keys() & section["ids"]:
                block = self._evidence(rules[label], root)
                section.append(nodes.raw("", markup.html(block), format="html"))

    def write_matrix(self, app: Sphinx, error: Exception | None) -> None:
        if not error:
            tree = self.tree
            matrix.write(app.outdir / _MATRIX, tree.reports, tree.rules, tree.cases, "results.html")

    def sources(self) -> set[str]:
        cited = {file for rule in self.tree.rules for file in self.citations[rule.id]}
        return cited | {file for case, (file, _) in self.tree.case_places.items() if case.rule}

    def _evidence(self, rule: Rule, root: str) -> Node:
        def source(file: str, line: int) -> Node:
            return tag(
                "a", tag("code", f"{file}:{line}"), href=root + source_pages.address(file, line)
            )

        verdicts = (self._verdict(report, rule, root + _MATRIX) for report in self.tree.reports)
        cases = cases_of(rule, self.tree.cases)
        case_lines = []
        for case in cases:
            line = tag("li", parts.case_title(case))
            if place := self.tree.case_places.get(case):
                line.append(source(*place))
            if not any(case in report.runs for report in self.tree.reports):
                line.append(tag("span.mark.not_run", "not yet run on a GPU"))
            case_lines.append(line)
        breach_lines = [
            tag("li", parts.breach(report.label, breach))
            for report in self.tree.reports
            for breach in report.confirmed(rule)
        ]
        code_lines = [
            tag("li", source(file, number))
            for file, numbers in self.citations[rule.id].items()
            for number in numbers
        ]
        return tag(
            "div.rule-evidence",
            tag("ul.verdicts", *verdicts),
            *_folded("Confirmed breaches", breach_lines),
            *_folded("Cases", case_lines),
            *_folded("Code that keeps it", code_lines),
        )

    def _verdict(self, report: Report, rule: Rule, address: str) -> Node:
        finding = find(report, rule, self.tree.cases)
        cell = f"{address}#{matrix.anchor(report, rule)}"
        mark = parts.mark(finding, report, rule, "a", href=cell, title=finding.meaning)
        return tag("li", report.label, mark)


def _folded(heading: str, lines: list[Node]) -> list[Node]:
    summary = tag("summary", f"{heading} ({len(lines)})")
    return [tag("details", summary, tag("ul", *lines))] if lines else []


def _start(app: Sphinx) -> None:
    results = _Results(app)

    def link(report: Report, rule: Rule) -> str:
        cell = f"{_MATRIX}#{matrix.anchor(report, rule)}"
        return markup.html(tag("a.rule-number", rule.id, href=cell))

    class Table(SphinxDirective):
        def run(self) -> list[nodes.Node]:
            table = headline.markdown(results.tree.reports, results.tree.rules, link, brief=True)
            return self.parse_text_to_nodes(table)

    source_pages.add(app, results.sources())
    app.add_directive("results-table", Table)
    app.connect("doctree-resolved", results.annotate)
    app.connect("build-finished", results.write_matrix)


def setup(app: Sphinx) -> None:
    app.add_config_value("results_folder", str(checkout.RESULTS), "env")
    app.connect("builder-inited", _start)
    # Sphinx does not know which pages depend on the reports, the cases and the code.
    app.connect("env-get-outdated", lambda _, environment, *changes: environment.found_docs)
