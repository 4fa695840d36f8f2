"""Reads the rules from the policy's pages."""

import re
from dataclasses import dataclass
from pathlib import Path

from .errors import CannotRun

_FAMILIES = ("obj", "init", "pack", "launch", "host", "call", "reg", "graph", "clean", "exit")
_HEADING = re.compile(r"^## ([A-Z]+-\d+): (.+)$", re.MULTILINE)
_BODY = re.compile(
    r"\s+\*\*(MUST|SHOULD)\*\*, binds the (library|caller)\.((?:(?!\n## ).)+?)\*\*Reason\.\*\*",
    re.DOTALL,
)
_LINK = re.compile(r"\[([^]]+)\]\([^)]+\)")


@dataclass(frozen=True)
class Rule:
    id: str
    title: str
    level: str
    binds: str
    statement: str


def read_rules(folder: Path) -> list[Rule]:
    """All rules, in the policy's order."""
    pages = [folder / f"{family}.md" for family in _FAMILIES]
    return [rule for page in pages for rule in _read_page(page)]


def _read_page(page: Path) -> list[Rule]:
    text = page.read_text(encoding="utf-8")
    rules = []
    for heading in _HEADING.finditer(text):
        body = _BODY.match(text, heading.end())
        if not body:
            raise CannotRun(f"{page}: {heading[1]} lacks its level, its statement or its reason")
        statement = " ".join(_LINK.sub(r"\1", body[3]).split())
        rules.append(Rule(heading[1], heading[2], body[1], body[2], statement))
    return rules
