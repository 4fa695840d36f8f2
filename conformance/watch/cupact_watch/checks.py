"""The eight checks, and what keeps each from seeing all of a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Facts = Mapping[str, set[str]]

_TITLES = {
    "gil": "A call that can wait, entered with the GIL",
    "deadlock": "A deadlock between such a call and a callback",
    "callback": "A driver call inside a host function or a destructor",
    "objects": "Two threads in one graph, or a destroyed handle",
    "replay": "A replay that uses freed memory or unloaded code",
    "streams": "Memory used again before another stream's work on it",
    "capture": "A capture that was broken",
    "exit": "A callback after shutdown, or a driver call after a fork",
}
ADVICE = {
    "HOST-1": "Release the GIL around the call. It hangs if a Python host function is pending.",
    "HOST-6": "Release the GIL around the call, or wait for the callback before making it.",
    "CALL-8": "Hand the work to another thread.",
    "CLEAN-1": "Queue the work for another thread.",
    "OBJ-1": "Destroy a clone or an executable under the lock of its source.",
    "OBJ-3": "Hold one lock around every use of the graph or the executable.",
    "OBJ-6": "Keep the object until its last use.",
    "GRAPH-1": "Keep the memory and the code for as long as the graph, or set the node again.",
    "GRAPH-2": "Keep the memory and the code for as long as the graph, or capture again.",
    "LAUNCH-5": "Keep the memory until the work ends, or make the stream wait before it is freed.",
    "CLEAN-6": "Free after the capture, or from a thread in relaxed capture mode.",
    "LAUNCH-8": "Make the call outside the capture, or from a thread in relaxed capture mode.",
    "EXIT-2": "Wait for the callback at exit, or have it stay out of Python once that has begun.",
    "EXIT-3": "Start children with spawn, or fork before CUDA is first used.",
}
_MEMORY = "replay streams"
# For each fact, the checks that it limits and how.
_LIMITS = {
    "old python": ("gil deadlock exit", "{} runs a Python older than 3.11"),
    "isolated python": (
        f"deadlock exit {_MEMORY}",
        "{} did not load the watch's Python hooks, as with -I, -E or -S, so it has no Python lines",
    ),
    "unknown parameters": (_MEMORY, "the driver did not tell some kernel's parameters"),
    "too many callbacks": (
        "deadlock callback exit",
        "over 1,024 different functions were callbacks",
    ),
    "no thread": ("deadlock", "the watch could not start its thread"),
    "too many stacks": ("", "some stacks are missing, since the run had over 100,000"),
    "too many findings": ("", "some findings are missing, since the run had over 65,536"),
    "damaged log": ("", "some findings could not be written"),
    "bypassed": ("", "{} loaded the driver without the interposer"),
}


@dataclass(frozen=True)
class Check:
    id: str
    title: str
    ran: bool
    limits: list[str] = field(default_factory=list)
    """Why it did not run, or what it could not see."""


def review(facts: Facts, calls: int) -> list[Check]:
    return [_review(check, facts, calls) for check in _TITLES]


def _review(check: str, facts: Facts, calls: int) -> Check:
    title = _TITLES[check]
    if not calls:
        return Check(check, title, False, ["no driver call was seen"])
    limits = [
        text.format(value)
        for fact, (checks, text) in _LIMITS.items()
        if not checks or check in checks.split()
        for value in sorted(facts.get(fact, ()))
    ]
    if check in _MEMORY.split():
        unseen = facts.get("framework", set()) - facts.get("pool", set())
        limits += [f"it did not see into {name}'s pool" for name in sorted(unseen)]
    has_python = "python" in facts or (check == "gil" and "isolated python" in facts)
    if check in ("gil", "deadlock") and not has_python:
        return Check(check, title, False, limits or ["no process with Python used the driver"])
    return Check(check, title, True, limits)
