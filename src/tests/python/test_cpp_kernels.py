import functools
import os
import struct
import subprocess
import tempfile
from pathlib import Path

import cupact
import numpy as np
import pytest
import support

OPTIONS = {
    "ptx": "-ptx",
    "cubin": "-cubin -arch=sm_90",
    "fatbin": "-fatbin --no-compress -arch=compute_90 -code=sm_90",
}


@functools.cache
def compiled(options):
    source = Path(__file__).parents[1] / "cpp_kernels.cu"
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder, "image")
        command = [os.environ["CUPACT_TEST_NVCC"], *options.split(), source, "-o", image]
        subprocess.run(command, check=True)
        return image.read_bytes()


@pytest.fixture(scope="module", params=OPTIONS)
def library(request):
    return cupact.Library(compiled(OPTIONS[request.param]))


def pinned(dtype, *values):
    buffer = cupact.Buffer(len(values), dtype, pinned=True)
    np.asarray(buffer)[:] = values
    return buffer


def result_of(kernel, out, *args):
    kernel[1, 1](out, *args)
    cupact.synchronize()
    return np.asarray(out)[0]


def test_the_name_supplies_the_signature(library):
    rms = library.kernel("ns::rms<float>")
    assert [one.text for one in rms.parameters] == ["float*", "float const*", "float", "int"]
    y = pinned("float32", 0)
    cupact.Graph().add(rms[1, 1], y, y, 2, 1)
    with pytest.raises(TypeError, match=r"argument 2 \(float const\*\).*got an array of int32"):
        rms[1, 1](y, support.words(), 2, 1)


def test_each_refusal_names_its_cause(library):
    with pytest.raises(ValueError, match=r"compiled with '__half\*'"):
        library.kernel("rms<half>", "nv_bfloat16* y, const nv_bfloat16* x, float a, int n")
    with pytest.raises(ValueError, match=r"4 kernels are named 'scale'.*scale\(int\*, Pair\)"):
        library.kernel("scale")
    with pytest.raises(cupact.NotFoundError, match="the nearest: ns::rms<"):
        library.kernel("rms<double>")


def test_the_kernel_that_was_meant_runs(gpu, library):
    for name, dtype in ("rms<float>", "float32"), ("rms<half>", "float16"):
        assert result_of(library.kernel(name), pinned(dtype, 0), pinned(dtype, 3), 2, 1) == 7
    out = support.words()
    assert result_of(library.kernel("tile<-4, true, 1>"), out) == -4
    assert result_of(library.kernel("tile<4, false, 16>"), out) == 16
    assert result_of(library.kernel("scale", "int*, float"), out, 0) == 1
    assert result_of(library.kernel("scale", "int*, int"), out, 0) == 2
    assert result_of(library.kernel("scale(int*, Pair)"), out, struct.pack("ii", 5, 6)) == 6
    text = "void other(int*, int, int, long, long); void plain(float*, float, int, double, long);"
    assert result_of(library.kernel("plain", text), pinned("float32", 0), 1, 2, 3, 4) == 10


@pytest.mark.parametrize("kind", ["cubin", "fatbin"])
def test_a_damaged_binary_is_a_value_error(kind):
    image = compiled(OPTIONS[kind])
    with pytest.raises(ValueError, match="CRLF"):
        cupact.Library(image.replace(b"\n", b"\r\n"))
    with pytest.raises(ValueError, match="cut short"):
        cupact.Library(image[:-1])


def test_a_static_kernel_of_relocatable_code_is_found():
    library = cupact.Library(compiled("-ptx -rdc=true"))
    assert library.kernel("local").name.startswith("__nv_static_")


def test_a_compressed_fatbin_for_several_gpus(gpu):
    image = compiled("-fatbin -arch=all-major -Xfatbin=-compress-all")
    assert result_of(cupact.Library(image).kernel("tile<4, true, 1>"), support.words()) == 4
    with pytest.raises(ValueError, match="CRLF"):
        cupact.Library(image.replace(b"\n", b"\r\n"))


def test_the_ptx_and_cubin_of_triton_take_their_signature(gpu):
    torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")
    language = triton.language

    @triton.jit
    def affine(y, a, n):
        language.store(y, a * 2 + n)

    y = torch.zeros(1, device="cuda")
    made = affine[(1,)](y, 0.5, 3)
    for image in made.asm["ptx"], made.asm["cubin"]:
        library = cupact.Library(image)
        scratch = len(library.kernel("affine").parameters) - 3
        kernel = library.kernel("affine", "float* y, float a, int n" + ", void*" * scratch)
        kernel[1, 32 * made.metadata.num_warps](y.zero_(), 1.5, 4, *[None] * scratch)
        assert y.item() == 7


@pytest.mark.parametrize("name", ["echo_largest", "echo_unsigned", "echo_pointer"])
def test_a_huge_integer_is_called_an_integer(k, name):
    with pytest.raises(TypeError, match="an integer of more than 64 bits"):
        getattr(k, name)[1, 1](None, 2**65)


NVRTC_SOURCE = "namespace ns { template <class T> __global__ void put(T* y, T a) { *y = a; } }"


def kernel_of_cupy(name):
    module = pytest.importorskip("cupy").RawModule(code=NVRTC_SOURCE, name_expressions=[name])
    return module.get_function(name)


def kernel_of_cuda_core(name):
    core = pytest.importorskip("cuda.core")
    core.Device().set_current()
    program = core.Program(NVRTC_SOURCE, "c++")
    return program.compile("cubin", name_expressions=[name]).get_kernel(name)


@pytest.mark.parametrize("compile_kernel", [kernel_of_cupy, kernel_of_cuda_core])
def test_an_adopted_kernel_has_the_types_of_its_name(gpu, compile_kernel):
    theirs = compile_kernel("ns::put<float>")
    assert result_of(cupact.Kernel.adopt(theirs), pinned("float32", 0), 2) == 2
    with pytest.raises(ValueError, match="compiled with 'float'"):
        cupact.Kernel.adopt(theirs, "float* y, int a")
    text = "void other(int* y, int a); void put(float* y, float a);"
    assert result_of(cupact.Kernel.adopt(theirs, text), pinned("float32", 0), 3) == 3
