"""A PyTorch program that knows nothing of the tool that it runs under.

For each line of input it trains for a moment, and prints the microseconds of a step as JSON.
With the argument `advanced` it uses a second stream and a CUDA graph.
"""

import json
import sys
import time
from collections.abc import Callable

import torch
from torch import nn

_SECONDS = 0.05

# The layers are small, so the host sets the pace and no cost of a tool can hide behind the GPU.
model = nn.Sequential(
    *(nn.Sequential(nn.Linear(512, 512), nn.LayerNorm(512), nn.GELU()) for _ in range(8))
).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
batch = torch.randn(256, 512, device="cuda")


def step(x: torch.Tensor = batch) -> None:
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()


def advanced_steps() -> dict[str, Callable[[], None]]:
    main, side, graph = torch.cuda.current_stream(), torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def on_two_streams() -> None:
        with torch.cuda.stream(side):
            x = torch.randn_like(batch)
        main.wait_stream(side)
        x.record_stream(main)
        step(x)

    side.wait_stream(main)
    with torch.cuda.stream(side):
        step()
    with torch.cuda.graph(graph, stream=side):
        step()
    return {"on two streams": on_two_streams, "as a graph": graph.replay}


def microseconds(work: Callable[[], None]) -> float:
    start, count = time.perf_counter(), 0
    while time.perf_counter() < start + _SECONDS:
        work()
        torch.cuda.synchronize()
        count += 1
    return (time.perf_counter() - start) / count * 1e6


steps = advanced_steps() if sys.argv[1:] == ["advanced"] else {"": step}
for _ in sys.stdin:
    print(json.dumps({name: microseconds(work) for name, work in steps.items()}), flush=True)
