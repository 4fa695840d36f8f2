"""The page is made from the record, and from nothing else."""

import json
import shutil

import pytest
from support import BENCH, run

WIDE = "C: launch with 512 arguments"


@pytest.fixture
def stored():
    return json.loads((BENCH / "record.json").read_text())["with the GIL"]


@pytest.fixture
def publish(tmp_path):
    for name in ("conformance/bench/record.json", "docs/speed.md", "docs/speed.svg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(BENCH.parents[1] / name, tmp_path / name)

    def with_run(found, *args):
        (tmp_path / "run.json").write_text(json.dumps(found))
        return run("publish.py", "--root", tmp_path, tmp_path / "run.json", *args)

    return with_run


def test_the_page_is_current():
    done = run("publish.py", "--check")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("figures", "verdict"),
    [
        ({"cupact": {"median": 1, "ratio": 0.999}}, "| 0.999 | met |"),
        ({"cupact": {"median": 1, "ratio": 1}}, "| 1.000 | **missed** |"),
        ({}, "|  | not measured |"),
    ],
)
def test_verdicts_are_computed(publish, stored, tmp_path, figures, verdict):
    stored["contests"][WIDE]["figures"][""] = figures
    assert publish(stored, "--check").returncode == 1
    assert publish(stored).returncode == 0
    assert publish(stored, "--check").returncode == 0
    lines = (tmp_path / "docs/speed.md").read_text().splitlines()
    assert next(line for line in lines if line.startswith("| C, 512")).endswith(verdict)


def test_a_run_on_the_model_is_refused(publish, stored):
    stored["machine"]["model"] = True
    done = publish(stored)
    assert done.returncode == 2
    assert "a run on the model" in done.stderr


def test_another_file_is_refused(publish):
    done = publish({"format": 1, "results": []})
    assert done.returncode == 2
    assert "not from bench.py" in done.stderr
