"""Hosts of a split model or of experts, for tests and benchmarks."""

import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

from tools.processes import BUILD, DEDICATED, Hub, Process, Workspace, wait_for

SERVING = r"serving blocks? (\d+)(?: to (\d+))? of"


def start_host(workspace: Workspace, hub: Hub, name: str, *options: object) -> Process:
    workspace.run("trust", hub.link, workspace.start("key", "show", home=name).finish().strip())
    return workspace.start("serve", hub.link, "--threads", 1, *options, home=name)


def invite(workspace: Workspace, hub: Hub) -> str:
    return workspace.run("invite", hub.link, "--uses", 100).split()[-1]


def start_probe(workspace: Workspace, program: str, *arguments: object, home: str) -> Process:
    """One of the benchmarks' own programs."""
    settings = {"POTLUCK_HOME": str(workspace.folder / "homes" / home)}
    workspace.processes.append(Process([str(BUILD / program), *map(str, arguments)], workspace.folder, settings))
    return workspace.processes[-1]


def start_expert_probe(workspace: Workspace, hub: Hub, name: str, *arguments: object) -> Process:
    workspace.run("trust", hub.link, workspace.start("key", "show", home=name).finish().strip())
    return start_probe(workspace, "expert-probe", hub.link, *arguments, home=name)


def await_experts(hosts: list[Process], each: int, seconds: float = 120) -> None:
    def last_said(host: Process) -> int:
        return int([0, *re.findall(r"serving (\d+) experts? of", host.output)][-1])

    wait_for(lambda: all(last_said(host) == each for host in hosts), f"{each} experts at each host", seconds)


def blocks_of(host: Process, seconds: float = 60) -> range:
    """Those that it last said it serves."""
    host.await_output(SERVING, seconds)
    first, last = re.findall(SERVING, host.output)[-1]
    return range(int(first), int(last or first) + 1)


def peak_memory(process: Process) -> int:
    """The sum of its own and its children's peaks. Weights that two share count once."""

    def kilobytes(pid: int, field: str) -> int:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))

    peaks = sum(kilobytes(pid, "VmHWM") for pid in [process.child.pid, *process.children()])
    return 1024 * (peaks - sum(kilobytes(pid, "RssShmem") for pid in process.children()))


def write_through(
    workspace: Workspace, arguments: list[object], begun: int, then: Callable[[], None]
) -> tuple[str, str]:
    """Runs `generate`, and calls `then` once it has written so many bytes. Yields its text and its log."""
    environment = os.environ | DEDICATED | {"POTLUCK_HOME": str(workspace.folder / "homes/caller")}
    command = [str(each) for each in (workspace.program, "generate", *arguments)]
    with subprocess.Popen(
        command, cwd=workspace.folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        try:
            assert child.stdout
            start = b""
            while len(start) < begun and (more := os.read(child.stdout.fileno(), begun - len(start))):
                start += more
            then()
            rest, log = child.communicate(timeout=600)
        finally:
            child.kill()
    if child.returncode:
        raise RuntimeError(f"generate exited with {child.returncode}:\n{log.decode()}")
    return (start + rest).decode(), log.decode()
