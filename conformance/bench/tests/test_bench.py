"""Runs the benchmark on the model. No time is judged."""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parents[1]


def run(script, *args):
    command = [sys.executable, "-B", HERE / script, *args]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def bench(*args):
    return run("bench.py", os.environ["CUPACT_TEST_BUILD"], *args)


def test_every_contest_runs_on_the_model(tmp_path):
    done = bench("--model", "--rounds", "1", "--json", tmp_path / "run.json")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("THE MODEL")
    found = json.loads((tmp_path / "run.json").read_text())
    assert found["machine"]["model"]
    assert len(found["contests"]) == len(bench("--list").stdout.splitlines())
    for title, outcome in found["contests"].items():
        assert bool(outcome["figures"]) != ("PyTorch" in title or "CuPy" in title), title
        if outcome["section"] == "Operations":
            for step, figures in outcome["figures"].items():
                assert {"cupact, from C", "cupact, from Python"} <= set(figures), (title, step)
