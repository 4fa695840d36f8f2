"""The peak memory of a 32-layer PyTorch capture. Usage: python capture_memory.py saxpy.ptx"""

import sys
from collections.abc import Callable

import cupact
import torch

LAYERS = 32
N = 1 << 24  # 64 MiB an activation
kernel = cupact.Library(sys.argv[1]).kernel("saxpy", "float* y, const float* x, float a, int n")
saxpy = kernel[N // 256, 256]

Step = Callable[[torch.Tensor, torch.Tensor], object]
STEPS: dict[str, Step] = {
    "PyTorch alone": lambda y, x: y.add_(x, alpha=-0.5),
    "with cupact": lambda y, x: saxpy(y, x, -0.5, N),
}


def forward(x: torch.Tensor, step: Step) -> torch.Tensor:
    for _ in range(LAYERS):
        y = x.relu()
        step(y, x)
        x = y
    return x


def peak_bytes(step: Step) -> int:
    x, sample = torch.empty(N, device="cuda"), torch.randn(N, device="cuda")
    expected = forward(sample, STEPS["PyTorch alone"])

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_reserved()
        result = forward(x, step)
    peak = int(torch.cuda.max_memory_reserved() - before)

    x.copy_(sample)
    graph.replay()
    assert torch.equal(result, expected)
    return peak


peaks = {name: peak_bytes(step) for name, step in STEPS.items()}
for name, peak in peaks.items():
    print(f"{name:>13}: {peak / 2**20:5.0f} MiB, and the replay is right")
assert peaks["with cupact"] <= 1.05 * peaks["PyTorch alone"]
