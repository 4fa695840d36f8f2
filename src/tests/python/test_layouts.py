"""Generated signatures, against what nvcc makes of the same text."""

import os
import random
import subprocess

import cupact
import pytest

PRELUDE = """
#include <cuComplex.h>
#include <cuda.h>
#include <cuda/std/complex>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <stdint.h>
struct Odd { char a; double b; short c; };
struct __align__(32) Wide { char a[40]; };
enum Mode { ON };
"""
ALIASES = "using T = double; typedef const short* Shorts;"
STEMS = "char uchar short ushort int uint long ulong longlong ulonglong float double"
WORDS = """bool char short int long unsigned float double size_t ptrdiff_t uintptr_t half __half
    half2 __nv_bfloat16 __nv_bfloat162 __nv_fp8_e4m3 __nv_fp8_e5m2 cuFloatComplex cuDoubleComplex
    cuda::std::complex<float> cuda::std::complex<T> CUdeviceptr CUtensorMap cudaTextureObject_t
    dim3 double4_16a double4_32a T Shorts"""
TYPES = [
    *WORDS.split(),
    *("signed char", "unsigned short int", "long long", "long unsigned int"),
    *("struct Odd", "struct Wide", "enum Mode"),
    *(f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *(f"{stem}{lanes}" for stem in STEMS.split() for lanes in (1, 2, 3, 4)),
]
FORMS = ["{}", "{}", "{}", "const {}", "{}*", "const {}* __restrict__", "{} const**"]


def test_signatures_agree_with_nvcc(tmp_path):
    nvcc = os.environ.get("CUPACT_TEST_NVCC") or pytest.skip("needs CUPACT_TEST_NVCC")
    pick = random.Random(0)
    # A char before each type shows its alignment.
    lists = [["char", name] for name in TYPES]
    lists += [
        [pick.choice(FORMS).format(pick.choice(TYPES)) for _ in range(pick.randrange(1, 12))]
        for _ in range(200)
    ]
    texts = [", ".join(f"{kind} p{i}" for i, kind in enumerate(kinds)) for kinds in lists]
    kernels = (f'extern "C" __global__ void k{i}({text}) {{}}' for i, text in enumerate(texts))
    source, ptx = tmp_path / "k.cu", tmp_path / "k.ptx"
    source.write_text("\n".join([PRELUDE, ALIASES, *kernels]))
    subprocess.run([nvcc, "-w", "-ptx", source, "-o", ptx], check=True)

    library = cupact.Library(ptx)
    for i, text in enumerate(texts):
        assert len(library.kernel(f"k{i}", ALIASES + text).parameters) == len(lists[i]), text
    sizes = [library.kernel(f"k{i}").parameters[1].nbytes for i in range(len(TYPES))]
    for name, size in zip(TYPES, sizes, strict=True):
        other = next(i for i, differing in enumerate(sizes) if differing != size)
        if not name.startswith("struct"):
            with pytest.raises(ValueError, match=f"it takes {size} bytes"):
                library.kernel(f"k{other}", f"{ALIASES} char, {name}")
