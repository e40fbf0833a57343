"""Time and bytes to one loss, beside hivemind and Flower. docs/benchmarks.md has the method."""

import math
from functools import partial

from bench.crowds import LOSS
from bench.figures import Figure, Setting
from bench.reference import Tables, reference
from bench.seeded import Experiment, Measures
from bench.side_by_side import LOCAL_STEPS, side_by_side
from tools.processes import Workspace

TRAINING = {"pace": "elastic", "precision": "float32"}  # the others compute in 32 bits, whatever the processor has
LEAN = TRAINING | {"traffic": "minimal", "upload_keep": 2048, "download_bits": 1, "learning_rate": 0.006}
OURS = ("potluck", "potluck-lean")


def race(workspace: Workspace, setting: Setting, tables: Tables) -> Measures:
    loss = 100 if setting.tiny else LOSS
    measures: Measures = {}
    run = partial(side_by_side, workspace, setting, tables["training"]["seed"], loss)
    outcomes = {"potluck-lean": run(["potluck"], training=LEAN)["potluck"], **run(training=TRAINING)}
    for name, outcome in outcomes.items():
        # One that never gets there is credited with it at the moment when it was cut off.
        point = outcome.reaching(loss) or outcome.curve[-1]
        measures |= {f"{name} seconds": point.seconds, f"{name} MB": point.bytes / 1e6, f"{name} loss": point.loss}
        measures[f"{name} mishaps"] = outcome.mishaps
        curve = (f"{each.loss:.3f} at {each.seconds:.0f} s and {each.bytes / 1e6:.1f} MB" for each in outcome.curve[1:])
        print(f"  {name}: {', '.join(curve)}", flush=True)
    return measures


def rivals(_: Workspace, setting: Setting) -> list[Figure]:
    tables = reference(setting, training=TRAINING) | {"rivals": {"loss": LOSS, "lean": LEAN, **LOCAL_STEPS}}
    means = Experiment("rivals", tables, race).run(setting)

    def share(ours: str, measure: str) -> float:
        best = min(means[f"{name} {measure}"] for name in LOCAL_STEPS)
        return means[f"{ours} {measure}"] / best if best else math.nan

    figures = [
        Figure(f"{name}: {each}", means[f"{name} {each}"])
        for name in (*OURS, *LOCAL_STEPS)
        for each in ("loss", "seconds", "MB")
    ]
    for name in OURS:
        figures += [
            Figure(f"{name}: loss that it is credited with", round(means[f"{name} loss"], 6), at_most=LOSS),
            Figure(f"{name}: share of the best other's bytes", share(name, "MB"), at_most=0.1),
            Figure(f"{name}: share of the best other's time", share(name, "seconds"), at_most=0.5),
        ]
    return [*figures, means.count()]


ROWS = {"rivals": rivals}
