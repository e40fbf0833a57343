"""The limits that a volunteer sets, and how it shares a machine between campaigns."""

import os
import re
import signal
import time

import pytest
from machines import ENDLESS, ONE_LONG_UNIT, Machine, await_more, put

from tools.processes import Hub, wait_for
from tools.relay import Relay

UNIT = "training loss"
DENSE = {"traffic": "full", "units_per_round": 1}


def units_in(output, name):
    return int(re.search(rf"^{name}: .* You did ([\d,]+) unit", output, re.MULTILINE)[1].replace(",", ""))


def named_hub(place, name, **changes):
    path = place.folder / place.campaign(**changes)
    path.write_text(f'name = "{name}"\n{path.read_text()}')
    return place.hub(path, folder=name)


def test_a_flag_wins_over_the_config_file_and_that_over_the_default(place):
    config = 'format = 1\nname = "Ada"\nthreads = 3\ncache = 2\nupload = "8 Mbit/s"\npause_on = []\npriority = "normal"'
    put(place.folder / "homes/one", **{"volunteer.toml": config})
    hub = place.hub(place.campaign(goal={"rounds": 1}))
    output = place.start("join", hub.link, "--yes", "--threads", 2, home="one", POTLUCK_CONFIG="").finish()
    assert "with 2 threads" in output
    assert re.search(r"limits +2.0 GB of cache, 8 Mbit/s up \(with .*volunteer.toml\)", output)
    assert re.search(r"run by +the owner of key \w+, through the hub at 127.0.0.1", output)
    assert hub.status()["contributors"][0]["name"] == "Ada"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("thread = 2", "limits.toml:2: `thread` is not a setting. The nearest is `threads`"),
        ("threads = 1.5", "`threads` must be a whole number from 1 to 1024"),
        ('memory = "4 GB"', "without quotes or a unit"),
        ("gpu_share = 0.5", "from 1 to 100"),
        ("cache = nan", "`cache` must be a number"),
        ('hours = "9pm-7am"', "limits.toml:2: `hours` must be times on the 24-hour clock"),
        ('hours = "8-8"', "24-hour clock"),
        ('upload = "2 mb/s"', "clearly in bits or in bytes"),
        ('download = "1 kbit/s"', "at least 32 kbit/s"),
        ('monthly_data = "50"', "with its unit"),
        ('pause_on = ["battery", "games"]', "any of battery, heat and busy"),
        ('device = "cuda:0,cuda"', "different ones"),
        ('priority = "high"', "low or normal"),
        ("[limits]", "is a table"),
        ("[$limits]", "limits.toml:2: "),
        ("name = “Ada”", "straight quotes"),
        ("format = 2", "needs a newer Potluck"),
        ("#" * 20_000, "over the limit"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_config_file_is_refused_with_its_cause(place, line, words):
    (place.folder / "limits.toml").write_text(f"# Mine\n{line}\n", encoding="utf-8")
    assert words in place.refusal(2, "join", f"127.0.0.1:1/c/{'0' * 64}", "--config", "limits.toml")


def test_bad_flags_are_refused_with_their_cause(place):
    one, two = (f"127.0.0.1:1/c/{digit * 64}" for digit in "01")
    for arguments, words in [
        ((one, "--config", "absent.toml"), "absent.toml"),
        ((one, "--hours", "25-3"), "--hours must be"),
        ((one, two, "--weights", "1"), "1 number for 2 links"),
        ((one, two, "--weights", "1,0"), "--weights must be numbers"),
        ((one, two, "--out", "model"), "for one campaign"),
        ((one, one), "the same campaign"),
    ]:
        assert words in place.refusal(2, "join", *arguments)


def test_the_engine_has_the_threads_that_it_is_given(place):
    hub = place.hub(place.campaign(**ONE_LONG_UNIT))
    counts = []
    for threads in (1, 3):
        volunteer = place.start("join", hub.link, "--yes", "--threads", threads, "--report-every", 1)
        volunteer.await_output(r"step ([2-9]|\d\d+) of")
        counts.append(len(os.listdir(f"/proc/{volunteer.children()[0]}/task")))
        volunteer.stop(signal.SIGINT)
    assert counts[0] <= 2, "one computes, and one waits for its parent to hang up"
    assert counts[1] >= counts[0] + 2


def test_too_little_memory_means_smaller_pieces_and_then_a_refusal(place):
    model = {"layers": 8, "context": 512}
    training = {"units_per_round": 1, "batch": 32, "local_steps": 1}
    hub = place.hub(place.campaign(model=model, training=training, data={"holdout": 0}, goal={"rounds": 1}))
    assert "Raise --memory" in place.refusal(1, "join", hub.link, "--yes", "--memory", 0.1)
    assert "done in pieces of at most" in place.join(hub.link, "one", "--memory", 0.33).finish()


def test_an_engine_that_is_killed_in_its_smallest_pieces_recomputes(place):
    hub = place.hub(place.campaign(**ONE_LONG_UNIT | {"training": {"batch": 1, "local_steps": 100_000}}))
    volunteer = place.join(hub.link, "one", "--report-every", 1)
    for _ in range(2):
        await_more(volunteer, "in this unit", 2)
        os.kill(*volunteer.children(), signal.SIGKILL)
    volunteer.await_output("killed for want of memory, and tries again with activations recomputed")


@pytest.mark.parametrize("way", ["up", "down"])
def test_traffic_keeps_to_its_rate(place, way):
    hub = place.hub(place.campaign(training=DENSE, goal={"rounds": 5}))
    with Relay(hub) as relay:
        began = time.monotonic()
        place.join(relay.link, "one", f"--{way}load", "100kB/s").finish()
        seconds = time.monotonic() - began
    passed = sum(getattr(each, way) for each in relay.exchanges)
    assert passed > 500e3
    assert passed / seconds < 105e3


def test_a_monthly_cap_outlasts_a_restart_and_ends_with_the_month(place):
    hub = place.hub(place.campaign(training=DENSE, goal=ENDLESS))
    with Relay(hub) as relay:
        for _ in range(2):
            volunteer = place.join(relay.link, "one", "--monthly-data", "1MB")
            volunteer.await_output("paused: this month's 1.0 MB of data is used up")
            wait_for(lambda: hub.status()["volunteers"] == 0, "it to leave")
            assert volunteer.stop(signal.SIGINT) == 0
    assert "joining with" not in volunteer.output
    passed = sum(each.up + each.down for each in relay.exchanges)
    assert 1e6 <= passed < 1.3e6
    file = place.folder / "homes/one/traffic/month"
    version, _, counted = file.read_text().split()
    assert int(counted) == pytest.approx(passed, rel=0.15)
    file.write_text(f"{version} 2001-01 {counted}\n")
    place.join(hub.link, "one", "--monthly-data", "1MB").await_output(UNIT)


def test_the_oldest_campaigns_leave_the_cache_first_but_none_that_is_in_use(place):
    def size_of(hub):
        return sum(path.stat().st_size for path in (place.folder / "homes/one/cache/v1" / hub.id).rglob("*/*/*"))

    def weights_of(hub):
        return list((place.folder / "homes/one/cache/v1" / hub.id).glob("*/weights"))

    busy = named_hub(place, "busy", **ONE_LONG_UNIT)
    place.join(busy.link, "one", "--report-every", 1).await_output("in this unit")
    oldest, older, new = (named_hub(place, name, goal={"rounds": 1}) for name in ("oldest", "older", "new"))
    for hub in (oldest, older):
        place.join(hub.link).finish()
    weights = weights_of(oldest)[0].stat().st_size
    each = weights + size_of(oldest)
    assert "cleared" in place.join(new.link, "one", "--cache", (3.5 * each + weights) / 1e9).finish()
    assert [bool(weights_of(hub)) for hub in (busy, oldest, older, new)] == [True, False, True, True]


def test_links_share_the_machine_by_their_weights(place):
    training = {"local_steps": 20, "units_per_round": 1000}
    hubs = [named_hub(place, name, training=training, goal=ENDLESS, trust={"audit_rate": 0}) for name in ("big", "wee")]
    volunteer = place.join(hubs[0].link, "one", hubs[1].link, "--weights", "4,1", "--turn", 1)
    turns = []

    def enough():
        assert len(volunteer.children()) <= 1
        turns[:] = [hub.process.output.count(") left") for hub in hubs]
        return sum(turns) >= 10

    wait_for(enough, "ten turns", 120)
    assert volunteer.stop(signal.SIGINT) == 0
    assert turns[0] >= 2 * turns[1] > 0
    assert units_in(volunteer.output, "big") > units_in(volunteer.output, "wee") > 0
    assert "no longer needed" not in volunteer.output


def test_a_hub_that_is_down_loses_only_its_own_turns(place):
    down, up = named_hub(place, "down"), named_hub(place, "up")
    down.process.stop(signal.SIGTERM)
    volunteer = place.join(down.link, "one", up.link, "--turn", 1)
    volunteer.await_output("^up: The campaign is finished")
    Hub(place.start("hub", "--dir", "down", "--listen", f"127.0.0.1:{down.port}"))
    output = volunteer.finish()
    assert units_in(output, "down") == units_in(output, "up") == 24


def energy_in(output):
    found = re.search(r"^  energy +([\d.]+) Wh \((\w+)\), ([\d,]+) tokens for each Wh", output, re.MULTILINE)
    return float(found[1]), found[2], int(found[3].replace(",", ""))


def test_energy_is_estimated_where_nothing_measures_it(place):
    hub = place.hub(place.campaign(training={"local_steps": 100}))
    watt_hours, label, rate = energy_in(Machine(place).join(hub.link).finish())
    assert label == "estimated"
    assert hub.status()["tokens"] / rate == pytest.approx(watt_hours, abs=0.0006)


def test_energy_is_read_from_the_processors_counter_across_its_wrap(place):
    machine = Machine(place)
    zones = machine.root / "sys/class/powercap"
    put(zones / "intel-rapl:0", name="package-0", energy_uj=9_000_000_000, max_energy_range_uj=10_000_000_000)
    put(zones / "intel-rapl:0:0", name="core", energy_uj=0)
    volunteer = machine.join(place.hub(place.campaign(goal=ENDLESS)).link)
    volunteer.await_output(UNIT)
    put(zones / "intel-rapl:0", energy_uj=6_200_000_000)
    put(zones / "intel-rapl:0:0", energy_uj=5_000_000_000)
    volunteer.stop(signal.SIGINT)
    tokens = int(re.search(r"You did .*\(([\d,]+) tokens", volunteer.output)[1].replace(",", ""))
    assert energy_in(volunteer.output) == (2, "measured", tokens // 2)
