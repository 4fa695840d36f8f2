"""What depends on the version of Python."""

import json
import signal
import subprocess
import sys
import sysconfig

import pytest
from support import ENVIRONMENT, WATCH, check_pair, python, scene, source_lines, watch

needs_gil = pytest.mark.skipif(
    bool(sysconfig.get_config_var("Py_GIL_DISABLED")), reason="the callback does not wait"
)


def test_a_wait_with_the_gil_is_reported_once_with_its_count():
    assert check_pair("wait_with_gil", "HOST-1")["count"] == 3


def test_a_callback_after_shutdown():
    check_pair("late_callback", "EXIT-2")


@needs_gil
def test_a_deadlock_is_told_while_it_hangs(tmp_path):
    file = tmp_path / "report.json"
    command = [*WATCH, "--json", file, *scene("deadlock")]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as hung:
        try:
            assert any(
                "Deadlock: cuStreamSynchronize holds the GIL" in line for line in hung.stderr
            )
            early = json.loads(file.read_text())
        finally:
            hung.terminate()
        hung.stderr.read()
    assert hung.returncode == -signal.SIGTERM
    for report in early, json.loads(file.read_text()):
        (finding,) = (each for each in report["findings"] if each["rule"] == "HOST-6")
        for stack in finding["stacks"]:
            assert any(line.endswith(f"# {stack['role']}") for line in source_lines(stack))
        assert [stack["role"] for stack in finding["stacks"]] == ["waits", "callback", "queued"]


@needs_gil
def test_a_long_wait_is_no_deadlock():
    run = watch(*scene("deadlock", "right"))
    assert (run.output, run.rules) == ("done\n", ["HOST-1"])


@pytest.mark.parametrize("name", ["plain", "größe", "размер", "𠀀"])
def test_lines_and_names_are_those_of_a_traceback(tmp_path, name):
    gap = "\n" * 300
    program = tmp_path / f"{name}.py"
    program.write_text(
        f"import traceback\nfrom driver import *\ndef {name}():{gap}"
        "    for _ in range(1):\n"
        "        traceback.print_stack(); with_gil.CtxSynchronize()\n"
        f"def generate():\n    yield {name}(\n    )\nlist(generate())\n",
        encoding="utf-8",
    )
    run = watch(sys.executable, program)
    frames = [f for f in run.findings[0]["stacks"][0]["frames"] if f["file"] == str(program)]
    assert [frame["function"] for frame in frames] == [name, "generate", "<module>"]
    for frame in frames:
        assert f'"{program}", line {frame["line"]}, in {frame["function"]}' in run.errors


def test_a_subinterpreter_runs_as_it_did():
    source = """from driver import *
try:
    import _interpreters as interpreters
except ImportError:
    import _xxsubinterpreters as interpreters
inner = interpreters.create()
interpreters.run_string(inner, "print(1, flush=True)")
interpreters.destroy(inner)
def wait():
    with_gil.CtxSynchronize()
on_thread(wait)
"""
    run = watch(*python(source))
    assert run.errors.lstrip().startswith("HOST-1"), run.errors
    assert "wait" in [frame["function"] for frame in run.findings[0]["stacks"][0]["frames"]]
    assert run.output == "1\n"


def test_an_isolated_python_is_still_watched_and_the_report_says_what_it_lacks():
    source = "import ctypes; c = ctypes.PyDLL('libcuda.so.1'); c.cuInit(0); c.cuCtxSynchronize()"
    run = watch(sys.executable, "-I", *python(source)[1:])
    assert run.rules == ["HOST-1"]
    assert "did not load the watch's Python hooks" in run.errors
