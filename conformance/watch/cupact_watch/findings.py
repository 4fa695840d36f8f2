"""Merges the breaches of all processes into one finding for each place."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from . import symbols
from .checks import ADVICE
from .frames import PROGRAM, Frame, Namer
from .journal import Record

# They pass on what they are told, so what they do with a handle or in a callback is their caller's.
_RAW_BINDINGS = {"cuda.bindings", "pycuda"}
_MANGLED = re.compile(r"\b_Z\w+")


@dataclass(frozen=True)
class Stack:
    role: str
    note: str
    frames: tuple[Frame, ...]

    @property
    def own_frame(self) -> Frame | None:
        """The line that its reader is most likely to know."""
        shown = [frame for frame in self.frames if not frame.is_plumbing]
        lines = [frame for frame in shown if frame.library == PROGRAM and frame.line]
        # A file such as <string> is often a library's generated code.
        own = iter(sorted(lines, key=lambda frame: frame.file.startswith("<")))
        python = (frame for frame in shown if not frame.offset)
        return next(own, None) or next(python, None) or next(iter(shown or self.frames), None)


@dataclass
class Finding:
    check: str
    rule: str
    summary: str
    stacks: list[Stack]
    count: int = 0
    tests: list[str] = field(default_factory=list)
    suppressed: bool = False

    @property
    def _is_callers_fault(self) -> bool:
        """A library that was only asked to make the call is not to blame for these."""
        if self.rule == "LAUNCH-8":
            return "its own thread" in self.summary or self.summary.startswith("cuCtxSynchronize")
        return self.rule in ("CALL-8", "OBJ-3")

    @property
    def culprit(self) -> Frame | None:
        """The innermost frame of the library to blame."""
        if self._is_callers_fault:
            first = self.stacks[0]
            return next((f for f in first.frames if f.library == PROGRAM), first.own_frame)
        passing_on = set() if self.check == "gil" else _RAW_BINDINGS
        # Whoever frees memory must order that after the work on it.
        early = "freed" if self.check == "streams" else None
        stacks = sorted(self.stacks, key=lambda stack: stack.role != early)
        frames = (frame for stack in stacks for frame in stack.frames)
        return next((f for f in frames if not f.is_plumbing and f.library not in passing_on), None)

    @property
    def library(self) -> str:
        return self.culprit.library if self.culprit else "unknown"

    @property
    def advice(self) -> str:
        if self.summary.startswith("cuStreamEndCapture broke"):
            return "Join every other stream again, and end the capture where it began."
        return ADVICE[self.rule]

    @property
    def place(self) -> object:
        """Who holds the GIL across a call is the library's doing, whichever line uses it."""
        lines = () if self.check == "gil" else tuple(stack.own_frame for stack in self.stacks)
        return self.rule, self.summary, self.culprit, lines


def merge(breaches: Sequence[tuple[Record, int]]) -> list[Finding]:
    stacks = [stack for record, _ in breaches for stack in record["stacks"]]
    namer = Namer(stack["frames"] for stack in stacks)
    mangled = sorted({name for stack in stacks for name in _MANGLED.findall(stack["note"])})
    readable = dict(zip(mangled, symbols.demangle(mangled), strict=True))

    def named(stack: Record) -> Stack:
        note = _MANGLED.sub(lambda name: readable[name[0]], stack["note"])
        return Stack(stack["role"], note, namer.frames(stack["frames"]))

    merged: dict[object, Finding] = {}
    for record, times in breaches:
        new = Finding(
            record["check"], record["rule"], record["summary"], list(map(named, record["stacks"]))
        )
        finding = merged.setdefault(new.place, new)
        finding.count += times
        test = record["test"].rpartition(" (")[0]
        if test and test not in finding.tests:
            finding.tests.append(test)
    return sorted(merged.values(), key=lambda f: (f.check == "gil", f.rule, f.library, f.summary))
