"""Builds build/fuzz/potluck-fuzz with clang and sanitizers, and fuzzes each target for a while. Exits 1 on a finding.

Each target's corpus, findings and log stay under build/fuzz, and a later run goes on from that corpus.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.lint_cpp import BUILD, ROOT, cmake_setting, library_flags, output_of

FOLDER = BUILD / "fuzz"
PROGRAM = FOLDER / "potluck-fuzz"
LIMITS = ("-max_len=16384", "-timeout=25", "-rss_limit_mb=2048", "-malloc_limit_mb=512")
# Without llvm-symbolizer, addr2line names the lines of a stack.
REPORTS = {"ASAN_OPTIONS": "allow_addr2line=1", "UBSAN_OPTIONS": "allow_addr2line=1:print_stacktrace=1"}
REPORT_CHARACTERS = 20_000
MEMORY_DISK = Path("/dev/shm")


def build() -> None:
    """With the libraries and the tools that the plain build has found."""
    gcc = cmake_setting("CMAKE_CXX_COMPILER")
    prefix = Path(gcc).parent.parent
    cmake = prefix / "bin" / "cmake"
    flags = ("--no-default-config", *library_flags(gcc), "-isystem", f"{prefix}/include")
    settings = {
        "POTLUCK_FUZZ": "ON",
        "POTLUCK_SANITIZERS": "fuzzer-no-link,address,undefined",
        "CMAKE_CXX_COMPILER": "clang++-22",
        "CMAKE_CXX_FLAGS": shlex.join(flags),
        "CMAKE_EXE_LINKER_FLAGS": shlex.join(
            (f"--ld-path={prefix}/bin/mold", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib")
        ),
        "CMAKE_MAKE_PROGRAM": cmake_setting("CMAKE_MAKE_PROGRAM"),
        "CMAKE_PREFIX_PATH": str(prefix),
    }
    defined = [f"-D{name}={value}" for name, value in settings.items()]
    configure = ["-S", str(ROOT), "-B", str(FOLDER), "-G", "Ninja", "--log-level=warning", *defined]
    for step in (configure, ["--build", str(FOLDER), "--target", PROGRAM.name]):
        if subprocess.run([cmake, *step]).returncode != 0:
            sys.exit(f"{PROGRAM} could not be built.")


def last(pattern: str, log: str) -> str:
    return str(["0", *re.findall(pattern, log)][-1])


def fuzz(target: str, seconds: int, scratch: str) -> bool:
    corpus, findings, log_file = FOLDER / "corpus" / target, FOLDER / "findings" / target, FOLDER / f"{target}.log"
    for folder in (corpus, findings):
        folder.mkdir(parents=True, exist_ok=True)
    command = [str(PROGRAM), f"--{target}"]
    flags = [*LIMITS, f"-max_total_time={seconds}", f"-artifact_prefix={findings}/", "-print_final_stats=1"]
    environment = REPORTS | os.environ | {"TMPDIR": scratch}
    subprocess.run([*command, "--seeds", corpus], env=environment, check=True)
    with log_file.open("wb") as output:
        status = subprocess.run([*command, *flags, "-print_funcs=0", corpus], env=environment, stderr=output).returncode
    log = log_file.read_text(errors="replace")
    executions, edges = int(last(r"number_of_executed_units: (\d+)", log)), int(last(r" cov: (\d+)", log))
    print(f"{target:<12} {executions:>10,} executions {edges:>7,} edges covered", flush=True)
    if status != 0:
        # What follows the last line of progress, without the input's bytes.
        print(re.split(r"(?m)^#\d+\t.*\n", log)[-1].partition("\nMS: ")[0][-REPORT_CHARACTERS:])
        found = re.findall(r"Test unit written to (.+)", log)
        print(f"The log is {log_file}.", *(f"Try again with: {shlex.join([*command, each])}" for each in found))
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./pixiw run fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="all of them, if none is named")
    parser.add_argument("--seconds", type=int, default=60, metavar="N", help="for each target (default: 60)")
    arguments = parser.parse_args()
    if arguments.seconds < 1:
        parser.error("--seconds must be at least 1")
    build()
    known = output_of(PROGRAM).split()
    if unknown := [target for target in arguments.targets if target not in known]:
        parser.error(f"there is no target {unknown[0]}. Choose from {', '.join(known)}.")
    # Several targets write a file for each input.
    with tempfile.TemporaryDirectory(dir=MEMORY_DISK if os.access(MEMORY_DISK, os.W_OK) else None) as scratch:
        passed = [fuzz(target, arguments.seconds, scratch) for target in arguments.targets or known]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
