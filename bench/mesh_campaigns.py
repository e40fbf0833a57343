"""Whole campaigns with peer links. docs/benchmarks.md has the method."""

import re
import subprocess
from collections import Counter
from pathlib import Path

from bench.figures import Figure, Setting
from bench.reference import LONGEST_SECONDS, Tables, reference
from tools.ledger import round_details
from tools.peering import Liar, checkpoint_pieces, join_crowd, kill_in_mid_round
from tools.processes import Hub, Workspace, wait_for


def socket_bytes(hub: Hub, counter: str) -> int:
    """As the kernel has counted them on the TCP connections of the hub's `potluck-mesh`."""
    listed = subprocess.run(["ss", "-tinpHO"], stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    owners = [f"pid={pid}," for pid in hub.process.children()]
    own = [line for line in listed if any(owner in line for owner in owners)]
    return sum(int(count) for line in own for count in re.findall(rf"\b{counter}:(\d+)", line))


def dense(setting: Setting, peers: int) -> Tables:
    training = {"rule": "sync", "traffic": "full", "local_steps": 1, "units_per_round": peers}
    tables = reference(setting, training=training, trust={"audit_rate": 0}, policy={"evaluate_every": 0})
    tables["model"] |= {"layers": 2, "width": 192} if setting.tiny else {"width": 256}
    return tables | {"goal": {"rounds": 8 if setting.tiny else 16}}


def campaign(workspace: Workspace, setting: Setting) -> list[Figure]:
    peers = 4 if setting.tiny else 16
    file = workspace.write_campaign(dense(setting, peers))
    plain = workspace.hub(file, "--no-engine", folder="plain")
    for volunteer in [workspace.join(plain.link, f"plain-{i}") for i in range(2)]:
        volunteer.finish(LONGEST_SECONDS)
    figures = []
    for name, killed in (("whole", 0), ("killed", peers // 4)):
        hub = workspace.hub(file, "--no-engine", "--peer-port", 0, folder=name)
        crowd = join_crowd(workspace, hub, [f"{name}-{i}" for i in range(peers)], trusted=peers // 2)
        if killed:
            hub.process.await_output("round 3/", LONGEST_SECONDS)
            kill_in_mid_round(workspace, hub, crowd[:killed], name)
        for volunteer in crowd[killed:]:
            volunteer.finish(LONGEST_SECONDS)
        rounds = round_details(hub)
        sums = [each["by_peers"] for each in rounds if each["by_peers"]]
        taken_in = hub.status()["traffic"]["up"] + sum(len(hub.get(f"blobs/{each['blob']}")) for each in sums)
        same = hub.status()["weights_hash"] == plain.status()["weights_hash"]
        figures += [
            Figure(f"{name}: the weights are those through the hub", same, at_least=1),
            Figure(
                f"{name}: share of contributions summed by peers",
                sum(len(each["slots"]) for each in sums) / peers / len(rounds),
            ),
            Figure(
                f"{name}: hub's intake, as a share of that without peers", taken_in / plain.status()["traffic"]["up"]
            ),
            Figure(
                f"{name}: results that were lost and done again",
                sum(map(int, re.findall(r"(\d+) results? of round", hub.process.output))),
            ),
        ]
    return figures


def swarm(workspace: Workspace, setting: Setting) -> list[Figure]:
    newcomers = 3 if setting.tiny else 16
    tables = dense(setting, 4)
    tables["model"] |= {} if setting.tiny else {"layers": 8, "width": 512}
    figures = []
    for name, lies in (("honest", False), ("with a liar", True)):
        hub = workspace.hub(workspace.write_campaign(tables), "--no-engine", "--peer-port", 0, folder=f"hub-{lies}")
        workspace.run("pause", hub.link)
        pieces = checkpoint_pieces(hub)
        before = hub.status()["traffic"]

        def fetched(hub: Hub = hub) -> list[Path]:
            return list(workspace.folder.glob(f"homes/*/cache/v1/{hub.id}/0/weights"))

        with Liar(hub, pieces if lies else []) as liar:
            crowd = [workspace.join(hub.link, f"newcomer-{i}") for i in range(newcomers)]
            wait_for(lambda: len(fetched()) == newcomers, "their weights", LONGEST_SECONDS)
        after = hub.status()["traffic"]
        sent = sum(after[way] - before[way] for way in ("one_time", "down")) + socket_bytes(hub, "bytes_sent")
        size = fetched()[0].stat().st_size
        figures += [
            Figure(f"{name}: the checkpoint's MB", size / 1e6),
            Figure(f"{name}: times that the hub sends it", sent / size, at_most=2),
        ]
        if lies:
            dropping = sum(f"dropped peer {liar.key[:12]}" in each.output for each in crowd)
            figures += [
                Figure("newcomers that were led to the liar", len(set(liar.asked_by))),
                Figure("share of those that dropped it", dropping / max(len(set(liar.asked_by)), 1), at_least=1),
                Figure("most pieces that one asked it for", max(Counter(liar.asked_by).values(), default=0)),
            ]
        for process in [*crowd, hub.process]:
            process.stop()
    return figures


ROWS = {"campaign": campaign, "swarm": swarm}
