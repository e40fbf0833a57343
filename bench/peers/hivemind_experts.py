"""EXPERTS CALLERS WIDTH ROWS SECONDS HANDLERS: hivemind's server on the first core, and its callers on the last.

It calls as `build/expert-probe` does. Run it as the first process of its own namespaces, and nothing outlives it.
"""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import hivemind
import torch
from hivemind.moe import Server, get_experts
from hivemind.p2p import P2P

from tools.processes import wait_for

ALONE = {"host_maddrs": ["/ip4/127.0.0.1/tcp/0"], "auto_nat": False, "nat_port_map": False, "use_relay": False}


def serve(names: list[str], width: int, handlers: int, told: Any) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    server = Server.create(
        expert_uids=names, hidden_dim=width, num_handlers=handlers, device="cpu", start=True, **ALONE
    )
    told.put(str(server.dht.get_visible_maddrs()[0]))
    server.join()


def main() -> None:
    count, callers, width, rows, seconds, handlers = map(int, sys.argv[1:])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/dev/shm"], check=True)
    P2P._UNIX_SOCKET_PREFIX = "/unix/dev/shm/"
    names = [f"expert.{number}" for number in range(count)]
    told: Any = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=(names, width, handlers, told)).start()
    address = told.get(timeout=120)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    dht = hivemind.DHT(initial_peers=[address], start=True, **ALONE)
    wait_for(lambda: all(get_experts(dht, names)), "the experts")
    experts = get_experts(dht, names)
    values = torch.randn(rows, width)
    start = time.monotonic() + seconds / 5

    def call(turn: int) -> int:
        done = 0
        while time.monotonic() < start + seconds:
            experts[turn % count](values.detach().requires_grad_()).backward(values)
            done += rows * (start < time.monotonic() <= start + seconds)
            turn += 1
        return done

    with ThreadPoolExecutor(callers) as pool:
        print(f"samples a second: {sum(pool.map(call, range(callers))) / seconds}", flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
