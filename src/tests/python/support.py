"""What the tests and their child processes share."""

import contextlib
import ctypes
import functools
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import cupact

PTX = Path(os.environ["CUPACT_TEST_PTX"])
PATIENCE = 10
SIGNATURES = {
    "nothing": "",
    "store": "int* out, int value",
    "add": "int* out, int value",
    "copy_word": "int* out, const int* in",
    "saxpy": "float* y, const float* x, float a, int n",
    "hold": "struct latch* gate",
    "report_geometry": "struct geometry* out",
    "echo_integers": "void* out, bool a, int8_t b, int16_t c, int32_t d, int64_t e, uint8_t f, "
    "uint16_t g, uint32_t h, uint64_t i",
    "echo_half": "void* out, __half value",
    "echo_bfloat16": "void* out, __nv_bfloat16 value",
    "echo_float": "void* out, float value",
    "echo_double": "void* out, double value",
    "echo_unsigned": "void* out, unsigned value",
    "echo_complex": "void* out, cuFloatComplex a, cuDoubleComplex b",
    "echo_pointer": "void* out, const void* value",
    "echo_vectors": "void* out, int4 a, char b, float2 c, float3 d",
    "echo_padded": "void* out, char a, struct padded b, char c",
    "echo_largest": "void* out, struct largest value",
    "fault": "",
}


def on_model():
    return hasattr(ctypes.CDLL("libcuda.so.1"), "cupact_model")


class Model(ctypes.Structure):
    """The model_controls of conformance/model/model.h."""

    ALLOCATIONS, STREAMS, EVENTS, LIBRARIES, GRAPHS, EXECUTABLES, USER_OBJECTS = range(7)
    _fields_ = (
        ("fail", ctypes.CFUNCTYPE(None, ctypes.c_char_p, *[ctypes.c_int] * 3)),
        ("fail_here", ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_int, ctypes.c_int)),
        ("failures", ctypes.CFUNCTYPE(ctypes.c_int)),
        ("set_version", ctypes.c_void_p),
        ("set_memory", ctypes.c_void_p),
        ("notify", ctypes.c_void_p),
        ("observe", ctypes.c_void_p),
        ("live", ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_int)),
        ("misuse", ctypes.CFUNCTYPE(ctypes.c_char_p)),
    )


def model():
    return Model.in_dll(ctypes.CDLL("libcuda.so.1"), "cupact_model")


def driver_output(name, *args):
    """Makes a raw driver call, and gives what it wrote to its first parameter."""
    output = ctypes.c_void_p()
    assert getattr(ctypes.CDLL("libcuda.so.1"), name)(ctypes.byref(output), *args) == 0
    return output


@contextlib.contextmanager
def primary_context():
    context = driver_output("cuDevicePrimaryCtxRetain", 0)
    assert ctypes.CDLL("libcuda.so.1").cuCtxPushCurrent_v2(context) == 0
    yield
    driver_output("cuCtxPopCurrent_v2")


class Kernels:
    def __init__(self):
        self.library = cupact.Library(PTX)
        for name, signature in SIGNATURES.items():
            setattr(self, name, self.library.kernel(name, signature))
        # A kernel's first launch can wait for running ones, so it must not meet a latch.
        word, stream = words(3), cupact.Stream()
        self.nothing[1, 1, stream]()
        self.copy_word[1, 1, stream](word, word)
        self.store[1, 1, stream](word, 0)
        self.add[1, 1, stream](word[1:], 1)
        self.hold[1, 1, stream](word)
        self.saxpy[1, 1, stream](None, None, 0, 0)
        stream.synchronize()


kernels = functools.cache(Kernels)


def words(count=1):
    """Zeroed int32 that the host can read at any time."""
    buffer = cupact.Buffer(count, "int32", pinned=True)
    ctypes.memset(buffer.address, 0, buffer.nbytes)
    return buffer


def read(array, dtype="i"):
    data = bytearray(array.nbytes)
    cupact.copy(data, array)
    return memoryview(data).cast(dtype).tolist()


def host_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.001)
    return condition()


class Held:
    """Holds a stream back with a spinning kernel, until the end of the with statement."""

    def __init__(self, stream):
        self.latch = words(3)
        self.fields = memoryview(self.latch)
        kernels().hold[1, 1, stream](self.latch)

    def __enter__(self):
        assert eventually(lambda: self.fields[0])
        return self

    def __exit__(self, *exception):
        self.fields[1] = 1
        assert not self.fields[2], "something waited for the latch until its time limit"


def run_python(code, *arguments, **environment):
    """Runs code in a new process, which can import this module."""
    path = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    return subprocess.run(
        [sys.executable, "-B", "-c", textwrap.dedent(code), *arguments],
        env=os.environ | {"PYTHONPATH": path} | environment,
        capture_output=True,
        text=True,
        timeout=90,
        check=False,
    )


def output_of(code, **environment):
    done = run_python(code, **environment)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout.strip()
