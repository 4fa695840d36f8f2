"""The page is made from the record, and from nothing else."""

import json
import shutil

import pytest
from support import BENCH, run

RECORD = "conformance/bench/record.json"
TRAINING = "A training step"
TWO_ARRAYS = "Python: launch with 2 CuPy arrays and 2 numbers"
NEW_ARRAYS = "Python: launch with 2 new CuPy arrays"


@pytest.fixture
def stored():
    """The stored run, with made-up figures for the contests that the tests change."""
    found = json.loads((BENCH / "record.json").read_text())["with the GIL"]
    some = next(iter(found["contests"].values()))
    for title in TRAINING, TWO_ARRAYS, NEW_ARRAYS:
        figures = {"": {"cupact": {"median": 1}}}
        found["contests"][title] = some | {"unit": "µs", "figures": figures}
    return found


@pytest.fixture
def publish(tmp_path):
    for name in (RECORD, "README.md", "docs/speed.md", "docs/speed-tables.md", "docs/speed.svg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(BENCH.parents[1] / name, tmp_path / name)

    def with_run(found, *args):
        (tmp_path / "run.json").write_text(json.dumps(found))
        return run("publish.py", "--root", tmp_path, tmp_path / "run.json", *args)

    return with_run


def test_the_page_is_current():
    done = run("publish.py", "--check")
    assert done.returncode == 0, done.stderr


def line_of(root, start):
    lines = (root / "docs/speed.md").read_text().splitlines()
    return next((line for line in lines if line.startswith(start)), "")


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [
        ({"time": 1.05, "peak memory": 0.5}, "| 1.050, 0.500 | met |"),
        ({"time": 1, "peak memory": 1.051}, "| 1.000, 1.051 | **missed** |"),
        ({"time": 2}, "| 2.000, none | **missed** |"),
        ({"time": 1}, "| 1.000, none | not measured |"),
    ],
)
def test_verdicts_are_computed(publish, stored, tmp_path, ratios, verdict):
    stored["contests"][TRAINING]["figures"] = {
        step: {"cupact": {"median": 1, "ratio": ratio}} for step, ratio in ratios.items()
    }
    assert publish(stored, "--check").returncode == 1
    assert publish(stored).returncode == 0
    assert publish(stored, "--check").returncode == 0
    assert line_of(tmp_path, f"| {TRAINING} |").endswith(verdict)
    assert bool(line_of(tmp_path, f"- **{TRAINING}**")) == ("missed" in verdict)


def test_a_missed_line_is_split_into_its_parts(publish, stored, tmp_path):
    title = TWO_ARRAYS
    overheads = {"bare driver, from Python": 1, "cupact, borrowed": 3, "cupact": 7, "CuPy": 10}
    stored["contests"][title]["figures"][""] = {
        "bare driver, from C": {"median": 4},
        **{name: {"median": 4 + more, "overhead": more} for name, more in overheads.items()},
    }
    assert publish(stored).returncode == 0
    assert line_of(tmp_path, f"  - {title}") == (
        f"  - {title} (cupact): 11.00 µs. That is 4.00 for the driver, +1.00 for a call from Python"
        " that releases the GIL, +2.00 for reading the arrays and their stream, +4.00 for keeping"
        " the arrays. CuPy adds 10.00 µs to the driver's time."
    )


@pytest.mark.parametrize(("ratio", "verdict"), [(1.03, "| met |"), (1.031, "| **missed** |")])
def test_no_slower_allows_for_noise(publish, stored, tmp_path, ratio, verdict):
    figures = stored["contests"][NEW_ARRAYS]["figures"][""]
    figures["cupact"]["against"] = ratio
    assert publish(stored).returncode == 0
    assert line_of(tmp_path, "| New CuPy arrays").endswith(verdict)


@pytest.mark.parametrize("same_commit", [True, False])
def test_only_parts_of_one_commit_add_up(publish, stored, tmp_path, same_commit):
    assert publish(stored).returncode == 0
    titles = list(stored["contests"])
    stored["contests"] = {TRAINING: stored["contests"][TRAINING]}
    stored["commit"] += "" if same_commit else "0"
    assert publish(stored).returncode == 0
    record = json.loads((tmp_path / RECORD).read_text())
    assert list(record["with the GIL"]["contests"]) == (titles if same_commit else [TRAINING])
    assert {one["commit"] for one in record.values()} == {stored["commit"]}


def test_a_run_of_an_unknown_commit_is_refused(publish, stored):
    stored["against"] = "unknown"
    done = publish(stored)
    assert done.returncode == 2
    assert "names no commit" in done.stderr


def test_a_run_on_the_model_is_refused(publish, stored):
    stored["machine"]["model"] = True
    done = publish(stored)
    assert done.returncode == 2
    assert "a run on the model" in done.stderr


def test_another_file_is_refused(publish):
    done = publish({"format": 1, "results": []})
    assert done.returncode == 2
    assert "not from bench.py" in done.stderr
