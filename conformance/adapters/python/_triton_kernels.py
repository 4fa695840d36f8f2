"""The suite's kernels, for triton.jit. Each program does what one block's leader does there."""

# Triton reads annotations as a kernel's types, and takes a pointer's type from its argument.
# mypy: disable-error-code="no-untyped-def"

import triton.language as tl


def nothing():
    pass


def store(out, value: tl.int32):
    tl.store(out, value)


def add(out, value: tl.int32):
    tl.atomic_add(out, value)


def append(log, value: tl.int32):
    tl.store(log + 1 + tl.atomic_add(log, 1), value)


def saxpy(y, x, a: tl.float32, n: tl.int32):
    for start in range(1024 * tl.program_id(0), n, 1024 * tl.num_programs(0)):
        i = start + tl.arange(0, 1024)
        tl.store(y + i, tl.load(y + i, i < n) + a * tl.load(x + i, i < n), i < n)


def follow(started, finished):
    tl.store(started, 1, cache_modifier=".wt")
    tl.extra.cuda.gdc_wait()
    tl.store(finished, 1)


def report_geometry(out):
    """Triton counts a block in warps. Only a cooperative launch sets the two envreg registers."""
    warps, shared, cooperative = tl.inline_asm_elementwise(
        """{
            .reg .b32 low;
            mov.u32 $0, %ntid.x;
            shr.u32 $0, $0, 5;
            mov.u32 $1, %dynamic_smem_size;
            mov.b32 $2, %envreg1;
            mov.b32 low, %envreg2;
            or.b32 $2, $2, low;
        }""",
        "=r,=r,=r",
        [],
        dtype=(tl.int32, tl.int32, tl.int32),
        is_pure=True,
        pack=1,
    )
    for axis in tl.static_range(3):
        tl.store(out + axis, tl.num_programs(axis))
        tl.store(out + 3 + axis, warps if axis == 0 else 1)
        tl.store(out + 6 + axis, 1)
    tl.store(out + 9, shared)
    tl.store(out + 10, cooperative != 0)


def echo_integers(
    out,
    a: tl.int1,
    b: tl.int8,
    c: tl.int16,
    d: tl.int32,
    e: tl.int64,
    f: tl.uint8,
    g: tl.uint16,
    h: tl.uint32,
    i: tl.uint64,
):
    values = a, b, c, d, e, f, g, h, i
    for k in tl.static_range(9):
        for byte in tl.static_range((values[k].dtype.primitive_bitwidth + 7) // 8):
            tl.store(out, (values[k].to(tl.uint64) >> 8 * byte).to(tl.uint8))
            out += 1


def echo_unsigned(out, value: tl.uint32):
    tl.store(out, value)


def echo_half(out, value: tl.float16):
    tl.store(out, value)


def echo_bfloat16(out, value: tl.bfloat16):
    tl.store(out, value)


def echo_float(out, value: tl.float32):
    tl.store(out, value)


def echo_double(out, value: tl.float64):
    tl.store(out, value)


def echo_pointer(out, value):
    tl.store(out, value.to(tl.uint64))
