"""A DataLoader with forked workers and pinned memory feeds a model through a side stream, while
torch.profiler runs."""

import torch
from torch.utils.data import DataLoader, TensorDataset

model = torch.nn.Linear(1024, 1024).cuda()
loader = DataLoader(TensorDataset(torch.randn(2048, 1024)), 64, num_workers=2, pin_memory=True)
side, main = torch.cuda.Stream(), torch.cuda.current_stream()
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    for _ in range(2):
        for (batch,) in loader:
            with torch.cuda.stream(side):
                x = batch.cuda(non_blocking=True).tanh()
            main.wait_stream(side)
            x.record_stream(main)
            model(x * 2).sum().backward()
    torch.cuda.synchronize()
kernels = [event for event in profile.events() if event.device_type.name == "CUDA"]
assert kernels
print("the profiler saw", len(kernels), "kernels and copies")
