"""What is particular to PyTorch, CuPy, JAX and cuda.core."""

import gc

import cupact
import numpy as np
import pytest
from support import PTX, SIGNATURES, read, words


def test_torch_host_tensors_are_copied_but_not_launched(k):
    torch = pytest.importorskip("torch")
    buffer, tensor = cupact.Buffer(3, "int32"), torch.arange(3, dtype=torch.int32)
    cupact.copy(buffer, tensor)
    assert read(buffer) == [0, 1, 2]
    with pytest.raises(ValueError, match=r"int\* out.*host memory"):
        k.store[1, 1](tensor, 1)
    with pytest.raises(TypeError, match=r"int\* out.*cannot be exported"):
        k.store[1, 1](tensor.to_sparse(), 1)
    with pytest.raises(TypeError, match=r"void\* value.*resolve_conj"):
        k.echo_pointer[1, 1](buffer, torch.ones(1, dtype=torch.complex64).conj())


def test_torch_parameters_and_narrow_floats(gpu, k, torch):
    weight = torch.nn.Parameter(torch.ones(1, device="cuda"))
    k.saxpy[1, 1](weight, weight, 2, 1)
    assert weight.item() == 3
    dtypes = (torch.bool, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2)
    buffers = [cupact.Buffer.adopt(torch.empty(1, dtype=dtype, device="cuda")) for dtype in dtypes]
    assert [buffer.dtype for buffer in buffers] == [cupact.Buffer(1, d).dtype for d in dtypes]


def test_torch_and_cupy_on_different_streams(k, torch, cupy, stream):
    out, source = torch.zeros(1, dtype=torch.int32, device="cuda"), cupy.full(1, 8, "int32")
    k.copy_word[1, 1](out, source)
    assert out.item() == 8
    with cupy.cuda.Stream(non_blocking=True):
        source += 1
        with pytest.raises(ValueError, match="different streams"):
            k.copy_word[1, 1](out, source)
        k.copy_word[1, 1, stream](out, source)
    stream.synchronize()
    assert out.item() == 9


def test_cupy_kernels_and_streams(k, cupy, stream):
    raw = cupy.RawModule(path=str(PTX)).get_function("add")
    kernels = [cupact.Kernel.adopt(each, SIGNATURES["add"]) for each in (raw, raw.kernel)]
    del raw
    gc.collect()
    with cupy.cuda.Stream.from_external(stream) as theirs:
        assert theirs.ptr == stream.handle
        total = cupy.zeros(1, "int32")
        for kernel in kernels:
            kernel[1, 1](total, 2)
        assert total.tolist() == [4]


def test_the_interface_of_a_cupy_array(k, cupy):
    class Wrapper:
        array = cupy.zeros(2, "int32")
        __cuda_array_interface__ = array[1:].__cuda_array_interface__

    k.store[1, 1](Wrapper(), 4)
    assert Wrapper.array.tolist() == [0, 4]


def test_jax_arrays_are_read_only(gpu, k, stream):
    jax = pytest.importorskip("jax")
    array, out = jax.numpy.arange(3, dtype="int32") + 5, words(3)
    with pytest.raises(ValueError, match=r"int\* out.*read-only"):
        k.store[1, 1](array, 1)
    k.copy_word[1, 1](out, array)
    k.copy_word[1, 1, stream](out[1:], array * 2)
    tripled = array * 3
    with stream.capture() as graph:
        k.copy_word[1, 1](out[2:], tripled)
    del tripled
    assert int((array * 0)[0]) == 0
    graph.instantiate().launch(stream)
    cupact.synchronize()
    assert memoryview(out).tolist() == [5, 10, 15]
    buffer = cupact.Buffer(2, jax.numpy.float32)
    cupact.fill(buffer, 1.5)
    assert jax.numpy.from_dlpack(buffer).tolist() == [1.5, 1.5]


def test_ml_dtypes_scalars(k):
    bfloat16, out = pytest.importorskip("ml_dtypes").bfloat16, words(2)
    k.echo_bfloat16[1, 1](out, bfloat16(1.5))
    k.echo_half[1, 1](out[1:], bfloat16(1.5))
    assert read(out) == [0x3FC0, np.float16(1.5).view("u2")]


def test_cuda_core_kernels_and_streams(gpu, k, stream):
    core = pytest.importorskip("cuda.core")
    device = core.Device(0)
    device.set_current()
    code = core.ObjectCode.from_ptx(PTX.read_bytes())
    kernel = cupact.Kernel.adopt(code.get_kernel("store"), SIGNATURES["store"])
    del code
    gc.collect()
    theirs, out = device.create_stream(), words()
    kernel[1, 1, theirs](out, 3)
    theirs.sync()
    assert memoryview(out)[0] == 3
    assert int(device.create_stream(stream).handle) == stream.handle
