"""Graphs written in campaign.toml, against the same models in plain PyTorch."""

import pytest
import torch
from engine_probe import distance, probe
from safetensors.torch import load_file
from samples import write_cifar
from torch.nn import functional


def layer(kind, name=None, **keys):
    return {"kind": kind, **({"name": name} if name else {}), **keys}


def trained(place, model, data):
    tables = {"model": {"family": "graph", **model}, "data": data}
    tables |= {"training": {"units_per_round": 1, "batch": 8, "local_steps": 3}, "goal": {"rounds": 1}}
    place.run("train", place.write_campaign(tables), "--out", "model")
    weights = load_file(place.folder / "model/model.safetensors")
    return {name: each.requires_grad_("running" not in name) for name, each in weights.items()}


def pair(weights, name):
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def assert_same_gradients(place, weights, loss, **batch):
    ours = probe("gradient", place.folder / "model", **batch)
    loss.backward()
    assert ours.keys() == weights.keys()
    largest = max(each.grad.norm() for each in weights.values() if each.requires_grad)
    for name, each in weights.items():
        assert not each.requires_grad or (ours[name] - each.grad).norm() < 1e-4 * each.grad.norm() + 1e-6 * largest, (
            name
        )
    return ours


def test_a_convolutional_network(place):
    write_cifar(place.folder / "images.bin", 60)
    layers = [
        layer("convolution", "stem", width=6, kernel=5, stride=2),
        layer("batch_norm", "norm"),
        layer("silu", "x"),
        layer("max_pool", "most"),
        layer("average_pool", "mean", inputs="x"),
        layer("concatenate", inputs=["most", "mean"]),
        layer("global_pool"),
        layer("linear", "head"),
    ]
    weights = trained(place, {"input": "images", "layer": layers}, {"train": "images.bin"})
    images, labels = torch.randn(5, 3, 32, 32, generator=torch.manual_seed(0)), torch.tensor([0, 1, 2, 1, 0])
    statistics = [weights[f"norm.running_{part}"].clone() for part in ("mean", "var")]

    def logits(training):
        x = functional.conv2d(images, *pair(weights, "stem"), stride=2, padding=2)
        x = functional.silu(functional.batch_norm(x, *statistics, *pair(weights, "norm"), training))
        x = torch.cat([functional.max_pool2d(x, 2), functional.avg_pool2d(x, 2)], 1)
        return functional.linear(x.mean((2, 3)), *pair(weights, "head"))

    assert distance(probe("logits", place.folder / "model", values=images)["logits"], logits(False)) < 1e-5
    loss = functional.cross_entropy(logits(True), labels)
    ours = assert_same_gradients(place, weights, loss, values=images, labels=labels)
    assert distance(ours["norm.running_var"], statistics[1] - weights["norm.running_var"]) < 1e-4


def test_an_lstm_under_attention_with_a_loss_on_some_tokens(place):
    layers = [
        layer("embedding", "words", width=8, deviation=1),
        layer("lstm", "memory"),
        layer("attention", "look", heads=2, kv_heads=1),
        layer("add", inputs=["memory", "look"]),
        layer("repeat", first="memory", times=2),
        layer("linear", "head", tie="words"),
    ]
    weights = trained(place, {"context": 9, "layer": layers}, {"train": "text.txt"})
    tokens, targets = torch.randint(50, (2, 3, 9), generator=torch.manual_seed(0))
    targets[:, :4] = -1
    x = weights["words.weight"][tokens]
    for run in range(2):
        output = cell = torch.zeros(3, 8)
        outputs = []
        for gates in functional.linear(x, *pair(weights, f"memory.{run}")).unbind(1):
            i, f, g, o = (gates + output @ weights[f"memory.{run}.recurrent.weight"].T).chunk(4, 1)
            cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
            outputs.append(output := o.sigmoid() * cell.tanh())
        x = torch.stack(outputs, 1)
        q, k, v = (
            functional.linear(x, *pair(weights, f"look.{run}.{part}")).unflatten(2, (-1, 4)).transpose(1, 2)
            for part in ("query", "key", "value")
        )
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        x = x + functional.linear(mixed.transpose(1, 2).flatten(2), *pair(weights, f"look.{run}.output"))
    logits = functional.linear(x, weights["words.weight"], weights["head.bias"])
    assert distance(probe("logits", place.folder / "model", tokens=tokens)["logits"], logits) < 1e-5
    assert distance(probe("cached", place.folder / "model", tokens=tokens)["logits"], logits[0, 1:]) < 1e-5
    loss = functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=-1)
    assert_same_gradients(place, weights, loss, tokens=tokens, targets=targets)


def test_swav_with_its_papers_sinkhorn(place):
    write_cifar(place.folder / "images.bin", 60)
    model = {"input": "images", "task": "swav", "projection": 6, "prototypes": 5}
    layers = [layer("flatten"), layer("linear", "body", width=12)]
    weights = trained(place, model | {"layer": layers}, {"train": "images.bin"})
    views = torch.randn(7, 2, 3, 32, 32, generator=torch.manual_seed(0))
    x = functional.linear(views.view(14, -1), *pair(weights, "body")) @ weights["swav.hidden.weight"].T
    x = functional.batch_norm(x, None, None, *pair(weights, "swav.norm"), training=True).relu()
    x = functional.normalize(functional.linear(x, *pair(weights, "swav.projection")))
    scores = (x @ functional.normalize(weights["swav.prototypes.weight"]).T).view(7, 2, 5).unbind(1)
    loss = 0
    for one, other in (scores, reversed(scores)):
        codes = (one.detach() / 0.05).exp().T
        for _ in range(3):
            codes = codes / codes.sum(1, keepdim=True) / 5
            codes = codes / codes.sum(0, keepdim=True) / 7
        loss += functional.cross_entropy(other / 0.1, 7 * codes.T) / 2
    assert_same_gradients(place, weights, loss, values=views)


@pytest.mark.parametrize(
    "model", [{"family": "gpt2"}, {"family": "llama", "kv_heads": 1, "rope_factor": 8, "rope_context": 8}]
)
def test_the_cache_of_keys_and_values_changes_no_logit(place, model):
    place.run("train", place.campaign(model=model), "--out", "model")
    tokens = torch.randint(50, (1, 16), generator=torch.manual_seed(0))
    whole, cached = (probe(mode, place.folder / "model", tokens=tokens)["logits"] for mode in ("logits", "cached"))
    assert distance(cached, whole[0, 1:]) < 1e-5


def mixture(weights, gist, grid, top, expert):
    """Its output by every expert's, and its balancing loss."""
    sides = (gist @ weights["mix.weight"].T).split(grid, -1)
    scores = (sides[0].unsqueeze(-1) + sides[1].unsqueeze(-2)).flatten(-2)
    best, chosen = scores.topk(top)
    shares = torch.zeros_like(scores).scatter(-1, chosen, best.softmax(-1))
    outputs = [expert(f"mix.experts.{number}") for number in range(scores.shape[-1])]
    widened = shares.view(*gist.shape[:-1], *[1] * (outputs[0].dim() - gist.dim() + 1), -1)
    used = chosen.flatten().bincount(minlength=len(outputs)) / chosen.numel()
    balance = len(outputs) * (used * scores.softmax(-1).flatten(0, -2).mean(0)).sum()
    return (torch.stack(outputs, -1) * widened).sum(-1), balance


@pytest.mark.parametrize("kind", ["linear", "attention"])
def test_experts_for_tokens_or_whole_sequences_with_their_balancing_loss(place, kind):
    layers = [
        layer("embedding", "words", width=8, deviation=1),
        layer(kind, "own", **({"heads": 1} if kind == "attention" else {})),
        layer("add", inputs=["words", "own"]),
        layer("experts", "mix", first="own", grid=[2, 3], top=3, balance=0.5),
        layer("linear", "head"),
    ]
    weights = trained(place, {"context": 9, "layer": layers}, {"train": "text.txt"})
    tokens, targets = torch.randint(50, (2, 5, 9), generator=torch.manual_seed(0))
    x = weights["words.weight"][tokens]

    def expert(name):
        if kind == "linear":
            return x + functional.linear(x, *pair(weights, f"{name}.own"))
        parts = (functional.linear(x, *pair(weights, f"{name}.own.{part}")) for part in ("query", "key", "value"))
        mixed = functional.scaled_dot_product_attention(*parts, is_causal=True)
        return x + functional.linear(mixed, *pair(weights, f"{name}.own.output"))

    mixed, balance = mixture(weights, x if kind == "linear" else x[:, 0], [2, 3], 3, expert)
    logits = functional.linear(mixed, *pair(weights, "head"))
    assert distance(probe("logits", place.folder / "model", tokens=tokens)["logits"], logits) < 1e-5
    assert distance(probe("cached", place.folder / "model", tokens=tokens)["logits"], logits[0, 1:]) < 1e-5
    loss = functional.cross_entropy(logits.flatten(0, 1), targets.flatten()) + 0.5 * balance
    assert_same_gradients(place, weights, loss, tokens=tokens, targets=targets)


def test_convolutional_experts(place):
    write_cifar(place.folder / "images.bin", 60)
    layers = [
        layer("convolution", "own", width=5, stride=2),
        layer("experts", "mix", first="own", grid=[2, 2], balance=0),
        layer("flatten"),
        layer("linear", "head"),
    ]
    weights = trained(place, {"input": "images", "layer": layers}, {"train": "images.bin"})
    images, labels = torch.randn(5, 3, 32, 32, generator=torch.manual_seed(0)), torch.tensor([0, 1, 2, 1, 0])

    def expert(name):
        return functional.conv2d(images, *pair(weights, f"{name}.own"), stride=2, padding=1)

    mixed, _ = mixture(weights, images.mean((2, 3)), [2, 2], 2, expert)
    loss = functional.cross_entropy(functional.linear(mixed.flatten(1), *pair(weights, "head")), labels)
    assert_same_gradients(place, weights, loss, values=images, labels=labels)
