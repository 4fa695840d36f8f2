"""PyTorch's two ways to train in CUDA graphs, on convolutions and on attention."""

import torch
from torch import nn


def convolutions():
    layers = (
        nn.Conv2d(3, 32, 3),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.Conv2d(32, 32, 3),
        nn.MaxPool2d(2),
    )
    return nn.Sequential(*layers).cuda(), torch.randn(8, 3, 32, 32, device="cuda")


def attention():
    layer = nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    return nn.TransformerEncoder(layer, 2).cuda(), torch.randn(8, 32, 128, device="cuda")


def train_in_one_graph(model, x):
    optimizer = torch.optim.Adam(model.parameters(), capturable=True)

    def step():
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            loss = model(x).float().square().mean()
        loss.backward()
        optimizer.step()
        return loss.detach()

    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            loss = step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()
    for _ in range(5):
        x.copy_(torch.randn_like(x))
        graph.replay()
        torch.cuda.empty_cache()
    return loss.item()


def train_graphed_callable(model, x):
    graphed = torch.cuda.make_graphed_callables(model, (x,))
    for _ in range(5):
        loss = graphed(torch.randn_like(x)).square().mean()
        loss.backward()
    return loss.item()


for make in convolutions, attention:
    print(train_in_one_graph(*make()), train_graphed_callable(*make()))
