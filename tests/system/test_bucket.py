"""Blobs in a real SeaweedFS."""

import signal
import sqlite3
import urllib.error
from contextlib import closing

import pytest
from conftest import Place

from tools.processes import Hub, wait_for
from tools.relay import Relay
from tools.services import BUCKET_KEYS, Seaweed

pytestmark = pytest.mark.xdist_group("bucket")

KEEPING = {"checkpoint_every": 3, "keep_checkpoints": 3}


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory):
    with Place(tmp_path_factory.mktemp("bucket")) as place:
        yield Seaweed(place)


def start_hub(place, seaweed, *campaign):
    return Hub(
        place.start("hub", *campaign, "--dir", "hub", "--listen", "127.0.0.1:0", "--bucket", seaweed.url, **BUCKET_KEYS)
    )


def listed(place):
    with closing(sqlite3.connect(next(place.folder.glob("hub/campaigns/*/ledger.db")))) as ledger:
        return {row[0].hex() for row in ledger.execute("SELECT hash FROM blobs")}


def await_bucket(place, seaweed, hub):
    wait_for(lambda: seaweed.names_in(f"{hub.id}/blobs") == listed(place), "the bucket to hold what the ledger lists")


def test_blobs_go_to_and_from_the_bucket_and_old_ones_leave_the_disk(place, seaweed):
    hub = start_hub(place, seaweed, place.campaign(goal={"rounds": 14}, policy=KEEPING, trust={"audit_rate": 0}))
    await_bucket(place, seaweed, hub)
    with Relay(hub) as relay:
        assert "going around" not in place.join(relay.link).finish()
    routes = [each.route.partition("/")[0] for each in relay.exchanges]
    assert not {"blobs", "contribution", "part"} & set(routes)
    assert routes.count("uploaded") >= 14 * 4
    assert hub.status()["weights_hash"] == place.trained_hash()

    await_bucket(place, seaweed, hub)
    wait_for(lambda: not seaweed.names_in(f"{hub.id}/incoming"), "uploads to be cleared away")
    absent = wait_for(
        lambda: listed(place) - {each.name for each in place.folder.glob("hub/campaigns/*/blobs/*/*")}, "a tidy disk"
    )
    assert hub.get(f"blobs/{min(absent)}"), "it is fetched back for a client that knows no bucket"
    place.run("verify", hub.link)

    backup = ("backup", "--dir", "hub", "--out", "copy")
    assert "name that here too" in place.refusal(1, *backup)
    place.start(*backup, "--bucket", seaweed.url, **BUCKET_KEYS).finish()
    assert {each.name for each in place.folder.glob("copy/campaigns/*/blobs/*/*")} == listed(place)
    assert "healed" in place.run("heal", hub.link, "--rounds", 10, "--share", 1)


def test_weights_for_contributors_get_no_address(place, seaweed):
    hub = start_hub(place, seaweed, place.campaign(releases={"access": "contributors"}))
    place.join(hub.link).finish()
    await_bucket(place, seaweed, hub)
    with pytest.raises(urllib.error.HTTPError, match="404"):
        hub.get(f"address/{hub.status()['weights_hash']}")


def test_wrong_keys_are_told_at_the_start(place, seaweed):
    start = ("hub", place.campaign(), "--listen", "127.0.0.1:0", "--bucket", seaweed.url)
    process = place.start(*start, **BUCKET_KEYS | {"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert process.wait() == 2
    assert "SignatureDoesNotMatch" in process.output


def test_the_campaign_goes_on_when_the_bucket_is_gone(place, seaweed):
    hub = start_hub(place, seaweed, place.campaign(goal={"rounds": 100_000}))
    await_bucket(place, seaweed, hub)
    volunteer = place.join(hub.link)
    wait_for(lambda: hub.status()["round"] > 2, "rounds")
    seaweed.process.stop()
    begun = hub.status()["round"]
    wait_for(lambda: hub.status()["round"] > begun + 3, "rounds without the bucket")
    assert "carries the traffic itself" in hub.process.output
    volunteer.stop(signal.SIGINT)
    place.run("verify", hub.link)
