"""A small internet of network namespaces, with shaped links and home routers. Nothing joins it to the machine's own.

The namespaces have no names. Descriptors and processes hold them, so not even a crash leaves one behind.
"""

import contextlib
import ctypes
import os
import subprocess
from collections.abc import Callable, Iterator
from ipaddress import IPv4Network
from pathlib import Path
from typing import Self

CLONE_NEWNET = 0x40000000
THREADS_NAMESPACE = "/proc/thread-self/ns/net"

# libp2p treats the ranges for tests and documents as private, so this one has to look public.
NETWORK = IPv4Network("44.0.0.0/16")
ROUTER_ADDRESS, HOME_ADDRESS = "192.168.1.1", "192.168.1.2"

# With these, plain TCP among 16 hosts all at once comes within a few percent of the links' rates. The kernel's own
# packets of 64 KiB are lost whole, and single segments cost too much CPU.
PACKET_SEGMENTS = 8
BURST_BYTES = 1 << 15
QUEUE_SECONDS = 0.4
CONGESTION_CONTROL = "cubic"  # Linux's default, whatever this machine's is

# What comes unasked is dropped before it is tracked, or it would take the port that a hole punch is about to use.
HOME_ROUTER = """
table ip home {{
  chain out {{ type nat hook postrouting priority srcnat; oifname wan masquerade {ports}; }}
  chain own {{ type filter hook input priority filter; iifname wan ct state != established drop; }}
  chain through {{ type filter hook forward priority filter; iifname wan ct state != {{ established, related }} drop; }}
}}
"""

libc = ctypes.CDLL(None, use_errno=True)


def check(result: int) -> None:
    if result:
        remedy = "network namespaces need root, or `unshare --map-root-user --net` before the command"
        raise OSError(ctypes.get_errno(), remedy)


@contextlib.contextmanager
def returning() -> Iterator[None]:
    with open(THREADS_NAMESPACE) as own:
        try:
            yield
        finally:
            check(libc.setns(own.fileno(), CLONE_NEWNET))


def enter(path: str) -> None:
    """Moves this thread, and what it starts from now on."""
    with open(path) as namespace:
        check(libc.setns(namespace.fileno(), CLONE_NEWNET))


class Host:
    def __init__(self, address: str) -> None:
        self.address = address
        with returning():
            check(libc.unshare(CLONE_NEWNET))
            self.descriptor = os.open(THREADS_NAMESPACE, os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self.descriptor}"

    @contextlib.contextmanager
    def inside(self) -> Iterator[None]:
        """Sockets and processes that this thread makes meanwhile stay on the host."""
        with returning():
            enter(self.path)
            yield

    def run(self, *command: str, script: str = "") -> None:
        with self.inside():
            subprocess.run(command, input=script, text=True, check=True)

    def ip(self, *commands: str) -> None:
        self.run("ip", "-batch", "-", script="\n".join(commands))

    def shape(self, device: str, rate: float | None) -> None:
        if rate is not None:
            bucket = f"tbf rate {rate * 8:.0f}bit burst {BURST_BYTES} latency {QUEUE_SECONDS}s"
            self.run("tc", "qdisc", "add", "dev", device, "root", *bucket.split())

    def unplug(self) -> None:
        """It falls silent, as when its power is cut."""
        self.ip("link set wan down")


def cable(switch: Host, port: str, host: Host) -> None:
    switch.ip(f"link add name {port} up master switch type veth peer name wan netns {host.path}")


class Internet:
    """Use it in a `with` block. Rates are in bytes a second, headers included."""

    def __init__(self) -> None:
        self._hosts: list[Host] = []

    def __enter__(self) -> Self:
        self._switch = self._add("")
        self._switch.ip("link add name switch up type bridge")
        return self

    def __exit__(self, *_: object) -> None:
        for host in self._hosts:
            os.close(host.descriptor)

    def _add(self, address: str) -> Host:
        self._hosts.append(Host(address))
        self._hosts[-1].ip("link set lo up")
        return self._hosts[-1]

    def host(
        self, up: float | None = None, down: float | None = None, wire: Callable[[Host, str, Host], None] = cable
    ) -> Host:
        """One with a public address."""
        port = f"port{len(self._hosts)}"
        host = self._add(str(NETWORK[len(self._hosts)]))
        wire(self._switch, port, host)
        host.ip(
            f"address add {host.address} dev wan",
            f"link set wan up gso_max_segs {PACKET_SEGMENTS}",
            f"route add {NETWORK} dev wan congctl {CONGESTION_CONTROL}",
        )
        host.shape("wan", up)
        self._switch.shape(port, down)
        return host

    def home(self, random_ports: bool = False, up: float | None = None, down: float | None = None) -> Host:
        """One behind a router of its own. With `random_ports`, no hole can be punched in it."""
        router, home = self.host(up, down), self._add(HOME_ADDRESS)
        router.ip(
            f"link add name lan up type veth peer name wan netns {home.path}",
            f"address add {ROUTER_ADDRESS}/24 dev lan",
        )
        with router.inside():
            Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        router.run("nft", "--file", "-", script=HOME_ROUTER.format(ports="fully-random" * random_ports))
        home.ip(f"address add {HOME_ADDRESS}/24 dev wan", "link set wan up", f"route add default via {ROUTER_ADDRESS}")
        return home
