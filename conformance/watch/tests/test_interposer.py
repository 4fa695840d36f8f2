"""The interposer's table, and the ways in which a program finds a call."""

import os
import subprocess
import sys

from support import HERE, python, watch

FOLDER = HERE.parents[1] / "interposer"


def test_the_table_has_every_form_of_cuda_h():
    """A newer toolkit has more forms, and they pass through unwatched."""
    command = [sys.executable, FOLDER / "make_table.py", os.environ["CUPACT_TEST_CUDA_INCLUDE"]]
    made = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    stored = (FOLDER / "forms.inc").read_text().splitlines()
    if made[2] == stored[2]:
        assert made == stored
    else:
        assert set(stored[3:]) <= set(made)


def test_a_lookup_gives_the_exported_wrapper_of_its_version():
    source = """from driver import *
library = ctypes.CDLL("libcuda.so.1")
for name, version, symbol in [
    ("cuMemFree", 12000, "cuMemFree_v2"),
    ("cuCtxSynchronize", 12000, "cuCtxSynchronize"),
    ("cuCtxSynchronize", 13000, "cuCtxSynchronize_v2"),
    ("cuGetProcAddress", 12000, "cuGetProcAddress_v2"),
]:
    found = c_size_t()
    cu.GetProcAddress_v2(name.encode(), byref(found), version, 0, None)
    assert found.value == ctypes.cast(library[symbol], c_void_p).value, symbol
cu.GetProcAddress_v2(b"cuStreamSynchronize", byref(found), 12000, 2, None)
ctypes.PYFUNCTYPE(c_int, c_size_t)(found.value)(stream)
"""
    run = watch(*python(source))
    assert (run.status, run.rules) == (1, ["HOST-1"]), run.errors


def test_the_watchs_own_questions_reach_no_log_listener():
    source = """from driver import *
heard = []
Listener = ctypes.CFUNCTYPE(None, c_void_p, c_int, ctypes.c_char_p)
listener = Listener(lambda *said: heard.append(said))
cu.LogsRegisterCallback(listener, None, byref(c_size_t()))
launch(stream, allocate(), kernel(load(), "add"))
print(len(heard))
unchecked.DeviceGet(byref(c_int()), 999)
print(len(heard) > 0)
"""
    run = watch(*python(source))
    assert (run.status, run.output) == (0, "0\nTrue\n"), run.errors
