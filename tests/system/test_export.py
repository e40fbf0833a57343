"""Potluck and transformers compute the same from one folder, whichever of them wrote it."""

import json

import numpy as np
import pytest
import torch
import transformers
from engine_probe import probe
from huggingface_hub import ModelCard
from peer_models import published, save_tiny, train_from
from peft import PeftModel
from PIL import Image
from transformers import AutoConfig, AutoTokenizer
from transformers.models.auto.image_processing_auto import AutoImageProcessor

LOADERS = {
    "gpt2": transformers.AutoModelForCausalLM,
    "llama": transformers.AutoModelForCausalLM,
    "albert": transformers.AutoModelForPreTraining,
    "resnet": transformers.AutoModelForImageClassification,
}


def load(folder, loader=None, whole=True):
    loader = loader or LOADERS[AutoConfig.from_pretrained(folder).model_type]
    model, report = loader.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    assert not (whole and any(report.values())), report
    return model.eval()


def batch_for(config):
    torch.manual_seed(1)
    if config.model_type == "resnet":
        side = 224 if config.num_labels == 1000 else 32
        return {"values": torch.randn(2, config.num_channels, side, side)}
    batch = {"tokens": torch.randint(config.vocab_size, (2, 16))}
    return batch | ({"segments": torch.randint(2, (2, 16))} if config.model_type == "albert" else {})


@torch.no_grad()
def outputs_of(model, batch):
    if "segments" not in batch:
        return {"logits": model(*batch.values()).logits}
    outputs = model(batch["tokens"], token_type_ids=batch["segments"])
    return {"logits": outputs.prediction_logits, "order": outputs.sop_logits}


def assert_agree(place, folder, model, ignored=()):
    batch = batch_for(model.config)
    ours = probe("logits", folder, **batch)
    for name, theirs in outputs_of(model, batch).items():
        if name not in ignored:
            print(name, "differ by at most", (ours[name] - theirs).abs().max().item())
            torch.testing.assert_close(ours[name], theirs, atol=1e-3, rtol=0)


def write_images(place):
    random = np.random.default_rng(0)
    for label, name in enumerate(["red", "green", "blue"]):
        (place.folder / "images" / name).mkdir(parents=True)
        for i in range(16):
            pixels = random.integers(100, size=(40, 48, 3), dtype=np.uint8)
            pixels[..., label] += 120
            Image.fromarray(pixels).save(place.folder / "images" / name / f"{i}.png")


def train_on_images(place, out, **model):
    tables = {
        "model": model,
        "data": {"train": ["images"], "holdout": 0.25},
        "training": {"units_per_round": 1, "batch": 8, "local_steps": 4},
        "goal": {"rounds": 3},
    }
    return place.run("train", place.write_campaign(tables), "--out", out)


@pytest.mark.parametrize(
    "name",
    [
        "distilbert/distilgpt2",
        "openai-community/gpt2",
        "microsoft/resnet-50",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "albert/albert-base-v2",
    ],
)
def test_a_published_model_gives_its_own_logits(place, name):
    folder = published(name)
    # The published ALBERT lacks its classifier of sentence order.
    assert_agree(place, folder, load(folder, whole=False), ignored=["order"])


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gpt2", {"dtype": torch.float16, "shard": "20KB"}),
        ("gpt2", {"tie_word_embeddings": False, "activation_function": "relu", "layer_norm_epsilon": 0.01}),
        ("llama", {"dtype": torch.bfloat16, "shard": "20KB"}),
        ("llama", {"dtype": torch.float64, "tie_word_embeddings": True, "attention_bias": True, "mlp_bias": True}),
        ("albert", {"hidden_act": "gelu"}),
        ("resnet", {}),
        ("resnet", {"layer_type": "basic", "num_channels": 1}),
    ],
)
def test_a_model_gives_its_own_logits_however_it_was_saved(place, family, options):
    save_tiny(place.folder / "base", family, place.text, **options)
    assert_agree(place, place.folder / "base", load(place.folder / "base"))


@pytest.mark.parametrize(
    ("model", "tokenizer"),
    [
        ({"family": "gpt2"}, "chars"),
        ({"family": "gpt2", "bias": True, "tied": False}, "bytes"),
        ({"family": "llama", "kv_heads": 1, "rope_factor": 4, "rope_context": 16}, "bpe"),
        ({"family": "albert"}, "bpe"),
    ],
)
def test_transformers_agrees_with_a_text_model_that_was_trained_here(place, model, tokenizer):
    data = {"tokenizer": tokenizer} | ({"vocabulary": 400} if tokenizer == "bpe" else {})
    place.run("train", place.campaign(model=model, data=data), "--out", "model")
    folder = place.folder / "model"
    theirs = load(folder)
    assert_agree(place, folder, theirs)
    words = AutoTokenizer.from_pretrained(folder)
    ids = words(place.text, add_special_tokens=False).input_ids
    assert ids == [int(word) for word in place.run("tokenize", "model", "--file", "text.txt").split()]
    assert words.decode(ids) == place.text
    assert ModelCard.load(folder / "README.md").data.library_name == "transformers"
    if model["family"] != "albert":
        assert theirs.generation_config.eos_token_id == words.eos_token_id
        written = theirs.generate(**words("The ", return_tensors="pt"), max_new_tokens=10, do_sample=False)
        ours = place.run("generate", "model", "--prompt", "The ", "--tokens", 10, "--temperature", 0)
        assert ours == words.decode(written[0], skip_special_tokens=True) + "\n"


def test_transformers_agrees_with_a_resnet_that_was_trained_here_and_prepares_its_images_alike(place):
    write_images(place)
    train_on_images(place, "model", family="resnet", width=8, blocks=[1, 1], image=32)
    folder = place.folder / "model"
    theirs = load(folder)
    assert_agree(place, folder, theirs)
    assert sorted(theirs.config.id2label.values()) == ["blue", "green", "red"]
    spec = place.provenance("model")["encoding"]["image"]
    pixels = AutoImageProcessor.from_pretrained(folder)(Image.new("RGB", (50, 70), (255, 0, 51))).pixel_values[0]
    assert pixels.shape == (3, 32, 32)
    expected = (np.array([1, 0, 0.2]) - spec["mean"]) / spec["deviation"]
    np.testing.assert_allclose(np.asarray(pixels)[:, 5, 5], expected, atol=1e-4)


def test_swav_exports_a_resnet_without_a_head_which_a_classifier_can_start_from(place):
    write_images(place)
    train_on_images(place, "base", family="resnet", task="swav", width=8, blocks=[1, 1], image=32, prototypes=4)
    base = load(place.folder / "base", transformers.AutoModel)
    train_on_images(place, "probe", **{"from": "base", "task": "classify", "freeze": ["resnet"]})
    torch.testing.assert_close(load(place.folder / "probe").resnet.state_dict(), base.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("family", "keys"),
    [
        ("gpt2", {}),
        ("llama", {"lora_targets": ["q_proj", "down_proj"], "new_head": True}),
        ("albert", {"new_head": True}),
    ],
)
def test_merged_adapters_are_the_base_with_the_peft_adapter(place, family, keys):
    save_tiny(place.folder / "base", family, place.text)
    for form in ("safetensors", "peft"):
        train_from(place, "base", form, form, lora_rank=4, lora_alpha=12, **keys)
    assert json.loads((place.folder / "peft/adapter_config.json").read_text())["base_model_name_or_path"] is None
    merged, base = load(place.folder / "safetensors"), load(place.folder / "base")
    batch = batch_for(base.config)
    before = outputs_of(base, batch)
    adapted = outputs_of(PeftModel.from_pretrained(base, place.folder / "peft"), batch)
    torch.testing.assert_close(adapted, outputs_of(merged, batch), atol=1e-3, rtol=0)
    assert (adapted["logits"] - before["logits"]).abs().max() > 0.05
    assert "holds a PEFT adapter" in place.refusal(2, "generate", "peft")
