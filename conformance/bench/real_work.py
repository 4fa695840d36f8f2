"""Whole pieces of PyTorch programs, in which each contestant launches the same kernel."""

import gc
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from contest import Contest, Entries
from kernels import FLOATS_A_BLOCK, THREADS
from peers import CudaCore, SumRows, Triton, TvmFfi
from record import BORROWED, PEAK, TIME
from timing import Trial
from world import Absent, World

_MIB = 2**20 // 4  # In floats.
_GIB = 2**10 * _MIB
# Does the work once. It may time parts of it, in microseconds.
_Work = Callable[[SumRows], dict[str, float] | None]


def _decode(torch: Any, steps: int) -> _Work:
    """The host works for 3 ms after each step, which is free only if no launch has waited."""
    weights = [torch.ones(16, 4 * _MIB, device="cuda") for _ in range(208)]

    def work(sum_rows: SumRows) -> None:
        for _ in range(steps):
            for weight in weights:
                sum_rows(torch.empty(4 * _MIB, device="cuda"), weight, 16, 4 * _MIB)
            busy_until = time.perf_counter() + 0.003
            while time.perf_counter() < busy_until:
                pass

    return work


def _appends(torch: Any, steps: int) -> _Work:
    width = 4096
    caches = [torch.empty(_GIB // width, width, device="cuda") for _ in range(32)]
    token = torch.ones(width, device="cuda")

    def work(sum_rows: SumRows) -> None:
        for position in range(steps):
            for cache in caches:
                sum_rows(cache[position], token, 1, width)

    return work


def _temporaries(torch: Any, steps: int) -> _Work:
    """A kernel takes far longer than its launch, so the host runs ahead of every stream."""
    size = 128 * _MIB
    streams, source = [torch.cuda.Stream() for _ in range(8)], torch.ones(size, device="cuda")

    def work(sum_rows: SumRows) -> None:
        for stream in streams * steps:
            with torch.cuda.stream(stream):
                sum_rows(torch.empty(size, device="cuda"), source, 1, size)

    return work


def _graphs(torch: Any, _steps: int) -> _Work:
    size = 4 * _MIB
    stream, source = torch.cuda.Stream(), torch.ones(size, device="cuda")

    def capture(sum_rows: SumRows, pool: Any) -> Any:
        graph, x = torch.cuda.CUDAGraph(), source
        with torch.cuda.stream(stream):
            graph.capture_begin(pool)
            try:
                for _ in range(16):
                    y = torch.empty(size, device="cuda")
                    sum_rows(y, x, 1, size)
                    x = y
            finally:
                graph.capture_end()
        return graph

    # This graph keeps the pool open, so that no round waits for the driver to fill a new one.
    first = capture(lambda y, x, *_: y.copy_(x), None)

    def work(sum_rows: SumRows) -> dict[str, float]:
        start = time.perf_counter()
        graphs = [capture(sum_rows, first.pool()) for _ in range(8)]
        captured = time.perf_counter()
        for graph in graphs * 10:
            graph.replay()
        torch.cuda.synchronize()
        return {"time of the captures alone": (captured - start) * 1e6}

    return work


def _training(torch: Any, steps: int) -> _Work:
    """Each layer has two branches, which the kernel adds up. It also makes their gradients."""

    class AddBranches(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, branches: Any, sum_rows: SumRows) -> Any:
            context.sum_rows = sum_rows
            total = branches.new_empty(branches.shape[1:])
            sum_rows(total, branches, 2, total.numel())
            return total

        @staticmethod
        def backward(context: Any, gradient: Any) -> Any:
            branches = gradient.new_empty(2, *gradient.shape)
            for branch in branches:
                context.sum_rows(branch, gradient.contiguous(), 1, gradient.numel())
            return branches, None

    torch.set_float32_matmul_precision("high")
    batch = torch.randn(16384, 1024, device="cuda")
    weights = [(torch.randn(2, 1024, 1024, device="cuda") / 32).requires_grad_() for _ in range(8)]

    def step(sum_rows: SumRows) -> None:
        x = batch
        for weight in weights:
            x = AddBranches.apply(torch.bmm(x.expand(2, -1, -1), weight).relu(), sum_rows)
        gradients = torch.autograd.grad(x.square().mean(), weights)
        with torch.no_grad():
            for weight, gradient in zip(weights, gradients, strict=True):
                weight.sub_(gradient, alpha=1e-6)

    def work(sum_rows: SumRows) -> None:
        for _ in range(steps):
            step(sum_rows)

    return work


def _ours(ptx: str, world: World, borrow: bool = False) -> SumRows:
    kernel = world.cupact.Library(ptx).kernel(
        "sum_rows", "float4* y, const float4* x, int rows, int n"
    )
    borrowed = world.cupact.borrowed
    if borrow:
        return lambda y, x, rows, n: kernel[n // FLOATS_A_BLOCK, THREADS](
            borrowed(y), borrowed(x), rows, n
        )
    return lambda y, x, rows, n: kernel[n // FLOATS_A_BLOCK, THREADS](y, x, rows, n)


def _contestants(world: World) -> dict[str, Callable[[], SumRows]]:
    ptx = (world.build / "lib/cupact/bench.ptx").read_text()
    return {
        BORROWED: partial(_ours, ptx, world, borrow=True),
        "cupact": partial(_ours, ptx, world),
        "cuda.core": lambda: world.once(CudaCore, world).sum_rows(ptx),
        "tvm-ffi": lambda: world.once(TvmFfi, world).sum_rows(ptx),
        "Triton": lambda: world.once(Triton, world).sum_rows(),
    }


def _check(torch: Any, sum_rows: SumRows) -> None:
    x = torch.arange(3.0 * FLOATS_A_BLOCK, device="cuda").view(3, -1)
    y = torch.zeros(FLOATS_A_BLOCK, device="cuda")
    sum_rows(y, x, 3, FLOATS_A_BLOCK)
    if not torch.equal(y, x.sum(0)):
        raise RuntimeError("its kernel gave a wrong sum")


def _active_mib(torch: Any, which: str) -> float:
    """Unlike allocated memory, this includes what is freed but still waits for a stream."""
    return float(torch.cuda.memory_stats()[f"active_bytes.all.{which}"]) / 2**20


def _entries(
    world: World, prepare: Callable[[Any, int], _Work], steps: int, needed_gib: int
) -> Entries:
    world.need_gpu()
    import torch

    torch.cuda.init()
    gc.collect()
    world.settle()
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < needed_gib * 2**30:
        raise Absent(f"it needs {needed_gib} GiB of free GPU memory")
    unrelated = _active_mib(torch, "current")
    work = prepare(torch, steps)

    def trial(sum_rows: SumRows) -> dict[str, float]:
        torch.empty(1, device="cuda")  # Only an allocation takes back what waited for a stream.
        torch.cuda.reset_peak_memory_stats()
        start = time.perf_counter()
        parts = work(sum_rows) or {}
        torch.cuda.synchronize()
        elapsed = (time.perf_counter() - start) / steps * 1e6
        return {TIME: elapsed, **parts, PEAK: _active_mib(torch, "peak") - unrelated}

    def set_up(make: Callable[[], SumRows]) -> Trial:
        sum_rows = make()
        _check(torch, sum_rows)
        return partial(trial, sum_rows)

    return {name: partial(set_up, make) for name, make in _contestants(world).items()}


def contests() -> Iterator[Contest]:
    for title, prepare, steps, needed_gib, seconds in (
        ("A decode step over 13 GiB of weights", _decode, 5, 15, 2.0),
        ("Appending to 32 caches of 1 GiB", _appends, 20, 33, 2.0),
        ("Temporaries of 128 MiB on 8 streams", _temporaries, 16, 12, 1.5),
        ("8 graphs in one pool", _graphs, 1, 2, 2.0),
        ("A training step", _training, 2, 8, 2.0),
    ):
        entries = partial(_entries, prepare=prepare, steps=steps, needed_gib=needed_gib)
        yield Contest("Real work", title, entries, seconds=seconds, free_rounds=1)
