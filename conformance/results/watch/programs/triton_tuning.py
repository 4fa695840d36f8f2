"""A Triton kernel tunes itself. Then two threads race for its first call, ten times over."""

import sys

import cupact_watch
import torch
import triton
import triton.language as tl


@triton.jit
def double(x, y, size, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at, at < size), at < size)


def make():
    tuned = triton.autotune([triton.Config({"BLOCK": n}) for n in (128, 256)], ["size"])(double)
    x = torch.ones(4096, device="cuda")

    def call():
        y = torch.empty_like(x)
        tuned[lambda meta: (4096 // meta["BLOCK"],)](x, y, 4096)
        assert y.sum().item() == 8192

    return call, call


make()[0]()
for _ in range(10):
    try:
        cupact_watch.interleave(make)
        sys.exit("the race was not found")
    except cupact_watch.RaceFound as found:
        print(found)
