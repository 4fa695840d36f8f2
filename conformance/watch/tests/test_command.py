"""The program behaves as it did, and the command's reports and statuses are as documented."""

import json
import os
import signal
import subprocess
import sys
import time
import xml.etree.ElementTree as ET

import pytest
from support import ENVIRONMENT, WATCH, python, scene, watch

CLEAN = "import os, sys; from driver import *\n"
BREACH = f"{CLEAN}class Calls:\n  def wait(): with_gil.CtxSynchronize()\nCalls.wait()\n"


def test_input_output_and_arguments_are_the_programs_own():
    source = f"{CLEAN}print(input(), sys.argv[1:])"
    run = watch("--", *python(source), "--json", "a b", "--", input="typed\n")
    assert (run.status, run.output) == (0, "typed ['--json', 'a b', '--']\n")
    assert (run.report["format"], run.report["command"][-1]) == (1, "--")
    assert [check["ran"] for check in run.report["checked"]] == [True] * 8


def test_other_descriptors_and_signal_settings_are_inherited():
    reader, writer = os.pipe()
    script = f"grep -E 'SigBlk|SigIgn' /proc/self/status; echo through > /dev/fd/{writer}"
    plain = subprocess.run(["sh", "-c", script], capture_output=True, text=True, pass_fds=[writer])
    watched = watch("sh", "-c", script, pass_fds=[writer])
    # The two highest are the C library's own.
    masks = [
        [int(mask, 16) % 2**31 for mask in text.split()[1::2]]
        for text in (plain.stdout, watched.output)
    ]
    assert masks[0] == masks[1]
    assert os.read(reader, 100) == b"through\n" * 2


@pytest.mark.parametrize(
    ("ending", "status"),
    [("", 1), ("sys.exit(7)", 7), ("os.abort()", -signal.SIGABRT), ("os.kill(os.getpid(), 9)", -9)],
)
def test_findings_survive_any_end(ending, status, tmp_path):
    run = watch(*python(BREACH + ending), cwd=tmp_path, env=ENVIRONMENT | {"TMPDIR": str(tmp_path)})
    assert (run.status, run.rules) == (status, ["HOST-1"])
    assert list(tmp_path.glob("cupact-*")) == []


def test_a_killed_watch_leaves_its_report_and_ends_the_program(tmp_path):
    file = tmp_path / "report.json"
    command = [*WATCH, "--json", file, *python(f"{BREACH}import time; time.sleep(600)")]
    variables = ENVIRONMENT | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as running:
        while running.poll() is None and not (file.exists() and file.read_text().endswith("\n}\n")):
            time.sleep(0.05)
        running.kill()
        running.communicate(timeout=120)  # The program holds the pipe for as long as it lives.
    report = json.loads(file.read_text())
    assert (report["status"], report["findings"][0]["rule"]) == (None, "HOST-1")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_program(number):
    source = f"""import signal, sys, time
signal.signal({int(number)}, lambda *_: sys.exit(5))
print(flush=True)
time.sleep(300)"""
    with subprocess.Popen([*WATCH, *python(source)], stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        running.send_signal(number)
    assert running.returncode == 5


def test_the_findings_of_children_are_merged():
    parent = "import subprocess, sys\nfor _ in 1, 2: subprocess.run(sys.argv[1:])"
    run = watch(*python(parent), *scene("wait_with_gil"))
    assert [finding["count"] for finding in run.findings] == [6]


def test_a_watch_under_a_watch_has_the_findings():
    run = watch(*WATCH, *python(BREACH))
    assert (run.status, run.findings) == (1, [])
    assert run.errors.lstrip().startswith("HOST-1")


def test_a_finding_names_its_test(tmp_path):
    (tmp_path / "test_it.py").write_text(f"{CLEAN}def test_wait(): with_gil.CtxSynchronize()")
    run = watch(sys.executable, "-m", "pytest", "-q", cwd=tmp_path)
    assert run.status == 1
    assert "(the program; once; in test_it.py::test_wait)" in run.errors


def test_the_programs_own_sitecustomize_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("own = True")
    source = "import sitecustomize; print(sitecustomize.own)"
    assert (
        watch(*python(source), env=ENVIRONMENT | {"PYTHONPATH": str(tmp_path)}).output == "True\n"
    )


def test_a_run_with_no_driver_call_says_nothing():
    run = watch("true")
    assert run.status == 2
    assert run.errors.startswith("cupact-watch: no driver call was seen")
    assert not any(check["ran"] for check in run.report["checked"])


def test_a_child_that_gets_round_the_interposer_is_named():
    child = """import ctypes, glob, os
folder = os.environ["LD_LIBRARY_PATH"].split(":")[0]
ctypes.CDLL(os.path.realpath(glob.glob(folder + "/libcupact_*.so")[0])).cuInit(0)"""
    run = watch(*python(f"{CLEAN}import subprocess; subprocess.run(sys.argv[1:])"), *python(child))
    assert run.status == 2
    assert "got round the watch" in run.errors


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "no command"),
        (["no-such-program"], "cannot run 'no-such-program'"),
        (["--frobnicate", "true"], "unrecognized"),
        (["--html", "/no/such/folder/a.html", "true"], "there is no folder"),
        (["--suppressions", "/no/such/file", "true"], "cannot read"),
        (["--suppressions", "bad.txt", "true"], "bad.txt:2: 'HOST-99' is not a rule"),
        (["--suppressions", "latin.txt", "true"], "not UTF-8"),
        (["--suppressions", "good.txt", "--html", "good.txt", "true"], "would overwrite"),
    ],
)
def test_bad_input_gets_one_line(words, cause, tmp_path):
    for name, data in {"bad": b"# why\nHOST-99, CuPy", "latin": b"# \xe9", "good": b""}.items():
        (tmp_path / f"{name}.txt").write_bytes(data)
    run = watch(*words, cwd=tmp_path)
    assert run.status == 2
    assert cause in run.errors
    assert run.errors.count("\n") == 1


@pytest.mark.parametrize(
    ("text", "encoding", "status"),
    [
        ("HOST-1", "utf-8", 0),
        ("\r\n  host-1 ,THE  Program,\twait # why\r\n", "utf-8-sig", 0),
        ("HOST-*, *, cuCtxSync*", "utf-16", 0),
        ('"HOST-1","the program","wait()",,\r', "utf-8", 0),
        ("HOST-1,, Calls.wait", "utf-8", 0),
        ("HOST-1\tthe program; wait", "utf-8", 0),
        ("HOST-2", "utf-8", 1),
        ("HOST-1, CuPy", "utf-8", 1),
        ("HOST-1, the program, other", "utf-8", 1),
    ],
)
def test_suppressions_go_by_rule_library_and_function(text, encoding, status, tmp_path):
    (tmp_path / "known.txt").write_bytes(text.encode(encoding))
    run = watch("--suppressions", tmp_path / "known.txt", *python(BREACH))
    assert run.status == status
    assert [finding["suppressed"] for finding in run.findings] == [not status]


def test_written_suppressions_are_read_back(tmp_path):
    file = tmp_path / "known.txt"
    assert watch("--write-suppressions", file, *scene("replay_after_free")).status == 1
    assert watch("--suppressions", file, *scene("replay_after_free")).status == 0
    assert watch("--suppressions", file, *python(BREACH)).status == 1


def test_the_programs_text_stays_text(tmp_path):
    name = '<script>&"\x01.py'
    (tmp_path / name).write_text(BREACH)
    run = watch("--junit", "a.xml", "--html", "a.html", sys.executable, name, cwd=tmp_path)
    assert run.findings[0]["stacks"][0]["frames"][-1]["file"].endswith(name)
    suite = ET.parse(tmp_path / "a.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("8", "1")
    assert '<script>&"' in suite.find("*/failure").text
    page = (tmp_path / "a.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_the_html_report_states_the_rule(tmp_path):
    watch("--html", "a.html", sys.executable, "-c", BREACH, cwd=tmp_path)
    page = (tmp_path / "a.html").read_text()
    assert "<b>MUST</b>, binds the library" in page
