"""Runs short parts on the model, and stores made-up results in a copy of the checkout."""

import json
import os
import platform
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
ON_MODEL = "--model", "--build", os.environ["CUPACT_TEST_BUILD"], "--commit", "abc123"
STAMP = {"commit": "abc123", "kind": "gpu", "card": "Some GPU", "driver": "1.2", "python": "3.12"}


def renew(*args, root=ROOT):
    command = [sys.executable, "-B", root / "conformance/renew/renew.py", *args]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(content))


@pytest.fixture
def copy(tmp_path):
    root = tmp_path / "a checkout"
    for folder in ("conformance", "docs", "spec"):
        shutil.copytree(ROOT / folder, root / folder, symlinks=True)
    shutil.copy(ROOT / "README.md", root)
    return root


def test_the_docs_quote_the_stored_checks(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "conformance/renew")
    import storing

    assert list(storing.stale_pages()) == []


def test_a_part_is_stamped_and_the_model_is_never_stored(tmp_path, copy):
    done = renew("SOAK", "--soak-seconds", "1", "--out", tmp_path / "out", *ON_MODEL)
    assert done.returncode == 0, done.stdout + done.stderr
    check = json.loads((tmp_path / "out/results/checks/soak.json").read_text())
    assert check["passed"]
    assert check["summary"].startswith("In 1 s the soak test ran")
    assert (check["stamp"]["commit"], check["stamp"]["kind"]) == ("abc123", "model")
    assert check["stamp"]["python"].startswith(platform.python_version())
    done = renew("--store", tmp_path / "out", root=copy)
    assert done.returncode == 2
    assert "is from the model" in done.stderr


def test_a_part_that_cannot_run_leaves_no_result_and_stops_no_other(tmp_path):
    write(tmp_path / "results/cupy.json", {"stamp": STAMP})
    broken = "--python", "cupy=false", "--python", "Torch = false"
    done = renew("cupy", "torch", "--out", tmp_path, *broken, *ON_MODEL)
    assert done.returncode == 1
    assert done.stdout.count("FAILED") == 2
    assert not list((tmp_path / "results").iterdir())


def test_parts_run_side_by_side_but_not_beside_one_that_measures(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "conformance/renew")
    import renew
    from parts import Part
    from workspace import Workspace

    events, both = [], threading.Barrier(2, timeout=60)

    def meet(space):
        both.wait()
        events.append(space.sharers)
        return True, ""

    def measure(space):
        events.append(space.sharers)
        return True, ""

    pair = [Part("a", "", meet), Part("b", "", meet)]
    alone = [Part("c", "", measure, alone=True), Part("d", "", measure, alone=True)]
    assert renew._run_all([*pair, *alone, *pair], Workspace(tmp_path, "", "model", {}, 1), 3)
    assert events == [2, 2, 1, 1, 2, 2]


def test_parts_run_once_each_in_the_order_given():
    lines = renew("--list", "soak", "watch", "bench", "watch-example").stdout.splitlines()
    names = [line.split()[0] for line in lines]
    assert names == ["soak", "watch-example", "watch-programs", "bench"]


def test_the_readme_quotes_what_the_watch_printed(tmp_path, copy):
    check = {"passed": True, "transcript": "$ a command\n  its   output", "stamp": STAMP}
    write(tmp_path / "out/results/checks/watch-example.json", check)
    assert renew("--store", tmp_path / "out", root=copy).returncode == 0
    assert "```console\n$ a command\n  its   output\n```" in (copy / "README.md").read_text()


@pytest.mark.parametrize("passed", [True, False])
def test_a_stored_check_is_quoted_with_its_stamp(tmp_path, copy, passed):
    check = {"passed": passed, "summary": r"It says \1.", "stamp": STAMP}
    write(tmp_path / "out/results/checks/soak.json", check)
    done = renew("--store", tmp_path / "out", root=copy)
    assert done.returncode == 0, done.stderr
    assert json.loads((copy / "conformance/results/checks/soak.json").read_text()) == check
    start = "\n" if passed else "**Failed.** "
    quotation = rf"{start}It says \1. (Some GPU, driver 1.2, Python 3.12, commit abc123.)"
    assert quotation in (copy / "docs/faults.md").read_text()


def test_nothing_is_stored_if_one_file_is_foreign(tmp_path, copy):
    write(tmp_path / "out/results/checks/new.json", {"stamp": STAMP})
    write(tmp_path / "out/results/other.json", [])
    done = renew("--store", tmp_path / "out", root=copy)
    assert done.returncode == 2
    assert "other.json is not a result" in done.stderr
    assert not (copy / "conformance/results/checks/new.json").exists()


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["nothing"], "neither a part nor a group"),
        (["free-threaded"], "need --python free-threaded=EXE"),
        (["--python", "python3"], "is not one of"),
        (["--python", "cupy=/no/such"], "neither a program nor an environment"),
        (["--soak-seconds", "0"], "from 1 to 500"),
        (["soak", "--out", "out", *ON_MODEL[1:]], "not configured with -DCUPACT_TEST_DRIVER=gpu"),
        (["--store", "/no/such"], "has no results"),
        (["--store", ".", "soak"], "takes no parts"),
    ],
)
def test_bad_options_are_named(args, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = renew(*args)
    assert done.returncode == 2
    assert cause in done.stderr
