"""What a hub can carry, and how well a large crowd learns. docs/benchmarks.md has the method."""

import json
import os
import shutil
import statistics
import subprocess
import threading
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

from bench.figures import Figure, Setting
from bench.loading import Json, acknowledged_and_lost, cpu_seconds, load, peak_megabytes
from bench.reference import BATCH_TOKENS, LONGEST_SECONDS, Tables, counted_bytes, reference, trained_tensors
from tools.ledger import contributions_in, round_details, step_routes
from tools.processes import BUILD, Hub, Workspace, fetch, wait_for
from tools.relay import Relay
from tools.services import free_ports, start_mirror

# Recorded contributions would fail an audit.
UNAUDITED = {"audit_rate": 0, "new_keys_per_minute": 100_000}
MEDIUM = {"family": "gpt2", "layers": 24, "heads": 16, "width": 1024, "context": 1024}
LARGEST = MEDIUM | {"layers": 48, "heads": 25, "width": 1600}


def start_hub(workspace: Workspace, folder: str, *more: object, port: int = 0, aside: bool = False) -> Hub:
    """On one core, which its threads inherit from this one. A hub that runs `aside` leaves that core to another."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores) if aside else max(cores)})
    try:
        process = workspace.start("hub", *more, "--dir", folder, "--listen", f"127.0.0.1:{port}", "--no-engine")
    finally:
        os.sched_setaffinity(0, cores)
    return Hub(process, LONGEST_SECONDS)


def first_payload(hub: Hub) -> Json:
    payload: Json = contributions_in(round_details(hub)[0])[0]["payload"]
    return payload


def record_contribution(workspace: Workspace, setting: Setting) -> str:
    tables = reference(setting, training={"units_per_round": 1}, goal={"tokens": 1}, trust=UNAUDITED)
    hub = workspace.hub(workspace.write_campaign(tables), folder="recording")
    workspace.join(hub.link).finish()
    (workspace.folder / "recorded").write_bytes(hub.get(f"blobs/{first_payload(hub)['hash']}"))
    hub.process.stop()
    return "recorded"


@dataclass
class Watched:
    """Each round has what the crowd saw, with the hub's `cpu` and the `seconds` that it took."""

    rounds: list[Json] = field(default_factory=list)
    megabytes: float = 0
    acknowledged: int = 0
    lost: int = 0
    full: bool = False  # of connections

    def total(self, name: str, rounds: int | None = None) -> float:
        return float(sum(each[name] for each in self.rounds[:rounds]))

    def percentile(self, name: str) -> float:
        times: list[float] = sorted(ms for each in self.rounds for ms in each[name])
        return times[int(0.99 * len(times))]


def watch_crowd(
    workspace: Workspace,
    setting: Setting,
    volunteers: int,
    rounds: int,
    kill_after: int = 0,
    aside: bool = False,
    **more: object,
) -> Watched:
    """Counts `rounds` whole rounds once all have arrived. The hub is killed as contributions to one of them come in."""
    minute = 1 if setting.tiny else 60
    training = {"pace": "elastic", "round_seconds": minute, "overlap": "always"}
    tables = reference(setting, training=training, trust=UNAUDITED) | {"goal": {"rounds": 1000}}
    folder = f"hub-{volunteers}"
    hub = start_hub(workspace, folder, workspace.write_campaign(tables, f"{folder}.toml"), aside=aside)
    settings = {"volunteers": volunteers, "unit_seconds": minute, "arrival_seconds": 0.75 * minute}
    settings |= {"stay_seconds": 15 * minute, "last_round": 1000}
    watched, began = Watched(), time.monotonic()
    last: tuple[float, float] | None = None
    with load(workspace, hub, **settings | more) as seen:
        for each in seen:
            now = cpu_seconds(hub), time.monotonic()
            if last:
                watched.rounds.append(each | {"cpu": now[0] - last[0], "seconds": now[1] - last[1]})
            last = now if now[1] - began > minute else None
            if len(watched.rounds) == rounds:
                break
            if last and kill_after and len(watched.rounds) == kill_after:
                file = workspace.folder / f"{hub.id}.acknowledged"
                halfway = file.stat().st_size + 129 * volunteers // 2
                wait_for(lambda: file.stat().st_size >= halfway, "contributions", 10 * minute)  # noqa: B023
                watched.megabytes = peak_megabytes(hub.process.child.pid)
                last = last[0] - cpu_seconds(hub), last[1]
                hub.process.stop()
                hub = start_hub(workspace, folder, port=hub.port)
    watched.megabytes = max(watched.megabytes, peak_megabytes(hub.process.child.pid))
    hub.process.stop()
    watched.acknowledged, watched.lost = acknowledged_and_lost(workspace, hub)
    watched.full = "so the slowest are dropped" in hub.process.output
    return watched


def figures_of(watched: Watched, judged: bool) -> list[Figure]:
    def figure(name: str, value: float, most: float) -> Figure:
        return Figure(name, value, at_most=most if judged else None)

    return [
        Figure("contributions a minute", 60 * watched.total("contributions") / watched.total("seconds")),
        Figure("seconds in a round", watched.total("seconds") / len(watched.rounds)),
        figure("cores that the hub uses", watched.total("cpu") / watched.total("seconds"), 1),
        figure("its peak memory, MB", watched.megabytes, 500),
        figure("99% of leases are answered within, ms", watched.percentile("lease_ms"), 100),
        Figure("99% of requests that it may not hold, ms", watched.percentile("request_ms")),
        Figure("answers that said later", watched.total("busy")),
        Figure("contributions acknowledged", watched.acknowledged),
        Figure("of those, lost", watched.lost, at_most=0),
    ]


def loaded(workspace: Workspace, setting: Setting) -> list[Figure]:
    few, many = (4, 20) if setting.tiny else (200, 2000)
    watch = partial(watch_crowd, workspace, setting, recorded=record_contribution(workspace, setting))
    with ThreadPoolExecutor() as pool:
        runs = pool.submit(watch, few, 3, aside=True), pool.submit(watch, many, 5, kill_after=3)
    small, large = (each.result() for each in runs)

    def each(name: str, watched: Watched) -> float:
        return watched.total(name, 3) / watched.total("contributions", 3)

    return [
        Figure("a contribution, kB", (workspace.folder / "recorded").stat().st_size / 1e3),
        *figures_of(large, judged=True),
        Figure(f"the hub's time for a contribution among {few:,}, ms", 1000 * each("cpu", small)),
        Figure(f"among {many:,}, times that", each("cpu", large) / each("cpu", small), at_most=1.2),
        Figure(f"a volunteer's traffic for one among {few:,}, kB", each("bytes", small) / 1e3),
        Figure(f"among {many:,}, times that", each("bytes", large) / each("bytes", small), at_most=1),
    ]


def overloaded(volunteers: int, workspace: Workspace, setting: Setting) -> list[Figure]:
    recorded = record_contribution(workspace, setting)
    watched = watch_crowd(workspace, setting, 30 if setting.tiny else volunteers, 2, recorded=recorded, downloads=False)
    return [
        *figures_of(watched, judged=False),
        Figure("connections that failed", watched.total("failed")),
        Figure("the hub reached its limit of those", watched.full),
    ]


@contextmanager
def disk_gauge(workspace: Workspace) -> Iterator[Callable[[], float]]:
    """Yields the most GB by which the file system has grown, as that shows files without a name too."""
    start, done = shutil.disk_usage(workspace.folder).used, threading.Event()
    peak = start

    def sample() -> None:
        nonlocal peak
        while not done.wait(0.2):
            peak = max(peak, shutil.disk_usage(workspace.folder).used)

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield lambda: (peak - start) / 1e9
    finally:
        done.set()


def large_campaign(workspace: Workspace, setting: Setting, model: Json, units: int) -> str:
    tables: Tables = {
        "model": model | ({"layers": 2, "width": 200, "heads": 2} if setting.tiny and "from" not in model else {}),
        "data": {"train": [str(setting.text)]},
        "training": {"pace": "fixed", "units_per_round": units, "traffic": "minimal", "batch": 1},
        "goal": {"rounds": 100},
        "policy": {"checkpoint_every": 3, "keep_checkpoints": 2, "evaluate_every": 0},
        "trust": UNAUDITED,
    }
    if "from" not in model:
        tables["data"]["tokenizer"] = "bytes" if setting.tiny else str(setting.data / "gpt2")
    return workspace.write_campaign(tables)


def run_rounds(workspace: Workspace, hub: Hub, volunteers: int, last: int) -> list[tuple[float, float]]:
    """The hub's CPU time and the time on the clock, for each."""
    marks = [(cpu_seconds(hub), time.monotonic())]
    with load(workspace, hub, volunteers=volunteers, last_round=last, downloads=False, unit_seconds=0.5) as seen:
        marks += [(cpu_seconds(hub), time.monotonic()) for _ in seen]
    return [(end[0] - start[0], end[1] - start[1]) for start, end in pairwise(marks)]


def timed(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start


def download_release(hub: Hub) -> None:
    wait_for(lambda: hub.status()["state"] == "finished", "the release", LONGEST_SECONDS)
    url = f"http://127.0.0.1:{hub.port}/api/v1/campaigns/{hub.id}/releases/1/model.tar"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=LONGEST_SECONDS) as archive:
        while archive.read(1 << 20):
            pass


def medium(workspace: Workspace, setting: Setting) -> list[Figure]:
    few, many = 2, 5 if setting.tiny else 30
    # The first hub makes a model to import, and shows what a round takes whatever its crowd.
    first = start_hub(workspace, "first", large_campaign(workspace, setting, MEDIUM, few))
    workspace.start("export", first.link, "--out", "base").finish(LONGEST_SECONDS)
    (fixed, _), *_ = run_rounds(workspace, first, few, 1)
    first.process.stop()
    shutil.rmtree(workspace.folder / "first")
    os.sync()
    with disk_gauge(workspace) as gigabytes:
        start = time.monotonic()
        hub = start_hub(workspace, "hub", large_campaign(workspace, setting, {"from": "base", "context": 1024}, many))
        importing = time.monotonic() - start
        rounds = run_rounds(workspace, hub, many, 7)
        bits = 8 * first_payload(hub)["bytes"]
        healing = timed(
            lambda: workspace.start("heal", hub.link, "--rounds", 6, "--share", 0.5).finish(LONGEST_SECONDS)
        )
        workspace.run("end", hub.link)
        exporting = timed(lambda: download_release(hub))
    plain = statistics.median(seconds for _, seconds in rounds)
    return [
        Figure("a contribution, MB", bits / 8e6),
        Figure("merged on one core, Mbit/s", (many - few) * bits / max(rounds[0][0] - fixed, 0.01) / 1e6, at_least=200),
        Figure(f"the same with the step, among only {many}", many * bits / max(rounds[0][0], 0.01) / 1e6),
        Figure("the hub's peak memory, MB", peak_megabytes(hub.process.child.pid), at_most=1000),
        Figure("its peak disk, GB", gigabytes(), at_most=25),
        Figure("seconds to import", importing),
        Figure("seconds for a round", plain),
        Figure("seconds more after a checkpoint", rounds[6][1] - plain),
        Figure("seconds to heal four rounds", healing),
        Figure("seconds to export", exporting),
    ]


def largest(workspace: Workspace, setting: Setting) -> list[Figure]:
    with disk_gauge(workspace) as gigabytes:
        hub = start_hub(workspace, "hub", large_campaign(workspace, setting, LARGEST, 30))
        (cpu, seconds), *_ = run_rounds(workspace, hub, 30, 1)
    about = json.loads(fetch(f"http://127.0.0.1:{hub.port}/api/v1/campaigns/{hub.id}"))["about"]
    return [
        Figure("parameters, in millions", about["model"]["parameters"] / 1e6),
        Figure("a contribution, MB", first_payload(hub)["bytes"] / 1e6),
        Figure("the hub's peak memory, MB", peak_megabytes(hub.process.child.pid), at_most=1000),
        Figure("its peak disk, GB", gigabytes()),
        Figure("seconds for a round of 30", seconds),
        Figure("of those, on the hub's core", cpu),
    ]


def mirrored(workspace: Workspace, setting: Setting) -> list[Figure]:
    (port,) = free_ports(1)
    tables = reference(setting, training={"local_steps": 2}, policy={"checkpoint_every": 5}) | {"goal": {"rounds": 30}}
    hub = workspace.hub(workspace.write_campaign(tables), "--mirror", f"http://127.0.0.1:{port}", "--no-engine")
    with Relay(hub) as relay:
        # Both the mirror and the volunteers reach the hub through the relay, which so sees all that it sends.
        start_mirror(workspace, port, int(relay.link.split(":")[2].partition("/")[0]))
        crowd = [workspace.join(relay.link, f"volunteer-{i}") for i in range(2 if setting.tiny else 4)]
        wait_for(lambda: hub.status()["round"] >= 8, "some rounds", LONGEST_SECONDS)
        crowd += [workspace.join(relay.link, f"late-{i}") for i in range(len(crowd))]
        for volunteer in crowd:
            volunteer.finish(LONGEST_SECONDS)
    sent = Counter(each.route for each in relay.exchanges if each.route.startswith("blobs/"))
    steps = set(step_routes(hub))
    fetched = len((workspace.folder / "mirror.log").read_text().splitlines())
    return [
        Figure(
            "times that the hub sends a step", statistics.mean(sent[each] for each in steps & set(sent)), at_most=1.1
        ),
        Figure(
            "and a checkpoint's piece or a shard",
            statistics.mean(sent[each] for each in set(sent) - steps),
            at_most=1.1,
        ),
        Figure("times that the mirror sends one", fetched / len(sent)),
    ]


def simulated(_workspace: Workspace, setting: Setting) -> list[Figure]:
    """The simulator fails if an invariant does."""
    volunteers = 100 if setting.tiny else 100_000
    run = subprocess.run([BUILD / "crowd", "simulate", str(volunteers)], stdout=subprocess.PIPE, check=True)
    return [Figure("volunteers", volunteers), *(Figure(name, value) for name, value in json.loads(run.stdout).items())]


def recipe(units: int, pace: str, workspace: Workspace, setting: Setting) -> list[Figure]:
    """The presets choose all but the crowd and the goal. They were found with seed 0."""
    judged, machines = units == 16, 2 if pace == "fixed" or setting.tiny else units
    tables = reference(
        setting,
        training={"units_per_round": units, "pace": pace, "seed": 1},
        trust={"audit_rate": 0},
        policy={"evaluate_every": 0},
    )
    for key in ("rule", "local_steps"):
        del tables["training"][key]
    tables["goal"] = {"tokens": units * (2 if setting.tiny else 330) * BATCH_TOKENS}
    hub = workspace.hub(workspace.write_campaign(tables))
    with Relay(hub) as relay:
        for volunteer in [workspace.join(relay.link, f"volunteer-{i}") for i in range(machines)]:
            volunteer.finish(LONGEST_SECONDS)
    workspace.run("export", hub.link, "--out", "model")
    status = hub.status()
    each = status["tokens"] / BATCH_TOKENS / units
    dense = 4 * len(trained_tensors(workspace, "model")) * each
    up, down, _ = counted_bytes(hub, relay)
    steps = set(step_routes(hub))
    stepped = sum(exchange.down for exchange in relay.exchanges if exchange.route in steps)
    return [
        Figure("batches for each unit's place", each, at_most=333 if judged else None),
        Figure("loss", status["loss"], at_most=1.70 if judged else None),
        Figure("traffic ratio, up", dense / (up / units), at_least=100),
        # Each of a real crowd would fetch every step, as these machines do.
        Figure("traffic ratio, down", dense / (stepped / machines + (down - stepped) / units), at_least=100),
    ]


ROWS: dict[str, Callable[[Workspace, Setting], list[Figure]]] = {
    "load": loaded,
    **{f"load-{count}": partial(overloaded, count) for count in (4000, 8000)},
    "medium": medium,
    "largest": largest,
    "mirror": mirrored,
    "simulated": simulated,
    "recipe-16": partial(recipe, 16, "fixed"),
    "recipe-16-elastic": partial(recipe, 16, "elastic"),
    "recipe-64": partial(recipe, 64, "fixed"),
}
