"""The watch beside the real frameworks, on a GPU."""

import importlib.util
import subprocess

import pytest
from support import DRIVER, ENVIRONMENT, WATCH, check_pair, scene

pytestmark = pytest.mark.skipif(DRIVER != "gpu", reason="the frameworks need a GPU")
LIBRARIES = {"torch": "PyTorch", "cupy": "CuPy", "jax": "JAX"}


def library_of(name):
    package = name.partition("_")[0]
    if not importlib.util.find_spec(package):
        pytest.skip(f"{package} is not installed")
    return LIBRARIES[package]


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("torch_replay_of_a_product", "GRAPH-2"),
        ("torch_replay_of_a_sum", "GRAPH-2"),
        ("torch_replay_of_a_matmul", "GRAPH-2"),
        ("torch_side_stream", "LAUNCH-5"),
        ("torch_wait_in_a_capture", "LAUNCH-8"),
        ("cupy_replay", "GRAPH-2"),
        ("cupy_side_stream", "LAUNCH-5"),
    ],
)
def test_scene(name, rule):
    library = library_of(name)
    finding = check_pair(name, rule, "framework_scenes.py", besides=["HOST-1"])
    # In the other scenes, it is the program that frees the memory or breaks the capture.
    assert finding["library"] == (library if rule == "GRAPH-2" else "the program")


@pytest.mark.parametrize("name", ["cupy_deadlock", "jax_deadlock"])
def test_a_known_deadlock_is_told(name):
    library = library_of(name)
    library_of("cupy")
    command = [*WATCH, *scene(name, file="framework_scenes.py")]
    variables = ENVIRONMENT | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as hung:
        told = next((line for line in hung.stderr if line.startswith("HOST-6")), None)
        hung.terminate()
        hung.stderr.read()
    if not told and hung.returncode == 0:
        pytest.skip(f"this {library} does not deadlock")
    assert f"({library}; once)" in told
