"""Training with hosted experts. docs/benchmarks.md has the method."""

import contextlib
import itertools
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass

from safetensors.numpy import load_file, save_file

from bench.figures import Figure, Setting
from bench.reference import Tables
from tools.far_links import FarLink
from tools.hosts import await_experts, invite, start_expert_probe
from tools.namespaces import Internet
from tools.processes import Hub, Process, Workspace

HOSTS = 4
BATCH = 128
DENSE_RATES = (0.005, 0.015, 0.04)
LONGEST_SECONDS = 4000

Layers = list[dict[str, object]]


def feed_forward(width: int, hidden: int) -> Layers:
    return [
        {"kind": "linear", "name": "up", "width": hidden},
        {"kind": "gelu"},
        {"kind": "linear", "name": "down", "width": width},
    ]


def digits(setting: Setting, rounds: int, steps: int, in_flight: int) -> Tables:
    width = 64
    layers: Layers = [
        {"kind": "flatten"},
        {"kind": "linear", "name": "x", "width": width},
        *feed_forward(width, 4 * width),
        {"kind": "add", "inputs": ["x", "down"]},
        {"kind": "layer_norm"},
        {"kind": "experts", "first": "up", "grid": [4, 4], "top": 4},
        {"kind": "repeat", "first": "up", "times": 4},
        {"kind": "linear"},
    ]
    return {
        "model": {"family": "graph", "input": "images", "hosted": True, "layer": layers},
        "data": {"train": [str(setting.data / "mnist/train-images-idx3-ubyte.gz")], "holdout": 0.02},
        "training": {
            "pace": "fixed",
            "units_per_round": 1,
            "batch": BATCH,
            "local_steps": steps,
            "in_flight": in_flight,
        }
        | {"optimizer": "muon", "muon_scale": 4, "learning_rate": 0.0035 / in_flight, "momentum": 0.5, "warmup": 0},
        "trust": {"admission": "invite"},
        "goal": {"rounds": rounds},
    }


@dataclass
class Mixture:
    """A hub, and the links of its hosts."""

    workspace: Workspace
    hub: Hub
    links: list[FarLink]

    def join(self) -> Process:
        return self.workspace.join(
            self.hub.link, "trainer", "--invite", invite(self.workspace, self.hub), "--out", "model"
        )

    def delay_calls(self, round_trip: float) -> None:
        for link in self.links:
            link.delay = round_trip / 2


@contextlib.contextmanager
def hosted(workspace: Workspace, tables: Tables, experts: int, fault: str = "none") -> Iterator[Mixture]:
    with Internet() as internet, contextlib.ExitStack() as stack:
        server = internet.host()
        links = [stack.enter_context(FarLink(internet, seed, bundles=True)) for seed in range(HOSTS)]
        stack.enter_context(server.inside())
        listening = ("--listen", f"{server.address}:8470", "--peer-port", 0, "--threads", 1)
        hub = Hub(workspace.start("hub", workspace.write_campaign(tables), *listening))
        hosts = []
        for number, link in enumerate(links):
            with link.host.inside():
                hosts.append(start_expert_probe(workspace, hub, f"host-{number}", fault))
        await_experts(hosts, experts // HOSTS)
        yield Mixture(workspace, hub, links)


def mnist(workspace: Workspace, setting: Setting) -> list[Figure]:
    with hosted(workspace, digits(setting, rounds=7, steps=384, in_flight=16), 64, "tenth") as mixture:
        mixture.delay_calls(1)
        began = time.monotonic()
        mixture.join().finish(LONGEST_SECONDS)
        minutes = (time.monotonic() - began) / 60

    def accuracy() -> float:
        test = setting.data / "mnist/t10k-images-idx3-ubyte.gz"
        return 100 * float(
            json.loads(workspace.run("eval", "model", "--data", test, "--json").splitlines()[-1])["accuracy"]
        )

    whole = accuracy()
    file = workspace.folder / "model/model.safetensors"
    save_file({name: values * (".experts." not in name) for name, values in load_file(file).items()}, file)
    return [
        Figure("test accuracy, in percent", whole, at_least=96),
        Figure("with the experts zeroed", accuracy(), at_most=50),
        Figure("minutes", minutes),
    ]


def delay(workspace: Workspace, setting: Setting) -> list[Figure]:
    steps = 384
    tables = digits(setting, rounds=100, steps=steps, in_flight=64)
    ends = []
    with hosted(workspace, tables, 64) as mixture:
        mixture.join()
        # The first round fetches the data and finds the hosts.
        for number, round_trip in enumerate((0, 0, 0.2), 1):
            mixture.delay_calls(round_trip)
            mixture.hub.process.await_output(f"round {number}/", LONGEST_SECONDS)
            ends.append(time.monotonic())
    near, far = (BATCH * steps / (end - start) for start, end in itertools.pairwise(ends))
    return [
        Figure("samples a second without delay", near),
        Figure("with 200 ms on each call", far),
        Figure("the share that is left", far / near, at_least=0.8),
    ]


def transformer(setting: Setting, experts: bool, rate: float) -> Tables:
    """A token goes through two experts, which together are as wide as the dense layer less what the gate costs."""
    width, hidden, sides = 32, 128, [4, 4]
    mixing: Layers = [{"kind": "experts", "name": "mixed", "first": "up", "grid": sides, "top": 2}] * experts
    layers: Layers = [
        {"kind": "embedding", "width": width},
        {"kind": "rms_norm", "name": "before"},
        {"kind": "rms_norm", "name": "norm"},
        {"kind": "attention", "name": "look", "heads": 2, "rotary": True},
        {"kind": "add", "name": "looked", "inputs": ["before", "look"]},
        {"kind": "rms_norm"},
        *feed_forward(width, (hidden - sum(sides) // 2) // 2 if experts else hidden),
        *mixing,
        {"kind": "add", "inputs": ["looked", "mixed" if experts else "down"]},
        {"kind": "repeat", "first": "norm", "times": 2},
        {"kind": "rms_norm"},
        {"kind": "linear"},
    ]
    recipe = {"optimizer": "adamw", "learning_rate": rate, "traffic": "full", "outer_rate": 1, "outer_momentum": 0}
    recipe |= {"momentum": 0.9}
    return {
        "model": {"family": "graph", "input": "text", "context": 64, "hosted": experts, "layer": layers},
        "data": {"train": [str(setting.text)], "holdout": 0.1, "tokenizer": "chars"},
        "training": {"pace": "fixed", "units_per_round": 1, "batch": 16, "local_steps": 4 if setting.tiny else 300}
        | recipe
        | ({"in_flight": 4} if experts else {}),
        "trust": {"admission": "invite"},
        "goal": {"rounds": 1 if setting.tiny else 10},
    }


def language(workspace: Workspace, setting: Setting) -> list[Figure]:
    def dense_loss(rate: float) -> float:
        workspace.run("train", workspace.write_campaign(transformer(setting, False, rate)), "--out", "dense")
        return float(workspace.provenance("dense")["loss"])

    dense = min(map(dense_loss, DENSE_RATES[: 1 if setting.tiny else None]))
    with hosted(
        workspace, transformer(setting, True, DENSE_RATES[0]), 32, "none" if setting.tiny else "tenth"
    ) as mixture:
        mixture.delay_calls(0.02)
        mixture.join().finish(LONGEST_SECONDS)
    return [
        Figure("held-out loss of the dense model, at its best rate", dense),
        Figure("of the mixture", workspace.provenance("model")["loss"], at_most=round(dense, 3)),
    ]
