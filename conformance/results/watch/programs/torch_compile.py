"""torch.compile with CUDA graphs trains a model that has a graph break, at two batch sizes."""

import torch
from torch import nn

first, second = nn.Linear(256, 512).cuda(), nn.Linear(512, 10).cuda()
optimizer = torch.optim.SGD([*first.parameters(), *second.parameters()], lr=0.01)


@torch.compile(mode="reduce-overhead", dynamic=False)
def loss_of(x):
    hidden = first(x).relu()
    torch._dynamo.graph_break()
    return second(hidden).square().mean()


for batch in [64] * 6 + [32] * 6 + [64] * 2:
    torch.compiler.cudagraph_mark_step_begin()
    loss = loss_of(torch.randn(batch, 256, device="cuda"))
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
print(loss.item(), torch._dynamo.utils.counters["inductor"].get("cudagraph_skips", 0), "skips")
