"""Gathers the saved runs of every codec and optimizer into a table, and a plot of loss against traffic."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure as Drawing

from bench.figures import Figure, Setting
from bench.seeded import Means
from bench.traffic import RECIPES, recipe
from tools.processes import Workspace

COLOURS = {"local": "#0072b2", "sync": "#d55e00"}


def markdown(rows: dict[str, Means]) -> str:
    lines = ["| Row | Seeds | Loss | Least and most | Ratio, up | Ratio, down |", "|---|--:|--:|--:|--:|--:|"]
    for name, means in rows.items():
        losses = [run["loss"] for run in means.runs]
        ratios = (f"{means[way]:,.{0 if means[way] >= 10 else 1}f}" for way in ("up", "down"))
        spread = f"{min(losses):.3f} to {max(losses):.3f}"
        lines.append(f"| `{name}` | {len(losses)} | {means['loss']:.3f} | {spread} | {' | '.join(ratios)} |")
    return "\n".join(lines) + "\n"


def draw(rows: dict[str, Means], path: Path) -> None:
    """A line for each row, as points of equal traffic would hide each other's names in one scatter."""
    names = sorted(rows, key=lambda name: rows[name]["loss"], reverse=True)
    colours = [COLOURS[name.partition("-")[0]] for name in names]
    drawing = Drawing(figsize=(9, 1.2 + 0.25 * len(names)), layout="constrained")
    loss, traffic = drawing.subplots(1, 2, sharey=True)
    loss.scatter([rows[name]["loss"] for name in names], names, c=colours, zorder=2)
    loss.set_xlabel("Held-out loss (less is better)")
    for way, marker in (("up", "^"), ("down", "v")):
        traffic.scatter([rows[name][way] for name in names], names, c=colours, marker=marker, label=way, zorder=2)
    traffic.set(xscale="log", xlabel="Traffic ratio (more is better)")
    traffic.xaxis.set_major_formatter("{x:,.0f}")
    traffic.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    for axes in (loss, traffic):
        axes.grid(color="#e4e4e4")
    # The same runs then give the same file.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "potluck"}):
        drawing.savefig(path, metadata={"Date": None, "Creator": None})


def table(_: Workspace, setting: Setting) -> list[Figure]:
    rows = {name: means for name in RECIPES if (means := recipe(setting, name).saved(setting)).runs}
    if rows:
        stem = setting.results / f"codecs{'-tiny' * setting.tiny}"
        stem.with_suffix(".md").write_text(markdown(rows))
        draw(rows, stem.with_suffix(".svg"))
        print(f"{markdown(rows)}  written to {stem}.md and {stem}.svg")
    return [Figure("rows with saved runs", len(rows), at_least=len(RECIPES))]


ROWS = {"table": table}
