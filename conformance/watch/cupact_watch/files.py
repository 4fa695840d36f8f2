"""The report as JSON, JUnit and HTML."""

import json
import shlex
import xml.etree.ElementTree as ET
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from cupact_conform import layout, spec
from cupact_conform.pages.markup import tag, write_page
from cupact_conform.pages.parts import statement

from . import report as text
from .checks import Check
from .findings import Finding
from .report import Report

FORMAT = 1


def write_json(file: Path, report: Report) -> None:
    content = {
        "format": FORMAT,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "watch": layout.build_fact("version"),
        "driver": report.driver,
        "command": list(report.command),
        "status": report.status,
        "calls": report.calls,
        "checked": [asdict(check) for check in report.checks],
        "findings": [{**asdict(each), "library": each.library} for each in report.findings],
    }
    file.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def write_junit(file: Path, report: Report) -> None:
    """Each finding is a test, and so is each check that has none."""
    tests = []
    for check in report.checks:
        kind = f"{report.driver['kind']}.{check.id}"
        findings = [finding for finding in report.findings if finding.check == check.id]
        for finding in findings:
            outcome = tag(
                "skipped" if finding.suppressed else "failure",
                "\n".join(text.full(finding)),
                message="suppressed" if finding.suppressed else text.heading(finding),
            )
            name = f"{finding.rule} {finding.summary} ({finding.library}, {finding.culprit})"
            tests.append(tag("testcase", outcome, classname=kind, name=name))
        if not findings:
            skipped = [] if check.ran else [tag("skipped", message="; ".join(check.limits))]
            tests.append(tag("testcase", *skipped, classname=kind, name=check.title))
    if report.obstacle:
        tests.append(
            tag("testcase", tag("error", message=report.obstacle), name="The run is watched")
        )
    suite = tag("testsuite", *tests, name=f"cupact-watch: {shlex.join(report.command)}")
    counted = {
        "tests": "testcase",
        "failures": "*/failure",
        "errors": "*/error",
        "skipped": "*/skipped",
    }
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counted.items()}
    root = tag("testsuites", suite)
    ET.indent(root)
    ET.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)


def _finding_as_html(finding: Finding, rule: spec.Rule) -> ET.Element:
    what = tag("span", finding.summary, " ", tag("small", text.circumstances(finding)))
    parties = tag("dl.facts.parties")
    for role, line, note in text.parties(finding):
        parties.extend([tag("dt", role), tag("dd", tag("code", line), tag("small", note))])
    content = (
        tag("summary", tag("b", rule.id), what),
        parties,
        tag("p", finding.advice),
        tag("details", tag("summary", f"The rule: {rule.title}"), statement(rule)),
        tag("details", tag("summary", "Whole stacks"), tag("pre", "\n".join(text.full(finding)))),
    )
    return tag("details.rule.finding", *content, **({} if finding.suppressed else {"open": ""}))


def _check_as_html(check: Check) -> ET.Element:
    outcome = "did not run" if not check.ran else "ran in part" if check.limits else "ran"
    reasons = f" ({'; '.join(check.limits)})" * bool(check.limits)
    return tag("li", f"{check.title}: ", tag("strong", outcome), reasons)


def write_html(file: Path, report: Report) -> None:
    title = text.tally(report)
    body = [
        tag("header", tag("small", "cupact-watch report"), tag("h1", title[0].upper() + title[1:])),
        tag(
            "pre.command",
            shlex.join(
                [
                    "cupact-watch",
                    *["--driver=model"] * (report.driver["kind"] == "model"),
                    *report.command,
                ]
            ),
        ),
        *(tag("p.notice", notice) for notice in [report.obstacle] if notice),
        tag("p", "What was not seen in this run may still happen in another."),
    ]
    rules = {rule.id: rule for rule in spec.read_rules(layout.SPEC)}
    suppressed = [finding for finding in report.findings if finding.suppressed]
    for heading, findings in ("Findings", report.standing), ("Suppressed", suppressed):
        body += [tag("h2", heading)] * bool(findings)
        body += (_finding_as_html(finding, rules[finding.rule]) for finding in findings)
    body += [tag("h2", "Checks"), tag("ul", *map(_check_as_html, report.checks))]
    write_page(file, f"cupact-watch: {title}", tag("main.run", *body))
