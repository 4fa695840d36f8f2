"""PACK-3: an int8 parameter takes no negative value. Triton 3.9 has another launcher.

Expected: "received -1". Seen: OverflowError, "unsigned byte integer is less than minimum".
"""

import torch
import triton
import triton.language as tl


@triton.jit
def echo(out, value: tl.int8):
    tl.store(out, value)


out = torch.zeros(1, dtype=torch.int8, device="cuda")
echo[(1,)](out, -1)
print("received", out.item())
