"""How near the planner comes to HiGHS's optimum, and how soon. docs/benchmarks.md has the method."""

import statistics
import time
from dataclasses import replace

from bench.figures import Figure, Setting
from tools.plan_optimum import (
    SHAPES,
    Crowd,
    averaging_program,
    least_round,
    minimum,
    plan_of,
    random_crowd,
    round_seconds,
    senders_in,
    with_hard_choice,
)
from tools.processes import Workspace

GROUP_SIZE = 32
MOST_PEERS = 100_000


def percent_over(value: float, optimum: float) -> float:
    return 100 * (value / optimum - 1)


def planning_milliseconds(workspace: Workspace, crowd: Crowd, runs: int) -> float:
    return 1000 * statistics.median(float(plan_of(workspace, crowd)["planning_seconds"]) for _ in range(runs))


def choice_gap(workspace: Workspace, crowd: Crowd) -> float:
    plan = plan_of(workspace, crowd)
    seconds = round_seconds(crowd, senders_in(plan), plan["seconds"])
    return percent_over(seconds, least_round(crowd, within=1.02 * seconds))


def planner(workspace: Workspace, setting: Setting) -> list[Figure]:
    count, most, runs = (50, 200, 1) if setting.tiny else (1000, MOST_PEERS, 3)
    cases = [("campaign", 1)] if setting.tiny else [(shape, seed) for shape in SHAPES for seed in range(4)]
    gaps, losses, sliced_losses, solving, alone, grouped = [], [], [], [], [], []
    for shape, seed in cases:
        crowd = random_crowd(shape, count, seed)
        program = averaging_program(crowd, crowd.able)
        began = time.perf_counter()
        optimum = minimum(*program)
        solving.append(1000 * (time.perf_counter() - began))
        gaps.append(abs(percent_over(plan_of(workspace, crowd)["seconds"], optimum)))
        plan = plan_of(workspace, replace(crowd, group_size=GROUP_SIZE))
        losses.append(percent_over(plan["seconds"], optimum))
        sliced_losses.append(percent_over(plan["sliced_seconds"], optimum))
        for each in crowd, with_hard_choice(crowd, seed):
            alone.append(planning_milliseconds(workspace, each, runs))
            grouped.append(planning_milliseconds(workspace, replace(each, group_size=GROUP_SIZE), runs))

    def worst_choice(peers: int) -> float:
        return max(choice_gap(workspace, with_hard_choice(random_crowd(s, peers, seed), seed)) for s, seed in cases)

    largest = replace(random_crowd("asymmetric", most, 1), group_size=GROUP_SIZE, samples=10 * most)
    larger = 20 if setting.tiny else 60
    return [
        Figure(f"{count:,} peers: worst gap to the linear program, %", max(gaps), at_most=1),
        Figure("choosing who of 16 computes: worst gap, %", worst_choice(16), at_most=1),
        Figure(f"choosing who of {larger} computes: worst gap, %", worst_choice(larger)),
        Figure("slowest plan in one group, ms", max(alone), at_most=50),
        Figure(f"slowest plan in groups of {GROUP_SIZE}, ms", max(grouped), at_most=50),
        Figure("median plan of the fractions and slices alone, ms", statistics.median(alone[::2])),
        Figure("median HiGHS solve of the fractions alone, ms", statistics.median(solving)),
        Figure("groups over the one-group optimum: median, %", statistics.median(losses)),
        Figure("groups over the one-group optimum: worst, %", max(losses)),
        Figure("the same with 98 whole slices: worst, %", max(sliced_losses)),
        Figure(f"{most:,} peers in groups, choosing who computes, ms", planning_milliseconds(workspace, largest, 1)),
    ]


ROWS = {"planner": planner}
