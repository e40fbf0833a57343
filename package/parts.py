"""What Potluck installs, and where. Conda packages and archives share one layout."""

import functools
import os
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from tools.processes import BUILD, POTLUCK, ROOT

# `potluck` looks for the rest beside itself, so this folder mirrors build/.
HOME = Path("libexec/potluck")
MESH = "potluck-mesh"  # part of the program; it is stripped already, and loads no library
LIBRARY = Path("lib/libpotluck.so.1")
COMPLETIONS = {
    "bash": "share/bash-completion/completions/potluck",
    "zsh": "share/zsh/site-functions/_potluck",
    "fish": "share/fish/vendor_completions.d/potluck.fish",
}


@dataclass(frozen=True)
class Part:
    name: str
    summary: str
    program: str  # within build/
    libraries: Path = Path("lib")  # in an archive, where each folder holds one solution of pixi's
    links: dict[Path, str] = field(default_factory=dict)

    @property
    def built(self) -> Path:
        return BUILD / self.program


def cuda_engine(major: int) -> Part:
    # It computes on the processor too, so it stands in for that engine.
    program = f"cuda{major}/potluck-engine"
    summary = f"Potluck's engine for NVIDIA GPUs with CUDA {major}, and for processors"
    libraries = HOME / f"cuda{major}/lib"
    return Part(f"potluck-engine-cuda{major}", summary, program, libraries, {HOME / "potluck-engine": program})


PROGRAM = Part(
    "potluck",
    "Trains one neural network on many people's computers",
    "potluck",
    links={Path("bin/potluck"): f"../{HOME}/potluck"},
)
PARQUET = Part("potluck-parquet", "Lets Potluck read Parquet files", "parquet/potluck-parquet")
CUDA_ENGINES = {f"cuda{major}": cuda_engine(major) for major in (12, 13)}
ENGINES = {"cpu": Part("potluck-engine-cpu", "Potluck's engine for processors", "potluck-engine"), **CUDA_ENGINES}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@functools.cache
def version() -> str:
    return output_of(POTLUCK, "--version").split()[1]


def made_room_for(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def stage_library(root: Path) -> None:
    """libpotluck, which needs only the C library, with what builds programs against it."""
    library = made_room_for(root / LIBRARY)
    output_of("strip", "--strip-unneeded", "-o", library, BUILD / LIBRARY)
    output_of("patchelf", "--set-rpath", "$ORIGIN", library)
    library.with_suffix("").symlink_to(library.name)
    for folder in ("include", "lib/cmake", "lib/pkgconfig"):
        shutil.copytree(BUILD / folder, root / folder, dirs_exist_ok=True)


def stage(part: Part, root: Path, libraries: Path) -> None:
    """Lays the part out under `root`, to load its libraries from that folder of it."""
    program = made_room_for(root / HOME / part.program)
    output_of("strip", "--strip-unneeded", "-o", program, part.built)
    # Unlike a RUNPATH, an RPATH wins over a user's LD_LIBRARY_PATH.
    way = os.path.relpath(root / libraries, program.parent)
    output_of("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/{way}", program)
    for link, target in part.links.items():
        made_room_for(root / link).symlink_to(target)
    if part != PROGRAM:
        return
    shutil.copy(BUILD / MESH, root / HOME / MESH)
    shutil.copyfile(BUILD / "demo.txt", root / HOME / "demo.txt")
    shutil.copyfile(ROOT / "package/potluck-hub.service", made_room_for(root / "share/potluck/potluck-hub.service"))
    stage_library(root)
    for shell, path in COMPLETIONS.items():
        made_room_for(root / path).write_text(output_of(POTLUCK, "completion", shell))
