"""A model whose experts are on hosts."""

import json
import signal
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from safetensors.numpy import load_file

from tools.hosts import await_experts, invite, peak_memory, start_expert_probe, start_host
from tools.ledger import read_ledger
from tools.mesh_node import MeshError, MeshNode
from tools.peering import kill_with_children
from tools.processes import wait_for

LAYERS = [
    {"kind": "embedding", "name": "words", "width": 16, "deviation": 1},
    {"kind": "linear", "name": "up", "width": 32},
    {"kind": "gelu"},
    {"kind": "linear", "width": 16},
    {"kind": "experts", "name": "mix", "first": "up", "grid": [2, 2]},
    {"kind": "add", "inputs": ["words", "mix"]},
    {"kind": "repeat", "first": "up", "times": 2},
    {"kind": "linear", "name": "head"},
]
MODEL = {"family": "graph", "context": 16, "hosted": True, "layer": LAYERS}


def tables_of(model=MODEL, rounds=4, **training):
    return {
        "model": model,
        "data": {"train": ["text.txt"], "holdout": 0.1},
        "training": {"pace": "fixed", "units_per_round": 1, "batch": 8, "local_steps": 30, "learning_rate": 0.01}
        | training,
        "trust": {"admission": "invite"},
        "goal": {"rounds": rounds},
        "policy": {"lease_seconds": 2},
    }


def hosting_hub(place, *options, **changes):
    return place.hub(place.write_campaign(tables_of(**changes)), "--peer-port", 0, *options)


def join(place, hub, name="one"):
    return place.join(hub.link, name, "--invite", invite(place, hub), "--out", name)


def weights_in(place, folder):
    return load_file(place.folder / folder / "model.safetensors")


def steps_saved(hub):
    notes = (hub.get(f"experts/{number}") for number in range(8))
    return [json.loads(note[note.index(b'{"') :].partition(b"}")[0] + b"}")["steps"] for note in notes]


def test_a_step_through_hosts_is_the_step_of_the_whole_model_and_the_export_is_whole(place):
    recipe = {"rule": "sync", "optimizer": "sgd", "clip": 0, "learning_rate": 0.1, "local_steps": 1, "rounds": 1}
    recipe |= {"precision": "float32", "momentum": 0}
    hub = hosting_hub(place, **recipe)
    place.run("export", hub.link, "--out", "first")
    hosts = [start_host(place, hub, f"host-{i}", "--blocks", 4) for i in range(2)]
    await_experts(hosts, 4)
    join(place, hub).finish()
    assert all("the campaign is finished" in host.finish() for host in hosts)
    whole = tables_of({"from": "first"}, traffic="full", **recipe)
    place.run("train", place.write_campaign(whole), "--out", "alone")
    first, alone, hosted = (weights_in(place, name) for name in ("first", "alone", "one"))
    for name, start in first.items():
        if ".experts." in name:
            assert ((hosted[name] - start) * (alone[name] - start)).sum() > 0, "hosts have an optimizer of their own"
        else:
            assert hosted[name] - start == pytest.approx(alone[name] - start, rel=1e-3, abs=1e-6), name
    place.run("export", hub.link, "--out", "last")
    assert all((values == hosted[name]).all() for name, values in weights_in(place, "last").items())
    place.run("verify", hub.link)


def test_training_outlasts_its_hosts_and_its_hub_and_orphans_keep_what_they_had_learnt(place):
    # The rate never falls in so long a campaign, and at the usual one a round's loss may leap.
    hub = hosting_hub(place, rounds=100_000, warmup=0, learning_rate=0.002)
    volunteers = [join(place, hub, name) for name in ("one", "two")]
    first = start_host(place, hub, "first")
    await_experts([first], 8)
    second = start_host(place, hub, "second")
    await_experts([first, second], 4)
    saved = wait_for(lambda: min(steps := steps_saved(hub)) > 50 and steps, "a checkpoint of each expert")
    kill_with_children(first)
    await_experts([second], 8)
    wait_for(lambda: all(map(int.__gt__, steps_saved(hub), saved)), "the orphans to learn on")
    assert second.stop(signal.SIGINT) == 0
    left = steps_saved(hub)
    hub.process.stop()
    place.run("backup", "--dir", "hub", "--out", "copy")
    place.run("restore", "copy", "--dir", "restored")
    hub = place.hub("--peer-port", 0, folder="restored", port=hub.port)
    assert steps_saved(hub) == left
    stood = hub.status()["round"]
    third = start_host(place, hub, "third")
    wait_for(lambda: hub.status()["round"] > stood + 2, "more rounds", 120)
    place.run("end", hub.link)
    for process in (third, *volunteers):
        process.finish()
    (place.folder / "held.txt").write_text(place.text[-6000:])
    loss = json.loads(place.run("eval", "one", "--data", "held.txt", "--json"))["loss"]
    assert loss == pytest.approx(hub.status()["loss"], abs=0.05)
    assert loss < 3


@pytest.mark.parametrize(("fault", "reason"), [("nan", "not finite"), ("short", "wrong shape"), ("silent", "")])
def test_a_bad_or_late_answer_is_a_failed_call_and_the_other_experts_go_on(place, fault, reason):
    hub = hosting_hub(place, "--no-engine", expert_seconds=0.5, rounds=2)
    await_experts([start_host(place, hub, "good"), start_expert_probe(place, hub, "bad", fault)], 4)
    log = join(place, hub).finish()
    assert f"the last to host {place.key_of('bad')[:8]}" in log
    assert reason in log.partition("left out the experts of")[2].splitlines()[0]
    assert hub.status()["round"] == 2


def test_what_cannot_reach_hosts_says_why(place):
    linkless = place.hub(place.write_campaign(tables_of()), "--no-engine", folder="linkless")
    assert "without --peer-port" in linkless.process.output
    volunteer = join(place, linkless)
    assert volunteer.wait() == 1
    assert "Its hub needs --peer-port" in volunteer.output
    hub = hosting_hub(place, "--no-engine")
    assert "Raise --memory" in place.refusal(2, "serve", hub.link, "--memory", 0.1)
    assert "by invitation" in place.start("serve", hub.link, home="stranger").await_output(".*invit.*")[0]
    assert "only by peer links" in place.refusal(
        2, "join", hub.link, "--yes", "--peer-links", "off", "--invite", invite(place, hub)
    )
    assert "8 experts with 8,576 parameters. Calls to them take 164 kB" in place.run("check", "campaign.toml")
    place.run("train", "campaign.toml", "--out", "whole")
    assert "mix.1.experts.3.up.weight" in weights_in(place, "whole")


def test_a_flood_of_the_largest_calls_stays_within_the_hosts_memory(place):
    hub = hosting_hub(place, "--no-engine")
    host = start_host(place, hub, "host")
    promised = float(host.await_output(r"room for 8 experts, in ([\d.]+) MB")[1]) * 1e6
    await_experts([host], 8)

    def request(rows):
        text = json.dumps({"parts": [{"expert": 0, "rows": rows, "tokens": 1, "backward": True}]}).encode()
        return b"\x16" + struct.pack("<I", len(text)) + text + bytes(2 * 4 * 16 * rows)

    with MeshNode(campaign=hub.id) as stranger, MeshNode(campaign=hub.id) as node:
        place.run("trust", hub.link, node.peer()["key"])
        for each in (stranger, node):
            each.meet([{"key": read_ledger(hub)[0].hub.hex(), "addresses": json.loads(hub.get("mesh"))["addresses"]}])
        there = wait_for(lambda: node.find("experts 2 1 0"), "a host")[0]
        assert b"does not admit" in stranger.call(there, request(1))[0]
        assert b"weighs at most" in node.call(there, request(32_769))[0]
        with pytest.raises(MeshError):
            node.call(there, request(40_000))
        largest = request(32_768)
        with ThreadPoolExecutor(100) as pool:
            answers = list(pool.map(lambda _: node.call(there, largest, seconds=120)[0][0], range(200)))
    assert answers.count(0) > 100
    assert peak_memory(host) < promised
