"""Drives `potluck-mesh` as `potluck` does, for tests and benchmarks. docs/formats.md describes the frames."""

import contextlib
import json
import secrets
import socket
import struct
import subprocess
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

from nacl.signing import SigningKey

from tools.namespaces import Host
from tools.processes import BUILD, wait_for

PROGRAM = BUILD / "potluck-mesh"
CAMPAIGN = "ca" * 32
LENGTHS = struct.Struct("<II")

Message = dict[str, Any]
Handler = Callable[[str, bytes], bytes]  # from the caller's key and its request


class MeshError(Exception):
    pass


def read_exactly(channel: socket.socket, count: int) -> bytes:
    data = channel.recv(count, socket.MSG_WAITALL) if count else b""
    if len(data) < count:
        raise MeshError("potluck-mesh closed the connection")
    return data


def read_frame(channel: socket.socket) -> tuple[Message, bytes]:
    header_bytes, body_bytes = LENGTHS.unpack(read_exactly(channel, LENGTHS.size))
    header = json.loads(read_exactly(channel, header_bytes))
    if "error" in header:
        raise MeshError(header["error"])
    return header, read_exactly(channel, body_bytes)


def write_frame(channel: socket.socket, header: Message, body: bytes = b"") -> None:
    text = json.dumps(header).encode()
    channel.sendall(LENGTHS.pack(len(text), len(body)) + text + body)


class MeshNode:
    """One process, whose parent is this one. Unless told otherwise it listens on loopback, and echoes calls."""

    def __init__(
        self,
        on: Host | None = None,
        handler: Handler = lambda _, request: request,
        seed: bytes | None = None,
        program: Path = PROGRAM,
        **options: object,
    ) -> None:
        self.seed = seed or secrets.token_bytes(32)
        self.key = SigningKey(self.seed).verify_key.encode().hex()
        self.handler = handler
        self.inside = on.inside if on else contextlib.nullcontext  # abstract sockets belong to a namespace
        self.name = f"potluck-test-{secrets.token_hex(8)}"
        self.channel, theirs = socket.socketpair()
        with self.inside(), theirs:
            self.listener = socket.socket(socket.AF_UNIX)
            self.process = subprocess.Popen([program], stdin=theirs.fileno(), stdout=theirs.fileno())
        self.listener.bind(f"\0{self.name}-handler")
        self.listener.listen()
        threading.Thread(target=self.serve, daemon=True).start()
        try:
            write_frame(self.channel, self.configuration(on) | options)
            read_frame(self.channel)
        except BaseException:
            self.kill()
            raise

    def configuration(self, on: Host | None) -> Message:
        return {
            "format": 1,
            "secret": f"potluck-secret-key-1 {self.seed.hex()}\n",
            "campaign": CAMPAIGN,
            "host": "0.0.0.0" if on else "127.0.0.1",
            "port": 0,
            "outward_host": "",
            "relaying": "none",
            "private_addresses": not on,
            "map_ports": False,
            "local_discovery": False,
            "socket": self.name,
            "handler": f"{self.name}-handler",
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)  # wakes the thread that accepts
        self.listener.close()
        self.channel.close()

    def serve(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.answer, args=(self.listener.accept()[0],), daemon=True).start()

    def answer(self, channel: socket.socket) -> None:
        with channel, contextlib.suppress(OSError, MeshError):
            header, request = read_frame(channel)
            write_frame(channel, {}, self.handler(header["peer"]["key"], request))

    def ask(self, op: str, body: bytes = b"", **fields: object) -> tuple[Message, bytes]:
        with self.inside():
            channel = socket.socket(socket.AF_UNIX)
        with channel:
            channel.connect(f"\0{self.name}")
            write_frame(channel, {"op": op, **fields}, body)
            return read_frame(channel)

    def call(self, peer: Message, request: bytes, max_bytes: int = 1 << 26, seconds: float = 30) -> tuple[bytes, bool]:
        """The response, and whether it came through a relay."""
        header, response = self.ask("call", request, peer=peer, max_bytes=max_bytes, seconds=seconds)
        return response, header["relayed"]

    def meet(self, peers: Sequence[Message]) -> None:
        self.ask("meet", peers=peers)

    def announce(self, name: str) -> None:
        self.ask("announce", name=name)

    def find(self, name: str) -> list[Message]:
        return list(self.ask("find", name=name)[0]["peers"])

    def drop(self, peer: Message) -> None:
        self.ask("drop", peer=peer)

    def status(self) -> Message:
        return self.ask("status")[0]

    def peer(self) -> Message:
        return {"key": self.key, "addresses": self.status()["addresses"]}

    def await_reachable(self) -> None:
        wait_for(lambda: self.status()["reachable"], "a witness to dial it")

    def await_relay(self) -> None:
        wait_for(lambda: any("p2p-circuit" in each for each in self.status()["addresses"]), "a place at a relay")
