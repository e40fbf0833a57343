"""Other frameworks, a model of one's own, and local data. docs/benchmarks.md has the method."""

import json
import re
import statistics
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from bench.figures import Figure, Setting
from bench.learning import FOLDS, LONGEST_SECONDS, Tables
from bench.side_by_side import PEERS_FOLDER, peers_python
from tools.engines import FRAMEWORKS, join_with, start_program
from tools.ledger import contributions_in, only_slice, round_details
from tools.members import Consortium, contribution_traces, count_found, row_traces
from tools.processes import ROOT, Workspace, wait_for
from tools.services import free_ports

ENGINES = ("libtorch", *FRAMEWORKS)
DIGITS = [
    *({"kind": "convolution", "width": 8, "kernel": 5}, {"kind": "relu"}, {"kind": "max_pool"}),
    *({"kind": "convolution", "width": 16, "kernel": 5}, {"kind": "relu"}, {"kind": "max_pool"}),
    *({"kind": "flatten"}, {"kind": "linear", "width": 64}, {"kind": "relu"}, {"kind": "linear"}),
]


def digits(setting: Setting, rounds: int, **training: object) -> Tables:
    train, test = (str(setting.data / f"mnist/{part}-images-idx3-ubyte.gz") for part in ("train", "t10k"))
    return {
        "model": {"family": "graph", "input": "images", "task": "classify", "layer": DIGITS},
        "data": {"train": [test], "holdout": 0.01} if setting.tiny else {"train": [train], "test": [test]},
        "training": {"pace": "fixed", "batch": 32, "learning_rate": 0.001, "precision": "float32"} | training,
        "goal": {"rounds": rounds},
        "policy": {"evaluate_every": 0},
    }


def gradient_of(workspace: Workspace, setting: Setting, engine: str) -> Any:
    tables = digits(setting, 1, rule="sync", units_per_round=1, traffic="full") | {"trust": {"audit_rate": 0}}
    hub = workspace.hub(workspace.write_campaign(tables), "--no-engine", folder=f"{engine}-hub")
    volunteer = join_with(workspace, engine, hub.link, "--no-releases")
    (details,) = wait_for(lambda: round_details(hub), "the unit", LONGEST_SECONDS)
    gradient = np.frombuffer(only_slice(hub, contributions_in(details)[0]), np.float32)
    volunteer.stop()
    hub.process.stop()
    return gradient


def mnist(workspace: Workspace, setting: Setting) -> list[Figure]:
    tables = digits(setting, 4 if setting.tiny else 28, local_steps=2 if setting.tiny else 50)
    workspace.start("train", workspace.write_campaign(tables), "--out", "alone", "--threads", 1).finish(LONGEST_SECONDS)
    alone = 100 * workspace.provenance("alone")["curve"][-1]["accuracy"]
    hub = workspace.hub("campaign.toml")
    # So that the quickest to start does not take it all.
    workspace.run("pause", hub.link)
    crowd = [join_with(workspace, each, hub.link) for each in ENGINES]
    wait_for(lambda: hub.status()["volunteers"] == len(crowd), "the volunteers", LONGEST_SECONDS)
    workspace.run("resume", hub.link)
    for volunteer in crowd:
        volunteer.finish(LONGEST_SECONDS)
    status = wait_for(lambda: now if (now := hub.status())["accuracy"] else None, "the accuracy", LONGEST_SECONDS)
    units = {each["name"]: each["units"] for each in status["contributors"]}
    wanted, *others = (gradient_of(workspace, setting, each) for each in ENGINES)
    errors = [float(np.linalg.norm(each - wanted) / np.linalg.norm(wanted)) for each in others]
    return [
        Figure("test accuracy in %, libtorch alone", alone),
        Figure("with all four", 100 * status["accuracy"]),
        Figure("points between them", abs(100 * status["accuracy"] - alone), at_most=0.3),
        *(Figure(f"units that {each} had accepted", units.get(each, 0), at_least=1) for each in ENGINES),
        Figure("audits passed", status["trust"]["passed"]),
        Figure("audits failed", status["trust"]["failed"], at_most=0),
        *(
            Figure(f"a gradient of {name} from libtorch's, in millionths", 1e6 * error, at_most=100)
            for name, error in zip(FRAMEWORKS, errors, strict=True)
        ),
    ]


def run_loops(workspace: Workspace, loop: list[object], *more: object) -> tuple[float, float, list[float]]:
    """A plain script and a job of two processes, at once.

    Yields their batches a second while both ran, the share of that time outside their steps, and the last losses.
    """
    (port,) = free_ports(1)
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    runs = [
        start_program(workspace, name, sys.executable, *how, *loop, "--name", name, *more, GLOO_SOCKET_IFNAME="lo")
        for name, how in (("script", []), ("job", torchrun))
    ]
    for run in runs:
        run.finish(LONGEST_SECONDS)
    results = [json.loads((workspace.folder / f"{name}.json").read_text()) for name in ("script-0", "job-0", "job-1")]
    first, last = max(each["steps"][0][0] for each in results), min(each["steps"][-1][1] for each in results)
    steps = [end - start for each in results for start, end in each["steps"] if first <= start and end <= last]
    return len(steps) / (last - first), 1 - sum(steps) / len(results) / (last - first), [r["loss"] for r in results]


def own(workspace: Workspace, setting: Setting) -> list[Figure]:
    seconds, rounds = (2, 6) if setting.tiny else (20, 6)
    loop: list[object] = [ROOT / "bench/own_loop.py", setting.text, "--width", 16 if setting.tiny else 128]
    start_program(workspace, "owner", sys.executable, *loop, "--save", "start.safetensors").finish()
    before = run_loops(workspace, loop, "--seconds", 2 * seconds)
    tables: Tables = {
        "model": {"family": "own", "from": "start.safetensors"},
        "training": {"round_seconds": seconds},
        "goal": {"rounds": rounds},
    }
    hub = workspace.hub(workspace.write_campaign(tables))
    invitation = workspace.run("invite", hub.link, "--uses", 2).split()[-1]
    speed, outside, losses = run_loops(workspace, loop, "--link", hub.link, "--invite", invitation)
    after = before if setting.tiny else run_loops(workspace, loop, "--seconds", 2 * seconds)
    bare = (before[0] + after[0]) / 2
    return [
        Figure("volunteers with accepted work", len(hub.status()["contributors"]), at_least=2),
        Figure("held-out loss at the end", losses[0]),
        Figure("processes that end with another", sum(abs(each - losses[0]) > 1e-5 for each in losses), at_most=0),
        Figure("batches a second, bare, before", before[0]),
        Figure("and after", after[0]),
        Figure("in the campaign", speed),
        Figure("overhead in %", 100 * (bare / speed - 1), at_most=5),
        Figure("time outside steps in %, bare", 100 * (before[1] + after[1]) / 2),
        Figure("and in the campaign", 100 * outside),
    ]


# Of every ten rows of each diagnosis, whose they are.
SKEW = {"M": "aaaaaaabbc", "B": "abbbcccccc"}
MEMBERS = ("a", "b", "c")


def deal(workspace: Workspace, rows: list[str]) -> None:
    parts: dict[str, list[str]] = {name: [] for name in MEMBERS}
    for diagnosis, owners in SKEW.items():
        for i, row in enumerate(each for each in rows if each.split(",")[1] == diagnosis):
            parts[owners[i % len(owners)]].append(row)
    for name, part in (parts | {"pooled": rows}).items():
        (workspace.folder / f"{name}.csv").write_text("".join(part))
    # Two made-up rows, which give each column's rough size.
    columns = list(zip(*(map(float, row.split(",")[2:]) for row in rows), strict=True))
    examples = [
        f"0,{diagnosis}," + ",".join(f"{statistics.mean(c) + side * statistics.stdev(c):.2g}" for c in columns) + "\n"
        for diagnosis, side in (("B", -1), ("M", 1))
    ]
    (workspace.folder / "schema.csv").write_text("".join(examples))


def clinics(setting: Setting, **changes: dict[str, object]) -> Tables:
    tables: Tables = {
        "model": {"family": "mlp", "layers": 2, "width": 64, "dropout": 0.1},
        "data": {"source": "local", "schema": ["schema.csv"], "holdout": 0, "label": 2, "ignore": [1]},
        "training": {"batch": 32, "local_steps": 10, "learning_rate": 0.001},
        "goal": {"rounds": 2 if setting.tiny else 15},
        "policy": {"lease_seconds": 3},
        # A private campaign's traffic is encrypted, so a recording of that would show nothing either way.
        "trust": {"visibility": "unlisted"},
        "privacy": {"members": 3},
    }
    return tables | {table: tables[table] | keys for table, keys in changes.items()}


def accuracy_of(workspace: Workspace, model: str) -> float:
    printed = workspace.run("eval", model, "--data", "test.csv", "--json")
    return float(100 * json.loads(printed.splitlines()[-1])["accuracy"])


def trained_alone(workspace: Workspace, setting: Setting, name: str) -> float:
    """The same recipe and as many samples, with one optimizer and no compression."""
    tables = clinics(setting, training={"units_per_round": 1, "pace": "fixed", "traffic": "full", "batch": 96})
    tables["data"] = {"train": [f"{name}.csv"], "holdout": 0, "label": 2, "ignore": [1]}
    del tables["privacy"]
    workspace.run("train", workspace.write_campaign(tables), "--out", name, "--threads", 1)
    return accuracy_of(workspace, name)


def wdbc(workspace: Workspace, setting: Setting) -> list[Figure]:
    rows = (setting.data / "tables/wdbc.data").read_text().splitlines(keepends=True)
    folds = []
    for fold in range(1 if setting.tiny else FOLDS):
        deal(workspace, [row for i, row in enumerate(rows) if i % FOLDS != fold])
        (workspace.folder / "test.csv").write_text("".join(rows[fold::FOLDS]))
        together = Consortium(workspace, clinics(setting), f"fold-{fold}")
        together.train(MEMBERS)
        workspace.run("export", together.hub.link, "--out", "together")
        together.hub.process.stop()
        alone = statistics.mean(trained_alone(workspace, setting, name) for name in MEMBERS)
        folds.append((accuracy_of(workspace, "together"), trained_alone(workspace, setting, "pooled"), alone))
    members, pooled, alone = map(statistics.mean, zip(*folds, strict=True))
    return [
        Figure("mean accuracy in %, three members", members),
        Figure("pooled", pooled),
        Figure("the average member alone", alone),
        Figure("points below pooled", pooled - members, at_most=2),
        Figure("points above the average member", members - alone, at_least=0.01),
    ]


def secure_sum(workspace: Workspace, setting: Setting) -> list[Figure]:
    rows = (setting.data / "tables/wdbc.data").read_text().splitlines(keepends=True)
    deal(workspace, rows)
    figures = []
    for name, present, killed in (("all three", MEMBERS, None), ("one killed", MEMBERS[:2], MEMBERS[2])):
        secure = Consortium(workspace, clinics(setting), f"secure-{len(present)}")
        recording = secure.train(present, killed)
        bare: dict[str, object] = {"members": len(present), "secure_sum": False}
        plain = Consortium(workspace, clinics(setting, privacy=bare, training={"upload": "dense32"}), f"{len(present)}")
        control = plain.train(present)
        differ = secure.hub.status()["weights_hash"] != plain.hub.status()["weights_hash"]
        columns = json.loads(secure.hub.get("manifest"))["data"]["encoding"]["columns"]
        traces = contribution_traces(plain.hub)
        figures += [
            Figure(f"{name}: the weights differ from a plain sum's", differ, at_most=0),
            Figure("masks that the first round removed", len(round_details(secure.hub)[0]["unmasking"])),
            Figure("recorded, MB", len(recording) / 1e6),
            Figure("rows found in that", count_found(row_traces(rows, columns), recording), at_most=0),
            Figure("contributions found in that", count_found(traces, recording), at_most=0),
            Figure("and in the plain sum's recording", count_found(traces, control), at_least=len(traces) // 2),
        ]
    return figures


def accountant(workspace: Workspace, setting: Setting) -> list[Figure]:
    deal(workspace, (setting.data / "tables/wdbc.data").read_text().splitlines(keepends=True))
    budgets = [(0.7, 8), (1, 3), (1.1, 8), (2, 1), (4, 0.5), (10, 3)]
    cases, ours = [], []
    for (noise, epsilon), sampling, delta in ((b, q, d) for b in budgets for q in (0.004, 0.05) for d in (1e-5, 1e-7)):
        tables = clinics(setting, privacy={"epsilon": epsilon, "noise": noise, "sampling": sampling, "delta": delta})
        del tables["training"]
        found = re.search(
            r"([\d,]+) attempts? spend epsilon (\S+)", workspace.run("check", workspace.write_campaign(tables))
        )
        assert found
        cases.append([noise, sampling, int(found[1].replace(",", "")), delta])
        ours.append(float(found[2]))
    command = [peers_python(), str(PEERS_FOLDER / "with_opacus.py"), json.dumps(cases)]
    theirs = map(float, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split())
    gaps = [100 * abs(one / other - 1) for one, other in zip(ours, theirs, strict=True)]
    return [Figure("settings compared", len(gaps)), Figure("the largest gap to Opacus in %", max(gaps), at_most=1)]


ROWS: dict[str, Callable[[Workspace, Setting], list[Figure]]] = {
    "mnist": mnist,
    "own": own,
    "wdbc": wdbc,
    "secure-sum": secure_sum,
    "accountant": accountant,
}
