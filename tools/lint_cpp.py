"""Runs clang-format and clang-tidy on all the C++. With --format, only rewrites files with clang-format.

clang-tidy takes files in the batches of the build. One that passed is not checked again until a file that it
includes, its flags or the checks change.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PROJECTS = ("parquet", "mlpack", "python/module")  # that have builds of their own within it
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "potluck" / "clang-tidy"
COMMON = ("algorithm", "chrono", "cmath", "filesystem", "format", "functional", "map", "ranges", "set", "thread")
IN_TESTS = ("gmock/gmock.h", "gtest/gtest.h", "rapidcheck.h")
PRECOMPILING = threading.Lock()


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def cmake_setting(name: str) -> str:
    lines = (BUILD / "CMakeCache.txt").read_text().splitlines()
    return next(line.partition("=")[2] for line in lines if line.startswith(f"{name}:"))


@functools.cache
def digest_of(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def key_of(unit: dict[str, str], version: str) -> str:
    build = Path(unit["directory"])
    target = os.path.relpath(build / unit["output"], build)
    included = output_of(cmake_setting("CMAKE_MAKE_PROGRAM"), "-C", build, "-t", "deps", target).splitlines()
    paths = [str(build / line.strip()) for line in included if line.startswith(" ")]
    if not paths:
        sys.exit(f"{unit['file']} has not been built. Run ./pixiw run lint.")
    settings = [str(path) for folder in Path(unit["file"]).parents for path in folder.glob(".clang-tidy")]
    key = hashlib.sha256((version + unit["command"].replace(str(ROOT), "")).encode())
    for digest in sorted(map(digest_of, paths + settings)):
        key.update(digest)
    return key.hexdigest()


@functools.cache
def library_flags(compiler: str) -> tuple[str, ...]:
    """clang must read the standard library that the build uses."""
    library = Path(output_of(compiler, "-print-libgcc-file-name").strip()).parent
    return f"--gcc-install-dir={library}", f"--sysroot={output_of(compiler, '-print-sysroot').strip()}", "-w"


@functools.cache
def precompiled(flags: tuple[str, ...], headers: tuple[str, ...], scratch: Path) -> Path:
    header = Path(tempfile.mkdtemp(dir=scratch)) / "common.h"
    header.write_text("".join(f"#include <{name}>\n" for name in headers))
    result = header.with_suffix(".pch")
    output_of("clang", *flags, "-fpch-instantiate-templates", "-x", "c++-header", "-c", header, "-o", result)
    return result


def parsed_once(unit: dict[str, str], scratch: Path) -> Path:
    """Parsing the same libraries again is half of clang-tidy's time. The build still finds a missing include."""
    compiler, *flags = shlex.split(unit["command"])
    tests = "potluck-tests.dir" in unit["output"]
    shared = [flag for flag in flags if flag.startswith(("-std=", "-O", "-f", "-m", "-pthread"))]
    if tests:
        shared += ["-isystem", f"{cmake_setting('POTLUCK_TEST_PREFIX')}/include"]
    with PRECOMPILING:
        return precompiled((*shared, *library_flags(compiler)), COMMON + (IN_TESTS if tests else ()), scratch)


def tidy(unit: dict[str, str], version: str, scratch: Path) -> bool:
    mark = PASSED / key_of(unit, version)
    if mark.exists():
        return True
    flags = list(library_flags(unit["command"].split()[0]))
    if Path(unit["directory"]) == BUILD:
        flags += ["-include-pch", str(parsed_once(unit, scratch))]
    command = ["clang-tidy", "--quiet", "-p", unit["directory"], unit["file"]]
    command += [f"--extra-arg={flag}" for flag in flags]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout, flush=True)
        return False
    mark.touch()
    return True


def main() -> int:
    sources = [
        path
        for pattern in ("src/**/*", "tests/**/*", "bench/**/*", "include/**/*", "python/*", "engines/**/*")
        for path in ROOT.glob(pattern)
        if path.suffix in (".h", ".hpp", ".cpp") and ".pixi" not in path.relative_to(ROOT).parts
    ]
    if "--format" in sys.argv:
        return subprocess.run(["clang-format", "-i", *sources]).returncode
    formatted = subprocess.run(["clang-format", "--dry-run", "--Werror", *sources]).returncode == 0
    PASSED.mkdir(parents=True, exist_ok=True)
    databases = [build / "compile_commands.json" for build in (BUILD, *(BUILD / each for each in PROJECTS))]
    units = [unit for database in databases for unit in json.loads(database.read_text())]
    units = [unit for unit in units if "/.pixi/" not in unit["file"]]  # nanobind is built from its source
    version = output_of("clang-tidy", "--version").partition("Host CPU")[0]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = [*pool.map(functools.partial(tidy, version=version, scratch=Path(scratch)), units)].count(False)
    print(f"clang-tidy: {len(units) - failed} of {len(units)} units pass")
    return 0 if formatted and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
