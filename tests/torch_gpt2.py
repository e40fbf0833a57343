"""GPT-2 and a campaign's data order in plain PyTorch, written from the paper and docs/formats.md."""

import torch
from safetensors.torch import load_file
from torch.nn import functional


def load_weights(folder):
    """Hidden matrices come out as (outputs, inputs)."""
    tensors = load_file(folder / "model.safetensors")
    return {
        name: (each.T if is_hidden(name, each) else each).contiguous().requires_grad_()
        for name, each in tensors.items()
    }


def is_hidden(name, tensor):
    return ".h." in name and tensor.dim() == 2


def logits_of(weights, tokens, layers=2, heads=2):
    def pair(name):
        return weights[f"transformer.{name}.weight"], weights[f"transformer.{name}.bias"]

    def norm(name, x):
        return functional.layer_norm(x, x.shape[-1:], *pair(name))

    length = tokens.shape[1]
    future = torch.ones(length, length, dtype=torch.bool).triu(1)
    x = weights["transformer.wte.weight"][tokens] + weights["transformer.wpe.weight"][:length]
    for i in range(layers):
        mixed = functional.linear(norm(f"h.{i}.ln_1", x), *pair(f"h.{i}.attn.c_attn"))
        q, k, v = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in mixed.chunk(3, -1))
        attention = (q @ k.mT / q.shape[-1] ** 0.5).masked_fill(future, -torch.inf).softmax(-1)
        x = x + functional.linear((attention @ v).transpose(1, 2).flatten(2), *pair(f"h.{i}.attn.c_proj"))
        wide = functional.gelu(functional.linear(norm(f"h.{i}.ln_2", x), *pair(f"h.{i}.mlp.c_fc")))
        x = x + functional.linear(wide, *pair(f"h.{i}.mlp.c_proj"))
    return norm("ln_f", x) @ weights["transformer.wte.weight"].T


def loss_of(weights, windows):
    return functional.cross_entropy(logits_of(weights, windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())


def tokens_of(text):
    ids = {character: i for i, character in enumerate(sorted(set(text)))}
    return torch.tensor([ids[character] for character in text])


def draw(seed, stream, lane, index):
    mask = 0xFFFFFFFF
    x, k0, k1 = (index & mask, index >> 32, lane, stream), seed & mask, seed >> 32
    for _ in range(10):
        a, b = 0xD2511F53 * x[0], 0xCD9E8D57 * x[2]
        x = (b >> 32 ^ x[1] ^ k0, b & mask, a >> 32 ^ x[3] ^ k1, a & mask)
        k0, k1 = k0 + 0x9E3779B9 & mask, k1 + 0xBB67AE85 & mask
    return x[0] | x[1] << 32


def unit_windows(shard, context, round_index, slot, count):
    """For a campaign with seed 0 and one shard."""
    seed = draw(0, 2, slot, round_index) >> 11
    starts = [draw(seed, 4, 0, i) % (len(shard) - context) for i in range(count)]
    return torch.stack([shard[start : start + context + 1] for start in starts])
