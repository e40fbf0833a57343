"""Potluck, hivemind and Flower train one model behind the same links. docs/benchmarks.md has the method."""

import contextlib
import copy
import dataclasses
import json
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from bench.figures import Setting
from bench.peers.job import PEERS, START_SECONDS, Job, Line, Stamp
from bench.peers.model import held_out_loss
from bench.reference import Tables, reference
from tools.ledger import step_routes
from tools.processes import ROOT, Hub, Process, Workspace
from tools.relay import Exchange, Relay
from tools.shaping import HomeLink

PEERS_FOLDER = ROOT / "bench/peers"
APART = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
LONGEST_SECONDS = 8 * 60
HOME_LINE = Line()
SPREAD_EVALUATIONS = 4  # and then those that find the crossing
MOST_EXPORTS = 40

# Each peer's batches in a round. PowerSGD takes one optimizer step a round, so it needs many rounds.
LOCAL_STEPS = {"hivemind-local": 100, "hivemind-powersgd": 8, "flower": 100}
NAMES = ("potluck", *LOCAL_STEPS)


class Point(NamedTuple):
    seconds: float
    bytes: float  # of all peers, up and down
    tokens: float
    loss: float


@dataclass
class Outcome:
    curve: list[Point]  # it begins with the initial weights
    mishaps: int = 0  # rounds that failed, or went without a peer: with many, the settings do not suit the link

    def reaching(self, loss: float) -> Point | None:
        """Where the curve first falls to that loss, on a straight line between its points."""
        for before, after in zip([self.curve[0], *self.curve], self.curve, strict=False):
            if after.loss <= loss:
                share = (before.loss - loss) / (before.loss - after.loss) if before is not after else 0
                return Point(*(a + share * (b - a) for a, b in zip(before, after, strict=True)))
        return None


def curve_of(stamps: list[Stamp], loss: float, evaluate: Callable[[str], float]) -> list[Point]:
    """Evaluations are dear: a few go evenly over the run, and the rest bisect to the two models around that loss."""
    spread = {round(i * (len(stamps) - 1) / SPREAD_EVALUATIONS) for i in range(SPREAD_EVALUATIONS + 1)}
    losses = {i: evaluate(stamps[i].weights) for i in spread}
    while (below := min((i for i in losses if losses[i] <= loss), default=0)) and below - 1 not in losses:
        middle = (max(i for i in losses if i < below) + below) // 2
        losses[middle] = evaluate(stamps[middle].weights)
    return [Point(stamps[i].seconds, stamps[i].bytes, stamps[i].tokens, losses[i]) for i in sorted(losses)]


def peers_python() -> str:
    manifest = PEERS_FOLDER / "pixi.toml"
    subprocess.run([ROOT / "pixiw", "--quiet", "install", "--manifest-path", manifest], check=True)
    return str(PEERS_FOLDER / ".pixi/envs/default/bin/python")


def peers_environment() -> dict[str, str]:
    return {
        "PYTHONPATH": str(ROOT),
        "PYTHONDONTWRITEBYTECODE": "",  # or each peer would compile the frameworks anew
        "USER": "peer",  # PyTorch's optimizers look it up
        "TMPDIR": "/dev/shm",
        "OMP_NUM_THREADS": "1",
        "MKL_NUM_THREADS": "1",
    }


def run_other(workspace: Workspace, job: Job) -> tuple[list[Stamp], int]:
    job.write()
    flower = {"FLWR_HOME": job.folder, "FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1"}
    environment = peers_environment() | flower
    swarm = Process([*APART, peers_python(), "-m", "bench.peers.swarm", job.folder], workspace.folder, environment)
    workspace.processes.append(swarm)
    swarm.finish(job.seconds + 2 * START_SECONDS)
    result = json.loads(job.path("stamps.json").read_text())
    return [Stamp(**each) for each in result["stamps"]], result["mishaps"]


class Home(contextlib.ExitStack):
    """A volunteer's way to the hub. The relay is on its side of the link, and so sees when each blob arrives."""

    def __init__(self, hub: Hub, line: Line) -> None:
        super().__init__()
        self.link = self.enter_context(HomeLink(line.up_bits, line.down_bits, line.round_trip))
        far_hub = copy.copy(hub)
        far_hub.port = self.link.forward(hub.port)
        self._arrived: dict[int, float] = {}
        self.relay = self.enter_context(Relay(far_hub, self._note))

    def _note(self, exchange: Exchange, part: bytes) -> bytes:
        self._arrived[id(exchange)] = time.monotonic()
        return part

    def joining(self, steps: list[str], until: float) -> tuple[float, int]:
        """When it had the initial weights and the data, and their bytes."""
        blobs = [each for each in self.relay.exchanges if each.route.startswith("blobs/") and each.route not in steps]
        once = [each for each in blobs if self._arrived.get(id(each), until) < until]
        return max((self._arrived[id(each)] for each in once), default=until), sum(each.up + each.down for each in once)


def watch_potluck(
    workspace: Workspace, job: Job, hub: Hub, homes: list[Home], volunteers: list[Process]
) -> list[Stamp]:
    """Stamps with the raw clock and counters. Exports go straight to the hub."""
    stamps: list[Stamp] = []
    deadline, exported = time.monotonic() + job.seconds, 0
    while time.monotonic() < deadline:
        status = hub.status()
        finished = status["state"] == "finished"
        if status["tokens"] - exported >= (1 if finished else job.tokens / MOST_EXPORTS):
            now, carried = time.monotonic(), sum(home.link.up + home.link.down for home in homes)
            model = job.path(f"round-{status['round']}")
            workspace.run("export", hub.link, "--out", model)
            if workspace.provenance(str(model))["round"] == status["round"]:
                exported = status["tokens"]
                stamps.append(Stamp(now, carried, exported, str(model / "model.safetensors")))
        if finished:
            break
        for volunteer in volunteers:
            if volunteer.child.poll():
                volunteer.finish()
        time.sleep(0.2)
    return stamps


def run_potluck(workspace: Workspace, job: Job, hub: Hub) -> list[Stamp]:
    with contextlib.ExitStack() as stack:
        homes = [stack.enter_context(Home(hub, job.line)) for _ in range(PEERS)]
        volunteers = [workspace.join(home.relay.link, f"{hub.id[:8]}-{i}") for i, home in enumerate(homes)]
        stamps = watch_potluck(workspace, job, hub, homes, volunteers)
        for volunteer in volunteers:
            volunteer.stop()
    if not stamps:
        return []
    steps = step_routes(hub)
    times, sizes = zip(*(home.joining(steps, stamps[0].seconds) for home in homes), strict=True)
    return [dataclasses.replace(s, seconds=s.seconds - min(times), bytes=s.bytes - sum(sizes)) for s in stamps]


def run_contender(workspace: Workspace, tables: Tables, job: Job, loss: float) -> Outcome:
    """Every contender starts from the weights that a hub makes for this seed."""
    hub = workspace.hub(workspace.write_campaign(tables, str(job.path("campaign.toml"))), folder=str(job.path("hub")))
    workspace.run("export", hub.link, "--out", job.path("initial"))
    stamps, mishaps = (run_potluck(workspace, job, hub), 0) if job.contender == "potluck" else run_other(workspace, job)
    hub.process.stop()
    stamps.insert(0, Stamp(0, 0, 0, job.initial))
    return Outcome(curve_of(stamps, loss, lambda weights: held_out_loss(job, weights)), mishaps)


def side_by_side(
    workspace: Workspace,
    setting: Setting,
    seed: int,
    loss: float,
    names: Iterable[str] = NAMES,
    *,
    training: Mapping[str, Any] | None = None,
    local_steps: Mapping[str, int] | None = None,
    learning_rate: float = 3e-3,
    line: Line = HOME_LINE,
    seconds: float = LONGEST_SECONDS,
) -> dict[str, Outcome]:
    """One run of each, in turn, cut off after `seconds`. Curves are densest around `loss`.

    `training` changes Potluck's table, where None drops a key. `local_steps` and `learning_rate` are for the others.
    """
    tables = reference(setting, training={**(training or {}), "seed": seed}, policy={"evaluate_every": 0})
    tables["training"] = {key: value for key, value in tables["training"].items() if value is not None}
    usual = reference(setting)["training"]
    steps = {name: usual["local_steps"] if setting.tiny else each for name, each in LOCAL_STEPS.items()}
    steps.update(local_steps or {})
    outcomes = {}
    for name in names:
        if name not in NAMES:
            raise ValueError(f"{name} is not one of {', '.join(NAMES)}")
        folder = workspace.folder.resolve() / f"{name}-{seed}-{len(workspace.processes)}"
        folder.mkdir()
        job = Job(
            contender=name,
            folder=str(folder),
            initial=str(folder / "initial/model.safetensors"),
            text=str(setting.text),
            holdout=tables["data"]["holdout"],
            heads=tables["model"]["heads"],
            context=tables["model"]["context"],
            batch=usual["batch"],
            seed=seed,
            tokens=tables["goal"]["tokens"],
            local_steps=steps.get(name, 0),
            learning_rate=learning_rate,
            line=line,
            seconds=seconds,
        )
        outcomes[name] = run_contender(workspace, tables, job, loss)
    return outcomes
