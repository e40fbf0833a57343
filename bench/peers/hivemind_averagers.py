"""FOLDER PART_BYTES NAMESPACE...: hivemind's DecentralizedAverager as each peer of FOLDER/crowd.json.

It answers as `build/averager` does, for all peers at once: they are forks, so that they share one import of PyTorch.
Run it as the first process of a PID namespace, with a /dev/shm of its own, and nothing outlives it.
"""

import json
import os
import signal
import sys
import time
import traceback
from pathlib import Path
from typing import Any

import hivemind
import torch
from hivemind.averaging.control import AveragingStage
from hivemind.p2p import P2P

from bench.peers.job import START_SECONDS
from tools.namespaces import enter
from tools.processes import wait_for

LONGEST_SECONDS = 3600
CHECKED_EVERY = 1009  # values


def join(folder: Path, index: int, peer: dict[str, Any]) -> Any:
    P2P._UNIX_SOCKET_PREFIX = "/unix/dev/shm/"
    first = folder / "first-peer"
    dht = hivemind.DHT(
        initial_peers=[wait_for(first.read_text, "the first peer", START_SECONDS)] if index else None,
        host_maddrs=[f"/ip4/{peer['host']}/tcp/{peer['port']}"],
        auto_nat=False,
        nat_port_map=False,
        use_relay=False,
        startup_timeout=START_SECONDS,
        start=True,
    )
    if not index:
        first.write_text(str(dht.get_visible_maddrs()[0]))
    return dht


def say(line: str) -> None:
    os.write(sys.stdout.fileno(), f"{line}\n".encode())  # in one piece, as all share the pipe


def find_group(folder: Path, index: int, crowd: dict[str, Any], vector: Any, part_bytes: int) -> Any:
    """Matchmaking is off the clock: the step that this returns has its group, and waits for its trigger."""
    peer, count = crowd["peers"][index], len(crowd["peers"])
    averager = hivemind.DecentralizedAverager(
        [vector],
        join(folder, index, peer),
        prefix="crowd",
        target_group_size=count,
        min_group_size=count,
        min_matchmaking_time=START_SECONDS,  # a full group does not wait it out
        request_timeout=10,
        bandwidth=min(peer["up"], peer["down"]) * 8 / 1e6,
        auxiliary=not peer["computes"],
        part_size_bytes=part_bytes,
        allow_state_sharing=False,
        start=True,
    )
    (folder / f"joined-{index}").touch()
    wait_for(lambda: len(list(folder.glob("joined-*"))) == count, "all to join", START_SECONDS)
    step = averager.step(require_trigger=True, wait=False, allow_retries=False, timeout=LONGEST_SECONDS)
    wait_for(lambda: step.stage == AveragingStage.AWAITING_TRIGGER, "a group", START_SECONDS)
    return averager, step


def be_peer(folder: Path, index: int, crowd: dict[str, Any], part_bytes: int) -> None:
    vector = torch.full([crowd["values"]], float(index))
    _averager, step = find_group(folder, index, crowd, vector, part_bytes)
    say("ready")
    wait_for((folder / "go").exists, "the start", START_SECONDS)
    began = time.monotonic()
    step.allow_allreduce()
    step.result()
    seconds = time.monotonic() - began
    if crowd["peers"][index]["computes"]:
        numbers = [number for number, each in enumerate(crowd["peers"]) if each["computes"]]
        error = (vector[::CHECKED_EVERY] - sum(numbers) / len(numbers)).abs().max()
        if error > 1e-3:
            say("incomplete")  # where a part is lost, hivemind goes on with the peer's own values
        say(f"done {seconds} mean")
    signal.pause()


def main(name: str, part_bytes: str, *namespaces: str) -> None:
    folder = Path(name)
    crowd = json.loads((folder / "crowd.json").read_text())
    (folder / "first-peer").touch()
    for index, namespace in enumerate(namespaces):
        if os.fork() == 0:
            try:
                enter(namespace)
                be_peer(folder, index, crowd, int(part_bytes))
            except Exception:
                say(f"failed: {traceback.format_exc()}")
            os._exit(1)
    signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
