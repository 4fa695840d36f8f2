"""A PyTorch pipeline on four threads. Usage: python torch_threads.py saxpy.ptx"""

import sys
from concurrent.futures import ThreadPoolExecutor

import cupact
import torch

N = 1 << 20
kernel = cupact.Library(sys.argv[1]).kernel("saxpy", "float* y, const float* x, float a, int n")
saxpy = kernel[N // 256, 256]  # Immutable, so the threads share it.


def use_own_stream() -> None:
    torch.cuda.set_stream(torch.cuda.Stream())


def process(batch: torch.Tensor) -> torch.Tensor:
    x = batch.cuda()
    y = x.relu()
    saxpy(y, x.square(), 0.5, N)  # Goes to this thread's PyTorch stream, and keeps the temporary.
    return y.sqrt().cpu()


batches = [torch.randn(N) for _ in range(32)]
with ThreadPoolExecutor(4, initializer=use_own_stream) as pool:
    for batch, result in zip(batches, pool.map(process, batches), strict=True):
        torch.testing.assert_close(result, (batch.relu() + 0.5 * batch.square()).sqrt())
print(len(batches), "batches match the CPU's")
