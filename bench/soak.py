"""An hour of everything that goes wrong at once. docs/benchmarks.md has the method."""

import contextlib
import copy
import json
import random
import re
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from bench.figures import Figure, Setting
from bench.reference import Tables
from tools.hostile import Story, start_hostile
from tools.ledger import contributions_in, round_details
from tools.processes import Hub, Process, Workspace, memory_of, wait_for
from tools.relay import Relay
from tools.services import free_ports
from tools.shaping import HomeLink

HOUR, DISK_MB = 3600, 400
FAKETIME = Path(sys.prefix) / "lib/faketime/libfaketimeMT.so.1"
CLOCKS = ("+0h", "+7h", "-11h")
# Shares of the time. A kill hides a leak, so the hub is left alive between these two, and compared at both ends.
CALM, EARLY, LATE = (0.35, 0.92), (0.5, 0.62), (0.8, 0.92)
LEVEL = 1.15


def wrong_clock(offset: str) -> dict[str, str]:
    return {"LD_PRELOAD": str(FAKETIME), "FAKETIME": offset, "DONT_FAKE_MONOTONIC": "1"}


def tables_of(setting: Setting, pace: str) -> Tables:
    return {
        "model": {"layers": 2, "heads": 2, "width": 32, "context": 32},
        "data": {"train": [str(setting.text)], "holdout": 0.02},
        # The budget spaces the rounds out, so that two cores carry it all.
        "training": {"pace": pace, "units_per_round": 3, "batch": 8, "local_steps": 10, "warmup": 0}
        | ({} if setting.tiny else {"hub_traffic": "40 GB/month"}),
        "goal": {"rounds": 100_000},
        "policy": {"lease_seconds": 5, "checkpoint_every": 5, "keep_checkpoints": 3, "evaluate_every": 5},
        "releases": {"every": 20, "keep": 2},
    }


def usage_of(process: Process) -> dict[str, float]:
    """With its children."""
    usage = {"MB": 0.0, "file handles": 0.0, "threads": 0.0}
    for each in [process.child.pid, *process.children()]:
        with contextlib.suppress(OSError):
            usage["MB"] += memory_of(each) / 1e6
            usage["file handles"] += len([*Path(f"/proc/{each}/fd").iterdir()])
            usage["threads"] += len([*Path(f"/proc/{each}/task").iterdir()])
    return usage


def megabytes_in(folder: Path, databases: bool) -> float:
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(OSError):
            total += path.stat().st_size * (
                path.is_file() and (".db" in path.name or path.name == "ledger") == databases
            )
    return total / 1e6


@dataclass
class Table:
    """A campaign, and the way by which volunteers reach it: a link that is cut, and a relay that sees every answer."""

    hub: Hub
    relay: Relay
    link: str
    acknowledged: dict[str, int] = field(default_factory=dict)  # payloads, with their rounds

    def note_answers(self) -> None:
        # One that is still under way is looked at next time.
        for exchange in [each for each in self.relay.exchanges if each.down]:
            self.relay.exchanges.remove(exchange)
            asked, _, answer = exchange.content.partition(b"HTTP/1.1 200")
            if answer and exchange.route == "contribution":
                text = json.JSONDecoder().raw_decode(
                    asked[asked.index(b'{"', asked.index(b"PLSIGND1") + 116) :].decode("latin-1")
                )[0]
                self.acknowledged[text["payload"]["hash"]] = text["lease"]["unit"]["round"]


class Soak:
    def __init__(self, workspace: Workspace, setting: Setting, stack: contextlib.ExitStack) -> None:
        self.workspace, self.seconds = workspace, 30 if setting.tiny else HOUR
        self.random = random.Random(0)
        self.counts = dict.fromkeys(("hub kills", "volunteers who left or were killed", "full disks"), 0)
        self.samples: list[tuple[float, dict[str, float]]] = []
        self.disk = self.mount_disk()
        (self.port,) = free_ports(1)
        self.server = self.start_hub()
        self.home = stack.enter_context(
            HomeLink(round_trip=0.04, cut_every=max(8, self.seconds / 40), outage=self.seconds / 1200)
        )
        self.tables = [self.publish(tables_of(setting, pace), stack) for pace in ("fixed", "elastic")]
        self.steady = [self.join(table, f"steady-{number}") for number, table in enumerate(self.tables)]
        self.passing: dict[str, Process] = {}
        self.hostile = start_hostile(
            workspace, self.tables[0].hub, "noise", first_round=3 if setting.tiny else 30, keys=1
        )[0]

    def mount_disk(self) -> Path:
        """It is in a mount namespace of its own, and goes with the process that holds that."""
        (self.workspace.folder / "disk").mkdir()
        script = f"mount -t tmpfs -o size={DISK_MB}m tmpfs disk && echo mounted && exec sleep {2 * HOUR}"
        self.holder = Process(["unshare", "--mount", "sh", "-c", script], self.workspace.folder, {})
        self.workspace.processes.append(self.holder)
        self.holder.await_output("mounted")
        return Path(f"/proc/{self.holder.child.pid}/cwd/disk")

    def start_hub(self) -> Process:
        inside = ["nsenter", "--target", str(self.holder.child.pid), "--mount", "--wd", str(self.workspace.program)]
        options = [
            "hub",
            "--dir",
            "disk/hub",
            "--listen",
            f"127.0.0.1:{self.port}",
            "--threads",
            "1",
            "--starters",
            "operator",
        ]
        settings = wrong_clock(self.random.choice(CLOCKS)) | {
            "POTLUCK_HOME": str(self.workspace.folder / "homes/owner")
        }
        self.workspace.processes.append(Process([*inside, *options], self.workspace.folder, settings))
        self.workspace.processes[-1].await_output("the site is at")
        return self.workspace.processes[-1]

    def publish(self, tables: Tables, stack: contextlib.ExitStack) -> Table:
        process = self.workspace.start(
            "publish", self.workspace.write_campaign(tables), "--to", f"127.0.0.1:{self.port}"
        )
        process.finish()
        hub = Hub(process)
        self.workspace.run("export", hub.link, "--out", f"{tables['training']['pace']}-first")
        far = copy.copy(hub)
        far.port = self.home.forward(hub.port)
        relay = stack.enter_context(Relay(far, records=True))
        return Table(hub, relay, relay.link)

    def join(self, table: Table, name: str) -> Process:
        options = ("--yes", "--threads", 1, "--name", name, "--no-releases", "--priority", "low")
        return self.workspace.start("join", table.link, *options, home=name, **wrong_clock(self.random.choice(CLOCKS)))

    def kill_hub(self) -> None:
        if self.server.child.poll() is not None:
            raise RuntimeError(f"the hub ended by itself:\n{self.server.output[-3000:]}")
        self.server.stop()
        self.counts["hub kills"] += 1
        self.server = self.start_hub()

    def come_or_go(self) -> None:
        number = self.random.randrange(4)
        name = f"passing-{number}"
        if name not in self.passing:
            self.passing[name] = self.join(self.tables[number % 2], name)
            return
        self.passing.pop(name).stop(self.random.choice((signal.SIGINT, signal.SIGKILL)))
        self.counts["volunteers who left or were killed"] += 1

    def fill_disk(self) -> None:
        seen = len(self.server.output)
        subprocess.run(["dd", "if=/dev/zero", f"of={self.disk / 'filler'}", "bs=4k"], capture_output=True, check=False)
        wait_for(
            lambda: re.search("paused: .*(No space left|disk is full|disk I/O)", self.server.output[seen:]),
            "a pause",
            300,
        )
        time.sleep(self.seconds / 200)
        (self.disk / "filler").unlink()
        self.counts["full disks"] += 1

    def sample(self, share: float) -> None:
        usage = {f"the hub's {name}": value for name, value in usage_of(self.server).items()}
        usage |= {f"a volunteer's {name}": value for name, value in usage_of(self.steady[1]).items()}
        usage["the hub's disk but for databases, MB"] = megabytes_in(self.disk / "hub", databases=False)
        usage["a volunteer's disk but for its ledger, MB"] = megabytes_in(
            self.workspace.folder / "homes/steady-1", databases=False
        )
        self.samples.append((share, usage))

    def run(self) -> None:
        def moments(count: int, first: float, last: float) -> list[float]:
            return [self.random.uniform(first, last) for _ in range(max(1, count * self.seconds // HOUR))]

        events: list[tuple[float, Callable[[], None]]] = [
            *((share, self.kill_hub) for share in moments(16, 0.02, CALM[0]) + moments(4, CALM[1], 0.98)),
            *((share, self.come_or_go) for share in moments(120, 0, 1) + moments(1, 0, 0.1)),
            *((share, self.fill_disk) for share in moments(2, 0.05, CALM[0]) + moments(1, EARLY[1], LATE[0] - 0.05)),
        ]
        events.sort(key=lambda event: -event[0])
        began = time.monotonic()
        while (share := (time.monotonic() - began) / self.seconds) < 1 or events:
            if events and events[-1][0] < share:
                events.pop()[1]()
            self.sample(share)
            for table in self.tables:
                table.note_answers()
            time.sleep(self.seconds / HOUR * 5)

    def judge(self, table: Table, name: str) -> list[Figure]:
        self.workspace.run("end", table.hub.link)
        wait_for(lambda: table.hub.status()["state"] == "finished", "the end", 700)
        table.note_answers()
        rounds = round_details(table.hub)
        merged = {each["payload"]["hash"] for details in rounds for each in contributions_in(details)}
        # The end drops the round that is open, which takes late work of the one before it too.
        due = {payload for payload, number in table.acknowledged.items() if number + 1 < len(rounds)}
        first = json.loads(self.workspace.run("eval", f"{name}-first", "--data", "sample.txt", "--json"))["loss"]
        self.workspace.run("export", table.hub.link, "--out", name)
        last = json.loads(self.workspace.run("eval", name, "--data", "sample.txt", "--json"))["loss"]
        return [
            Figure(f"{name}: rounds", len(rounds)),
            Figure(f"{name}: loss at the start", first),
            Figure(f"{name}: loss at the end", last, at_most=round(0.6 * first, 2)),
            Figure(
                f"{name}: verify passes", self.workspace.start("verify", table.hub.link).wait(1200) == 0, at_least=1
            ),
            Figure(f"{name}: acknowledged contributions", len(due), at_least=1),
            Figure(f"{name}: of those, not in the ledger", len(due - merged), at_most=0),
        ]

    def levels(self) -> list[Figure]:
        figures = []
        for name in self.samples[0][1]:
            early, late = (
                statistics.median([usage[name] for share, usage in self.samples if first <= share <= last] or [0])
                for first, last in (EARLY, LATE)
            )
            figures += [Figure(f"{name}, early", early), Figure("and late", late, at_most=round(LEVEL * early, 2))]
        return figures


def hour(workspace: Workspace, setting: Setting) -> list[Figure]:
    text = setting.text.read_text()
    (workspace.folder / "sample.txt").write_text(text[-len(text) // 60 :])
    with contextlib.ExitStack() as stack:
        soak = Soak(workspace, setting, stack)
        soak.run()
        stayed = all(each.child.poll() is None for each in soak.steady)
        figures = [Figure(name, count) for name, count in (soak.counts | {"cuts of the link": soak.home.cuts}).items()]
        figures += [*soak.judge(soak.tables[0], "fixed"), *soak.judge(soak.tables[1], "elastic")]
        bans = [key for table in soak.tables for key in Story.read(table.hub).bans]
        return [
            *figures,
            Figure("the steady volunteers stayed throughout", stayed, at_least=1),
            Figure("the hostile key is banned, and no other", bans == [soak.hostile], at_least=1),
            *soak.levels(),
            Figure("the hub's databases at the end, MB", megabytes_in(soak.disk / "hub", databases=True)),
        ]


ROWS = {"hour": hour}
