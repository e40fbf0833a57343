import json
import os
import shutil
import signal
import subprocess
import tempfile
import time

import pytest

from tools.processes import fetch, wait_for
from tools.relay import Relay


def test_a_private_campaign_shows_nothing_without_an_invitation(place):
    hub = place.hub(place.campaign(trust={"admission": "invite", "visibility": "private"}))
    for route in ("status", "manifest", "ledger/0", "details/0", "blobs/" + "0" * 64):
        with pytest.raises(OSError, match="401"):
            hub.get(route)
    assert hub.id not in fetch(f"http://127.0.0.1:{hub.port}/").decode()
    outsider = place.join(hub.link, "guest")
    assert outsider.wait() == 1
    assert "by invitation" in outsider.output

    invitation = place.run("invite", hub.link).split()[-1]
    place.join(hub.link, "guest", "--invite", invitation, "--out", "model").finish()
    assert place.provenance("model")["weights_hash"] == place.trained_hash()
    place.start("verify", hub.link, home="guest").finish()
    late = place.join(hub.link, "late", "--invite", invitation)
    assert late.wait() == 1
    assert "used up" in late.output

    place.run("invite", hub.link, "--revoke", invitation)
    status = place.start("status", hub.link, home="guest")
    assert status.wait() == 1
    assert "has been revoked" in status.output
    assert "finished" in place.run("status", hub.link)


def test_all_of_a_private_campaigns_traffic_is_sealed(place):
    hub = place.hub(place.campaign(trust={"admission": "invite", "visibility": "private"}))
    invitation = place.run("invite", hub.link).split()[-1]
    with Relay(hub) as relay:
        place.join(relay.link, "guest", "--invite", invitation).finish()
    assert {each.route for each in relay.exchanges} == {"mesh", "status", "manifest", "terms", "sealed"}
    with pytest.raises(OSError, match="HTTP Error 40"):
        hub.get("mesh")  # a volunteer only asks whether its link is a backbone's


@pytest.mark.parametrize(("visibility", "listed"), [("public", True), ("unlisted", False)])
def test_only_a_public_campaign_is_on_the_front_page(place, visibility, listed):
    hub = place.hub(place.campaign(trust={"visibility": visibility}))
    assert (hub.link in fetch(f"http://127.0.0.1:{hub.port}/").decode()) == listed
    assert hub.status()["round"] == 0


def test_a_key_travels_by_file_or_variable_and_the_earlier_one_is_kept(place):
    first, second = place.key_of("first"), place.key_of("second")
    place.start("key", "export", "mine.key", home="first").finish()
    saved = place.folder / "mine.key"
    assert saved.stat().st_mode & 0o077 == 0
    assert place.key_of("notebook", POTLUCK_KEY=saved.read_text()) == first
    saved.write_bytes(saved.read_text().replace("\n", "\r\n").encode("utf-16"))
    kept = place.start("key", "import", "mine.key", home="second").finish().split(" kept in ")[1].split(".\n")[0]
    assert place.key_of("second") == first
    place.start("key", "import", kept, home="second").finish()
    assert place.key_of("second") == second
    assert "exists already" in place.refusal(2, "key", "export", "mine.key")
    assert "not a Potluck key" in place.refusal(2, "key", "import", place.campaign())


def test_the_owner_replaces_a_stolen_hub_key_and_rotates_their_own(place):
    hub = place.hub(place.campaign(goal={"rounds": 10_000}))
    volunteer = place.join(hub.link)
    wait_for(lambda: hub.status()["round"] > 0, "a round")
    assert "already running" in place.refusal(1, "key", "replace-hub", "--dir", "hub")
    hub.process.stop()
    shutil.copytree(place.folder / "hub", place.folder / "stolen")
    shutil.copytree(place.folder / "homes/owner", place.folder / "homes/thief")
    assert place.start("key", "replace-hub", "--dir", "stolen", home="nobody").wait() == 2
    place.run("key", "replace-hub", "--dir", "hub")
    place.run("key", "rotate-owner", "--dir", "hub")

    hub = place.hub(port=hub.port)
    begun = hub.status()["round"]
    wait_for(lambda: hub.status()["round"] > begun + 1, "the same volunteer to go on")
    assert place.start("trust", hub.link, "1" * 64, "--as", "owner", home="thief").wait() == 2
    place.run("trust", hub.link, "1" * 64)
    volunteer.stop(signal.SIGINT)
    place.run("verify", hub.link)
    assert "1" * 64 in place.run("status", hub.link)
    founded = place.hub(place.campaign(), folder="next")
    assert json.loads(founded.get("manifest"))["owner"] == place.run("key", "show", "--owner").strip()
    assert json.loads(founded.get("manifest"))["owner"] != json.loads(hub.get("manifest"))["owner"]

    hub.process.stop()
    stolen = place.hub(folder="stolen", port=hub.port)
    place.join(stolen.link).await_output("not signed by this campaign's hub")
    assert stolen.status()["round"] <= begun + 1


def test_a_volunteer_that_followed_a_thief_comes_back_to_the_owners_ledger(place):
    hub = place.hub(place.campaign(goal={"rounds": 10_000}))
    hub.process.stop()
    shutil.copytree(place.folder / "hub", place.folder / "stolen")
    stolen = place.hub(folder="stolen", port=hub.port)
    volunteer = place.join(stolen.link)
    wait_for(lambda: stolen.status()["round"] > 2, "the thief's rounds")
    stolen.process.stop()
    next((place.folder / "hub").rglob("hub.key")).unlink()
    place.run("key", "replace-hub", "--dir", "hub")
    hub = place.hub(port=hub.port)
    wait_for(lambda: hub.status()["round"] > 1, "the owner's rounds")
    assert "disowns the latest rounds" in volunteer.output


class Person:
    """With a GnuPG home, on a path that is short enough for its agent's socket."""

    def __init__(self, name, expires="never"):
        self.name, self.home = name, tempfile.mkdtemp(prefix="gpg-")
        self.address = f"{name}@example.org"
        self.gpg("--passphrase", "", "--quick-generate-key", self.address, "ed25519", "default", expires)
        self.fingerprint = self.gpg("--with-colons", "--list-keys").decode().split("\nfpr")[1].split(":")[9]

    def gpg(self, *arguments, given=b""):
        command = ["gpg", "--homedir", self.home, "--batch", "--yes", "--disable-dirmngr", *arguments]
        return subprocess.run(command, input=given, check=True, capture_output=True).stdout

    def certify(self, other):
        self.gpg("--import", given=other.gpg("--export", other.fingerprint))
        self.gpg("--quick-sign-key", other.fingerprint)
        other.gpg("--import", given=self.gpg("--export", other.fingerprint))

    def bind(self, place, hub):
        place.start("bind", hub.link, self.address, home=self.name, GNUPGHOME=self.home).finish()

    def leave(self):
        subprocess.run(["gpgconf", "--kill", "all"], env=os.environ | {"GNUPGHOME": self.home}, check=True)
        shutil.rmtree(self.home, ignore_errors=True)


@pytest.fixture
def person():
    people = []
    yield lambda *arguments: people.append(Person(*arguments)) or people[-1]
    for each in people:
        each.leave()


def admitted(place, hub, name):
    return place.start("status", hub.link, home=name).wait() == 0


def hand_in(place, hub, keys):
    (place.folder / "keys.pgp").write_bytes(keys)
    place.start("vouch", hub.link, "--pgp", "keys.pgp", home="anyone").finish()


def test_gnupg_certifications_count_to_the_depth_until_they_are_revoked(place, person):
    hub = place.hub(place.campaign(trust={"admission": "vouched", "visibility": "private"}))
    owner, near, second, far = map(person, ("owner", "near", "second", "far"))
    owner.certify(near)
    near.certify(second)
    second.certify(far)
    # The order in which they come does not matter.
    for each in (far, second, near, owner):
        assert not admitted(place, hub, "second")
        each.bind(place, hub)
    assert [admitted(place, hub, name) for name in ("near", "second", "far")] == [True, True, False]
    place.start("vouch", hub.link, place.key_of("friend"), home="near").finish()
    assert admitted(place, hub, "friend")

    details = b"".join(path.read_bytes() for path in (place.folder / "hub").rglob("ledger*"))
    assert b"binding" in details
    assert b"example.org".hex().encode() not in details
    (place.folder / "secret.pgp").write_bytes(far.gpg("--export-secret-keys"))
    assert "was not sent" in place.refusal(2, "vouch", hub.link, "--pgp", "secret.pgp")
    assert "has not vouched" in place.refusal(1, "vouch", hub.link, "2" * 64, "--remove")
    assert "is empty" in place.refusal(2, "invite", hub.link, "--revoke", "")

    before = second.gpg("--export", second.fingerprint)
    near.gpg("--quick-revoke-sig", second.fingerprint, near.fingerprint)
    hand_in(place, hub, near.gpg("--armor", "--export", second.fingerprint))
    hand_in(place, hub, before)
    assert not admitted(place, hub, "second")

    with open(f"{near.home}/openpgp-revocs.d/{near.fingerprint}.rev", "rb") as certificate:
        hand_in(place, hub, certificate.read().replace(b":-----BEGIN", b"-----BEGIN"))
    hub.process.stop()
    hub = place.hub()
    assert [admitted(place, hub, name) for name in ("near", "friend")] == [False, False]
    assert "not an OpenPGP public key" in place.refusal(1, "vouch", hub.link, "--pgp", "text.txt")


def test_an_openpgp_key_expires_and_a_ban_holds_for_its_other_keys(place, person):
    hub = place.hub(place.campaign(trust={"admission": "vouched", "visibility": "private"}))
    owner, cheat = person("owner"), person("cheat")
    owner.bind(place, hub)
    brief = person("brief", "seconds=8")
    made = time.monotonic()
    for each in (brief, cheat):
        owner.certify(each)
        each.bind(place, hub)
        assert admitted(place, hub, each.name)
    place.run("ban", hub.link, place.key_of("cheat"))
    cheat.name = "disguise"
    cheat.bind(place, hub)
    assert not admitted(place, hub, "disguise")
    time.sleep(max(0, made + 9 - time.monotonic()))
    assert not admitted(place, hub, "brief")
