import cupact
import torch

saxpy = cupact.Library("saxpy.ptx").kernel("saxpy", "float* y, const float* x, float a, int n")
x, y = torch.ones(1024, device="cuda"), torch.zeros(1024, device="cuda")
saxpy[4, 256](y, x, 2.0, 1024)  # Checked, ordered with PyTorch, and kept until it ends.

with cupact.Stream().capture() as graph:  # The graph now owns saxpy, y and x.
    saxpy[4, 256](y, x, 3.0, 1024)
graph.instantiate().launch(torch.cuda.current_stream())
assert y.eq(5).all()
