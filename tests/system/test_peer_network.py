"""Real `potluck-mesh` processes on an internet of namespaces."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tools.mesh_node import MeshError, MeshNode
from tools.namespaces import Internet
from tools.processes import ROOT, wait_for

SLICE = os.urandom(1 << 20)


class World(Internet):
    def __enter__(self):
        self.nodes = contextlib.ExitStack()
        return super().__enter__()

    def __exit__(self, *details):
        self.nodes.close()
        super().__exit__(*details)

    def node(self, host, *friends, **options):
        node = self.nodes.enter_context(MeshNode(host, **options))
        node.meet([each.peer() for each in friends])
        return node

    def relay(self, relaying="introductions", **options):
        host = self.host()
        return self.node(host, outward_host=host.address, relaying=relaying, **options)

    def volunteers(self, *relays, random_ports=False):
        pair = [self.node(self.home(random_ports), *relays) for _ in range(2)]
        for each in pair:
            each.await_relay()
        return pair


@pytest.fixture
def world(capfd):
    with World() as world:
        yield world
    assert capfd.readouterr().err == ""


def by_key(node):
    return {"key": node.key, "addresses": []}


def test_two_behind_routers_punch_a_hole_and_spare_the_hub(world):
    hub = world.relay()
    ada, bob = world.volunteers(hub)
    assert not ada.status()["reachable"]
    assert "192.168" not in str(ada.peer())
    assert ada.call(by_key(bob), SLICE) == (SLICE, False)
    assert bob.call(ada.peer(), SLICE) == (SLICE, False)
    assert hub.status()["sent"] < 100_000


@pytest.mark.quiet
def test_homes_that_all_call_each_other_at_once_get_direct_links(world):
    hub = world.relay()
    crowd = [world.node(world.home(), hub) for _ in range(8)]
    for each in crowd:
        each.await_relay()
    calls = [(ada, bob.peer()) for ada, bob in itertools.permutations(crowd, 2)]
    together = threading.Barrier(len(calls))

    def call(ada, bob):
        together.wait()
        return ada.call(bob, SLICE)

    with ThreadPoolExecutor(len(calls)) as pool:
        assert set(pool.map(call, *zip(*calls, strict=True))) == {(SLICE, False)}


def test_a_hole_is_punched_where_only_udp_gets_between_two_homes(world):
    hub, homes = world.relay(), [world.home(), world.home()]
    port = hub.peer()["addresses"][0].rpartition("/")[2]
    rules = f"table ip own {{ chain out {{ type filter hook output priority 0; tcp dport != {port} drop; }}; }}"
    for home in homes:
        home.run("nft", rules)
    ada, bob = (world.node(home, hub) for home in homes)
    for each in ada, bob:
        each.await_relay()
    assert ada.call(bob.peer(), SLICE) == (SLICE, False)


def test_one_with_a_public_address_is_found_reachable_and_is_dialled_back(world):
    hub = world.relay()
    ada, bob = world.node(world.host(), hub), world.node(world.home(random_ports=True), hub)
    ada.await_reachable()
    bob.await_relay()
    assert ada.call(bob.peer(), SLICE) == (SLICE, False)
    assert wait_for(lambda: hub.status()["peers"], "the hub to list it") == [ada.peer()]


@pytest.mark.quiet
def test_where_routers_choose_random_ports_only_a_backbone_carries_a_slice(world):
    hub = world.relay()
    ada, bob = world.volunteers(hub, random_ports=True)
    at_the_hub = bob.peer()
    assert ada.call(at_the_hub, b"small") == (b"small", True)
    with pytest.raises(MeshError, match="carries no bulk"):
        ada.call(at_the_hub, SLICE)

    backbone = world.relay("all")
    bob.meet([hub.peer(), backbone.peer()])
    wait_for(lambda: bob.peer() != at_the_hub, "a place at the backbone")

    def carried():
        with contextlib.suppress(MeshError):
            return ada.call(at_the_hub, SLICE, seconds=4)  # less than a wait for another hole punch

    assert wait_for(carried, "the backbone to be used", 10) == (SLICE, True)
    assert backbone.status()["sent"] > 2 * len(SLICE) > 20 * hub.status()["sent"]


@pytest.mark.parametrize("address", ["/ip4/127.0.0.1", "/ip4/192.168.1.2", "/dns4/localhost"])
def test_a_private_address_is_dialled_only_with_leave(world, address):
    home = world.home()
    neighbour = world.node(home, port=4001)
    there = {"key": neighbour.key, "addresses": [f"{address}/tcp/4001"]}
    with pytest.raises(MeshError, match="its addresses are private"):
        world.node(home).call(there, b"hello")
    assert neighbour.status()["received"] == 0
    assert world.node(home, private_addresses=True).call(there, b"hello") == (b"hello", False)


def test_nodes_of_two_campaigns_do_not_mix(world):
    hub = world.relay("all")
    hub.announce("hub")
    ours, theirs = world.node(world.host(), hub), world.node(world.host(), hub, campaign="0b" * 32)
    theirs.announce("hub")
    with pytest.raises(MeshError, match="no calls of this campaign"):
        theirs.call(hub.peer(), b"hello")
    assert wait_for(lambda: ours.find("hub"), "the hub's name") == [hub.peer()]
    assert theirs.find("hub") == theirs.status()["peers"] == []
    assert wait_for(lambda: hub.status()["peers"], "the hub to list it") == [ours.peer()]


@pytest.mark.parametrize("transport", ["tcp/4001", "udp/4001/quic-v1"])
@pytest.mark.quiet
def test_a_call_fails_soon_after_its_peer_falls_silent(world, transport):
    host, over = world.host(), threading.Event()

    def fall_silent(_, request):
        host.unplug()
        over.wait()
        return request

    bob = world.node(host, handler=fall_silent, port=4001)
    began = time.monotonic()
    with pytest.raises(MeshError, match="broke off"):
        world.node(world.host()).call(
            {"key": bob.key, "addresses": [f"/ip4/{host.address}/{transport}"]}, b"", seconds=60
        )
    over.set()
    assert time.monotonic() - began < 25


@pytest.mark.quiet
def test_a_node_measures_each_direction_of_its_link(world):
    up, down = 2e6, 6e6
    ada = world.node(world.host(up, down))
    bob = world.node(world.host(), handler=lambda _, request: b"" if request else SLICE)
    with ThreadPoolExecutor(8) as pool:
        for requests in [SLICE] * 4, [b""] * 12:
            list(pool.map(lambda request: ada.call(bob.peer(), request), requests))
    assert (ada.status()["up"], ada.status()["down"]) == pytest.approx((up, down), rel=0.25)


def test_neighbours_find_each_other_with_local_discovery(world):
    ada, bob = (world.node(world.host(), local_discovery=True) for _ in range(2))
    assert wait_for(lambda: ada.status()["peers"], "mDNS")[0]["key"] == bob.key


def test_the_tiny_benchmark_runs(tmp_path):
    command = [sys.executable, "-m", "bench", "mesh", "nat", "dht", "server", "--tiny", "--results", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)

    def figures(row):
        return {each["name"]: each["value"] for each in json.loads((tmp_path / f"mesh-{row}-tiny.json").read_text())}

    assert figures("dht")["share of lookups that succeed"] == 1
    assert figures("server")["adaptive: seconds"] > 0
