"""The best averaging as HiGHS finds it, and random crowds to try the planner on. docs/planning.md has the model."""

import csv
import json
import math
import random
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import highspy  # type: ignore[import-not-found, unused-ignore]

from tools.processes import Workspace

Json = dict[str, Any]
MEGABIT = 125_000  # in bytes
SHAPES = (
    "alike",
    "two-speeds",
    "asymmetric",
    "helpers",
    "unreachable",
    "campaign",
    "compressed",
    "small-result",
    "wild",
)


@dataclass(frozen=True)
class Peer:
    speed: float
    up: float  # in Mbit/s
    down: float
    may_aggregate: bool = True
    receives: bool = True


@dataclass(frozen=True)
class Crowd:
    peers: list[Peer]
    contribution_bytes: int = 100_000_000
    result_bytes: int = 100_000_000
    slices: int = 98
    samples: float = 0
    group_size: int = 100_000

    @property
    def able(self) -> set[int]:
        return {i for i, peer in enumerate(self.peers) if peer.speed > 0}


def random_crowd(shape: str, count: int, seed: int) -> Crowd:
    draw = random.Random(f"{shape} {count} {seed}")

    def between(low: float, high: float) -> float:
        return round(low * math.pow(high / low, draw.random()), 4)

    # Among very different links the slowest one sets the time. Among like ones it is the aggregators' capacity.
    slowest = 5 if seed % 2 == 0 else 500

    def peer() -> Peer:
        speed, up = between(5, 200), between(slowest, 1000)
        if shape in ("alike", "two-speeds"):
            rate = 200 if shape == "alike" or draw.random() < 2 / 3 else 1000
            return Peer(speed, rate, rate)
        if shape == "wild":
            may_aggregate, receives = draw.random() < 0.6, draw.random() < 0.6
            return Peer(speed * (draw.random() < 0.8), between(slowest / 5, 5000), up, may_aggregate, receives)
        if shape == "helpers" and draw.random() < 0.3:
            return Peer(0, 3 * up, 3 * up, receives=False)
        may_aggregate = draw.random() < {"unreachable": 0.4, "campaign": 0.15}.get(shape, 1)
        return Peer(
            speed, up, up * draw.choice([1, 1, 2, 10]), may_aggregate, shape not in ("campaign", "small-result")
        )

    peers = [peer() for _ in range(count)]
    peers[0] = replace(peers[0], speed=between(5, 200), may_aggregate=True)
    if shape in ("campaign", "small-result"):
        peers[-1] = Peer(0, 10_000, 10_000, may_aggregate=False)
    ratios: dict[str, list[float]] = {
        "campaign": [1, 2],
        "compressed": [4, 30],
        "small-result": [0.25, 0.5],
        "wild": [0.1, 1, 2, 20],
    }
    return Crowd(peers, result_bytes=round(Crowd.contribution_bytes * draw.choice(ratios.get(shape, [1]))))


def with_hard_choice(crowd: Crowd, seed: int) -> Crowd:
    """Gives a round so few samples that averaging among all would take longer than computing."""
    seconds = least_seconds(crowd, crowd.able) * random.Random(seed).uniform(0.1, 1) ** 2
    return replace(crowd, samples=max(1, round(seconds * sum(peer.speed for peer in crowd.peers))))


def plan_of(workspace: Workspace, crowd: Crowd, scheme: str = "adaptive") -> Json:
    """What `potluck plan --json` prints."""
    file: Path = workspace.folder / "crowd.csv"
    with file.open("w", newline="") as out:
        rows = csv.writer(out)
        rows.writerow(["name", "speed", "up", "down", "reachable", "receives"])
        for i, peer in enumerate(crowd.peers):
            rows.writerow(
                [i, *(f"{x:.6f}" for x in (peer.speed, peer.up, peer.down)), peer.may_aggregate, peer.receives]
            )
    sizes = ("contribution_bytes", "result_bytes", "slices", "samples", "group_size")
    options = [word for name in sizes for word in ("--" + name.replace("_", "-"), getattr(crowd, name))]
    plan: Json = json.loads(workspace.run("plan", file, "--json", "--scheme", scheme, *options))
    return plan


def senders_in(plan: Json) -> set[int]:
    return {i for group in plan["groups"] for i in group["senders"]}


def solver() -> Any:
    highs = highspy.Highs()
    for option, value in {"output_flag": False, "threads": 1, "mip_rel_gap": 1e-6}.items():
        highs.setOptionValue(option, value)
    return highs


def minimum(highs: Any, objective: Any) -> float:
    highs.minimize(objective)
    status = highs.getModelStatus()
    if status == highspy.HighsModelStatus.kInfeasible:
        return math.inf
    assert status == highspy.HighsModelStatus.kOptimal, status
    return float(highs.getObjectiveValue())


def link_seconds(crowd: Crowd, peer: Peer, k: int, r: int, c: Any, f: Any, cf: Any) -> tuple[Any, Any]:
    """Up and down, among k senders and r receivers. `cf` stands for c * f, so that both are linear."""
    u, m, v = crowd.contribution_bytes, crowd.result_bytes, int(peer.receives)
    sent = (c - cf) * u + f * ((r - v) * m)
    taken = (f * k - cf) * u + (1 - f) * (v * m)
    return sent * (1 / (peer.up * MEGABIT)), taken * (1 / (peer.down * MEGABIT))


def averaging_program(crowd: Crowd, senders: Collection[int], whole: bool = False) -> tuple[Any, Any]:
    """Yields the solver and the time to minimise."""
    highs = solver()
    total, add = (crowd.slices, highs.addIntegral) if whole else (1, highs.addVariable)
    amounts = [add(lb=0, ub=total * peer.may_aggregate) for peer in crowd.peers]
    seconds = highs.addVariable(lb=0)
    highs.addConstr(highs.qsum(amounts) == total)
    receivers = sum(peer.receives for peer in crowd.peers)
    for i, peer in enumerate(crowd.peers):
        c = int(i in senders)
        ends = (link_seconds(crowd, peer, len(senders), receivers, c, f, c * f) for f in (0, 1))
        for idle, full in zip(*ends, strict=True):
            highs.addConstr(idle + amounts[i] * ((full - idle) / total) - seconds <= 0)
    return highs, seconds


def least_seconds(crowd: Crowd, senders: Collection[int], whole: bool = False) -> float:
    """Of averaging in one group, with any fractions or with whole slices."""
    return minimum(*averaging_program(crowd, senders, whole))


def round_seconds(crowd: Crowd, senders: Collection[int], averaging: float) -> float:
    return max(averaging, crowd.samples / sum(crowd.peers[i].speed for i in senders))


def least_round_of(crowd: Crowd, k: int, bound: float) -> float:
    """With exactly k senders, if that is at most `bound`, which is also the unit of time in the program."""
    highs = solver()
    period = highs.addVariable(lb=0, ub=1)
    receivers = sum(peer.receives for peer in crowd.peers)
    choices, fractions, samples = [], [], []
    for peer in crowd.peers:
        c = highs.addIntegral(lb=0, ub=int(peer.speed > 0))
        f = highs.addVariable(lb=0, ub=int(peer.may_aggregate))
        cf, computing = highs.addVariable(lb=0), highs.addVariable(lb=0)
        # For a c of 0 or 1 these make cf = c * f, and computing <= c * period.
        highs.addConstrs(cf <= c, cf <= f, cf >= f + c - 1, computing <= c, computing <= period)
        for busy in link_seconds(crowd, peer, k, receivers, c, f, cf):
            highs.addConstr(busy * (1 / bound) - period <= 0)
        choices.append(c)
        fractions.append(f)
        samples.append(computing * (peer.speed * bound / max(crowd.samples, 1)))
    highs.addConstrs(highs.qsum(choices) == k, highs.qsum(fractions) == 1, highs.qsum(samples) >= min(crowd.samples, 1))
    return bound * minimum(highs, period)


def least_round(crowd: Crowd, within: float = math.inf) -> float:
    """Over all choices of who computes, by one mixed-integer program for each number of them. It seeks no round that is
    longer than `within`, which saves time, and yields that if there is no shorter one."""
    best = min(within, round_seconds(crowd, crowd.able, least_seconds(crowd, crowd.able)))
    speeds = sorted((crowd.peers[i].speed for i in crowd.able), reverse=True)
    for k in range(1, len(speeds)):
        if crowd.samples / sum(speeds[:k]) < best:
            found = least_round_of(crowd, k, best)
            # Fewer senders never take longer to average, so if no k can do it in time, no more can.
            if found == math.inf and least_round_of(replace(crowd, samples=0), k, best) == math.inf:
                break
            best = min(best, found)
    return best


def carry_out(crowd: Crowd, plan: Json) -> list[tuple[float, float]]:
    """Follows each slice from peer to peer, and yields the bytes that each sends and takes in."""
    sent: Counter[int] = Counter()
    taken: Counter[int] = Counter()

    def move(source: int, target: int, size: int) -> None:
        if source != target:
            sent[source] += size
            taken[target] += size

    senders = senders_in(plan)
    receivers = {i for i, peer in enumerate(crowd.peers) if peer.receives}
    for index in range(crowd.slices):
        holders = []
        for group in plan["groups"]:
            (holder,) = (share["peer"] for share in group["shares"] if share["first"] <= index < share["end"])
            holders.append(holder)
            for sender in group["senders"]:
                move(sender, holder, crowd.contribution_bytes)
                move(holder, sender, crowd.result_bytes * (sender in receivers))
        while len(holders) > 1:
            runs = [holders[at : at + crowd.group_size] for at in range(0, len(holders), crowd.group_size)]
            holders = [run[index % len(run)] for run in runs]
            for run, adder in zip(runs, holders, strict=True):
                for holder in run:
                    move(holder, adder, crowd.result_bytes)
                    move(adder, holder, crowd.result_bytes * bool(senders & receivers))
        for receiver in receivers - senders:
            move(holders[0], receiver, crowd.result_bytes)
    return [(sent[i] / crowd.slices, taken[i] / crowd.slices) for i in range(len(crowd.peers))]
