"""A tree of experts. docs/benchmarks.md has the method."""

import csv
import json
import re
from typing import Any

from bench.figures import Figure, Setting
from bench.reference import Tables
from tools.hosts import start_probe
from tools.niches import plant, sums, train_expert
from tools.processes import Hub, Workspace

BASE = "distilbert/distilgpt2"
STRETCH = 4000  # characters. Whole stretches are dealt out to training, the hub and the test.
LONGEST_SECONDS = 1200


def niche_texts(setting: Setting) -> dict[str, str]:
    if setting.tiny:
        return {"prose": setting.text.read_text(), "sums": sums(0, 9000)}
    folder = setting.data / "text"
    with (setting.data / "tables/HIV.csv").open() as table:
        molecules = [row["smiles"] for row in csv.DictReader(table)]
    return {
        "shakespeare": setting.text.read_text(),
        "wikitext": (folder / "wikitext2-valid.txt").read_text(),
        "chess": "".join(path.read_text() for path in sorted(folder.glob("chess/*.tsv"))),
        "smiles": "\n".join(molecules),
        "bengali": "".join(path.read_text() for path in sorted(folder.glob("bengali/*.md"))),
    }


def deal(workspace: Workspace, name: str, text: str) -> None:
    stretches = [text[at : at + STRETCH] for at in range(0, len(text), STRETCH)]
    parts = {
        "train": [each for i, each in enumerate(stretches) if i % 10 > 1],
        "held": stretches[::10],
        "test": stretches[1::10],
    }
    parts["sample"] = [each[:300] for each in parts["test"][:12]]
    for part, own in parts.items():
        (workspace.folder / f"{name}.{part}.txt").write_text("".join(own))


def start_tree(workspace: Workspace, setting: Setting, names: list[str]) -> Hub:
    general = [f"{name}.train.txt" for name in names]
    tables: Tables = {
        "model": {"layers": 1, "width": 32} if setting.tiny else {"from": BASE, "context": 128},
        "data": {"train": general, "holdout": 0} | ({"tokenizer": "bytes"} if setting.tiny else {}),
        "goal": {"rounds": 1},
    }
    hub = Hub(workspace.start("hub", workspace.write_campaign(tables), "--listen", "127.0.0.1:0", "--threads", 2), 600)
    plant(workspace, hub, *general)
    return hub


def offer(workspace: Workspace, hub: Hub, name: str, steps: int) -> bool:
    """Whether the hub takes an expert that has trained for so long."""
    out = train_expert(workspace, f"{name}.train.txt", steps, f"{name}-{steps}", context=64)
    texts = ("--data", f"{name}.train.txt", "--held-out", f"{name}.held.txt")
    adding = workspace.start("expert", "add", hub.link, out, "--niche", name, *texts, home=name)
    if adding.wait(LONGEST_SECONDS) and "is not better" not in adding.output:
        raise RuntimeError(adding.output)
    return adding.wait() == 0


def scores(workspace: Workspace, hub: Hub, names: list[str]) -> list[dict[str, Any]]:
    probe = start_probe(
        workspace, "tree-probe", "score", hub.link, *(f"{name}.sample.txt" for name in names), home="user"
    )
    return [json.loads(line) for line in probe.finish(LONGEST_SECONDS).splitlines() if line.startswith("{")]


def tree(workspace: Workspace, setting: Setting) -> list[Figure]:
    texts = niche_texts(setting)
    names = list(texts)
    for name, text in texts.items():
        deal(workspace, name, text)
    hub = start_tree(workspace, setting, names)
    figures = [
        Figure("experts that were taken", sum(offer(workspace, hub, name, 20) for name in names), at_least=len(names))
    ]
    before = scores(workspace, hub, names)
    for name, score in zip(names, before, strict=True):
        routes = workspace.run("expert", "route", hub.link, "--data", f"{name}.test.txt")
        right = [0, *re.findall(rf"([\d.]+)%  base > {name} ", routes)][-1]
        figures += [
            Figure(f"{name}: percent of test passages that reach it", float(right), at_least=95),
            Figure(f"{name}: test loss", score["loss"], at_most=round(score["base"], 3)),
        ]
    refused, swapped = not offer(workspace, hub, names[0], 3), offer(workspace, hub, names[0], 60)
    after = scores(workspace, hub, names)
    same = [old["logits"] == new["logits"] for old, new in zip(before, after, strict=True)]
    return [
        *figures,
        Figure("a worse offer is refused", refused, at_least=1),
        Figure("a better one is swapped in, and changes its niche's logits", swapped and not same[0], at_least=1),
        Figure("the others' have the same bits", all(same[1:]), at_least=1),
    ]


def routing(workspace: Workspace, setting: Setting) -> list[Figure]:
    def timed(width: int, depth: int) -> dict[str, float]:
        shape = (f"tree-{width}-{depth}", width, depth)
        root = start_probe(workspace, "tree-probe", "grow", *shape, home="user").finish(600).strip()
        runs = [
            json.loads(start_probe(workspace, "tree-probe", "time", *shape, root, home="user").finish())
            for _ in range(3)
        ]
        best: dict[str, float] = min(runs, key=lambda run: run["seconds"])
        return best

    few = timed(*((2, 1) if setting.tiny else (10, 2)))
    figures = [
        Figure("microseconds for a route among 110 experts", 1e6 * few["seconds"]),
        Figure("its process's MB", few["memory"] / 1e6),
    ]
    # The target is for a tree of the same width. A wider one shows what that costs.
    for width, depth, most in [(3, 2, None)] if setting.tiny else [(10, 4, 3), (22, 3, None)]:
        many = timed(width, depth)
        count = sum(width**level for level in range(1, depth + 1))
        figures += [
            Figure(
                f"among {count:,}, {width} to a parent: times as long", many["seconds"] / few["seconds"], at_most=most
            ),
            Figure("its process's MB", many["memory"] / 1e6, at_most=round(1.2 * few["memory"] / 1e6)),
            Figure("percent that reach their leaf", 100 * many["right"]),
        ]
    return figures
