"""Unequal, changing and distant volunteers at the elastic pace. docs/benchmarks.md has the method."""

import contextlib
import itertools
import json
import math
import signal
import statistics
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from bench.figures import Figure, Setting
from bench.reference import LONGEST_SECONDS, Tables, reference
from bench.seeded import Experiment, Measures
from tools.ledger import EVALUATION, ROUND, read_ledger
from tools.processes import Hub, Workspace
from tools.shaping import HomeLink
from tools.throttle import Throttle

CORES = 1.5
EQUAL, UNEQUAL = (1, 1, 1, 1), (1, 3, 6, 10)
FEWEST, MOST = 2, 16
SWING_SECONDS = 10  # between two arrivals or departures
LOSS = 1.75
RULES: Tables = {"local": {}, "sync": {"rule": "sync", "local_steps": 8, "learning_rate": 0.012}}


class Member(contextlib.ExitStack):
    """A volunteer with a share of a core. It is held to that, and timed, once its engine has started."""

    def __init__(self, workspace: Workspace, link: str, name: str, share: float) -> None:
        super().__init__()
        self.throttle = self.enter_context(Throttle(share))
        self.process = workspace.join(link, name)
        self.since: float | None = None
        self.busy = math.nan
        self.seconds = 0.0

    def watch(self) -> None:
        if self.process.child.poll():
            self.process.finish()
        if self.since is None and "joining with key" in self.process.output:
            self.throttle.hold(self.process.child.pid)
            self.since = time.monotonic()
        elif self.since is not None:
            self.seconds = time.monotonic() - self.since
            self.busy = self.throttle.cpu_seconds / (self.throttle.share * self.seconds)


def start_hub(workspace: Workspace, tables: Tables) -> Hub:
    # Under `sync` the hub runs Muon while everyone waits, so it may have both cores.
    threads = 2 if tables["training"]["rule"] == "sync" else 1
    return workspace.hub(workspace.write_campaign(tables), "--threads", threads)


def follow(
    hub: Hub, crowd: deque[Member], change: Callable[[float], None] = lambda _: None, loss: float = 0
) -> dict[int, float]:
    """Watches the crowd until the last round ends or that loss is reached, and yields when each round ended."""
    start = time.monotonic()
    ends = {0: 0.0}
    while (seconds := time.monotonic() - start) < LONGEST_SECONDS:
        status = hub.status()
        ends.setdefault(status["round"], seconds)
        if status["round"] >= status["goal_rounds"] or (status["loss"] or math.inf) <= loss:
            return ends
        for member in crowd:
            member.watch()
        change(seconds)
        time.sleep(0.05)
    raise TimeoutError(f"the campaign is only at round {max(ends)}")


def outcome(workspace: Workspace, hub: Hub, crowd: deque[Member], ends: dict[int, float]) -> Measures:
    for member in crowd:
        member.process.finish(LONGEST_SECONDS)
    entries = read_ledger(hub)
    merges = [
        (entry.round, json.loads(hub.get(f"details/{entry.position}"))) for entry in entries if entry.kind == ROUND
    ]
    units = [
        (done, json.loads(each["contribution"]["text"])["lease"]["unit"])
        for done, merge in merges
        for each in merge["merged"]
    ]
    stale = sum(u["steps"] * u["batch"] for done, u in units if u["round"] < done - 1 or u["placing"]["ahead"])
    workspace.run("verify", hub.link)
    return {
        "loss": hub.status()["loss"],
        "seconds": max(ends.values()),
        "rounds": len(merges),
        "units": len(units),
        "stale": stale / sum(unit["steps"] * unit["batch"] for _, unit in units),
    }


def seconds_to(loss: float, hub: Hub, ends: dict[int, float]) -> float:
    """On a straight line between the two evaluated rounds around it."""
    found = [json.loads(hub.get(f"details/{entry.position}")) for entry in read_ledger(hub) if entry.kind == EVALUATION]
    curve = [(ends[each["round"]], each["loss"]) for each in found if each["round"] in ends]
    for (early, high), (late, low) in itertools.pairwise(curve):
        if low <= loss < high:
            return float(early + (late - early) * (high - loss) / (high - low))
    return math.nan


@contextlib.contextmanager
def gathered(
    workspace: Workspace, hub: Hub, speeds: tuple[int, ...], links: Sequence[HomeLink] = ()
) -> Iterator[deque[Member]]:
    with contextlib.ExitStack() as stack:
        crowd: deque[Member] = deque()
        for i, speed in enumerate(speeds):
            link = f"http://127.0.0.1:{links[i].forward(hub.port)}/c/{hub.id}" if links else hub.link
            crowd.append(stack.enter_context(Member(workspace, link, f"volunteer-{i}", CORES * speed / sum(speeds))))
        yield crowd


def steady(speeds: tuple[int, ...], workspace: Workspace, _: Setting, tables: Tables) -> Measures:
    hub = start_hub(workspace, tables)
    with gathered(workspace, hub, speeds) as crowd:
        ends = follow(hub, crowd)
        busy = [member.busy for member in crowd]
        return outcome(workspace, hub, crowd, ends) | {"least busy": min(busy), "mean busy": statistics.fmean(busy)}


def race(workspace: Workspace, tables: Tables, shaped: bool) -> Measures:
    hub = start_hub(workspace, tables)
    with contextlib.ExitStack() as stack:
        seeds = [len(UNEQUAL) * tables["training"]["seed"] + i for i in range(len(UNEQUAL)) if shaped]
        links = [stack.enter_context(HomeLink(1e6, 10e6, 0.3, cut_every=60, seed=seed)) for seed in seeds]
        ends = follow(hub, stack.enter_context(gathered(workspace, hub, UNEQUAL, links)), loss=LOSS)
        return {
            "seconds to the loss": seconds_to(LOSS, hub, ends),
            "rounds": max(ends),
            "cuts": sum(link.cuts for link in links),
        }


def tide() -> Iterator[bool]:
    """True for an arrival, and False for a departure."""
    return itertools.cycle([True] * (MOST - FEWEST) + [False] * (MOST - FEWEST))


def swinging(workspace: Workspace, setting: Setting, tables: Tables) -> Measures:
    hub = start_hub(workspace, tables)
    with contextlib.ExitStack() as stack:
        everyone: list[Member] = []
        crowd: deque[Member] = deque()
        turns, changes = tide(), 0

        def arrive() -> None:
            everyone.append(
                stack.enter_context(Member(workspace, hub.link, f"volunteer-{len(everyone)}", CORES / MOST))
            )
            crowd.append(everyone[-1])

        def change(seconds: float) -> None:
            nonlocal changes
            if seconds < (changes + 1) * (1 if setting.tiny else SWING_SECONDS):
                return
            changes += 1
            if next(turns):
                arrive()
            else:
                crowd.popleft().process.child.send_signal(signal.SIGTERM)

        for _ in range(FEWEST):
            arrive()
        ends = follow(hub, crowd, change)
        # Those whom the campaign's end cut short had no time to be anything but newcomers.
        timed = [each for each in everyone if each.seconds > 0]
        enough = min(60, max((each.seconds for each in timed), default=0) / 2)
        busy = [each.busy for each in timed if each not in crowd or each.seconds >= enough] or [math.nan]
        return outcome(workspace, hub, crowd, ends) | {
            "least busy": min(busy),
            "mean busy": statistics.fmean(busy),
            "volunteers": len(everyone),
        }


def campaign(setting: Setting, rule: str, evaluate_every: int = 0) -> Tables:
    return reference(setting, training={"pace": "elastic", **RULES[rule]}, policy={"evaluate_every": evaluate_every})


def equal_crowd(setting: Setting, rule: str) -> Experiment:
    return Experiment(f"equal-{rule}", campaign(setting, rule), partial(steady, EQUAL))


def equal(rule: str, _: Workspace, setting: Setting) -> list[Figure]:
    means = equal_crowd(setting, rule).run(setting)
    return [Figure("loss", means["loss"]), Figure("busy share, of the least busy", means["least busy"]), means.count()]


def against_equal(kind: str, rule: str, _: Workspace, setting: Setting) -> list[Figure]:
    base = equal_crowd(setting, rule).run(setting, again=False)
    method = swinging if kind == "swinging" else partial(steady, UNEQUAL)
    means = Experiment(f"{kind}-{rule}", campaign(setting, rule), method).run(setting)
    return [
        Figure("loss", means["loss"]),
        Figure("less that of four equal volunteers", means["loss"] - base["loss"], at_most=0.03),
        Figure("busy share, of the least busy", means["least busy"], at_least=0.9),
        Figure("busy share, mean", means["mean busy"]),
        Figure("share of the samples from stale weights", means["stale"]),
        means.count(),
        base.count(", of four equal volunteers"),
    ]


def both_links(workspace: Workspace, _: Setting, tables: Tables) -> Measures:
    measures: Measures = {}
    for name in ("bare", "shaped") if tables["training"]["seed"] % 2 == 0 else ("shaped", "bare"):
        (workspace.folder / name).mkdir()
        with Workspace(workspace.folder / name) as apart:
            found = race(apart, tables, name == "shaped")
        measures |= {f"{name} {key}": value for key, value in found.items()}
    return measures


def home(_: Workspace, setting: Setting) -> list[Figure]:
    means = Experiment("home", campaign(setting, "local", evaluate_every=1), both_links).run(setting)
    bare, shaped = means["bare seconds to the loss"], means["shaped seconds to the loss"]
    return [
        Figure(f"seconds to a loss of {LOSS} on bare loopback", bare),
        Figure("behind home links", shaped),
        Figure("times as long", shaped / bare, at_most=1.25),
        Figure("cuts in a run", means["shaped cuts"]),
        means.count(),
    ]


ROWS = {
    **{f"equal-{rule}": partial(equal, rule) for rule in RULES},
    **{f"{kind}-{rule}": partial(against_equal, kind, rule) for kind in ("unequal", "swinging") for rule in RULES},
    "home": home,
}
