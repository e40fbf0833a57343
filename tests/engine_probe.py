"""The engine's numbers for one batch, through tests/cpp/engine_probe.cpp."""

import subprocess
import tempfile
from pathlib import Path

from safetensors.torch import load, save_file

from tools.processes import BUILD


def probe(mode, model, **batch):
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "in"), Path(folder, "out")
        save_file({name: each.float().contiguous().clone() for name, each in batch.items()}, given)
        subprocess.run([BUILD / "engine-probe", mode, model, given, found], check=True, timeout=300)
        return load(found.read_bytes())


def distance(ours, theirs):
    return ((ours - theirs).norm() / theirs.norm()).item()
