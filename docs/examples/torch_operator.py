"""A fused kernel as a PyTorch operator. Usage: python torch_operator.py gated_rms_norm.ptx"""

import sys
from collections.abc import Callable
from typing import Any

import cupact
import torch
from torch import Tensor

EPSILON = 1e-6
library = cupact.Library(sys.argv[1])
INPUTS = "const float* x, const float* gate, int width, float epsilon"
forward = library.kernel("forward", f"float* y, {INPUTS}")
backward = library.kernel("backward", f"float* dx, float* dgate, const float* dy, {INPUTS}")


def result_like(x: Tensor, gate: Tensor) -> Tensor:
    if x.shape != gate.shape:
        raise ValueError(f"x has the shape {x.shape}, but gate has {gate.shape}")
    return x.new_empty(x.shape)


@torch.library.custom_op("example::gated_rms_norm", mutates_args=(), device_types="cuda")
def gated_rms_norm(x: Tensor, gate: Tensor) -> Tensor:
    y, width = result_like(x, gate), x.shape[-1]
    # cupact refuses a tensor that is not row-major, and keeps the copies that contiguous() makes.
    forward[x.numel() // width, 32](y, x.contiguous(), gate.contiguous(), width, EPSILON)
    return y


@torch.library.custom_op("example::gated_rms_norm_backward", mutates_args=(), device_types="cuda")
def gated_rms_norm_backward(dy: Tensor, x: Tensor, gate: Tensor) -> tuple[Tensor, Tensor]:
    dx, dgate, width = result_like(x, gate), result_like(x, gate), x.shape[-1]
    # Autograd makes transposed and expanded gradients by itself.
    inputs = dy.contiguous(), x.contiguous(), gate.contiguous()
    backward[x.numel() // width, 32](dx, dgate, *inputs, width, EPSILON)
    return dx, dgate


def save_inputs(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


gated_rms_norm.register_fake(result_like)
gated_rms_norm_backward.register_fake(
    lambda dy, x, gate: (result_like(x, gate), result_like(x, gate))
)
gated_rms_norm.register_autograd(
    lambda ctx, dy: gated_rms_norm_backward(dy, *ctx.saved_tensors), setup_context=save_inputs
)


def in_pytorch(x: Tensor, gate: Tensor) -> Tensor:
    return torch.nn.functional.rms_norm(x, x.shape[-1:], eps=EPSILON) * gate * gate.sigmoid()


def train(norm: Callable[[Tensor, Tensor], Tensor], mode: str | None = None) -> list[Tensor]:
    """Gives the losses of 20 steps, and the weights after them."""
    torch.manual_seed(0)
    layers = torch.nn.ModuleList(torch.nn.Linear(100, 200, device="cuda") for _ in range(2))
    optimizer = torch.optim.SGD(layers.parameters(), lr=10)

    def loss_of(x: Tensor, target: Tensor) -> Tensor:
        for layer in layers:
            x = norm(*layer(x).chunk(2, dim=-1))
        return (x.t() - target).square().mean()

    step = torch.compile(loss_of, mode=mode, fullgraph=True) if mode else loss_of
    losses = []
    for batch in torch.randn(20, 256, 100, device="cuda"):
        optimizer.zero_grad()
        loss = step(batch, batch.t().relu())
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return [torch.tensor(losses), *layers.parameters()]


expected = train(in_pytorch)
assert expected[0][-1] < expected[0][0]
for mode in (None, "default", "reduce-overhead"):
    found = train(gated_rms_norm, mode)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)
    first, *_, last = found[0].tolist()
    print(f"{mode or 'eager':>15}: the loss fell from {first:.4f} to {last:.4f}, as PyTorch's did")
