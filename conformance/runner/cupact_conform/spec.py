"""Reads the rules from the policy's pages."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .errors import CannotRun

PROFILES = ("core", "ownership", "arguments")
_FAMILIES = ("obj", "init", "pack", "launch", "host", "call", "reg", "graph", "clean", "exit")
_HEADING = re.compile(r"^## ([A-Z]+-\d+): (.+)$", re.MULTILINE)
_BODY = re.compile(
    r"\s+\*\*(MUST|SHOULD)\*\*, binds the (library|caller)\.((?:(?!\n## ).)+?)\*\*Reason\.\*\*",
    re.DOTALL,
)
_PROFILE = re.compile(r"^## `(\w+)`$(.+?)(?=^## |\Z)", re.MULTILINE | re.DOTALL)
_LINK = re.compile(r"\[([^]]+)\]\([^)]+\)")


@dataclass(frozen=True)
class Rule:
    id: str
    title: str
    level: str
    binds: str
    statement: str
    profile: str | None = None


def read_rules(folder: Path) -> list[Rule]:
    """All rules, in the policy's order."""
    profiles = dict(read_profiles(folder))
    pages = [folder / f"{family}.md" for family in _FAMILIES]
    return [rule for page in pages for rule in _read_page(page, profiles)]


def read_profiles(folder: Path) -> list[tuple[str, str]]:
    """Each rule's number that profiles.md lists, with its profile."""
    sections = _PROFILE.findall((folder / "profiles.md").read_text(encoding="utf-8"))
    return [(rule, name) for name, text in sections for rule in re.findall(r"[A-Z]+-\d+", text)]


def _read_page(page: Path, profiles: Mapping[str, str]) -> list[Rule]:
    text = page.read_text(encoding="utf-8")
    rules = []
    for heading in _HEADING.finditer(text):
        body = _BODY.match(text, heading.end())
        if not body:
            raise CannotRun(f"{page}: {heading[1]} lacks its level, its statement or its reason")
        statement = " ".join(_LINK.sub(r"\1", body[3]).split())
        profile = profiles.get(heading[1])
        rules.append(Rule(heading[1], heading[2], body[1], body[2], statement, profile))
    return rules
