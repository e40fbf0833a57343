"""Whole campaigns whose volunteers are behind routers, on an internet of namespaces."""

import json
import subprocess
import sys

import pytest

from tools.ledger import round_details
from tools.namespaces import Internet
from tools.peering import LINKED
from tools.processes import ROOT, Hub, wait_for

DENSE = {"rule": "sync", "traffic": "full", "local_steps": 1}


@pytest.fixture
def internet():
    with Internet() as internet:
        yield internet


def start_hub(place, server, width):
    campaign = place.campaign(model={"width": width}, training=DENSE, policy={"evaluate_every": 0})
    hub = Hub(place.start("hub", campaign, "--listen", f"{server.address}:8470", "--peer-port", 8472))
    place.run("pause", hub.link)
    return hub


def join_from(place, home, link, name):
    with home.inside():
        volunteer = place.join(link, name)
    volunteer.await_output(LINKED)
    return volunteer


def test_one_volunteer_behind_a_router_gives_the_checkpoint_to_another(place, internet):
    server = internet.host()
    with server.inside():
        hub = start_hub(place, server, 320)
        for name in "ada", "bob":
            join_from(place, internet.home(), hub.link, name)
            weights = wait_for(
                lambda name=name: list(place.folder.glob(f"homes/{name}/cache/v1/*/0/weights")), "weights"
            )
        assert hub.status()["traffic"]["one_time"] < 1.5 * weights[0].stat().st_size


def test_a_backbone_welcomes_volunteers_behind_strict_routers_and_averages_their_work(place, internet):
    server, spare = internet.host(), internet.host()
    with server.inside():
        hub = start_hub(place, server, 192)
        place.run("trust", hub.link, place.key_of("backbone"))
        with spare.inside():
            backbone = Hub(place.start("backbone", hub.link, "--listen", f"{spare.address}:8471", home="backbone"))
        backbone.process.await_output(LINKED)
        crowd = [join_from(place, internet.home(random_ports=True), backbone.link, name) for name in ("ada", "bob")]
        place.run("resume", hub.link)
        for volunteer in crowd:
            volunteer.finish()
        assert round_details(hub)[-1]["by_peers"]["slots"] == [0, 1, 2, 3]
        assert hub.status()["weights_hash"] == place.trained_hash()


def test_the_tiny_benchmark_runs(tmp_path):
    rows = ["campaign", "swarm", "planner"]
    subprocess.run(
        [sys.executable, "-m", "bench", "mesh", *rows, "--tiny", "--results", tmp_path], cwd=ROOT, check=True
    )
    figures = {each["name"]: each["value"] for each in json.loads((tmp_path / "mesh-campaign-tiny.json").read_text())}
    assert figures["killed: the weights are those through the hub"] == 1
