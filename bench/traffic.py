"""Loss against bytes on the socket, for presets, codecs and optimizers. docs/benchmarks.md has the method."""

import re
from functools import partial
from typing import Any

from bench.figures import Figure, Setting
from bench.learning import chess, compared, example, through_hub
from bench.reference import LONGEST_SECONDS, Tables, counted_bytes, one_time_exchanges, reference
from bench.seeded import Experiment, Measures
from tools.processes import Hub, Workspace
from tools.relay import Relay

Keys = dict[str, Any]

ROUND_SECONDS = 300
BOTH_WAYS = {"download_bits": 1, "upload_keep": 1200}
SYNC = {"rule": "sync"}

# Keys that are left out have the defaults that an owner would get.
RECIPES: dict[str, Keys] = {
    "local-dense32": {"traffic": "full"},
    "local-dense16": {"traffic": "full", "upload": "dense16", "download": "dense16"},
    "local-dense8": {"traffic": "full", "upload": "dense8", "download": "dense8"},
    "local-ternary": {},
    "local-subset": {"traffic": "minimal"},
    "local-subset-both": {"traffic": "minimal", **BOTH_WAYS},
    "local-adamw": {"optimizer": "adamw"},
    "sync-ternary": SYNC,
    "sync-adamw": {**SYNC, "optimizer": "adamw"},
    "sync-lamb": {**SYNC, "optimizer": "lamb"},
    "sync-sgd": {**SYNC, "traffic": "full", "optimizer": "sgd"},
    "sync-dgc": {"upload": "dgc", **SYNC},
    "sync-demo": {"upload": "demo", **SYNC},
    "sync-powersgd": {"upload": "powersgd", **SYNC},
}


def through_relay(workspace: Workspace, tables: Tables, volunteers: int) -> tuple[Hub, Relay]:
    # A hub will not let strangers use a codec with memory unless it is told that nothing is audited.
    trust = {"trust": {"audit_rate": 0}} if tables["training"].get("upload") in ("dgc", "demo", "powersgd") else {}
    hub = workspace.hub(workspace.write_campaign(tables | trust))
    with Relay(hub) as relay:
        for volunteer in [workspace.join(relay.link, f"volunteer-{i}") for i in range(volunteers)]:
            volunteer.finish(LONGEST_SECONDS)
    return hub, relay


def counted(workspace: Workspace, _: Setting, tables: Tables) -> Measures:
    hub, relay = through_relay(workspace, tables, 4)
    status = hub.status()
    up, down, once = counted_bytes(hub, relay)
    dense = status["traffic"]["dense"]
    measures = {"loss": status["loss"], "up": dense / up, "down": dense / down, "once": once / 4e6}
    return measures | ({"accuracy": 100 * status["accuracy"]} if status["accuracy"] else {})


def recipe(setting: Setting, name: str) -> Experiment:
    tables = reference(setting, training=RECIPES[name], policy={"evaluate_every": 0})
    if not setting.tiny:
        del tables["training"]["local_steps"]
    return Experiment(name, tables, counted)


def measured(name: str, targets: tuple[float | None, ...], _: Workspace, setting: Setting) -> list[Figure]:
    means = recipe(setting, name).run(setting)
    return [
        Figure("loss", means["loss"], at_most=targets[0]),
        Figure("traffic ratio, up", means["up"], at_least=targets[1]),
        Figure("traffic ratio, down", means["down"], at_least=targets[2]),
        Figure("beside that, one-time checkpoint and data for each, MB", means["once"]),
        means.count(),
    ]


def medium_campaign(setting: Setting, **training: Any) -> Tables:
    model = {"layers": 1, "width": 32} if setting.tiny else {"preset": "medium"}
    tokenizer = "chars" if setting.tiny else str(setting.data / "gpt2")
    return {
        "model": {"family": "gpt2", **model},
        "data": {"train": [str(setting.text)], "holdout": 0, "tokenizer": tokenizer},
        "training": {"traffic": "minimal", "batch": 1, **training},
        "goal": {"rounds": 1},
        "policy": {"evaluate_every": 0},
    }


def medium_codec(workspace: Workspace, setting: Setting) -> Keys:
    """What `check` derives for GPT-2 medium from the budgets."""
    tables = medium_campaign(setting, round_seconds=ROUND_SECONDS, uplink="0.2 Mbit/s", downlink="2 Mbit/s")
    said = workspace.run("check", workspace.write_campaign(tables, "budgets.toml"))
    return {key: int(value) for key, value in re.findall(r"(\w+load_(?:keep|bits)) = (\d+)", said)}


def medium(workspace: Workspace, setting: Setting) -> list[Figure]:
    codec = medium_codec(workspace, setting)
    tables = medium_campaign(setting, pace="fixed", units_per_round=1, local_steps=2, **codec)
    hub, relay = through_relay(workspace, tables, 1)
    up, down, once = counted_bytes(hub, relay)
    # Here the requests for a checkpoint's thousand pieces would otherwise count as if every round made them.
    asking = sum(each.up for each in one_time_exchanges(hub, relay))
    return [
        *(Figure(f"derived `{key}`", value) for key, value in codec.items()),
        Figure("Mbit/s up, from one round's bytes", 8 * (up - asking) / ROUND_SECONDS / 1e6, at_most=0.2),
        Figure("Mbit/s down", 8 * down / ROUND_SECONDS / 1e6, at_most=2),
        Figure("beside that, one-time checkpoint and data, MB", once / 1e6),
        Figure("and the requests for those, MB", asking / 1e6),
    ]


def tuned(workspace: Workspace, _: Setting, tables: Tables) -> Measures:
    run = through_hub(workspace, tables, "tuned")
    return {"start": run.first["loss"], "loss": run.last["loss"]}


def fine_tuning(workspace: Workspace, setting: Setting) -> list[Figure]:
    tables = chess(workspace, setting)
    tables["data"]["train"] = [str(workspace.folder / name) for name in tables["data"]["train"]]
    tables["model"] = {key: value for key, value in tables["model"].items() if not key.startswith("lora_")}
    del tables["training"]["learning_rate"]
    sides = {"minimal": {"traffic": "minimal", **medium_codec(workspace, setting)}, "full": {"traffic": "full"}}
    if setting.tiny:
        tables["model"]["from"] = str(workspace.folder / tables["model"]["from"])
    lean, dense = (
        Experiment(
            f"chess-{name}", tables | {"training": tables["training"] | {"optimizer": "adamw"} | keys}, tuned
        ).run(setting)
        for name, keys in sides.items()
    )
    return [*compared("held-out loss", [lean["start"], lean["loss"], dense["loss"]], lean="minimal"), lean.count()]


def alone(workspace: Workspace, _: Setting, tables: Tables) -> Measures:
    """At the fixed pace, `train` ends with the weights that a hub would, and spares sending them."""
    workspace.start("train", workspace.write_campaign(tables), "--out", "model", "--threads", 1).finish(LONGEST_SECONDS)
    last = workspace.provenance("model")["curve"][-1]
    return {"loss": last["loss"], "accuracy": 100 * last["accuracy"]}


def dgc_mnist(_: Workspace, setting: Setting) -> list[Figure]:
    train, test = (str(setting.data / f"mnist/{part}-images-idx3-ubyte.gz") for part in ("train", "t10k"))
    data = {"train": [test], "holdout": 0.01} if setting.tiny else {"train": [train], "test": [test]}
    tables = example("graph", setting, data=data)
    tables["model"] = {"family": "graph", "input": "images", "task": "classify", "layer": LENET}
    tables["training"] = {"rule": "sync", "pace": "fixed", "units_per_round": 4, "batch": 32, "optimizer": "sgd"}
    tables["training"]["learning_rate"] = 0.05
    dense, sparse = (
        Experiment(f"mnist-{name}", tables | {"training": tables["training"] | keys}, method).run(setting)
        for name, keys, method in (("dense", {"traffic": "full"}, alone), ("dgc", {"upload": "dgc"}, counted))
    )
    return [
        Figure("test accuracy in %, dense", dense["accuracy"]),
        Figure("with DGC", sparse["accuracy"]),
        Figure("points lost", dense["accuracy"] - sparse["accuracy"], at_most=0.2),
        Figure("traffic ratio, up", sparse["up"], at_least=270),
        Figure("traffic ratio, down", sparse["down"]),
        sparse.count(),
    ]


# Of 1.6 million parameters. With far fewer, a contribution's signed record would outweigh its values.
LENET = [
    *({"kind": "convolution", "width": 16, "kernel": 5}, {"kind": "max_pool"}, {"kind": "relu"}),
    *({"kind": "convolution", "width": 32, "kernel": 5}, {"kind": "max_pool"}, {"kind": "relu"}),
    *({"kind": "flatten"}, {"kind": "linear", "width": 1024}, {"kind": "relu"}, {"kind": "linear"}),
]
TARGETS = {"local-subset": (1.75, 10_000, 1000), "local-subset-both": (1.82, 10_000, 10_000)}

ROWS = {
    **{name: partial(measured, name, TARGETS.get(name, (None, None, None))) for name in RECIPES},
    "medium": medium,
    "fine-tuning": fine_tuning,
    "dgc-mnist": dgc_mnist,
}
