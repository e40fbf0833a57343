"""Time and bytes to one loss, beside hivemind and Flower. docs/benchmarks-links.md has the method."""

import math

from bench.crowds import LOSS
from bench.figures import Figure, Setting
from bench.reference import Tables, reference
from bench.seeded import Experiment, Measures
from bench.side_by_side import LOCAL_STEPS, NAMES, side_by_side
from tools.processes import Workspace

TRAINING = {"pace": "elastic"}


def race(workspace: Workspace, setting: Setting, tables: Tables) -> Measures:
    loss = 100 if setting.tiny else LOSS
    measures: Measures = {}
    for name, outcome in side_by_side(workspace, setting, tables["training"]["seed"], loss, training=TRAINING).items():
        # One that never gets there is credited with it at the moment when it was cut off.
        point = outcome.reaching(loss) or outcome.curve[-1]
        measures |= {f"{name} seconds": point.seconds, f"{name} MB": point.bytes / 1e6, f"{name} loss": point.loss}
        measures[f"{name} mishaps"] = outcome.mishaps
        curve = (f"{each.loss:.3f} at {each.seconds:.0f} s and {each.bytes / 1e6:.1f} MB" for each in outcome.curve[1:])
        print(f"  {name}: {', '.join(curve)}", flush=True)
    return measures


def rivals(_: Workspace, setting: Setting) -> list[Figure]:
    tables = reference(setting, training=TRAINING) | {"rivals": {"loss": LOSS, **LOCAL_STEPS}}
    means = Experiment("rivals", tables, race).run(setting)

    def share(measure: str) -> float:
        best = min(means[f"{name} {measure}"] for name in LOCAL_STEPS)
        return means[f"potluck {measure}"] / best if best else math.nan

    return [
        *(Figure(f"{name}: {each}", means[f"{name} {each}"]) for name in NAMES for each in ("loss", "seconds", "MB")),
        Figure("Potluck's loss", round(means["potluck loss"], 6), at_most=LOSS),
        Figure("Potluck's share of the best other's bytes", share("MB"), at_most=0.1),
        Figure("Potluck's share of the best other's time", share("seconds"), at_most=0.5),
        means.count(),
    ]


ROWS = {"rivals": rivals}
