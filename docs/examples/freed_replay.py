import torch

x = torch.ones(1024, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    x.add_(1)
del x  # The graph still has its address.
zeros = torch.zeros(1024, device="cuda")
graph.replay()
print(zeros.max().item())
