"""A model split by layers. docs/benchmarks.md has the method."""

import contextlib
import time
from dataclasses import dataclass
from pathlib import Path

import transformers
from huggingface_hub import snapshot_download

from bench.figures import Figure, Setting
from bench.reference import Tables
from bench.split_gradients import gradient_error, tuned
from tools.far_links import FarLink
from tools.hosts import blocks_of, peak_memory, start_host, write_through
from tools.namespaces import Internet
from tools.peering import kill_with_children
from tools.processes import Hub, Process, Workspace

MODEL = "openai-community/gpt2"
PROMPT = "The history of the printing press begins"
DELAY, LOSS = 0.025, 0.01  # each way, on each host's link
HOST_GB = 1.2
LOAD_SECONDS = 600


@dataclass
class Hosts:
    workspace: Workspace
    hub: Hub
    links: list[FarLink]
    processes: list[Process]
    writing: list[object]

    def write(self, *options: object) -> tuple[str, float]:
        """The text, and the seconds from its prompt to its end."""
        began: list[float] = []
        arguments = [self.hub.link, "--split", *self.writing, *options]
        text, _ = write_through(self.workspace, arguments, len(PROMPT), lambda: began.append(time.monotonic()))
        return text, time.monotonic() - began[0]

    def write_past_a_death(self, silent: bool) -> tuple[str, str]:
        """Of the two hosts of the first blocks, the one that is in use is killed. A silent one sends no reset."""
        before = [link.carried for link in self.links]

        def strike() -> None:
            victim = max(0, -1, key=lambda index: self.links[index].carried - before[index])
            self.links[victim].loss = float(silent)
            kill_with_children(self.processes[victim])

        return write_through(self.workspace, [self.hub.link, "--split", *self.writing], len(PROMPT) + 40, strike)


def tiny_model(workspace: Workspace, setting: Setting) -> Path:
    tables: Tables = {
        "model": {"layers": 3, "width": 32, "context": 128},
        "data": {"train": [str(setting.text)], "tokenizer": "bytes", "holdout": 0.01},
        "training": {"units_per_round": 1, "batch": 2},
        "goal": {"rounds": 1},
    }
    workspace.run("train", workspace.write_campaign(tables), "--out", "tiny")
    return workspace.folder / "tiny"


def compare(hosts: Hosts, base: Path, setting: Setting, tokens: int) -> list[Figure]:
    workspace, link = hosts.workspace, hosts.hub.link
    alone, _ = write_through(workspace, [base, *hosts.writing], 0, lambda: None)
    near, near_seconds = hosts.write()
    for each in hosts.links:
        each.delay, each.loss = (DELAY / 10, 0) if setting.tiny else (DELAY, LOSS)
    far, far_seconds = hosts.write()
    coarse, _ = hosts.write("--8-bit")
    ids = transformers.AutoTokenizer.from_pretrained(base)(setting.text.read_text()[:1000])["input_ids"]
    rows, adapters = [ids[:33], ids[33:66]], tuned(base, "adapters")
    figures = [
        Figure("the greedy text is that of one machine", near == far == alone, at_least=1),
        Figure("in 8 bits too", coarse == alone),
        Figure("tokens a second without delay or loss", tokens / near_seconds),
        Figure("tokens a second with them", tokens / far_seconds),
        Figure(
            "error of the adapters' gradient, in millionths",
            1e6 * gradient_error(workspace, link, adapters, rows),
            at_most=1000,
        ),
        Figure("the same in 8 bits", 1e6 * gradient_error(workspace, link, adapters, rows, 8)),
        Figure(
            "error of a prompt's gradient, in millionths",
            1e6 * gradient_error(workspace, link, tuned(base, "prompt"), rows),
            at_most=1000,
        ),
        Figure("a host's most MB", max(map(peak_memory, hosts.processes)) / 1e6, at_most=1000 * HOST_GB),
    ]
    troubled, log = hosts.write_past_a_death(silent=not setting.tiny)
    return [
        *figures,
        Figure("the same text past a host's death", troubled == alone and "failed with" in log, at_least=1),
    ]


def split(workspace: Workspace, setting: Setting) -> list[Figure]:
    files = ["model.safetensors", "config.json", "*token*.json", "*_config.json"]
    base = tiny_model(workspace, setting) if setting.tiny else Path(snapshot_download(MODEL, allow_patterns=files))
    tables: Tables = {
        "model": {"from": str(base), "context": 64, "lora_rank": 1},
        "data": {"train": [str(setting.text)]},
        "goal": {"rounds": 1},
    }
    tokens, blocks = (80, 1) if setting.tiny else (60, 4)
    with Internet() as internet, contextlib.ExitStack() as stack:
        server = internet.host()
        links = [stack.enter_context(FarLink(internet, seed)) for seed in range(4)]
        stack.enter_context(server.inside())
        listening = ("--listen", f"{server.address}:8470", "--peer-port", 0, "--no-engine")
        hub = Hub(workspace.start("hub", workspace.write_campaign(tables), *listening), LOAD_SECONDS)
        processes, held = [], []
        for number, link in enumerate(links):
            with link.host.inside():
                processes.append(start_host(workspace, hub, f"host-{number}", "--blocks", blocks, "--memory", HOST_GB))
            held.append(blocks_of(processes[-1], LOAD_SECONDS))
        writing: list[object] = ["--prompt", PROMPT, "--temperature", 0, "--tokens", tokens, "--threads", 1]
        share = Figure(
            "the most of the blocks that one host holds",
            max(map(len, held)) / max(each.stop for each in held),
            at_most=0.5,
        )
        return [share, *compare(Hosts(workspace, hub, links, processes, writing), base, setting, tokens)]
