"""A suppression is a line `RULE, LIBRARY, FUNCTION`. A part may hold *, and a missing part is *."""

import codecs
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from cupact_conform.errors import CannotRun

from .findings import Finding
from .frames import library_named


@dataclass(frozen=True)
class Suppression:
    rule: str
    library: str = "*"
    function: str = "*"

    def covers(self, finding: Finding) -> bool:
        functions = [frame.function for stack in finding.stacks for frame in stack.frames]
        function = self.function.removesuffix("()")
        # A function may be written without its class or namespace.
        functions += [re.split(r"\.|::", name)[-1].removesuffix("()") for name in functions]
        return (
            _matches(self.rule, finding.rule)
            and _matches(library_named(self.library), finding.library)
            and any(_matches(function, name) for name in [*functions, _call_of(finding)])
        )


def read(file: Path, rules: Collection[str]) -> list[Suppression]:
    try:
        data = file.read_bytes()
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_wide else "utf-8-sig")
    except OSError as error:
        raise CannotRun(f"cannot read {str(file)!r}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise CannotRun(f"{file} is not UTF-8 text; save it as UTF-8") from error
    found = []
    for number, line in enumerate(text.splitlines(), 1):
        # A C++ name may hold commas, and a # as in {lambda#1}.
        if content := re.split(r"(?:^|\s)#", line)[0].strip():
            parts = re.split(r"\s*[,;\t]\s*", content, maxsplit=2)
            new = Suppression(*(part.strip(",;\"' ") or "*" for part in parts))
            if not any(_matches(new.rule, rule) for rule in rules):
                raise CannotRun(
                    f"{file}:{number}: {new.rule!r} is not a rule; write RULE, LIBRARY, FUNCTION"
                )
            found.append(new)
    return found


def write(file: Path, findings: Iterable[Finding]) -> None:
    lines = {}
    for finding in findings:
        function = (finding.culprit and finding.culprit.function) or _call_of(finding) or "*"
        parts = (
            re.sub(r"\s#|[\r\n]", "*", part)
            for part in (re.sub("[,;\t]", "*", finding.library), function)
        )
        lines[", ".join([finding.rule, *parts])] = finding.summary
    text = "".join(f"# {summary}\n{line}\n" for line, summary in lines.items())
    file.write_text(text, encoding="utf-8", errors="replace")


def _call_of(finding: Finding) -> str:
    """A stripped library has no function's name to go by, but the driver's call has one."""
    call = re.search(r"\bcu[A-Z]\w+", finding.summary)
    return call[0] if call else ""


def _matches(pattern: str, text: str) -> bool:
    expression = ".*".join(map(re.escape, " ".join(pattern.split()).split("*")))
    return bool(re.fullmatch(expression, " ".join(text.split()), re.IGNORECASE))
