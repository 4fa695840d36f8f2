"""The report files: JSON and JUnit."""

import json
import re
import xml.etree.ElementTree as ET
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from . import claims
from .catalog import Case
from .console import explanation
from .findings import Report
from .results import WENT_WRONG, Result, Verdict
from .session import Session
from .spec import PROFILES

FORMAT = 2
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def write_json(
    file: Path, session: Session, seed: int, results: Sequence[Result], report: Report
) -> None:
    profiles = {name: claims.in_profile(name, report.scope) for name in PROFILES}
    content = {
        "format": FORMAT,
        "date": report.date,
        **session.versions(),
        "seed": seed,
        "rules_judged": claims.judged(report, report.scope),
        "profiles": {
            name: {
                "standing": claims.standing(report, cases),
                "rules_judged": claims.judged(report, cases),
            }
            for name, cases in profiles.items()
        },
        "left_out": [case.id for case in report.left_out if case.rule],
        "results": [
            {
                "id": result.case.id,
                "rule": result.case.rule and result.case.rule.id,
                "level": result.case.rule and result.case.rule.level,
                "verdict": result.verdict,
                "detail": result.detail,
                "seconds": round(result.seconds, 3),
            }
            for result in results
        ],
    }
    file.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def write_junit(
    file: Path,
    session: Session,
    results: Sequence[Result],
    report: Report,
    objections: Mapping[Case, str],
    repeat_command: Callable[[Result], str],
) -> None:
    """A test is red if it fails the run. What neither passes nor fails the run is `skipped`."""
    root = ET.Element("testsuites")
    suite = _add(
        root, "testsuite", name=f"cupact-conform: {session.adapter.name} {session.where()}"
    )
    properties = _add(suite, "properties")
    facts = session.versions() | {"rules_judged": claims.judged(report, report.scope)}
    for name, value in facts.items():
        for key, text in value.items() if isinstance(value, dict) else [("", value)]:
            _add(properties, "property", name=f"{name}.{key}".rstrip("."), value=str(text))
    not_passing = {result.case for result in results if result.verdict != Verdict.PASS}
    for result in results:
        case = result.case
        test = _add(
            suite,
            "testcase",
            classname=f"{session.kind}.{case.family}",
            name=f"{case.id} {case.title}",
            time=f"{result.seconds:.3f}",
        )
        wrong = result.verdict in WENT_WRONG
        text = "\n".join(explanation(result, repeat_command(result))) if wrong else result.detail
        passed = result.verdict == Verdict.PASS
        if case in objections and not (passed and case in not_passing):
            _add(test, "failure", text, type=result.verdict, message=objections[case])
        elif not passed:
            _add(test, "skipped", text, message=result.verdict)
    for attribute, path in (
        ("tests", "testcase"),
        ("failures", "*/failure"),
        ("skipped", "*/skipped"),
    ):
        suite.set(attribute, str(len(suite.findall(path))))
    ET.indent(root)
    ET.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)


def legal_text(text: str) -> str:
    """ElementTree escapes markup, but lets through characters that XML forbids."""
    return _NOT_XML.sub("\ufffd", text)


def _add(parent: ET.Element, tag: str, text: str = "", /, **attributes: str) -> ET.Element:
    clean = {name: legal_text(value) for name, value in attributes.items()}
    element = ET.SubElement(parent, tag, clean)
    element.text = legal_text(text)
    return element
