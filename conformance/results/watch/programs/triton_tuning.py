"""A Triton kernel tunes itself. Then two threads race for its first call, ten times over."""

import sys

import cupact_watch
import torch
import triton
import triton.language as tl
import triton.testing


@triton.jit
def double(x, y, size, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at, at < size), at < size)


def time_briefly(call, quantiles):
    return triton.testing.do_bench(call, warmup=1, rep=1, quantiles=quantiles)


def make():
    configs = [triton.Config({"BLOCK": n}) for n in (128, 256)]
    tuned = triton.autotune(configs, ["size"], do_bench=time_briefly)(double)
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
