import os
import sys

import cupact
import libraries
import pytest
import stand_in_torch
import stand_ins
import support

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture
def k():
    return support.kernels()


@pytest.fixture
def stream(k):
    with cupact.Stream() as stream:
        yield stream
        stream.synchronize()


@pytest.fixture
def unraisable(monkeypatch):
    seen = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: seen.append(report.exc_type))
    return seen


@pytest.fixture(scope="session")
def gpu():
    if support.on_model():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def model():
    if not support.on_model():
        pytest.skip("needs the model")
    return support.model()


@pytest.fixture(params=[libraries.Torch, libraries.CuPy])
def lib(gpu, k, request):
    yield from libraries.emptied(request.param())


@pytest.fixture
def torch(gpu, k):
    for library in libraries.emptied(libraries.Torch()):
        yield library.module


@pytest.fixture
def cupy(gpu, k):
    for library in libraries.emptied(libraries.CuPy()):
        yield library.module


@pytest.fixture
def torch_stand_in(model, k, monkeypatch):
    """Not on a GPU, where what cupact remembers of it would be taken for the real PyTorch's."""
    monkeypatch.setitem(sys.modules, "torch", torch := stand_in_torch.module())
    yield torch
    stand_ins.current.stream = None
    # A tensor of the class that cupact last saw would lead it back to this module.
    sys.modules["torch"] = stand_in_torch.module(tensor_class=None)
    k.nothing[1, 1]()


@pytest.fixture
def cupy_stand_in(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", stand_ins.cupy_modules())
    yield
    stand_ins.current.stream = None
