"""Real arrays whose memory does not hold their values in row-major order, or of another type."""

import copy
import ctypes

import cupact
import numpy as np
import pytest
from libraries import filled
from support import Held, read, words

USES = {
    "launch": lambda k, array: k.echo_pointer[1, 1](words(2), array),
    "node": lambda k, array: cupact.Graph().add(k.echo_pointer[1, 1], words(2), array),
    "adopted": lambda k, array: k.echo_pointer[1, 1](words(2), cupact.Buffer.adopt(array)),
    "copy": lambda k, array: cupact.copy(cupact.Buffer(24 * 4), array),
    "copy_node": lambda k, array: cupact.Graph().add(cupact.copy, cupact.Buffer(24 * 4), array),
}
each_use = pytest.mark.parametrize("use", USES.values(), ids=USES)


def counting(lib, *shape):
    array = lib.empty(int(np.prod(shape)), "float32")
    cupact.copy(array, np.arange(len(array), dtype="f4"))
    return array.reshape(shape)


@each_use
def test_a_transposed_array_is_refused(k, lib, use):
    use(k, counting(lib, 4, 6))
    use(k, counting(lib, 1, 24).T)
    with pytest.raises(ValueError, match="row-major"):
        use(k, counting(lib, 4, 6).T)


def test_channels_last_needs_strided(k, torch):
    image = torch.ones(2, 3, 2, 2, device="cuda").to(memory_format=torch.channels_last)
    with pytest.raises(ValueError, match=r"const float\* x.*cupact\.strided"):
        k.saxpy[1, 24](torch.zeros(24, device="cuda"), image, 1, 24)
    k.saxpy[1, 24](cupact.strided(image), cupact.strided(image), 1, 24)
    assert image.flatten().tolist() == [2] * 24


@pytest.mark.parametrize("loss", ["(y.t() * w).sum()", "y.sum()"], ids=["transposed", "expanded"])
def test_the_gradients_that_autograd_makes_are_checked(k, torch, loss):
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

        @staticmethod
        def backward(ctx, gradient):
            out = torch.zeros(4, 6, device="cuda")
            k.saxpy[1, 24](out, gradient, 2, 24)
            return out

    y = Double.apply(torch.ones(4, 6, device="cuda", requires_grad=True))
    with pytest.raises(ValueError, match="row-major"):
        eval(loss, {"y": y, "w": torch.rand(6, 4, device="cuda")}).backward()


def test_a_copy_keeps_values(lib):
    source, target = counting(lib, 4, 6), filled(lib, 24, 0, "float32")
    with pytest.raises(ValueError, match="row-major"):
        cupact.copy(target.reshape(6, 4), source.T)
    with pytest.raises(ValueError, match="row-major"):
        cupact.copy(np.empty((6, 4), "f4").T, source)
    for other in lib.empty(24), np.empty(24, "i4"), cupact.Buffer(24, "int32"):
        with pytest.raises((TypeError, ValueError), match="int32"):
            cupact.copy(other, source)
    cupact.copy(target.reshape(4, 6).T, source.T)
    assert target.tolist() == list(range(24))
    cupact.fill(source.T, 3.0)
    assert read(source, "f") == [3] * 24


@each_use
def test_values_that_torch_has_yet_to_negate_are_refused(k, torch, use):
    plain = torch.ones(24, device="cuda")
    use(k, plain)
    with pytest.raises(TypeError, match="resolve_neg"):
        use(k, torch._neg_view(plain))
    with pytest.raises(TypeError, match="resolve_neg"):
        use(k, torch.full((1,), 2j, device="cuda").conj().imag)
    with pytest.raises(TypeError, match=r"resolve_conj|conjugate"):
        use(k, torch.ones(12, dtype=torch.complex64, device="cuda").conj())


def fake(torch):
    with torch._subclasses.FakeTensorMode():
        return torch.empty(24, device="cuda")


def wrapper(torch):
    class Wrapper(torch.Tensor):
        __torch_dispatch__ = classmethod(lambda *arguments, **keywords: NotImplemented)

    return torch.Tensor._make_wrapper_subclass(Wrapper, (24,), dtype=torch.float32, device="cuda")


def shrunk(torch, nbytes=0, start=0):
    tensor = torch.ones(start + 24, device="cuda")[start:]
    cupact.fill(tensor, 1.0)
    tensor.untyped_storage().resize_(nbytes)
    return tensor


NO_MEMORY = {
    "fake": fake,
    "wrapper": wrapper,
    "resized_to_0": shrunk,
    "view_of_resized": lambda torch: shrunk(torch, 0, 8),
    "half_covered": lambda torch: shrunk(torch, 100, 8),
    "zero_tensor": lambda torch: torch._efficientzerotensor(24, device="cuda"),
    "meta": lambda torch: torch.empty(24, device="meta"),
    "functional": lambda torch: torch._to_functional_tensor(torch.ones(24, device="cuda")),
}


@each_use
@pytest.mark.filterwarnings("ignore:Accessing the data pointer")
@pytest.mark.parametrize("make", NO_MEMORY.values(), ids=NO_MEMORY)
def test_a_tensor_with_no_memory_is_refused(k, torch, use, make):
    tensor = make(torch)
    for passed in tensor, cupact.borrowed(tensor):
        with pytest.raises((TypeError, ValueError), match=r"memory|cannot be exported|not CUDA's"):
            use(k, passed)


def test_a_distributed_tensor_is_refused(k, torch):
    distributed = pytest.importorskip("torch.distributed.tensor")
    store = pytest.importorskip("torch.testing._internal.distributed.fake_pg").FakeStore()
    torch.distributed.init_process_group("fake", rank=0, world_size=1, store=store)
    try:
        mesh = distributed.init_device_mesh("cuda", (1,))
        tensor = distributed.DTensor.from_local(torch.ones(1, device="cuda"), mesh)
        with pytest.raises(TypeError, match=r"float\* y.*DTensor"):
            k.saxpy[1, 1](tensor, tensor, 1, 1)
        k.saxpy[1, 1](tensor.to_local(), tensor.to_local(), 1, 1)
        assert tensor.to_local().item() == 2
    finally:
        torch.distributed.destroy_process_group()


def test_a_tensor_under_vmap_is_refused(k, torch):
    with pytest.raises(TypeError, match=r"float\* y"):
        torch.vmap(lambda row: k.saxpy[1, 1](row, row, 1, 1))(torch.ones(2, 2, device="cuda"))


def test_an_empty_batch_launches_nothing(k, lib):
    nothing, word = lib.empty(0, "float32"), filled(lib, 1, 0)
    k.saxpy[0, 256](nothing, nothing, 1, 0)
    k.store[(4, 0), 1](word, 1)
    cupact.copy(nothing, nothing)
    cupact.fill(nothing, 1.0)
    assert word.tolist() == [0]


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("int64", -100), ("float64", 0.1), ("complex128", 1 - 2j), ("float16", 1.5), ("int8", -3)],
)
def test_any_type_is_filled(lib, dtype, value):
    array = filled(lib, 100_003, 0, dtype)
    cupact.fill(array[1:-1], value)
    assert array.tolist() == [0, *[value] * 100_001, 0]


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
@pytest.mark.parametrize("value", [1.0, -0.3, 1e-3, 200.0])
def test_narrow_floats_are_rounded_as_torch_does(torch, dtype, value):
    expected = torch.full((5,), value, device="cuda").to(getattr(torch, dtype))
    array = torch.empty_like(expected)
    cupact.fill(array, value)
    assert array.float().tolist() == expected.float().tolist()


def test_a_pinned_tensor_is_launched_and_copied_without_a_wait(k, torch, stream):
    pinned = torch.zeros(2, dtype=torch.int32).pin_memory()
    device = cupact.Buffer(1, "int32")
    graph = cupact.Graph()
    graph.add(k.add[1, 1], pinned, 2)
    executable = graph.instantiate()
    with Held(stream):
        k.store[1, 1, stream](pinned, 5)
        executable.launch(stream)
        cupact.copy(device, pinned[:1], stream)
        cupact.copy(pinned[1:], device, stream)
        assert pinned.tolist() == [0, 0]
    stream.synchronize()
    assert pinned.tolist() == [7, 7]


def test_a_struct_keeps_and_orders_its_arrays(k, lib, stream):
    array, out, theirs = filled(lib, 1, 0), words(), lib.Stream()
    pointer = ctypes.c_void_p(lib.address(array))
    with Held(theirs), lib.using(theirs):
        k.store[1, 1, theirs](array, 9)
        k.copy_word[1, 1, stream](out, cupact.keeping(pointer, array))
        del array
    stream.synchronize()
    assert memoryview(out)[0] == 9


def test_a_module_that_holds_a_kernel_is_copied(k, torch):
    module = torch.nn.Linear(1, 1)
    module.kernel, module.launcher = k.store, k.store[1, 1]
    twin, out = copy.deepcopy(module), torch.zeros(2, dtype=torch.int32, device="cuda")
    twin.kernel[1, 1](out, 1)
    twin.launcher(out[1:], 2)
    assert out.tolist() == [1, 2]
