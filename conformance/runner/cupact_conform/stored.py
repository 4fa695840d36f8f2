"""Reads JSON reports back."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .catalog import Case, Flag
from .errors import CannotRun
from .findings import Evidence, Report
from .options import PROGRAM
from .reports import FORMAT
from .results import Verdict
from .spec import Rule


def read_all(files: Iterable[Path], rules: Sequence[Rule], cases: Sequence[Case]) -> list[Report]:
    """Each report is named after its file, and after its folder too where that is needed."""
    files = list(dict.fromkeys(files))
    stems = [file.stem for file in files]
    return [
        _read(file, file.stem if stems.count(file.stem) == 1 else str(file), rules, cases)
        for file in files
    ]


def with_former_cases(cases: Sequence[Case], reports: Sequence[Report]) -> list[Case]:
    """A report from another version of the suite loses none of its results."""
    return list(dict.fromkeys([*cases, *(case for report in reports for case in report.runs)]))


def _read(file: Path, name: str, rules: Sequence[Rule], cases: Sequence[Case]) -> Report:
    try:
        content = json.loads(file.read_bytes())
        if content["format"] not in range(1, FORMAT + 1):
            raise CannotRun(
                f"{file} has format {content['format']!r}; this suite reads 1 to {FORMAT}"
            )
        runs = _runs(content, rules, cases)
        return Report(
            name,
            str(content["date"]),
            _facts(content["implementation"], "name", "version"),
            _facts(content["driver"], "kind", "device", "cuda"),
            runs,
            [case for case in _left_out(content, cases) if case not in runs],
        )
    except KeyError as error:
        raise CannotRun(f"{file} is not a report from --json: it lacks {error}") from error
    except RecursionError as error:
        raise CannotRun(f"{file} is not a report from --json: it is nested too deeply") from error
    except (ValueError, TypeError) as error:
        raise CannotRun(f"{file} is not a report from --json: {error}") from error


def _left_out(content: Any, cases: Sequence[Case]) -> Sequence[Case]:
    """Format 1 does not say, so it is held to this suite's cases."""
    if content["format"] == 1:
        return cases
    numbers = set(content["left_out"])
    return [case for case in cases if case.id in numbers]


def _facts(facts: Mapping[str, object], *required: str) -> dict[str, str]:
    return {key: str(facts[key]) for key in [*required, *facts]}


def _runs(content: Any, rules: Sequence[Rule], cases: Sequence[Case]) -> dict[Case, list[Evidence]]:
    by_id = {case.id: case for case in cases}
    runs: dict[Case, list[Evidence]] = {}
    for result in content["results"]:
        case = by_id.get(result["id"]) or _former_case(result, rules)
        earlier = runs.setdefault(case, [])
        command = _command(content, case, content["seed"] + len(earlier))
        earlier.append(Evidence(Verdict(result["verdict"]), str(result["detail"]), command))
    return runs


def _former_case(result: Any, rules: Sequence[Rule]) -> Case:
    rule = next((rule for rule in rules if rule.id == result["rule"]), None)
    if result["rule"] and not rule:
        raise ValueError(f"this version of the policy has no rule {result['rule']}")
    return Case(str(result["id"]), "(not in this version of the suite)", Flag(0), rule)


def _command(content: Any, case: Case, seed: int) -> str:
    words = [PROGRAM, case.id, "--adapter", content["adapter"]]
    facts = content["implementation"]
    if python := re.fullmatch(r"(\d+\.\d+)\.\d+\S*?(t?)d?", facts.get("python", "")):
        words += ["--python", f"python{python[1]}{python[2]}"]
    words += ["--driver", content["driver"]["kind"], "--seed", str(seed)]
    return shlex.join(["PYTHON_GIL=0", *words] if facts.get("gil") == "forced off" else words)
