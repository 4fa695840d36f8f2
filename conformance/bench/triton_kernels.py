"""Triton launches only its own kernels, so these are the twins of the others'."""

# Triton reads annotations as its own types.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators

import triton
import triton.language as tl


@triton.jit
def takes_4(y, x, a, n):
    pass


@triton.jit(do_not_specialize=["rows"])
def sum_rows(y, x, rows, n, floats_a_block: tl.constexpr):
    i = tl.program_id(0) * floats_a_block + tl.arange(0, floats_a_block)
    total = tl.zeros([floats_a_block], tl.float32)
    for row in range(rows):
        total += tl.load(x + row * n + i, i < n)
    tl.store(y + i, total, i < n)
