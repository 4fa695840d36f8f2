"""The names and protocols that cupact relies on, in the real packages. They need no GPU."""

import ctypes
import importlib
import inspect
import re
import weakref
from pathlib import Path

import cupact
import numpy as np
import pytest
from support import Held, eventually, read, words


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def helper_of(package):
    return importlib.import_module(f"cupact._frameworks.{package.__name__}").attach(package)


def names_used(package, prefix):
    source = inspect.getsource(inspect.getmodule(helper_of(package)))
    return set(re.findall(rf"(?<![\w.]){prefix}\.(\w+)", source))


def test_the_public_names_of_torch(torch):
    assert torch.cuda._initialized == torch.cuda.is_initialized()
    used = names_used(torch, r"self\._cuda")
    assert len(used) > 10 and [name for name in used if not hasattr(torch.cuda, name)] == []
    assert [name for name in names_used(torch, r"self\._torch") if not hasattr(torch, name)] == []


@pytest.mark.parametrize(
    "name",
    [
        "_cuda_getCurrentRawStream",
        "_cuda_beginAllocateCurrentStreamToPool",
        "_cuda_endAllocate(CurrentStream)?ToPool",
        "_cuda_releasePool",
    ],
)
def test_the_private_functions_of_torch(torch, name):
    """A build for the CPU lacks them, but has their stubs."""
    stubs = (Path(torch.__file__).parent / "_C/__init__.pyi").read_text()
    assert re.search(rf"^def {name}\(\s*device: _int", stubs, re.MULTILINE)


def test_the_short_cuts_into_torch_find_their_places(torch):
    def words_at(address, count):
        return list((ctypes.c_uint64 * count).from_address(address))

    tensor = torch.ones(25)
    implementation, keys, lazy_keys = helper_of(torch).dispatch_keys(tensor)
    storage = tensor.untyped_storage()
    assert implementation in words_at(id(tensor), object.__basicsize__ // 8 + 2)
    assert {keys, storage._cdata} <= set(words_at(implementation, 24))
    assert lazy_keys.bit_count() == 2 and not keys & lazy_keys
    fields = words_at(storage._cdata, 10)
    address, _, context, _, nbytes = fields[fields.index(storage.data_ptr()) :][:5]
    assert (context, nbytes) == (address, 100)


def test_a_torch_storage_keeps_its_attributes_and_tells_whose_memory_it_has(torch):
    tensor = torch.ones(4)
    tensor.untyped_storage().note = 1
    assert tensor[1:].untyped_storage().note == 1
    assert tensor.untyped_storage().resizable()
    assert not torch.from_dlpack(np.ones(4)).untyped_storage().resizable()


@pytest.mark.filterwarnings("ignore:Accessing the data pointer")
def test_torch_tensors_are_read_or_refused(torch):
    buffer, tensor = cupact.Buffer(4, "float32"), torch.arange(4.0, requires_grad=True)
    cupact.copy(buffer, tensor)
    assert read(buffer, "f") == [0, 1, 2, 3]
    shrunk = torch.ones(4)
    shrunk.untyped_storage().resize_(8)
    with torch._subclasses.FakeTensorMode():
        fake = torch.ones(4)
    for bad, cause in (
        (tensor.reshape(2, 2).t(), "row-major"),
        (tensor.int(), "int32"),
        (torch._neg_view(tensor), "resolve_neg"),
        (torch.ones(2, dtype=torch.complex64).conj(), "conj"),
        (shrunk, "no memory|out of bounds"),
        (fake, "no memory|cannot be exported"),
    ):
        with pytest.raises((TypeError, ValueError), match=cause):
            cupact.copy(buffer, bad)


def test_a_torch_tensor_in_pinned_memory_is_launched_and_kept(k, torch, stream):
    memory = words()
    tensor = torch.from_numpy(view := np.asarray(memory))
    watched = weakref.ref(view)
    with Held(stream):
        k.store[1, 1, stream](tensor, 3)
        del tensor, view
        cupact.drain()
        assert watched() is not None
    assert eventually(lambda: watched() is None)
    assert read(memory) == [3]


def test_the_names_of_cupy(cupy):
    wanted = {
        cupy.cuda: "get_current_stream using_allocator MemoryPool ExternalStream Event",
        cupy.cuda.runtime: "streamWaitEvent",
        cupy.cuda.MemoryPointer: "ptr device_id mem",
        cupy.cuda.BaseMemory: "size",
        cupy.cuda.Stream: "launch_host_func",
        cupy.ndarray: "data dtype size shape strides _c_contiguous",
    }
    missing = [n for owner, names in wanted.items() for n in names.split() if not hasattr(owner, n)]
    assert missing == []
    assert len(inspect.signature(cupy.cuda.ExternalStream.__init__).parameters) == 3
    bases = [f"{base.__module__}.{base.__name__}" for base in cupy.ndarray.__mro__]
    assert "cupy._core.core._ndarray_base" in bases


def test_cupy_arrays_are_read_by_their_fields(k, cupy):
    assert helper_of(cupy).field_places()
    buffer = cupact.Buffer(8, "int32")
    memory = cupy.cuda.UnownedMemory(buffer.address, buffer.nbytes, buffer, 0)
    array = cupy.ndarray((2, 4), "int32", cupy.cuda.MemoryPointer(memory, 0))
    k.nothing[1, 1]()  # It finds CuPy.
    part = cupact.Buffer.adopt(array[1])
    assert (part.address, len(part), part.dtype) == (buffer.address + 16, 4, "int32")
    with pytest.raises(ValueError, match="row-major"):
        k.store[1, 1](array.T, 1)


def test_a_loaded_cupy_does_not_get_in_the_way(k, cupy):
    k.store[1, 1](word := words(), 2)
    assert read(word) == [2]
