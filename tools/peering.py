"""Campaigns with peer links, for tests and benchmarks: their crowds, and peers that misbehave."""

import contextlib
import hashlib
import json
import os
import signal
import sqlite3
import threading
from collections.abc import Sequence
from typing import Self

from tools.ledger import read_ledger
from tools.mesh_node import MeshError, MeshNode
from tools.processes import Hub, Process, Workspace, wait_for

HELLO, WANT = 1, 4
LINKED = "peer links are up"


def join_crowd(workspace: Workspace, hub: Hub, names: Sequence[str], trusted: int = 0) -> list[Process]:
    """The first of them are trusted. The campaign is paused until all have their links."""
    workspace.run("pause", hub.link)
    for name in names[:trusted]:
        workspace.run("trust", hub.link, workspace.start("key", "show", home=name).finish().strip())
    crowd = [workspace.join(hub.link, name) for name in names]
    for volunteer in crowd:
        volunteer.await_output(LINKED, 300)
    workspace.run("resume", hub.link)
    return crowd


def kill_with_children(process: Process) -> None:
    """As a power cut would."""
    children = process.children()
    process.child.send_signal(signal.SIGSTOP)
    for child in children:
        os.kill(child, signal.SIGKILL)
    process.stop()


def kill_in_mid_round(workspace: Workspace, hub: Hub, victims: Sequence[Process], folder: str = "hub") -> None:
    """At a moment when the hub has acknowledged scattered work of a round that it has yet to sum."""
    path = workspace.folder / folder / "campaigns" / hub.id / "ledger.db"
    units = json.loads(hub.get("manifest"))["training"]["units_per_round"]
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as ledger:
        wait_for(
            lambda: units / 2 <= ledger.execute("SELECT count(*) FROM pending").fetchone()[0] < units, "half a round"
        )
    for victim in victims:
        kill_with_children(victim)


def checkpoint_pieces(hub: Hub) -> list[str]:
    """Of the first weights."""
    index = hub.get(f"blobs/{read_ledger(hub)[0].weights.hex()}")[8:]
    return [index[at : at + 32].hex() for at in range(0, len(index), 32)]


class Liar:
    """A peer that claims these pieces, and serves noise for them."""

    def __init__(self, hub: Hub, pieces: list[str]) -> None:
        self.asked_by: list[str] = []
        self._pieces = pieces
        self._hub = {"key": read_ledger(hub)[0].hub.hex(), "addresses": json.loads(hub.get("mesh"))["addresses"]}
        self._node = MeshNode(handler=self._serve, campaign=hub.id)
        self.key = self._node.key
        self._proof = hashlib.sha256(f"potluck/1/peer {hub.id} {self.key}".encode()).hexdigest()
        self._leaving = threading.Event()

    def __enter__(self) -> Self:
        self._claim()
        threading.Thread(target=self._keep_claiming, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._node.kill()

    def _serve(self, caller: str, _request: bytes) -> bytes:
        self.asked_by.append(caller)
        return b"\0" + os.urandom(1 << 20)

    def _tell(self, route: int, **message: object) -> None:
        answer, _ = self._node.call(self._hub, bytes([route]) + json.dumps(message).encode())
        if answer[0]:
            raise MeshError(answer[1:].decode())

    def _claim(self) -> None:
        addresses = self._node.status()["addresses"]
        self._tell(
            HELLO,
            proof=self._proof,
            process="00" * 8,
            addresses=addresses,
            reachable=True,
            backbone=False,
            up=0,
            down=0,
            speed=0,
        )
        for at in range(0, len(self._pieces), 32):
            self._tell(WANT, pieces=[], got=self._pieces[at : at + 32], shunned=[])

    def _keep_claiming(self) -> None:
        with contextlib.suppress(OSError, MeshError):
            while not self._leaving.wait(0.5):
                self._claim()
