"""Peer links: routers, the DHT and averaging. docs/benchmarks.md has the method."""

import contextlib
import os
import random
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench import mesh_campaigns, mesh_planner
from bench.figures import Figure, Setting
from bench.peers.averaging import Crowd, Member, average
from tools.mesh_node import MeshNode
from tools.namespaces import Host, Internet
from tools.processes import Workspace, memory_of, wait_for

SLICE_BYTES = 1 << 20
RESNET_50_VALUES = 25_557_032
FAST = 100e6 / 8
CROWDS = {
    "fast": [Member(FAST)] * 8,
    "slow": [Member(FAST / 5)] * 16,
    "mixed": [Member(FAST)] * 8 + [Member(FAST / 5)] * 16,
    "server": [Member(FAST / 5)] * 16 + [Member(FAST * 2.5, computes=False)],
}
CUT_OFF = 1.3  # times the best so far
LOOKUPS_AT_ONCE = 16


def exchange(random_ports: bool) -> tuple[bool, float]:
    """Whether a slice went there and back through a relay, and the seconds that took with connecting."""
    with Internet() as internet, contextlib.ExitStack() as nodes:
        host = internet.host()
        relaying = "all" if random_ports else "introductions"
        relay = nodes.enter_context(MeshNode(host, outward_host=host.address, relaying=relaying))
        ada, bob = (nodes.enter_context(MeshNode(internet.home(random_ports))) for _ in range(2))
        for node in ada, bob:
            node.meet([relay.peer()])
        for node in ada, bob:
            node.await_relay()
        sent, began = os.urandom(SLICE_BYTES), time.monotonic()
        received, relayed = ada.call(bob.peer(), sent)
        if received != sent:
            raise RuntimeError("the slice came back changed")
        return relayed, time.monotonic() - began


def nat(_: Workspace, setting: Setting) -> list[Figure]:
    pairs = 1 if setting.tiny else 10
    with ThreadPoolExecutor(2) as pool:
        plain, randomised = (list(pool.map(exchange, [each] * pairs)) for each in (False, True))
    return [
        Figure("pairs that exchange a slice directly", sum(not relayed for relayed, _ in plain), at_least=pairs),
        Figure("their most seconds", max(seconds for _, seconds in plain)),
        Figure("with random ports, through a relay", sum(relayed for relayed, _ in randomised), at_least=pairs),
        Figure("their most seconds, with the wait for a hole", max(seconds for _, seconds in randomised)),
    ]


def look_up(asker: MeshNode, sought: MeshNode) -> tuple[bool, float]:
    began = time.monotonic()
    return sought.peer() in asker.find(sought.key), time.monotonic() - began


def form_dht(hosts: list[Host], nodes: contextlib.ExitStack) -> list[MeshNode]:
    """Each knows only the first, and announces its own name."""
    crowd = [nodes.enter_context(MeshNode(hosts[0], outward_host=hosts[0].address))]
    for host in hosts[1:]:
        crowd.append(nodes.enter_context(MeshNode(host)))
        crowd[-1].meet([crowd[0].peer()])
        crowd[-1].await_reachable()
    for node in crowd:
        node.announce(node.key)
    for asker, sought in zip(crowd, [*crowd[1:], crowd[0]], strict=True):
        wait_for(partial(asker.find, sought.key), "an announcement")
    return crowd


def dht(_: Workspace, setting: Setting) -> list[Figure]:
    count, lookups = (10, 16) if setting.tiny else (100, 500)
    chance = random.Random(0)
    with Internet() as internet, contextlib.ExitStack() as nodes, ThreadPoolExecutor(LOOKUPS_AT_ONCE) as pool:
        hosts = [internet.host() for _ in range(count)]
        crowd = form_dht(hosts, nodes)
        gone = [0, *chance.sample(range(1, count), count * 3 // 10 - 1)]
        for index in gone:
            hosts[index].unplug()  # first, so that no reset tells the others
            crowd[index].kill()
        left = [node for index, node in enumerate(crowd) if index not in gone]
        found, seconds = zip(
            *pool.map(lambda pair: look_up(*pair), [chance.sample(left, 2) for _ in range(lookups)]), strict=True
        )
        memory = statistics.median(memory_of(node.process.pid) for node in left)
    return [
        Figure("nodes", count),
        Figure("of those, gone", len(gone)),
        Figure("lookups", lookups),
        Figure("share of lookups that succeed", statistics.mean(found), at_least=0.99),
        Figure("their median seconds", statistics.median(seconds)),
        Figure("their most seconds", max(seconds)),
        Figure("a node's median MB", memory / 1e6),
    ]


def averaging(name: str, _: Workspace, setting: Setting) -> list[Figure]:
    crowd = Crowd(CROWDS[name][-3:], 1 << 18) if setting.tiny else Crowd(CROWDS[name], RESNET_50_VALUES)
    ideal = crowd.ideal_all_reduce_seconds()
    figures = [Figure("an ideal all-reduce: seconds", ideal)]
    least: dict[str, float] = {}
    for scheme in "adaptive", "all-reduce", "parameter-server", "hivemind":
        in_full = scheme in ("adaptive", "all-reduce") or setting.tiny
        limit = 3 * ideal + 60 if in_full else CUT_OFF * min(least.values())
        run = average(crowd, scheme, limit)
        least[scheme] = run.seconds
        figures.append(Figure(f"{scheme}: seconds{', over' * run.cut_off}", run.seconds))
        figures.append(Figure(f"{scheme}: cores busy", run.cores))
        if run.incomplete:
            figures.append(Figure(f"{scheme}: peers without the whole mean", run.incomplete))
    ours, better = least["adaptive"], min(least["all-reduce"], least["parameter-server"])
    gain = 1.7 if name == "mixed" else None
    return [
        *figures,
        Figure("share of the better plain scheme's time", ours / better, at_most=1.05),
        Figure("times as fast as all-reduce", least["all-reduce"] / ours, at_least=gain),
        Figure("times as fast as an ideal all-reduce", ideal / ours),
        Figure("times as fast as hivemind", least["hivemind"] / ours, at_least=1),
    ]


ROWS: dict[str, Callable[[Workspace, Setting], list[Figure]]] = {
    "nat": nat,
    "dht": dht,
    **{name: partial(averaging, name) for name in CROWDS},
    **mesh_campaigns.ROWS,
    **mesh_planner.ROWS,
}
