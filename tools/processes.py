"""Real Potluck processes for tests and benchmarks: bounded, on loopback, and stopped by their ids."""

import contextlib
import json
import os
import re
import signal
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
POTLUCK = BUILD / "potluck"
DATA = ROOT.parent / "shared/data"

# Or other work on the machine would pause and starve the volunteers, and its user's own limits would hold.
DEDICATED = {"POTLUCK_CONFIG": str(ROOT / "tools/dedicated.toml")}

T = TypeVar("T")


def wait_for(condition: Callable[[], T | None], what: str, seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.02)
    return found


def fetch(url: str | urllib.request.Request) -> bytes:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=20) as response:
        body: bytes = response.read()
    return body


def toml_of(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key} = {toml_of(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml_of, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def memory_of(process: int) -> int:
    """The bytes that it holds, but for files."""
    try:
        status = Path(f"/proc/{process}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return 1024 * sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", status)))


class Process:
    """Its standard output and error gather in `output`."""

    def __init__(self, command: list[str], folder: Path, environment: Mapping[str, str]) -> None:
        self.output = ""
        self.child = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | DEDICATED | dict(environment),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        assert self.child.stdout
        with self.child.stdout as lines:
            for line in lines:
                self.output += line

    def await_output(self, pattern: str, seconds: float = 60) -> re.Match[str]:
        def search() -> re.Match[str] | None:
            ended = not self._reader.is_alive()
            found = re.search(pattern, self.output, re.MULTILINE)
            if ended and not found:
                raise RuntimeError(f"it ended without saying {pattern!r}:\n{self.output}")
            return found

        return wait_for(search, f"{pattern!r} from {self.child.args!r}", seconds)

    def children(self) -> list[int]:
        found = []
        for path in Path(f"/proc/{self.child.pid}/task").glob("*/children"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                found += [int(child) for child in path.read_text().split()]
        return found

    def wait(self, seconds: float = 120) -> int:
        code = self.child.wait(seconds)
        self._reader.join(10)
        return code

    def finish(self, seconds: float = 120) -> str:
        if code := self.wait(seconds):
            raise RuntimeError(f"{self.child.args!r} exited with {code}:\n{self.output}")
        return self.output

    def stop(self, number: int = signal.SIGKILL) -> int:
        self.child.send_signal(number)
        return self.wait()


class Hub:
    """A campaign at a hub, by the link that a process prints."""

    def __init__(self, process: Process, seconds: float = 60) -> None:
        self.process = process
        found = process.await_output(r"^http://[\d.]+:(\d+)/c/(\w+)$", seconds)
        self.link, self.port, self.id = found[0], int(found[1]), found[2]

    def get(self, route: str) -> bytes:
        return fetch(f"{self.link}/v1/{route}")

    def status(self) -> dict[str, Any]:
        status: dict[str, Any] = json.loads(self.get("status"))
        return status


class Workspace:
    """A folder to run commands in. Leaving it ends every process that it started."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.program = POTLUCK
        self.processes: list[Process] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.stop()

    def start(self, *arguments: object, home: str = "owner", **environment: str) -> Process:
        settings = {"POTLUCK_HOME": str(self.folder / "homes" / home), **environment}
        self.processes.append(Process([str(self.program), *map(str, arguments)], self.folder, settings))
        return self.processes[-1]

    def run(self, *arguments: object) -> str:
        return self.start(*arguments).finish()

    def hub(self, *campaign: object, folder: str = "hub", port: int = 0) -> Hub:
        return Hub(self.start("hub", *campaign, "--dir", folder, "--listen", f"127.0.0.1:{port}"))

    def join(self, link: str, name: str = "one", *more: object) -> Process:
        return self.start("join", link, "--yes", "--threads", 1, "--name", name, *more, home=name)

    def write_campaign(self, tables: Mapping[str, Mapping[str, object]], name: str = "campaign.toml") -> str:
        lines = []
        for table, keys in tables.items():
            lines += [f"[{table}]"] + [f"{key} = {toml_of(value)}" for key, value in keys.items()]
        (self.folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return name

    def provenance(self, model: str) -> dict[str, Any]:
        provenance: dict[str, Any] = json.loads((self.folder / model / "potluck.json").read_text())
        return provenance
