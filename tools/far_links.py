"""Links with delay and loss, for kernels that lack netem: a thread carries frames between two tap devices."""

import contextlib
import fcntl
import os
import random
import select
import struct
import threading
import time
from collections import deque
from typing import Self

from tools.namespaces import Host, Internet

TUNSETIFF, IFF_TAP, IFF_NO_PI = 0x400454CA, 0x2, 0x1000
TUNSETOFFLOAD, IFF_VNET_HDR, CHECKSUMS_AND_SEGMENTS = 0x400454D0, 0x4000, 0x3
FRAME_BYTES = 1 << 17


def open_tap(host: Host, name: str, bundles: bool) -> int:
    with host.inside():
        tap = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TAP | IFF_NO_PI | IFF_VNET_HDR * bundles))
    fcntl.ioctl(tap, TUNSETOFFLOAD, CHECKSUMS_AND_SEGMENTS * bundles)
    return tap


class FarLink:
    """A host, and its link. `delay` and `loss` are for each way, and may be set at any time. Use it in a `with`.

    With `bundles` a frame holds several TCP segments, which spares the processor, but they would be lost together.
    """

    def __init__(self, internet: Internet, seed: int, bundles: bool = False) -> None:
        self._bundles = bundles
        self.delay, self.loss, self.carried = 0.0, 0.0, 0
        self._taps: list[int] = []
        self._random = random.Random(seed)
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self.host = internet.host(wire=self._wire)

    def _wire(self, switch: Host, port: str, host: Host) -> None:
        self._taps += [open_tap(switch, port, self._bundles), open_tap(host, "wan", self._bundles)]
        switch.ip(f"link set {port} up master switch")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._thread.join()
        for tap in self._taps:
            os.close(tap)

    def _carry(self) -> None:
        other = dict(zip(self._taps, reversed(self._taps), strict=True))
        under_way: deque[tuple[float, int, bytes]] = deque()
        while not self._leaving.is_set():
            wait = max(0, under_way[0][0] - time.monotonic()) if under_way else 0.1
            for tap in select.select(self._taps, [], [], wait)[0]:
                with contextlib.suppress(BlockingIOError):
                    for _ in range(64):
                        frame = os.read(tap, FRAME_BYTES)
                        self.carried += len(frame)
                        if self._random.random() >= self.loss:
                            under_way.append((time.monotonic() + self.delay, other[tap], frame))
            while under_way and under_way[0][0] <= time.monotonic():
                with contextlib.suppress(OSError):  # the device is down
                    os.write(*under_way.popleft()[1:])
