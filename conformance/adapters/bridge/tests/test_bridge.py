"""Runs the real command on small adapters, most of them cupact's own with one change."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PROGRAM = os.environ["CUPACT_TEST_CONFORM"]
IS_FREE = not getattr(sys, "_is_gil_enabled", lambda: True)()
HEAD = """\
import atexit, ctypes, gc, os, sys, threading, weakref
import cupact, cupact_bridge
from cupact_adapters.python import Cupact
"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def conform(*arguments):
    command = [sys.executable, PROGRAM, "--driver", "model", "--json", "report.json", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def adapter(text):
    Path("my adapter.py").write_text(HEAD + textwrap.dedent(text))
    return "--adapter", "my adapter.py"


def changed(members):
    return adapter("class Mine(Cupact):\n" + textwrap.indent(textwrap.dedent(members), "    "))


def report(*arguments):
    run = conform(*arguments)
    assert Path("report.json").exists(), run.stdout + run.stderr
    return json.loads(Path("report.json").read_text())


def verdicts(*arguments):
    return {result["verdict"] for result in report(*arguments)["results"]}


def cause(*arguments):
    run = conform("OBJ-3.4", *arguments)
    assert run.returncode == 2, run.stdout + run.stderr
    (line,) = run.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("import absent_library", "No module named 'absent_library'); install it there"),
        ("1 / 0", "ZeroDivisionError: division by zero (my adapter.py, line 4)"),
        ("def broken(:", "SyntaxError"),
        ("", "must define one subclass of cupact_bridge.Adapter, not 0"),
        ("class A(Cupact): pass\nclass B(Cupact): pass", "not 2"),
        ("class A(Cupact): adapter_version = 2", "adapter_version is 2, and this suite needs 1"),
        ("class A(cupact_bridge.Adapter): pass", "adapter_version is None"),
        ("class A(Cupact): library = 'cupact'", "A.library must be the module"),
        ("class A(Cupact): errors = [TypeError]", "A.errors must be a tuple"),
        ("class A(Cupact): lacks = ['close']", "A.lacks must be a dict"),
        ("class A(Cupact): lacks = {'clos': 'why'}", "'clos', which is no operation"),
        ("class A(Cupact): lacks = {'close': ' '}", "gives no reason for close"),
        ("class A(Cupact):\n def stream_creat(self): pass", "did you mean stream_create"),
        ("class A(Cupact):\n def describe(self): return {}", "name"),
    ],
)
def test_an_adapter_that_cannot_start_is_told_why(text, words):
    assert words in cause(*adapter(text))


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ("def stream_create(self, device): return cupact.Straem()", "AttributeError"),
        ("def stream_create(self, device): raise TypeError('a\\nb')", "TypeError: a b"),
        ("def stream_create(self, device): (one,) = device", "TypeError"),
        ("def stream_create(self): pass", "positional argument"),
        ("def handle(self, thing): return None", "failed in handle"),
    ],
)
def test_the_adapters_own_bug_is_no_verdict(method, words):
    assert words in cause(*changed(method))


@pytest.mark.parametrize(
    ("body", "verdict", "words"),
    [
        ("return cupact.Stream(999)", "blocked", "999"),
        ("return __import__('json').loads('')", "blocked", "JSONDecodeError"),
        ("raise cupact_bridge.LibraryError('a returned code')", "blocked", "a returned code"),
        ("raise cupact_bridge.Unsupported", "unsupported", "no stream_create"),
        ("raise cupact_bridge.Unsupported('not yet <b>')", "unsupported", "not yet <b>"),
        ("raise cupact_bridge.Lacking('it has one stream')", "not-applicable", "it has one stream"),
        ("raise cupact_bridge.Lacking", "unsupported", "no stream_create"),
        ("cupact_bridge.load_framework('absent')", "skip", "it needs absent"),
    ],
)
def test_a_set_up_that_fails_is_a_verdict_with_its_cause(body, verdict, words):
    mine = changed(f"def stream_create(self, device): {body}")
    (result,) = report("PACK-3.2", *mine)["results"]
    assert result["verdict"] == verdict
    assert words in result["detail"]


def test_an_operation_that_the_library_lacks_does_not_apply():
    assert verdicts("OBJ-6.1", *changed("close = None")) == {"unsupported"}
    mine = changed("close = None\nlacks = {'close': 'nothing is ever closed'}")
    (result,) = report("OBJ-6.1", *mine)["results"]
    assert result["verdict"] == "not-applicable"
    assert "nothing is ever closed" in result["detail"]


def test_the_interpreter_is_checked():
    assert "neither a program" in cause("--adapter", "python", "--python", "absent/python")
    assert "true ended before" in cause("--adapter", "python", "--python", "true")
    assert "written in Python" in cause("--python", sys.executable)


def test_another_library_is_not_put_on_the_model_unasked(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    line = cause(*changed("pass"), "--driver", "auto")
    assert any(words in line for words in ("no NVIDIA driver", "unusable", "does not load"))


def test_the_report_names_the_interpreter_and_the_file():
    facts = report("OBJ-3.4", "--adapter", "Python_Main_Thread")["implementation"]
    assert facts["python"].startswith(sys.version.split()[0])
    assert facts["gil"] == ("off" if IS_FREE else "on")
    assert facts["file"] == "cupact/__init__.py"
    assert Path(report("OBJ-3.4", *changed("pass"))["implementation"]["file"]).is_file()


def test_a_thread_keeps_its_local_values():
    members = """
        local = threading.local()
        def library_load(self, ptx):
            self.local.loaded = True
            return super().library_load(ptx)
        def kernel_get(self, *arguments):
            assert self.local.loaded
            return super().kernel_get(*arguments)
    """
    assert verdicts("OBJ-3.4", *changed(members)) == {"pass"}


def test_nothing_outlives_a_failed_call():
    members = """
        gc.disable()
        earlier = []
        def enqueue(self, stream, work):
            assert not any(array() for array in self.earlier)
            try:
                super().enqueue(stream, work)
            except (TypeError, ValueError):
                self.earlier.append(weakref.ref(work.args[1]))
                weakref.finalize(work.args[1], os.makedirs, "ended", exist_ok=True)
                raise
    """
    assert verdicts("PACK-9.1", "PACK-9.2", "PACK-9.3", *changed(members)) == {"pass"}
    assert Path("ended").exists()


def test_exit_is_the_interpreters_own():
    text = """
        class Last:
            def __del__(self, mark=os.mkdir, is_finalizing=sys.is_finalizing):
                mark(f"finalizing {is_finalizing()}")
        sys.last = Last()
        atexit.register(os.mkdir, "atexit")
        class Mine(Cupact): pass
    """
    assert verdicts("EXIT-1.1", *adapter(text)) == {"pass"}
    assert Path("atexit").exists()
    assert Path("finalizing True").exists()


def waiting_through(loader):
    return changed(f"""
        def stream_wait(self, stream):
            ctypes.{loader}("libcuda.so.1").cuStreamSynchronize(ctypes.c_void_p(stream.handle))
    """)


def test_the_lock_is_seen_inside_the_driver():
    assert verdicts("HOST-1", *waiting_through("CDLL")) == {"pass"}
    assert "fail" in verdicts("HOST-1", *waiting_through("PyDLL"))


def test_a_wait_that_stays_attached_stops_a_collection():
    assert verdicts("HOST-5.2", *waiting_through("PyDLL")) == {"fail" if IS_FREE else "skip"}


def test_an_import_that_brings_the_gil_back_is_found(monkeypatch):
    text = f"""
        sys.path.append({os.environ["CUPACT_TEST_MODULES"]!r})
        import needs_gil
        class Mine(Cupact): pass
    """
    assert verdicts("HOST-5.1", *adapter(text)) == {"fail" if IS_FREE else "skip"}
    if IS_FREE:
        monkeypatch.setenv("PYTHON_GIL", "0")
        assert verdicts("HOST-5.1", *adapter(text)) == {"skip"}
