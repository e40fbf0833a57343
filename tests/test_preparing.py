"""Preparing data that is too large to do twice, or for a volunteer to keep."""

import json
import signal

from tools.processes import wait_for
from tools.relay import Relay


def long_text(place, copies):
    (place.folder / "long.txt").write_text("".join(f"{i}\n{place.text}" for i in range(copies)), encoding="utf-8")
    return ["long.txt"]


def cached(place, home, pattern):
    return list((place.folder / "homes" / home / "cache").rglob(pattern))


def test_a_preparation_that_is_killed_resumes_and_gives_the_same_shards(place):
    campaign = place.campaign(data={"train": long_text(place, 400), "tokenizer": "bpe", "vocabulary": 400})
    killed = place.start("check", campaign, home="killed")
    wait_for(lambda: any(path.stat().st_size > 2_000_000 for path in cached(place, "killed", "train")), "some tokens")
    assert killed.stop() == -signal.SIGKILL

    # Two at once: one resumes, and the other takes what it made.
    again = [place.start("check", campaign, home="killed") for _ in range(2)]
    place.run("check", campaign)
    assert sum("resuming" in process.finish() for process in again) == 1
    (resumed,), (straight,) = cached(place, "killed", "shards"), cached(place, "owner", "shards")
    assert resumed.read_bytes() == straight.read_bytes()

    written = straight.stat().st_mtime_ns
    place.run("check", campaign)
    assert straight.stat().st_mtime_ns == written


def test_a_volunteer_with_a_small_cache_fetches_only_what_its_units_read(place):
    training = {"units_per_round": 2, "batch": 64, "local_steps": 16}
    place.campaign(
        model={"layers": 1},
        data={"train": long_text(place, 80), "holdout": 0.001, "tokenizer": "bytes"},
        training=training,
        policy={"evaluate_every": 0},
    )
    hub = place.hub("campaign.toml")
    shards = {f"blobs/{each['hash']}": each["bytes"] for each in json.loads(hub.get("manifest"))["data"]["train"]}
    limit = 60_000
    assert sum(shards.values()) > 50 * limit
    with Relay(hub) as relay:
        place.join(relay.link, "one", "--cache", limit / 1e9).finish()
    fetched = sum(shards.get(exchange.route, 0) for exchange in relay.exchanges)
    read = 6 * 2 * 64 * 16 * 17
    assert 0.95 < read / fetched < 1.05
    assert 0 < sum(path.stat().st_size for path in cached(place, "one", "data/*")) <= limit
    assert hub.status()["weights_hash"] == place.trained_hash()
