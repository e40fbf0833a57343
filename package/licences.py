"""The licences of what Potluck ships beside its own code."""

import functools
import json
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from package.environment import Environment, Package, environment_of
from package.parts import PROGRAM, Part, made_room_for, output_of
from tools.processes import ROOT

# Headers that are compiled in, and Python for the demo's text.
BUILT_IN = ("cli11", "fmt", "indicators", "libboost-headers", "nlohmann_json", "python", "spdlog", "tomlplusplus")
GO_LICENCE_FILES = r"(?i)(licen[cs]e|copying|copyright|notice|patents)(?!.*\.go$)"


def note(folder: Path, name: str, version: str, licence: str, origin: str) -> None:
    text = f"{name} {version}, under {licence}.\nIt comes from {origin}, which also names its source code.\n"
    made_room_for(folder / name / "ABOUT").write_text(text)


def copy_conda_licences(environment: Environment, packages: Iterable[Package], folder: Path) -> None:
    for package in packages:
        note(folder, package.name, package.version, package.licence, "conda-forge's package of that name")
        texts = [package.info() / "licenses"]
        # GCC's libraries come with their exception alone. Readline has the licence that it is an exception to.
        if package.licence.startswith("GPL-3.0"):
            texts += [environment.packages["readline"].info() / "licenses", environment.prefix / "share/licenses/gcc"]
        for each in filter(Path.is_dir, texts):
            shutil.copytree(each, folder / package.name, dirs_exist_ok=True, copy_function=shutil.copyfile)


def copy_site_licences(folder: Path) -> None:
    for path, record in json.loads((ROOT / "web/package-lock.json").read_text())["packages"].items():
        if not path or record.get("dev"):
            continue
        name = path.rpartition("node_modules/")[2]
        note(folder, name, record["version"], record["license"], "npm's package of that name")
        for text in (ROOT / "web" / path).glob("[Ll][Ii][Cc][Ee][Nn]*"):
            shutil.copyfile(text, folder / name / text.name)


@functools.cache
def go_modules() -> set[tuple[str, str, Path]]:
    """The name, version and folder of each that is linked into the program for peer links."""
    listing = output_of(ROOT / "pixiw", "run", "--quiet", "-e", "go", "list-mesh-modules")
    modules = (json.loads(text).get("Module") for text in re.split(r"(?m)^(?={)", listing)[1:])
    return {(each["Path"], each["Version"], Path(each["Dir"])) for each in modules if each and not each.get("Main")}


def copy_go_licences(folder: Path) -> None:
    environment = Environment(ROOT / ".pixi/envs/go")
    copy_conda_licences(environment, [environment.packages["go"]], folder)
    for name, version, source in go_modules():
        texts = [each for each in source.iterdir() if re.match(GO_LICENCE_FILES, each.name) and each.is_file()]
        if not texts:
            raise FileNotFoundError(f"the Go module {name} has no licence in {source}")
        note(folder, name, version, "the terms beside this file", "the Go module of that name")
        for text in texts:
            shutil.copyfile(text, folder / name / text.name)


def copy_own_licences(part: Part, folder: Path) -> None:
    """Those of all that is inside the part's own files."""
    shutil.copyfile(ROOT / "LICENSE", made_room_for(folder / "LICENSE"))
    environment = environment_of(part.built)
    copy_conda_licences(environment, [environment.packages[name] for name in BUILT_IN], folder)
    if part == PROGRAM:
        copy_site_licences(folder)
        copy_go_licences(folder)
