"""Runs the benchmark on the model. No time is judged."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import BENCH, run

BUILD = Path(os.environ["CUPACT_TEST_BUILD"])


def bench(*args):
    return run("bench.py", BUILD, *args)


def test_every_contest_runs_on_the_model(tmp_path):
    done = bench("--model", "--rounds", "1", "--json", tmp_path / "run.json")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("THE MODEL")
    found = json.loads((tmp_path / "run.json").read_text())
    assert found["machine"]["model"]
    assert len(found["contests"]) == len(bench("--list").stdout.splitlines())
    for title, outcome in found["contests"].items():
        needs_gpu = "PyTorch" in title or "CuPy" in title
        needs_gpu |= outcome["section"] in ("Real work", "Checkers")
        assert bool(outcome["figures"]) != needs_gpu, title
        if outcome["section"] == "Operations":
            for step, figures in outcome["figures"].items():
                assert {"cupact, from C", "cupact, from Python"} <= set(figures), (title, step)


def test_a_checked_program_answers_each_round_or_says_why_not():
    code = """if True:
        import contextlib, sys, types, checkers
        with contextlib.ExitStack() as stack:
            world = types.SimpleNamespace(during_contest=stack)
            print(checkers._Training(world, ["sh", "-c", sys.argv[1]]).warm()())
            checkers._Training(world, [sys.executable, "-c", "input(); exit('its reason')"]).warm()
    """
    paths = {"PYTHONPATH": f"{BUILD}/python:{BENCH}"}
    answers = """for n in 1 2; do read _; echo noise; echo '{"": '$n'}'; done"""
    command = [sys.executable, "-B", "-c", code, answers]
    done = subprocess.run(command, env=os.environ | paths, capture_output=True, text=True)
    assert done.stdout == "{'': 2}\n"
    assert done.stderr.endswith("the program gave no answer: its reason\n")


@pytest.fixture
def other_build(tmp_path):
    for folder in ("lib", "python"):
        shutil.copytree(BUILD / folder, tmp_path / "other" / folder, symlinks=True)
    (tmp_path / "other/CMakeCache.txt").write_text(f"CMAKE_HOME_DIRECTORY:INTERNAL={tmp_path}\n")
    return tmp_path / "other"


def test_against_pairs_each_twin(tmp_path, other_build):
    options = "--model", "--rounds", "1", "--commit", "abc", "--json", tmp_path / "run.json"
    done = bench("--against", other_build, "--only", "with 4 ", "--only", "replay", *options)
    assert done.returncode == 0, done.stdout + done.stderr
    found = json.loads((tmp_path / "run.json").read_text())
    assert (found["commit"], found["against"]) == ("abc", "unknown")
    assert len(found["contests"]) == 3
    for outcome in found["contests"].values():
        figures = outcome["figures"][""]
        ours, twin = figures["cupact"], figures["cupact (other build)"]
        assert ours["against"] == pytest.approx(ours["median"] / twin["median"], rel=0.01)


def test_a_twin_runs_and_imports_the_other_build(other_build):
    with (other_build / "python/cupact/__init__.py").open("a") as package:
        package.write("def Graph():\n    import cupact\n    raise KeyError(cupact.__file__)\n")
    done = bench("--model", "--rounds", "1", "--against", other_build, "--only", "a graph node")
    failures = [line for line in done.stdout.splitlines() if line.startswith("FAILED")]
    assert len(failures) == 1
    assert f"cupact (other build): KeyError('{other_build}/python/" in failures[0]


def test_only_imports_what_it_times(tmp_path):
    done = bench(
        "--model",
        "--only",
        " c:  LAUNCH ",
        "--skip",
        "16",
        "--rounds",
        "1",
        "--json",
        tmp_path / "run.json",
    )
    assert done.returncode == 0, done.stderr
    found = json.loads((tmp_path / "run.json").read_text())
    assert list(found["contests"]) == [f"C: launch with {n} arguments" for n in (0, 4, 512)]
    assert list(found["machine"]["versions"]) == ["cupact"]


@pytest.mark.parametrize(
    ("fault", "report"),
    [
        ("1 / 0", "cupact, from Python: ZeroDivisionError"),
        ("__import__('os')._exit(7)", "status 7"),
    ],
)
def test_a_failure_loses_nothing_else(tmp_path, fault, report):
    copy = shutil.copytree(BENCH, tmp_path / "bench")
    source = (copy / "lives.py").read_text()
    (copy / "lives.py").write_text(source.replace("cupact.Event()", fault))
    only = "--only", "Events: 100,000", "--only", "Waits"
    done = run(copy / "bench.py", BUILD, "--model", "--rounds", "1", *only)
    assert done.returncode == 1
    assert report in done.stdout
    assert "| Waits: 1" in done.stdout
    assert ("| Events" in done.stdout) == (fault == "1 / 0")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--only", "no such"], "no title is left"),
        (["--rounds", "0"], "above 0"),
        (["--against", BUILD], "needs another folder"),
        (["--against", BENCH], "has no benchmark"),
    ],
)
def test_bad_options_are_named(args, cause):
    done = bench("--model", *args)
    assert done.returncode == 2
    assert cause in done.stderr


def test_the_model_runs_an_empty_kernel_only_under_the_benchmarks_name():
    code = """if True:
        import cupact, kernels
        for name in kernels.name(0), "another":
            cupact.Library(kernels.ptx(0).replace(kernels.name(0), name)).kernel(name, "")[1, 1]()
            print(name)
    """
    paths = {
        "PYTHONPATH": f"{BUILD}/python:{BENCH}",
        "LD_LIBRARY_PATH": f"{BUILD}/lib/cupact/model",
    }
    command = [sys.executable, "-B", "-c", code]
    done = subprocess.run(command, env=os.environ | paths, capture_output=True, text=True)
    assert done.stdout == "cupact_empty_0\n"
    assert "NOT_SUPPORTED" in done.stderr
