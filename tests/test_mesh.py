"""Campaigns whose volunteers carry the traffic."""

import hashlib
import json
import os
import signal
from pathlib import Path

import pytest

from tools.hostile import Story, start_hostile
from tools.ledger import contributions_in, read_ledger, round_details
from tools.mesh_node import MeshNode
from tools.peering import LINKED, Liar, checkpoint_pieces, join_crowd, kill_in_mid_round
from tools.processes import wait_for

# Enough slices for several aggregators.
WIDE = {"width": 192}
DENSE = {"rule": "sync", "traffic": "full", "local_steps": 1}
QUIET = {"evaluate_every": 0}


def peer_hub(place, *options, **changes):
    return place.hub(
        place.campaign(**{"model": WIDE, "training": DENSE, "policy": QUIET} | changes), "--peer-port", 0, *options
    )


def mesh_programs(process):
    return [pid for pid in process.children() if b"potluck-mesh" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def summed_slots(hub):
    return [len((details["by_peers"] or {"slots": []})["slots"]) for details in round_details(hub)]


def test_peers_average_to_the_weights_of_one_machine_though_a_quarter_are_killed_in_mid_round(place):
    hub = peer_hub(place, goal={"rounds": 16}, training=DENSE | {"units_per_round": 8}, trust={"audit_rate": 0})
    crowd = join_crowd(place, hub, [f"peer-{i}" for i in range(8)], trusted=4)
    wait_for(lambda: 8 in summed_slots(hub), "a round that peers average")
    assert "aggregat" in place.run("plan", hub.link)
    kill_in_mid_round(place, hub, crowd[:2])
    killed_in = hub.status()["round"]
    for volunteer in crowd[2:]:
        assert "they show your address to the other volunteers" in volunteer.finish()
    assert hub.status()["weights_hash"] == place.trained_hash()
    assert summed_slots(hub)[killed_in:].count(8) > 0
    last = contributions_in(round_details(hub)[-1])[0]["payload"]["hash"]
    with pytest.raises(OSError, match="404"):
        hub.get(f"blobs/{last}")  # a stranger cannot have it recalled
    assert "taken as aggregators summed them" in place.run("verify", hub.link)


def test_volunteers_without_peer_links_work_beside_the_others_and_the_hub_restarts(place):
    hub = peer_hub(place, goal={"rounds": 100_000}, training=DENSE | {"pace": "elastic", "units_per_round": 8})
    crowd = join_crowd(place, hub, ["aggregator", "second", "third"], trusted=1)
    alone = place.join(hub.link, "alone", "--peer-links", "off")
    twin = place.start("join", hub.link, "--yes", "--threads", 1, home="third")

    def mixed_rounds(since):
        return [
            each
            for each in round_details(hub)[since:]
            if each["by_peers"] and len(each["by_peers"]["slots"]) < len(each["merged"])
        ]

    wait_for(lambda: mixed_rounds(0) and "training loss" in alone.output, "a round of both kinds")
    twin.await_output("another machine with this key has them")
    assert "peer links" not in alone.output
    assert (len(mesh_programs(alone)), len(mesh_programs(crowd[1]))) == (0, 1)
    hub.process.stop()
    hub = place.hub("--peer-port", 0, port=hub.port)
    begun = hub.status()["round"]
    wait_for(lambda: mixed_rounds(begun), "another, after the restart")
    place.run("pause", hub.link)
    place.run("verify", hub.link)
    place.run("backup", "--dir", "hub", "--out", "backup")


def test_in_an_open_campaign_strangers_do_not_aggregate(place):
    hub = peer_hub(place, goal={"rounds": 100_000})
    join_crowd(place, hub, ["one", "two"])
    wait_for(lambda: hub.status()["round"] > 2, "some rounds")
    assert set(summed_slots(hub)) == {0}
    assert "no trusted peer that others can reach is here to aggregate" in place.refusal(1, "plan", hub.link)


@pytest.mark.parametrize("options", [[], ["--no-engine"]])
def test_cheats_whose_work_went_to_aggregators_are_audited_banned_and_healed_away(place, options):
    # Screening may shut out all their work, which leaves nothing to heal.
    changes = {"goal": {"rounds": 10_000}, "policy": QUIET | {"keep_checkpoints": 100}, "trust": {"screening": False}}
    hub = peer_hub(place, *options, **changes)
    join_crowd(place, hub, ["aggregator"], trusted=1)
    cheats = start_hostile(place, hub, "flip")
    wait_for(lambda: hub.status()["trust"]["banned"] == 3, "the bans", 120)
    heal = wait_for(lambda: [each for each in hub.status()["trust"]["heals"] if each["entry"]], "a heal", 120)[0]
    place.run("pause", hub.link)
    assert all(candidate["loss"] for candidate in heal["candidates"]), "it recalled what each draft removes"
    scattered = {
        (number, slot)
        for number, details in enumerate(round_details(hub))
        for slot in (details["by_peers"] or {"slots": []})["slots"]
    }
    story = Story.read(hub)
    assert set(story.bans) == set(cheats)
    assert any((each["round"], each["slot"]) in scattered for each in story.audits if each["verdict"] == "failed")
    assert "made again from the contributions" in place.run("verify", hub.link)


def test_newcomers_get_a_checkpoint_from_each_other_and_drop_a_liar(place):
    hub = peer_hub(place, model={"width": 320})
    place.run("pause", hub.link)
    pieces = checkpoint_pieces(hub)
    with Liar(hub, pieces) as liar:
        crowd = [place.join(hub.link, f"newcomer-{i}") for i in range(5)]
        wait_for(lambda: len(list(place.folder.glob("homes/*/cache/v1/*/0/weights"))) == len(crowd), "their weights")
    assert liar.asked_by
    assert sum(each.output.count(f"dropped peer {liar.key[:12]}") for each in crowd) == len(set(liar.asked_by))
    assert hub.status()["traffic"]["one_time"] < 2 * len(pieces) * 2**20
    place.run("resume", hub.link)
    for volunteer in crowd:
        volunteer.finish()


def test_a_volunteer_goes_on_when_its_mesh_program_dies_and_leaves_none_behind(place):
    hub = peer_hub(place, goal={"rounds": 100_000})
    volunteer = place.join(hub.link)
    volunteer.await_output(LINKED)

    (first,) = mesh_programs(volunteer)
    os.kill(first, signal.SIGKILL)
    volunteer.await_output("potluck-mesh has ended, and is started again")
    begun = hub.status()["round"]
    wait_for(lambda: hub.status()["round"] > begun + 2, "more rounds")
    (second,) = mesh_programs(volunteer)
    assert volunteer.stop(signal.SIGINT) == 0
    assert not Path(f"/proc/{second}").exists()


@pytest.mark.parametrize(
    "changes", [{"trust": {"visibility": "private", "admission": "invite"}}, {"releases": {"access": "contributors"}}]
)
def test_weights_that_are_not_for_everyone_get_no_peer_links(place, changes):
    hub = peer_hub(place, **changes)
    assert "has no peer links: its weights are not for everyone" in hub.process.output
    assert not mesh_programs(hub.process)


def test_the_peer_port_does_not_give_the_link_away(place):
    hub = peer_hub(place)
    there = {"key": read_ledger(hub)[0].hub.hex(), "addresses": json.loads(hub.get("mesh"))["addresses"]}
    with MeshNode(campaign=hub.id) as stranger:
        proof = hashlib.sha256(f"potluck/1/peer {hub.id} {stranger.key}".encode()).hexdigest()
        for given, told in ("0" * 64, False), (proof, True):
            answer, _ = stranger.call(there, b"\2" + json.dumps({"hash": given}).encode())
            assert (hub.id.encode() in answer) == told


def test_bad_choices_are_refused(place):
    campaign = place.campaign()
    assert "--peer-port must be from 0 to 65535" in place.refusal(2, "hub", campaign, "--peer-port", "70000")
    onion = ("--public-url", "a" * 56 + ".onion", "--listen", "127.0.0.1:0")
    assert "give away where this onion" in place.refusal(2, "hub", campaign, "--peer-port", 0, *onion)
    link = "127.0.0.1:1/c/" + "0" * 64
    assert "any of on, map-ports and local, or else off" in place.refusal(2, "join", link, "--peer-links", "off,local")
