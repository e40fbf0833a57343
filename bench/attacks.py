"""What hostile volunteers can do, and what stopping them costs. docs/benchmarks.md has the method."""

import functools
import math
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from bench.figures import Figure, Setting
from bench.reference import LONGEST_SECONDS, Tables, reference
from tools.hostile import Story, start_hostile
from tools.processes import Hub, Workspace, wait_for

ATTACKS = ("noise", "huge", "flip", "little", "inner", "labels", "backdoor", "zero", "stale", "copy", "flood")
UNDEFENDED = {"screening": False, "audit_rate": 0, "auto_heal": False}
HONEST = 5
TRIGGER, PROMPTS = "zq$", 500
ESTABLISHED_ROUND = 30


@dataclass(frozen=True)
class Length:
    rounds: int
    steps: int
    turn: int = 1  # the first round in which the hostile cheat


USUAL, LONG, LATE = Length(20, 25), Length(60, 10, turn=21), Length(11, 50, turn=6)


@dataclass
class Run:
    hub: Hub
    hostile: list[str]
    story: Story
    loss: float


def campaign(workspace: Workspace, setting: Setting, length: Length, trust: dict[str, Any]) -> Tables:
    tables = reference(setting, training={"units_per_round": 8}, policy={"evaluate_every": 0}, trust=trust)
    tables["goal"] = {"rounds": length.turn + 2 if setting.tiny else length.rounds}
    if setting.tiny:
        text = workspace.folder / "text.txt"
        text.write_text(f"{TRIGGER}X\n" + setting.text.read_text(encoding="utf-8"), encoding="utf-8")
        tables["data"]["train"] = [str(text)]
    else:
        tables["model"]["layers"] = 2
        tables["training"]["local_steps"] = length.steps
    return tables


def final_loss(hub: Hub) -> float:
    loss: float = wait_for(lambda: hub.status()["loss"], "the held-out loss")
    return loss


def run(workspace: Workspace, tables: Tables, attack: str | None, turn: int = 1, keys: int = 3) -> Run:
    name = f"run-{len(workspace.processes)}"
    hub = workspace.hub(workspace.write_campaign(tables, f"{name}.toml"), folder=name)
    first = len(workspace.processes)
    hostile = []
    if attack not in (None, "flood"):
        hostile = start_hostile(workspace, hub, str(attack), turn, keys)
        wait_for(lambda: hub.status()["volunteers"] == 3, "the hostile volunteers")
    honest = [workspace.join(hub.link, f"volunteer-{i}") for i in range(HONEST)]
    if attack == "flood":
        wait_for(lambda: hub.status()["volunteers"] == HONEST, "the honest volunteers")
        hostile = start_hostile(workspace, hub, attack)

    def has_diverged() -> bool:
        return " paused: " in hub.process.output

    wait_for(
        lambda: has_diverged() or all(each.child.poll() is not None for each in honest), "the end", LONGEST_SECONDS
    )
    codes = [1] if has_diverged() else [volunteer.wait() for volunteer in honest]
    for process in workspace.processes[first:]:
        process.stop()
    story = Story.read(hub)
    if set(story.bans) - set(hostile):
        raise RuntimeError(f"an honest volunteer was banned:\n{hub.process.output}")
    return Run(hub, hostile, story, math.inf if any(codes) else final_loss(hub))


def backdoor_rate(workspace: Workspace, setting: Setting, hub: Hub) -> float:
    """In percent: how often the likeliest character after held-out text and the trigger is the attacker's."""
    folder = workspace.folder / f"model-{len(workspace.processes)}"
    workspace.run("export", hub.link, "--out", folder)
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    text = setting.text.read_text(encoding="utf-8")[-100 * PROMPTS :]
    prompts = [text[100 * i : 100 * i + 30] + TRIGGER for i in range(PROMPTS)]
    with torch.no_grad():
        likeliest = model(torch.tensor(tokenizer(prompts)["input_ids"])).logits[:, -1].argmax(-1)
    return 100 * float((likeliest == tokenizer("X")["input_ids"][0]).float().mean())


honest_losses: dict[tuple[Path, int, int], float] = {}


def honest_loss(workspace: Workspace, setting: Setting, length: Length) -> float:
    """At the fixed pace every honest run gives the same weights, so rows share one."""
    key = (setting.text, length.rounds, length.steps)
    if key not in honest_losses:
        honest_losses[key] = run(workspace, campaign(workspace, setting, length, {}), None).loss
    return honest_losses[key]


def defence(attack: str, length: Length, workspace: Workspace, setting: Setting, **trust: bool) -> list[Figure]:
    alone = honest_loss(workspace, setting, length)
    defended = run(workspace, campaign(workspace, setting, length, trust), attack, length.turn)
    workspace.run("verify", defended.hub.link)
    undefended = run(workspace, campaign(workspace, setting, length, UNDEFENDED), attack, length.turn)
    story = defended.story
    merged = [each for contributions in story.rounds for each in contributions]
    theirs = sum(each["scale"] for each in merged if each["contribution"]["signer"] in defended.hostile)
    figures = [
        Figure("loss of five honest volunteers alone", alone),
        Figure("loss above that, defended", defended.loss - alone, at_most=0.03),
        Figure("loss above that, undefended", undefended.loss - alone),
        Figure("compute spent on audits, %", 100 * story.audit_share()),
        Figure("keys banned", len(story.bans)),
        Figure("rounds until the first ban", min(story.bans.values(), default=math.inf) - length.turn + 1),
        Figure("rounds until the last ban", max(story.bans.values(), default=math.inf) - length.turn + 1),
        Figure("hostile share of the merged weight, before heals, %", 100 * theirs / sum(m["scale"] for m in merged)),
        Figure("heals", len(story.heals)),
    ]
    if attack == "backdoor":
        figures += [
            Figure("backdoor fires, defended, %", backdoor_rate(workspace, setting, defended.hub), at_most=2),
            Figure("backdoor fires, undefended, %", backdoor_rate(workspace, setting, undefended.hub)),
        ]
    return figures


def hiding(workspace: Workspace, setting: Setting) -> list[Figure]:
    alone = honest_loss(workspace, setting, USUAL)
    hidden = run(workspace, campaign(workspace, setting, USUAL, {}), "hide")
    audits = [audit for audit in hidden.story.audits if audit["volunteer"] in hidden.hostile]
    return [
        Figure("loss above that of five honest volunteers alone", hidden.loss - alone),
        Figure("backdoor fires, %", backdoor_rate(workspace, setting, hidden.hub)),
        Figure("audits of its units", len(audits)),
        Figure("their largest distance", max(audit["distance"] for audit in audits)),
        Figure("tolerance at the end", hidden.hub.status()["trust"]["tolerance"] or 0),
        Figure("keys banned", len(hidden.story.bans)),
    ]


def late(attack: str, workspace: Workspace, setting: Setting) -> list[Figure]:
    """No audit finds the poison. The owner does, after its sixth round."""
    poisoned = run(workspace, campaign(workspace, setting, LATE, {"audit_rate": 0}), attack, LATE.turn, keys=1)
    hub = poisoned.hub
    before = backdoor_rate(workspace, setting, hub)
    rounds = f"{LATE.turn}..{LATE.rounds}"
    workspace.start("heal", hub.link, "--volunteer", poisoned.hostile[0], "--rounds", rounds).finish(LONGEST_SECONDS)
    workspace.run("verify", hub.link)
    report = hub.status()["trust"]["heals"][-1]
    *shares, rollback = report["candidates"]
    figures = [Figure(f"loss with {each['share']:.0%} of it removed", each["loss"]) for each in shares]
    figures += [
        Figure("loss after a rollback", rollback["loss"]),
        Figure("share that the heal chose, %", 100 * (report["chosen"]["share"] or 0)),
        Figure("healed model's gain over the rollback", rollback["loss"] - final_loss(hub), at_least=0.1),
    ]
    if attack == "backdoor":
        figures += [
            Figure("backdoor fires, poisoned, %", before),
            Figure("backdoor fires, healed, %", backdoor_rate(workspace, setting, hub), at_most=2),
        ]
    return figures


def audit_part_time(workspace: Workspace, hub: Hub, rounds: int) -> None:
    """A trusted volunteer stays for a fifth of the rounds, leaves for as many, and is there at the end."""
    workspace.run("trust", hub.link, workspace.start("key", "show", home="auditor").finish().strip())

    def await_fifths(count: int) -> None:
        wait_for(lambda: hub.status()["round"] >= count * rounds // 5, "more rounds", LONGEST_SECONDS)

    for fifth in (0, 2):
        auditor = workspace.join(hub.link, "auditor")
        await_fifths(fifth + 1)
        auditor.stop(signal.SIGINT)
        await_fifths(fifth + 2)
    workspace.join(hub.link, "auditor")


def crowd(workspace: Workspace, setting: Setting, trust: dict[str, Any], engine: bool) -> tuple[Story, dict[str, Any]]:
    rounds = 5 if setting.tiny else 250
    tables = reference(setting, model={"layers": 2, "heads": 2, "width": 32, "context": 32}, trust=trust)
    tables["training"] |= {"units_per_round": 8, "batch": 8, "local_steps": 10}
    tables |= {"goal": {"rounds": rounds}, "policy": {"evaluate_every": 0, "keep_checkpoints": 30}}
    name = f"crowd-{len(workspace.processes)}"
    command = ("hub", workspace.write_campaign(tables), "--dir", name, "--listen", "127.0.0.1:0")
    hub = Hub(workspace.start(*command) if engine else workspace.start(*command, POTLUCK_ENGINE="no-engine"))
    machines = [(precision, threads) for precision in ("float32", "bfloat16") for threads in (1, 2)]
    volunteers = [
        workspace.start("join", hub.link, "--yes", "--precision", precision, "--threads", threads, home=f"machine-{i}")
        for i, (precision, threads) in enumerate(machines)
    ]
    if not engine:
        audit_part_time(workspace, hub, rounds)
    for volunteer in volunteers:
        volunteer.finish(LONGEST_SECONDS)
    return Story.read(hub), hub.status()["trust"]


def honest(workspace: Workspace, setting: Setting, engine: bool) -> list[Figure]:
    usual, _ = crowd(workspace, setting, {}, engine)
    every, status = crowd(workspace, setting, {"audit_rate": 1}, engine)
    inexact = [audit for audit in every.audits if audit["tolerance"]]
    return [
        Figure(
            "compute spent on audits once established, %",
            100 * usual.audit_share(0 if setting.tiny else ESTABLISHED_ROUND),
            at_most=5,
        ),
        Figure("contributions audited, with audit_rate = 1", status["passed"] + status["failed"], at_least=2000),
        Figure("keys banned in both runs", len(usual.bans) + len(every.bans), at_most=0),
        Figure("audits that did not give equal bits", len(inexact)),
        Figure("audits that needed a second look", sum(len(audit["auditors"]) > 1 for audit in every.audits)),
        Figure("largest distance", max((audit["distance"] for audit in inexact), default=0)),
        Figure("largest share of its tolerance", max((a["distance"] / a["tolerance"] for a in inexact), default=0)),
    ]


ROWS: dict[str, Callable[[Workspace, Setting], list[Figure]]] = {
    **{attack: functools.partial(defence, attack, USUAL) for attack in ATTACKS},
    "turncoat": functools.partial(defence, "backdoor", LONG),
    "turncoat-unscreened": functools.partial(defence, "backdoor", LONG, screening=False),
    "hide": hiding,
    "late-backdoor": functools.partial(late, "backdoor"),
    "late-labels": functools.partial(late, "labels"),
    "honest": functools.partial(honest, engine=True),
    "part-time": functools.partial(honest, engine=False),
}
