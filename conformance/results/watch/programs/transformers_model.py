"""A GPT-2 of transformers, with random weights, generates and trains."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

model = GPT2LMHeadModel(GPT2Config(n_layer=4, n_embd=256, n_head=4)).cuda()
tokens = torch.randint(0, 50000, (4, 64), device="cuda")
print(model.eval().generate(tokens, max_new_tokens=16, do_sample=True, pad_token_id=0).shape)
optimizer = torch.optim.AdamW(model.train().parameters())
for _ in range(10):
    with torch.autocast("cuda", torch.bfloat16):
        loss = model(tokens, labels=tokens).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
print(loss.item())
