"""The examples on real data, through a hub, at `low` and at `full` traffic."""

import csv
import json
import math
import statistics
import tomllib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.figures import Figure, Setting
from bench.probe import linear_probe, order_accuracy
from tools.processes import ROOT, Workspace, wait_for

Tables = dict[str, dict[str, Any]]

LONGEST_SECONDS = 1800
FOLDS = 5


@dataclass
class Run:
    """The hub's status before and after, and the folders of those two models."""

    first: dict[str, Any]
    last: dict[str, Any]
    untrained: Path
    trained: Path


def example(name: str, setting: Setting, **changes: dict[str, Any]) -> Tables:
    tables: Tables = tomllib.loads((ROOT / "examples" / f"{name}.toml").read_text())
    del tables["name"]
    tables |= {table: tables.get(table, {}) | keys for table, keys in changes.items()}
    tables["training"]["pace"] = "fixed"  # so that a figure does not depend on the machine's timing
    if "test" in tables["data"]:
        del tables["data"]["holdout"]
    if setting.tiny:
        tables["training"] |= {"local_steps": 2, "batch": 4}
        tables["goal"] = {"rounds": 2}
    # Only before and after, as the hub shares its cores with the volunteers here.
    return tables | {"policy": {"evaluate_every": 10_000_000}}


def through_hub(workspace: Workspace, tables: Tables, name: str) -> Run:
    assert tables["training"]["units_per_round"] == 4
    hub = workspace.hub(workspace.write_campaign(tables, f"{name}.toml"), folder=f"{name}-hub")
    first = wait_for(lambda: now if (now := hub.status())["loss"] else None, "a first loss", LONGEST_SECONDS)
    workspace.run("export", hub.link, "--out", f"{name}-untrained")
    for volunteer in [workspace.join(hub.link, f"volunteer-{i}", "--hub-only") for i in range(2)]:
        volunteer.finish(LONGEST_SECONDS)
    # On a busy machine the last evaluation comes after the end.
    wait_for(lambda: (now := hub.status())["evaluated_round"] == now["round"], "the last loss", LONGEST_SECONDS)
    last = hub.status()
    assert last["round"] == last["goal_rounds"]
    workspace.run("export", hub.link, "--out", name)
    hub.process.stop()
    return Run(first, last, workspace.folder / f"{name}-untrained", workspace.folder / name)


def low_and_full(workspace: Workspace, tables: Tables, name: str = "") -> list[Run]:
    return [
        through_hub(workspace, tables | {"training": tables["training"] | {"traffic": traffic}}, name + traffic)
        for traffic in ("low", "full")
    ]


def compared(
    measure: str, values: Iterable[float], first: str = "untrained", lean: str = "low", **target: float
) -> list[Figure]:
    start, low, full = values
    kept = (low - start) / (full - start) if full != start else 0
    return [
        Figure(f"{measure}, {first}", start),
        Figure(f"{measure} at `full`", full),
        Figure(f"{measure} at `{lean}`", low, **target),
        Figure(f"share of the gain at `full` that `{lean}` keeps", kept, at_least=0.9),
    ]


def mnist(workspace: Workspace, setting: Setting) -> list[Figure]:
    train, test = (str(setting.data / f"mnist/{part}-images-idx3-ubyte.gz") for part in ("train", "t10k"))
    data = {"train": [test], "holdout": 0.01} if setting.tiny else {"train": [train], "test": [test]}
    low, full = low_and_full(workspace, example("graph", setting, data=data))
    percents = (100 * status["accuracy"] for status in (low.first, low.last, full.last))
    return compared("test accuracy in %", percents, at_least=99.0)


def wdbc(workspace: Workspace, setting: Setting) -> list[Figure]:
    rows = (setting.data / "tables/wdbc.data").read_text().splitlines(keepends=True)
    folds = []
    for fold in range(1 if setting.tiny else FOLDS):
        (workspace.folder / "train.csv").write_text("".join(row for i, row in enumerate(rows) if i % FOLDS != fold))
        (workspace.folder / "test.csv").write_text("".join(rows[fold::FOLDS]))
        tables = example("mlp", setting, data={"train": ["train.csv"], "test": ["test.csv"]})
        low, full = low_and_full(workspace, tables, f"fold-{fold}-")
        folds.append([100 * status["accuracy"] for status in (low.first, low.last, full.last)])
    return compared("mean accuracy in %", map(statistics.mean, zip(*folds, strict=True)), at_least=95)


def loss_without_context(chances: list[float]) -> float:
    """A fifth of the chosen tokens are shown, half of them as they are and half as any token."""
    loss = -0.8 * sum(p * math.log(p) for p in chances)
    for shown, usual in enumerate(chances):
        for i, p in enumerate(chances):
            joint = p * ((i == shown) + 1 / len(chances)) / 2
            loss -= 0.2 * joint * math.log(joint / ((usual + 1 / len(chances)) / 2))
    return loss


def albert(workspace: Workspace, setting: Setting) -> list[Figure]:
    folder = setting.data / "text/bengali"
    low, full = low_and_full(workspace, example("albert", setting, data={"train": [str(folder)]}))
    counts: Counter[str] = Counter()
    for path in folder.iterdir():
        counts.update(workspace.run("tokenize", low.trained, "--file", path).split())
    chances = [count / counts.total() for count in counts.values()]
    entropy = -sum(p * math.log(p) for p in chances)
    # The gain is counted from the best that can be done without context, which is far better than no training.
    start = loss_without_context(chances) / entropy
    shares = [run.last["loss"] / entropy for run in (low, full)]
    ids = workspace.run("tokenize", low.trained, "--file", sorted(folder.iterdir())[-1]).split()
    return [
        Figure("unigram entropy", entropy),
        *compared("masked loss over that", [start, *shares], first="without context", at_most=0.8),
        Figure("sentence order at `low`, held out, in %", order_accuracy(low.trained, [*map(int, ids[-13_000:])])),
    ]


def swav(workspace: Workspace, setting: Setting) -> list[Figure]:
    train, test = setting.data / "cifar10/train_4000.bin", setting.data / "cifar10/test_1000.bin"
    train = test if setting.tiny else train
    low, full = low_and_full(workspace, example("swav", setting, data={"train": [str(train)]}))
    # An untrained model's batch norms know nothing of the data, so it is also tried with their statistics measured.
    start = max(linear_probe(low.untrained, train, test, calibrate) for calibrate in (False, True))
    trained = [linear_probe(run.trained, train, test, calibrate=False) for run in (low, full)]
    return [
        *compared("probe's accuracy in %", [start, *trained]),
        Figure("points that `low` gains", trained[0] - start, at_least=5),
    ]


def chess(workspace: Workspace, setting: Setting) -> Tables:
    """distilgpt2 with LoRA learns to reply to an opening's name with its moves."""
    lines = []
    for path in sorted((setting.data / "text/chess").glob("*.tsv")):
        for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines(), delimiter="\t"):
            messages = [{"role": "user", "content": row["name"]}, {"role": "assistant", "content": row["pgn"]}]
            lines.append(json.dumps({"messages": messages}) + "\n")
    (workspace.folder / "openings.jsonl").write_text("".join(lines[:60] if setting.tiny else lines))
    base = "distilbert/distilgpt2"
    if setting.tiny:
        base = "base"
        tables = example("llama", setting, model={"layers": 1}, data={"train": [str(setting.text)], "vocabulary": 400})
        workspace.run("train", workspace.write_campaign(tables), "--out", base)
    tables = example("chat", setting, model={"from": base, "context": 128}, data={"train": ["openings.jsonl"]})
    tables["goal"] = tables["goal"] if setting.tiny else {"rounds": 4}
    return tables


def lora(workspace: Workspace, setting: Setting) -> list[Figure]:
    low, full = low_and_full(workspace, chess(workspace, setting))
    start, *losses = (status["loss"] for status in (low.first, low.last, full.last))
    return [
        *compared("held-out loss", [start, *losses]),
        Figure("loss at `low` over the untrained one", losses[0] / start, at_most=0.5),
    ]
