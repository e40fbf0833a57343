"""Models as transformers makes and publishes them."""

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

OPTIONAL = ("HuggingFaceTB/SmolLM2-135M-Instruct", "albert/albert-base-v2")
# At these sizes one frequency is kept, one is blended, and the others are slowed.
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
WORDS = {"vocab_size": 384, "max_position_embeddings": 64, "bos_token_id": 0, "eos_token_id": 0}
SIZES = WORDS | {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
TINY = {
    "gpt2": ("GPT2LMHeadModel", SIZES | {"n_inner": 48}),
    "llama": (
        "LlamaForCausalLM",
        SIZES | {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 16, "rope_parameters": LLAMA3_ROPE},
    ),
    "albert": ("AlbertForPreTraining", SIZES | {"intermediate_size": 48, "embedding_size": 16}),
    "resnet": (
        "ResNetForImageClassification",
        {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [1, 2], "num_labels": 3},
    ),
}


def published(name):
    try:
        return snapshot_download(
            name, allow_patterns=["model.safetensors", "config.json", "*token*.json", "*_config.json"]
        )
    except OSError as error:
        if name not in OPTIONAL:
            raise
        pytest.skip(f"{name} did not download: {error}")


def byte_level(text, pre_tokenizer=None, specials=("<|endoftext|>",), **options):
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.pre_tokenizer = pre_tokenizer or pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=380, special_tokens=list(specials), initial_alphabet=alphabet)
    tokenizer.train_from_iterator([text], trainer)
    return tokenizer


def save_tiny(folder, family, text, *, tokenizer=None, dtype=torch.float32, shard="1GB", **changes):
    """Every tensor is random, and large enough that a mistake in any of them shows in the logits."""
    name, keys = TINY[family]
    kind = getattr(transformers, name)
    torch.manual_seed(0)
    model = kind(kind.config_class(**keys | changes))
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            scales = name.endswith(("weight", "running_var")) and tensor.dim() == 1
            tensor.uniform_(0.5, 1.5) if scales else tensor.normal_(0, 0.1 if family == "resnet" else 0.25)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    if family == "resnet":
        transformers.ConvNextImageProcessorPil(size={"shortest_edge": 32}).save_pretrained(folder)
    else:
        specials = ["<pad>", "[CLS]", "[SEP]", "[MASK]"] if family == "albert" else ["<|endoftext|>"]
        (tokenizer or byte_level(text, specials=specials)).save(str(folder / "tokenizer.json"))


def train_from(place, base, out, form="safetensors", learning_rate=0.01, **model):
    """Continues a model on the place's text for two rounds."""
    tables = {
        "model": {"from": base, "context": 16} | model,
        "data": {"train": ["text.txt"], "holdout": 0.02},
        "training": {"units_per_round": 1, "batch": 4, "local_steps": 4, "learning_rate": learning_rate},
        "goal": {"rounds": 2},
    }
    return place.run("train", place.write_campaign(tables), "--out", out, "--format", form, "--threads", 1)
