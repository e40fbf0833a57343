"""./pixiw run bench NAME [ROW...]: prints each figure beside its target, and exits 1 if one falls short."""

import argparse
import dataclasses
import importlib
import json
import sys
import tempfile
from pathlib import Path

from bench.figures import SEEDS, Setting
from tools.processes import BUILD, DATA, Workspace

# Each is a module, imported only when it runs, as some need more libraries than others.
BENCHMARKS = (
    "reference",
    "models",
    "links",
    "attacks",
    "site",
    "engine",
    "guest",
    "crowd",
    "frameworks",
    "mesh",
    "experts",
    "soak",
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./pixiw run bench", description=__doc__)
    parser.add_argument("name", choices=BENCHMARKS)
    parser.add_argument("rows", nargs="*", help="all of them by default")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of public data")
    parser.add_argument("--tiny", action="store_true", help="only show that it works, and judge nothing")
    parser.add_argument("--results", type=Path, default=BUILD / "bench", help="where each row's result is saved")
    parser.add_argument("--seeds", type=int, nargs="*", default=SEEDS, help="of `links`; with none, it only reports")
    arguments = parser.parse_args()
    rows = importlib.import_module(f"bench.{arguments.name}").ROWS
    if not set(arguments.rows) <= set(rows):
        parser.error(f"the rows of {arguments.name} are: {', '.join(rows)}")
    text = BUILD / "demo.txt" if arguments.tiny else arguments.data.resolve() / "text/shakespeare.txt"
    if not text.is_file():
        parser.error(
            f"{text} is missing. Name the data's folder with --data; docs/benchmarks.md lists what goes in it."
        )
    arguments.results.mkdir(parents=True, exist_ok=True)
    seeds = arguments.seeds[:1] if arguments.tiny else arguments.seeds
    setting = Setting(arguments.data.resolve(), text, arguments.tiny, arguments.results.resolve(), seeds)
    short = False
    for row in arguments.rows or rows:
        print(f"{arguments.name} {row}", flush=True)
        with tempfile.TemporaryDirectory() as folder, Workspace(Path(folder)) as workspace:
            figures = rows[row](workspace, setting)
        print("\n".join(figure.line(judged=not arguments.tiny) for figure in figures), flush=True)
        saved = arguments.results / f"{arguments.name}-{row}{'-tiny' * arguments.tiny}.json"
        saved.write_text(json.dumps([dataclasses.asdict(figure) for figure in figures], indent=2) + "\n")
        short |= not all(figure.met for figure in figures)
    return int(short and not arguments.tiny)


if __name__ == "__main__":
    sys.exit(main())
