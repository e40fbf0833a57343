"""What exported models have learnt, measured by transformers and PyTorch alone."""

import json
from pathlib import Path
from typing import Any

import torch
from transformers import AlbertForPreTraining, AutoTokenizer, ResNetModel

RECORD_BYTES = 1 + 3 * 32 * 32
DECAY = 1e-3


def order_accuracy(folder: Path, ids: list[int]) -> float:
    """The percentage of pairs of passages, every other one swapped, whose order an ALBERT tells."""
    model, tokenizer = AlbertForPreTraining.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    length = model.config.max_position_embeddings - 3
    tokens, segments = [], []
    for i in range(len(ids) // length):
        window = ids[i * length : (i + 1) * length]
        a, b = (window[: length // 2], window[length // 2 :])[:: -1 if i % 2 else 1]
        tokens.append([tokenizer.cls_token_id, *a, tokenizer.sep_token_id, *b, tokenizer.sep_token_id])
        segments.append([0] * (len(a) + 2) + [1] * (len(b) + 1))
    with torch.no_grad():
        logits = model(torch.tensor(tokens), token_type_ids=torch.tensor(segments)).sop_logits
    return float(100 * (logits.argmax(1) == torch.arange(len(tokens)) % 2).float().mean())


def read_cifar(path: Path, folder: Path) -> tuple[Any, Any]:
    records = torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.uint8).view(-1, RECORD_BYTES)
    settings = json.loads((folder / "preprocessor_config.json").read_text())
    mean, deviation = (torch.tensor(settings[key]).view(3, 1, 1) for key in ("image_mean", "image_std"))
    return (records[:, 1:].view(-1, 3, 32, 32) / 255 - mean) / deviation, records[:, 0].long()


def linear_probe(folder: Path, train: Path, test: Path, calibrate: bool) -> float:
    """The test accuracy in percent of a logistic regression on the model's standardised features."""
    model = ResNetModel.from_pretrained(folder)
    (images, labels), (test_images, test_labels) = read_cifar(train, folder), read_cifar(test, folder)
    with torch.no_grad():
        for batch in images.split(64) if calibrate else ():
            model.train()(batch)
        known, new = (model.eval()(each).pooler_output.flatten(1) for each in (images, test_images))
    known, new = ((each - known.mean(0)) / (known.std(0) + 1e-6) for each in (known, new))
    linear = torch.nn.Linear(known.shape[1], 10)
    for parameter in linear.parameters():
        torch.nn.init.zeros_(parameter)
    optimizer = torch.optim.LBFGS(linear.parameters(), max_iter=300, line_search_fn="strong_wolfe")

    def loss() -> Any:
        optimizer.zero_grad()
        value = torch.nn.functional.cross_entropy(linear(known), labels) + DECAY * linear.weight.square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    return float(100 * (linear(new).argmax(1) == test_labels).float().mean())
