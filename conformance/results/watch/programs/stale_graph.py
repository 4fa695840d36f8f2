import torch

x = torch.ones(1 << 20, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    x.mul_(2)
x = None
other = torch.ones(1 << 20, device="cuda")
graph.replay()
print(other[0].item())  # It should still be 1.0.
