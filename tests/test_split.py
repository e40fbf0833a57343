"""A model whose blocks are on hosts."""

import json
import re
import signal
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from tools.hosts import blocks_of, peak_memory, start_host, write_through
from tools.ledger import read_ledger
from tools.mesh_node import MeshError, MeshNode
from tools.peering import kill_with_children
from tools.processes import wait_for

GREEDY = ["--prompt", "The ", "--temperature", 0, "--threads", 1]
CARD, BLOCK = b"\x10", b"\x11"


def split_hub(place, layers=3, **changes):
    campaign = place.campaign(**{"model": {"layers": layers, "context": 64}} | changes)
    return place.hub(campaign, "--peer-port", 0, "--no-engine")


def written(place, *arguments):
    return write_through(place, [*arguments, *GREEDY], 0, lambda: None)[0]


def test_hosts_follow_the_release_and_a_spare_moves_to_go_on_where_one_is_killed(place):
    hub = split_hub(place, training={"local_steps": 20})
    hosts = [start_host(place, hub, f"host-{i}", "--blocks", 1) for i in range(4)]
    place.join(hub.link).finish()
    for host in hosts:
        host.await_output("serving .* of release 1")
    options = ["--tokens", 2000, *GREEDY[:2], "--threads", 1]
    alone, _ = write_through(place, [hub.link, *options], 0, lambda: None)

    def kill_one_without_a_twin():
        held = [blocks_of(host) for host in hosts]
        kill_with_children(next(host for host, own in zip(hosts, held, strict=True) if held.count(own) == 1))

    text, log = write_through(place, [hub.link, "--split", *options], 100, kill_one_without_a_twin)
    assert text[:1000] == alone[:1000]
    assert len(text) == len(alone)
    assert "failed with block" in log
    assert "waiting for a host of block" in log


def test_a_caller_tunes_adapters_or_a_prompt_and_writes_with_them(place):
    hub = split_hub(place, layers=2, training={"local_steps": 20})
    place.join(hub.link).finish()
    for host in [start_host(place, hub, f"host-{i}", "--blocks", 1) for i in range(2)]:
        blocks_of(host)
    (place.folder / "mine.txt").write_text("The quiz is a quiz. " * 500)

    def sampled(*options):
        """From one seed. So small a model's greedy text may be all spaces, with or without tuning."""
        return write_through(place, [hub.link, "--split", "--seed", 1, "--threads", 1, *options], 0, lambda: None)[0]

    plain = sampled()
    assert sampled() == plain
    tune = ["tune", hub.link, "--data", "mine.txt", "--steps", 60, "--context", 24, "--threads", 1]
    for out, options, gain in (
        ("lora", ["--learning-rate", 0.01, "--8-bit"], 1),
        ("prompt", ["--prompt-tokens", 8], 0.05),
    ):
        after, before = re.search(r"held-out loss (\S+), from (\S+)", place.run(*tune, "--out", out, *options)).groups()
        assert float(after) < float(before) - gain
        assert sampled("--adapter", out) != plain
    assert "would be overwritten" in place.refusal(2, *tune, "--out", "lora")
    assert "Use a lower rank" in place.refusal(2, *tune, "--out", "wide", "--lora-rank", 500)
    assert "Lower --context" in place.refusal(2, *tune[:4], "--out", "long", "--context", 65)

    interrupted = place.start(*tune[:4], "--steps", 2000, "--context", 8, "--adapter", "lora", "--out", "more")
    interrupted.await_output("loss ")
    interrupted.stop(signal.SIGINT)
    assert (place.folder / "more/adapter_model.safetensors").exists()
    config = place.folder / "lora/adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"use_dora": True}))
    assert "sets `use_dora`" in place.refusal(2, "generate", hub.link, "--split", "--adapter", "lora")


def test_a_host_needs_somebodys_word_and_a_caller_admission(place):
    hub = split_hub(place)
    assert "must be invited or trusted" in place.refusal(1, "serve", hub.link)
    assert "no host has served block 0" in place.refusal(1, "generate", hub.link, "--split", "--patience", 1)
    waiting = place.start("generate", hub.link, "--split", *GREEDY)
    waiting.await_output(r"^[\d:]+ waiting for a host of block 0")
    waiting.stop(signal.SIGINT)
    assert "Raise --memory" in place.refusal(1, "serve", hub.link, "--memory", 0.1)
    closed = place.hub(place.campaign(trust={"admission": "invite"}), "--peer-port", 0, "--no-engine", folder="closed")
    invitation = place.run("invite", closed.link, "--uses", 2).split()[-1]
    host = place.start("serve", closed.link, "--invite", invitation, home="guest")
    assert blocks_of(host) == range(2)
    stranger = place.start("generate", closed.link, "--split", home="stranger")
    assert stranger.wait() == 1
    assert "by invitation" in stranger.output
    with MeshNode(campaign=closed.id) as node:
        assert b"does not admit" in node.call(find_host(node, closed), CARD + b"{}")[0]
    assert written(place, closed.link, "--split", "--invite", invitation) == written(place, closed.link)
    place.run("ban", closed.link, place.key_of("guest"), "--reason", "false answers")
    assert host.wait() == 1


def test_what_cannot_be_split_says_why(place):
    assert "Its hub needs --peer-port" in place.refusal(1, "serve", place.hub(place.campaign(), "--no-engine").link)
    masked = place.hub(place.campaign(model={"family": "albert"}), "--no-engine", folder="masked")
    assert "only the families gpt2 and llama" in place.refusal(2, "serve", masked.link)
    assert "Add --split" in place.refusal(2, "generate", "model", "--adapter", "mine")


def find_host(node, hub):
    node.meet([{"key": read_ledger(hub)[0].hub.hex(), "addresses": json.loads(hub.get("mesh"))["addresses"]}])
    return wait_for(lambda: node.find("block 0"), "a host")[0]


def test_large_calls_are_refused_and_a_flood_of_sequences_stays_within_the_hosts_memory(place):
    width, tokens = 64, 1024
    hub = split_hub(place, model={"layers": 8, "width": width, "context": tokens})
    host = start_host(place, hub, "host")
    promised = float(host.await_output(r"in at most ([\d.]+) MB")[1]) * 1e6
    usual = {"weights": read_ledger(hub)[0].weights.hex(), "first": 0, "end": 8, "samples": 1, "tokens": 1, "seen": 0}
    usual |= {"eight_bits": False, "backward": False, "rank": 0, "alpha": 1, "layers": []}

    with MeshNode(campaign=hub.id, handler=lambda *_: bytes(1 + 4 * tokens * width)) as node:
        there = find_host(node, hub)

        def call(arrays=b"", **changes):
            text = json.dumps(usual | changes).encode()
            return node.call(there, BLOCK + struct.pack("<I", len(text)) + text + arrays, seconds=120)[0]

        assert len(call(bytes(4 * width))) == 1 + 4 * width
        assert b"at most 1024 tokens" in call(samples=1000, tokens=1000, ticket="00" * 32)
        assert b"wrong shape" in call(bytes(4 * width + 4))
        assert b"not finite" in call(struct.pack(f"<{width}f", *[float("nan")] * width))
        assert b"where" in call(tokens=2, ticket="00" * 32), "it takes no more than the call's shape"
        with pytest.raises(MeshError):
            call(bytes(100_000))
        with ThreadPoolExecutor(32) as pool:
            answers = list(pool.map(lambda n: call(tokens=tokens, sequence=n, ticket="00" * 32)[0], range(100)))
        assert answers.count(0) > 80, "their keys and values would take over 300 MB"
        assert peak_memory(host) < promised
    assert written(place, hub.link, "--split", "--tokens", 5) == written(place, hub.link, "--tokens", 5)
