"""One vector averaged by a crowd whose links are shaped, by each of Potluck's schemes and by hivemind."""

import json
import os
import re
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench.peers.job import START_SECONDS
from bench.side_by_side import peers_python
from tools.namespaces import Host, Internet
from tools.processes import BUILD, ROOT, Process, wait_for

PORT = 4001
GOODPUT = 1448 / 1514  # of TCP in Ethernet's frames, which is what a link's rate counts
HIVEMIND_PART_BYTES = 1 << 17
REPORT_SECONDS = 3  # a peer checks its mean before it says that it is done


@dataclass(frozen=True)
class Member:
    rate: float  # each way, in bytes a second
    computes: bool = True


@dataclass(frozen=True)
class Crowd:
    members: list[Member]
    values: int

    @property
    def computing(self) -> list[Member]:
        return [member for member in self.members if member.computes]

    def ideal_all_reduce_seconds(self) -> float:
        count, slowest = len(self.computing), min(member.rate for member in self.computing)
        return 2 * (count - 1) / count * 4 * self.values / (slowest * GOODPUT)

    def describe(self, scheme: str, hosts: list[Host]) -> str:
        peers = [
            {"host": host.address, "port": PORT, "up": member.rate, "down": member.rate, "computes": member.computes}
            for host, member in zip(hosts, self.members, strict=True)
        ]
        return json.dumps({"values": self.values, "scheme": scheme, "peers": peers})


@dataclass(frozen=True)
class Run:
    seconds: float  # until the last peer has the mean
    cut_off: bool  # and credited with that moment
    cores: float  # that the whole machine used meanwhile, which tells whether the links were the limit
    incomplete: int = 0  # peers of hivemind that ended without the whole mean


def busy_seconds() -> float:
    user, nice, system, _, _, hard, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + hard + soft) / os.sysconf("SC_CLK_TCK")


def start_averager(folder: Path, index: int, host: Host) -> Process:
    with host.inside():
        return Process([str(BUILD / "averager"), str(folder), str(index)], folder, {})


def start_hivemind(folder: Path, hosts: list[Host]) -> Process:
    apart = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child"]
    own_memory = ["sh", "-c", 'mount -t tmpfs none /dev/shm && exec "$@"', "sh"]
    program = [peers_python(), "-m", "bench.peers.hivemind_averagers", str(folder), str(HIVEMIND_PART_BYTES)]
    environment = {"PYTHONPATH": str(ROOT), "USER": "peer", "TMPDIR": "/dev/shm", "OMP_NUM_THREADS": "1"}
    return Process([*apart, *own_memory, *program, *(host.path for host in hosts)], folder, environment)


def said(processes: list[Process], pattern: str) -> list[str]:
    output = "".join(process.output for process in processes)
    if re.search("^failed", output, re.MULTILINE) or any(each.child.poll() is not None for each in processes):
        raise RuntimeError(f"a peer has failed:\n{output}")
    return re.findall(pattern, output, re.MULTILINE)


def race(crowd: Crowd, processes: list[Process], folder: Path, most_seconds: float) -> Run:
    wait_for(lambda: len(said(processes, "^ready$")) == len(crowd.members), "all to be linked", START_SECONDS)
    (folder / "go").touch()
    began, busy = time.monotonic(), busy_seconds()

    def cores() -> float:
        return (busy_seconds() - busy) / (time.monotonic() - began)

    while len(reports := said(processes, r"^done (\S+ \S+)\n")) < len(crowd.computing):
        if time.monotonic() > began + most_seconds + REPORT_SECONDS:
            return Run(most_seconds, True, cores())
        time.sleep(0.2)
    seconds, hashes = zip(*map(str.split, reports), strict=True)
    if len(set(hashes)) > 1:
        raise RuntimeError(f"the peers hold different means: {reports}")
    return Run(max(map(float, seconds)), False, cores(), len(said(processes, "^incomplete$")))


def check_exact(first: Process, folder: Path) -> None:
    (folder / "check").touch()
    if first.await_output("^(exact|wrong)$", START_SECONDS)[1] != "exact":
        raise RuntimeError("the mean is not what one machine makes of the same vectors")


def average(crowd: Crowd, scheme: str, most_seconds: float) -> Run:
    place = None if scheme == "hivemind" else "/dev/shm"  # each has its vectors in memory
    with Internet() as internet, tempfile.TemporaryDirectory(dir=place) as name:
        folder, hosts = Path(name), [internet.host(member.rate, member.rate) for member in crowd.members]
        (folder / "crowd.json").write_text(crowd.describe(scheme, hosts))
        processes: list[Process] = []
        try:
            if scheme == "hivemind":
                processes.append(start_hivemind(folder, hosts))
            else:
                processes.extend(start_averager(folder, index, host) for index, host in enumerate(hosts))
            run = race(crowd, processes, folder, most_seconds)
            if scheme != "hivemind" and not run.cut_off:
                check_exact(processes[0], folder)
            return run
        finally:
            for process in processes:
                process.stop()
