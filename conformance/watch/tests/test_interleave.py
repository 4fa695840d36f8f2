"""cupact_watch.interleave()."""

import subprocess

import pytest
from support import python, watch

START = """
import threading, cupact_watch
from driver import *
def calls(count):
    for _ in range(count):
        cu.StreamQuery(stream)
def report(make, **options):
    try:
        trials = cupact_watch.interleave(make, **options)
        print("passed", [(trial.n, trial.waited) for trial in trials])
    except cupact_watch.RaceFound as found:
        print("failed", [(trial.n, trial.deadlocked) for trial in found.failures])
        print(found)
"""
# Like a kernel that tunes itself, it keeps its arguments in shared state between two calls.
TUNER = """
def make():
    state, lock = {}, threading.Lock()
    def use():
        calls(1)
        with lock if LOCKED else threading.Lock():
            state["arguments"] = 1
            calls(2)
            del state["arguments"]
        calls(1)
    return use, use
"""


def output_of(source):
    run = watch(*python(START + source))
    assert run.status == 0, run.errors
    return run.output.splitlines()


def test_it_gives_each_n_that_fails():
    lines = output_of(f"LOCKED = False{TUNER}report(make, keep_going=True, patience=10)")
    assert lines[0] == "failed [(2, False), (3, False)]"
    assert lines[1] == "n = 2, at cuStreamQuery: the first raised KeyError: 'arguments'"


def test_it_stops_at_the_first_failure():
    assert output_of(f"LOCKED = False{TUNER}report(make, patience=10)")[0] == "failed [(2, False)]"


def test_waiting_for_a_lock_is_no_failure():
    lines = output_of(f"LOCKED = True{TUNER}report(make, patience=3)")
    assert lines == ["passed [(1, False), (2, True), (3, True), (4, False)]"]


def test_a_deadlock_is_one():
    source = """
def make():
    a, b = threading.Lock(), threading.Lock()
    def take(outer, inner):
        with outer:
            calls(1)
            with inner:
                pass
    return lambda: take(a, b), lambda: take(b, a)
report(make, patience=3, timeout=4)
"""
    assert output_of(source) == ["failed [(1, True)]", "n = 1, at cuStreamQuery: they deadlocked"]


@pytest.mark.parametrize(
    ("first", "error"), [("lambda: None", "made no driver call"), ("lambda: 1 / 0", "ZeroDivision")]
)
def test_a_first_callable_that_reaches_no_call_is_an_error(first, error):
    assert error in watch(*python(f"{START}report(lambda: ({first}, print))")).errors


def test_it_needs_the_watch():
    source = "import cupact_watch; cupact_watch.interleave(print)"
    done = subprocess.run(python(source), capture_output=True, text=True)
    assert "run this program under cupact-watch" in done.stderr
