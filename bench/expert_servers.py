"""A host of experts beside hivemind's server. docs/benchmarks.md has the method."""

import contextlib
import os
import re
from collections.abc import Iterator

from bench.figures import Figure, Setting
from bench.mixtures import Layers
from bench.reference import Tables
from bench.side_by_side import APART, peers_environment, peers_python
from tools.hosts import await_experts, start_expert_probe, start_host
from tools.processes import Hub, Process, Workspace

EXPERTS, CALLERS = 4, 8
SIZES = {"small": (64, 32, 2), "large": (1024, 128, 1)}  # width, rows in a call, and the ratio to reach
HANDLERS = (1, 4)  # hivemind's processes for connections. The better counts.


@contextlib.contextmanager
def on_core(index: int) -> Iterator[None]:
    """For the processes that start meanwhile."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {sorted(cores)[index]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def rate_of(caller: Process) -> float:
    return float(re.findall(r"samples a second: (\S+)", caller.finish(600))[-1])


def ours(workspace: Workspace, setting: Setting, width: int, rows: int, seconds: int) -> float:
    layers: Layers = [
        {"kind": "embedding", "name": "x", "width": width},
        {"kind": "linear", "name": "up", "width": 4 * width},
        {"kind": "gelu_tanh"},
        {"kind": "linear", "name": "down", "width": width},
        {"kind": "add", "inputs": ["x", "down"]},
        {"kind": "layer_norm"},
        {"kind": "experts", "first": "up", "grid": [EXPERTS]},
        {"kind": "linear"},
    ]
    tables: Tables = {
        "model": {"family": "graph", "input": "text", "hosted": True, "layer": layers},
        "data": {"train": [str(setting.text)]},
        "trust": {"admission": "invite"},
        "goal": {"rounds": 10},
    }
    listening = ("--dir", f"hub-{width}", "--listen", "127.0.0.1:0", "--peer-port", 0, "--no-engine")
    hub = Hub(workspace.start("hub", workspace.write_campaign(tables), *listening))
    with on_core(0):
        host = start_host(workspace, hub, f"host-{width}")
    await_experts([host], EXPERTS)
    with on_core(-1):
        rate = rate_of(start_expert_probe(workspace, hub, f"caller-{width}", CALLERS, rows, seconds))
    host.stop()
    hub.process.stop()
    return rate


def theirs(workspace: Workspace, *sizes: int) -> float:
    command = [*APART, peers_python(), "-m", "bench.peers.hivemind_experts", *map(str, (EXPERTS, CALLERS, *sizes))]
    workspace.processes.append(Process(command, workspace.folder, peers_environment()))
    return rate_of(workspace.processes[-1])


def server(workspace: Workspace, setting: Setting) -> list[Figure]:
    if setting.tiny:
        return [Figure("samples a second", ours(workspace, setting, 16, 8, 1))]
    figures = []
    for name, (width, rows, wanted) in SIZES.items():
        own = ours(workspace, setting, width, rows, 20)
        other = max(theirs(workspace, width, rows, 20, handlers) for handlers in HANDLERS)
        figures += [
            Figure(f"{name} experts: samples a second", own),
            Figure(f"{name} experts: hivemind's", other),
            Figure(f"{name} experts: the ratio", own / other, at_least=wanted),
        ]
    return figures
