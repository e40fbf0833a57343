"""Small experts for a tree, for tests."""

import random

from tools.processes import Hub, Workspace


def sums(seed: int, count: int = 4000) -> str:
    return " ".join(f"{n}+{n}={2 * n}" for n in random.Random(seed).choices(range(99), k=count))


def train_expert(workspace: Workspace, text: str, steps: int, out: str, context: int = 16) -> str:
    """On the model in `base`."""
    tables: dict[str, dict[str, object]] = {
        "model": {"from": "base", "context": context, "lora_rank": 4},
        "data": {"train": [text], "holdout": 0},
        "training": {"units_per_round": 1, "batch": 4, "local_steps": steps, "traffic": "full", "outer_rate": 1},
        "goal": {"rounds": 1},
    }
    options = ("--out", out, "--format", "peft", "--threads", 2)
    workspace.start("train", workspace.write_campaign(tables, "expert.toml"), *options).finish(1200)
    return out


def plant(workspace: Workspace, hub: Hub, *general: str) -> None:
    """Ends the campaign, saves its model in `base`, and plants a tree on it."""
    workspace.run("end", hub.link)
    hub.process.await_output("finished after", 600)
    workspace.run("export", hub.link, "--out", "base")
    workspace.run("expert", "plant", hub.link, "--data", *general)
