"""The cases that exist, and choosing among them."""

import enum
import re
from collections.abc import Sequence
from dataclasses import dataclass

from . import drivers, layout, process
from .errors import CannotRun
from .spec import Rule

DRIVER_FAMILY = "DRIVER"
# `PACK-1-2`, `PACK-1..2` and `PACK-1 2` may mean two rules, so none is taken for PACK-1.2.
_RANGE_OR_LIST = re.compile(r"\d(?![._]\d)\D+\d")


class Flag(enum.IntFlag):
    """As in harness.h."""

    STRESS = 1
    MODEL_ONLY = 2
    FAULTS_GPU = 4
    FREE_THREADED = 8


@dataclass(frozen=True)
class Case:
    id: str
    title: str
    flags: Flag
    rule: Rule | None  # None for DRIVER cases.

    @property
    def family(self) -> str:
        return self.id.partition("-")[0]

    @property
    def profile(self) -> str | None:
        return self.rule.profile if self.rule else None


def _parts(number: str) -> list[str]:
    """`pack-05.2` gives PACK, 5, 2. Any dash or underscore may stand for the hyphen."""
    return [p.lstrip("0") or "0" for p in re.findall(r"\d+|[^\W\d_]+", number.upper())]


def numbers_of(case: Case) -> list[int]:
    """Orders the cases of one family."""
    return [int(digits) for digits in re.findall(r"\d+", case.id)]


def list_cases(rules: Sequence[Rule]) -> list[Case]:
    """Every case, in the order of the policy, and then the DRIVER cases."""
    environment = drivers.environment("model") | {"CUPACT_CASE": "list"}
    listing = process.run([str(layout.RUN_CASE)], environment)
    listing.require_success("listing the cases")
    by_id = {rule.id: rule for rule in rules}
    cases = []
    for heading, title in listing.fields("case"):
        number, flags = heading.split()
        rule = by_id.get(number.partition(".")[0])
        if not rule and not number.startswith(f"{DRIVER_FAMILY}-"):
            raise CannotRun(f"case {number} has no rule in the policy")
        cases.append(Case(number, title, Flag(int(flags)), rule))

    def position(case: Case) -> tuple[int, list[int]]:
        place = rules.index(case.rule) if case.rule else len(rules)
        return place, numbers_of(case)

    return sorted(cases, key=position)


def split_numbers(text: str) -> list[str]:
    """Splits at spaces and commas, but keeps `PACK 5` together."""
    return re.findall(r"[^\s,;]+(?:\s+\d[^\s,;]*)?", text)


def matching(cases: Sequence[Case], number: str) -> list[Case]:
    """The cases of a family, of a rule, or with exactly this number."""
    wanted = _parts(number)
    if not wanted or _RANGE_OR_LIST.search(number):
        return []
    return [case for case in cases if _parts(case.id)[: len(wanted)] == wanted]


def is_number_of(case: Case, number: str) -> bool:
    return _parts(case.id) == _parts(number)


def select(cases: Sequence[Case], numbers: Sequence[str], profile: str | None = None) -> list[Case]:
    """What the command line names, or everything if it names nothing."""
    chosen: set[Case] = set()
    for number in split_numbers(" ".join(numbers)):
        found = matching(cases, number)
        if not found:
            raise CannotRun(
                f"no case matches {number!r}; name each in full, as in PACK PACK-5 PACK-5.2, "
                "and see --list"
            )
        chosen.update(found)
    named = [case for case in cases if case in chosen or not chosen]
    selected = [case for case in named if not profile or case.profile == profile]
    if not selected:
        raise CannotRun(f"the profile {profile} has no case of {' '.join(numbers)}")
    return selected
