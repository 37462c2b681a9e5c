"""A training step and a generate call of a small Transformers model, under bfloat16 autocast.

Its arguments are a model type, such as `llama`, and a backend of torch.compile or `none`.
"""

import hashlib
import sys

import torch
from transformers import AutoConfig, AutoModelForCausalLM

torch.manual_seed(0)
sizes = {"vocab_size": 1000, "hidden_size": 64, "intermediate_size": 128}
layers = {"num_hidden_layers": 2, "num_attention_heads": 4, "bos_token_id": 1, "eos_token_id": 2}
model = AutoModelForCausalLM.from_config(AutoConfig.for_model(sys.argv[1], **sizes, **layers))
if sys.argv[2] != "none":
    model.forward = torch.compile(model.forward, backend=sys.argv[2])
optimizer = torch.optim.AdamW(model.parameters())
tokens = torch.randint(3, 1000, (2, 16))

with torch.autocast("cpu", torch.bfloat16):
    loss = model(tokens, labels=tokens).loss
loss.backward()
torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
optimizer.step()

with torch.autocast("cpu", torch.bfloat16):
    text = model.eval().generate(tokens, max_new_tokens=8, do_sample=True, pad_token_id=0)
weights = b"".join(parameter.detach().numpy().tobytes() for parameter in model.parameters())
print(loss.item(), text[:, 16:].tolist(), hashlib.sha256(weights).hexdigest()[:16])
