"""Backbones: their copy of a campaign, what they serve, and their promotion."""

import contextlib
import hashlib
import json
import signal
import urllib.request
from urllib.error import HTTPError

import pytest

from tools.processes import Hub, fetch, wait_for

QUICK = {"audit_rate": 0, "screening": False}
PRUNING = {"checkpoint_every": 2, "keep_checkpoints": 2}
ENTRY_BYTES = 304


def start_backbone(place, link, name="spare"):
    return Hub(place.start("backbone", link, "--dir", name, "--listen", "127.0.0.1:0", home=name))


def await_copy(backbone, hub):
    def agrees():
        with contextlib.suppress(HTTPError):  # until it has the first entry
            return backbone.get("ledger/0") == hub.get("ledger/0")

    wait_for(agrees, "the backbone to catch up")


def refusal_of(request):
    with pytest.raises(HTTPError) as caught:
        fetch(request)
    with caught.value as response:
        return response.code, response.read().decode()


def post(backbone, route, body):
    return refusal_of(urllib.request.Request(f"{backbone.link}/v1/{route}", body))


def credit_at(server):
    return {each["key"]: each["tokens"] for each in json.loads(server.get("credit"))["contributors"]}


def train_past(place, hub, rounds, name="one"):
    volunteer = place.join(hub.link, name)
    volunteer.await_output(f"round {rounds + 2}/")
    volunteer.stop(signal.SIGTERM)


def signal_all(processes, number):
    for process in processes:
        process.child.send_signal(number)


def test_a_copy_follows_heals_and_amendments_and_serves_with_its_hub_gone(place):
    hub = place.hub(place.campaign(policy={"checkpoint_every": 2}, trust=QUICK, releases={"every": 3}))
    backbone = start_backbone(place, hub.link)
    place.join(hub.link).finish()
    await_copy(backbone, hub)
    released = backbone.status()["weights_hash"]
    place.run("heal", hub.link, "--rounds", 6, "--share", 1)
    place.run("extend", hub.link, "--rounds", 11)
    wait_for(lambda: backbone.status()["revision"] == 1, "the amendment")
    place.join(hub.link).finish()
    await_copy(backbone, hub)

    for route in ("manifest", "terms", "amendments", "details/3"):
        assert backbone.get(route) == hub.get(route)
    assert credit_at(backbone) == credit_at(hub) != {}
    offer = json.loads(backbone.get("mesh"))
    assert (offer["format"], offer["addresses"], offer["hub"]) == (1, [], hub.link)
    assert post(backbone, "request", b"work, please") == (
        421,
        f"This is a backbone, which only keeps a copy of the campaign. Its hub is at {hub.link}\n",
    )
    held_out = json.loads(hub.get("manifest"))["data"]["holdout"][0]["hash"]
    for route in (f"blobs/{held_out}", "blobs/../hub.key", "details/9999", "ledger/x", "status/more"):
        assert refusal_of(f"{backbone.link}/v1/{route}")[0] == 404, route
    assert hub.id not in refusal_of(f"http://127.0.0.1:{backbone.port}/")[1]
    page = fetch(urllib.request.Request(backbone.link, headers={"Accept": "text/html"})).decode()
    assert 'data-server="backbone"' in page
    assert fetch(f"http://127.0.0.1:{backbone.port}/assets/site.js")

    def hubs_curves():
        curves = json.loads(fetch(f"http://127.0.0.1:{hub.port}/api/v1/campaigns/{hub.id}/curves"))
        return curves if curves["held_out"]["round"][-1:] == [11] else None

    curves, status = wait_for(hubs_curves, "the hub's curves"), hub.status()
    hub.process.stop()
    backbone.process.stop()
    again = start_backbone(place, hub.link)
    assert again.link == backbone.link
    copied = json.loads(again.get("curves"))
    assert copied["held_out"] == curves["held_out"]
    assert copied["training"]["loss"] == curves["training"]["loss"]
    for field in ("state", "round", "tokens", "loss", "weights_hash", "releases", "revision"):
        assert again.status()[field] == status[field], field
    assert "a backbone's copy" in place.run("status", again.link)
    place.run("export", again.link, "--out", "newest")
    assert place.provenance("newest")["weights_hash"] == status["weights_hash"]
    place.run("export", f"{again.link}/releases/2", "--out", "released")
    assert place.provenance("released")["weights_hash"] == released


def test_a_copy_is_pruned_and_mended_and_stands_in_for_its_hub_as_a_mirror(place):
    hub = place.hub(place.campaign(policy=PRUNING, trust=QUICK))
    backbone = start_backbone(place, hub.link)
    await_copy(backbone, hub)
    first = backbone.status()["weights_hash"]
    assert hashlib.sha256(backbone.get(f"blobs/{first}")).hexdigest() == first
    place.join(hub.link).finish()
    await_copy(backbone, hub)
    place.run("extend", hub.link, "--rounds", 8)
    place.join(hub.link).finish()
    await_copy(backbone, hub)
    wait_for(lambda: not list((place.folder / "spare").glob(f"copy/*/blobs/*/{first}")), "the first weights to go")

    newest = hub.status()["weights_hash"]
    backbone.process.stop()
    blob = next((place.folder / "spare").glob(f"copy/*/blobs/*/{newest}"))
    blob.write_bytes(b"spoilt")
    backbone = start_backbone(place, hub.link)
    wait_for(lambda: hashlib.sha256(blob.read_bytes()).hexdigest() == newest, "the blob to be mended")

    hub.process.stop()
    hub = place.hub("--mirror", f"http://127.0.0.1:{backbone.port}", port=hub.port)
    next((place.folder / "hub").glob(f"campaigns/*/blobs/*/{newest}")).unlink()
    place.run("export", hub.link, "--out", "mirrored")
    assert place.provenance("mirrored")["weights_hash"] == newest


def test_a_backbone_takes_no_folder_of_another_and_gives_away_no_restricted_weights(place):
    hub = place.hub(place.campaign(releases={"access": "contributors"}))
    place.run("trust", hub.link, place.key_of("spare"))
    backbone = start_backbone(place, hub.link)
    backbone.process.await_output("copied the checkpoint of round 0")
    await_copy(backbone, hub)
    code, text = refusal_of(f"{backbone.link}/v1/blobs/{hub.status()['weights_hash']}")
    assert (code, "for contributors" in text) == (403, True)

    def refusal(code, link, folder, *more):
        return place.refusal(code, "backbone", link, "--dir", folder, "--listen", "127.0.0.1:0", *more)

    assert "neither empty nor a backbone's folder" in refusal(2, hub.link, "hub")
    assert "already running" in refusal(1, hub.link, "spare")
    assert "must start with http" in refusal(2, hub.link, "other", "--public-url", "example.org")
    backbone.process.stop()
    assert "holds no campaign" in place.refusal(2, "hub", "--dir", "spare", "--listen", "127.0.0.1:0")
    private = place.hub(place.campaign(trust={"visibility": "private", "admission": "invite"}), folder="private")
    assert "another campaign" in refusal(2, private.link, "spare")
    place.run("trust", private.link, place.key_of("owner"))
    assert "private campaign can have no backbone" in refusal(2, private.link, "other")


def test_a_backbone_refuses_a_rewritten_history_and_follows_one_that_the_owner_signs(place):
    hub = place.hub(place.campaign(goal={"rounds": 1000}, trust=QUICK))
    backbone = start_backbone(place, hub.link)
    train_past(place, hub, 1)
    place.run("backup", "--dir", "hub", "--out", "saved")
    train_past(place, hub, hub.status()["round"] + 2, "two")
    await_copy(backbone, hub)
    hub.process.stop()

    place.start("restore", "saved", "--dir", "unsigned", home="stranger").finish()
    unsigned = place.hub(folder="unsigned", port=hub.port)
    backbone.process.await_output("has rewritten the campaign's history")
    assert place.key_of("two") in credit_at(backbone)
    unsigned.process.stop()

    place.run("restore", "saved", "--dir", "signed")
    hub = place.hub(folder="signed", port=hub.port)
    await_copy(backbone, hub)
    assert "disowns" in backbone.process.output
    assert credit_at(backbone) == credit_at(hub)
    assert place.key_of("two") not in credit_at(backbone)
    assert json.loads(backbone.get("curves"))["training"]["round"][-1] == hub.status()["round"]


def test_only_the_owner_promotes_and_is_told_what_is_lost_and_a_crash_loses_no_more(place):
    hub = place.hub(place.campaign(goal={"rounds": 2}, policy={"checkpoint_every": 10_000}, trust=QUICK))
    backbone = start_backbone(place, hub.link)
    place.join(hub.link).finish()
    kept = credit_at(hub)
    place.run("extend", hub.link, "--rounds", 1000)
    train_past(place, hub, 3, "two")
    idle = place.key_of("idle")  # a key with work would be healed, which makes a checkpoint
    place.run("ban", hub.link, idle, "--reason", "Rude")
    await_copy(backbone, hub)
    dropped = hub.status()["round"] - 2

    assert "no backbone of this campaign" in place.refusal(2, "promote", hub.link)
    assert "still hears from the hub" in place.refusal(1, "promote", backbone.link)
    assert "has another key" in place.refusal(1, "promote", backbone.link, "--force", "--key", place.key_of("two"))
    stranger = place.start("promote", backbone.link, "--force", home="two")
    assert (stranger.wait(), "only the owner" in stranger.output) == (2, True)
    draft = bytes.fromhex(json.loads(backbone.get("promotion"))["term"])
    founding = backbone.get("terms")
    assert "not signed by the campaign's owner" in post(backbone, "promotion", draft[:-64] + founding[-64:])[1]
    assert "not one that it offers" in post(backbone, "promotion", founding)[1]
    assert post(backbone, "promotion", draft * 2)[0] == 409
    said = place.run("promote", backbone.link, "--dry-run")
    assert f"{dropped} rounds that the backbone saw" in said
    assert f"(Rude). To ban it again: potluck ban {backbone.link} {idle}" in said
    assert "cannot evaluate" in said
    assert backbone.get("terms") == founding

    # It cannot move its copy into place, and so stops half way.
    (place.folder / "spare/campaigns").write_text("in the way")
    promotion = place.start("promote", backbone.link, "--force", "--key", place.key_of("spare"))
    assert backbone.process.wait() == 1
    (place.folder / "spare/campaigns").unlink()
    promoted = start_backbone(place, hub.link)
    assert "is the hub now" in promotion.finish()
    assert (promoted.link, promoted.status()["round"], credit_at(promoted)) == (backbone.link, 2, kept)
    assert len(promoted.get("terms")) == 2 * ENTRY_BYTES

    train_past(place, promoted, 3, "three")
    assert "lacks the held-out data, so it cannot evaluate" in promoted.process.output
    promoted.process.stop()
    place.run("verify", place.hub(folder="spare").link)


def test_volunteers_with_the_old_link_finish_at_a_promoted_backbone_and_refuse_the_old_hub(place):
    hub = place.hub(place.campaign(goal={"rounds": 60}, policy=PRUNING, trust=QUICK), "--peer-port", 0)
    place.run("trust", hub.link, place.key_of("spare"))
    backbone, other = start_backbone(place, hub.link), start_backbone(place, hub.link, "other")
    backbone.process.await_output("copied the held-out data")
    for each in (backbone, other):
        each.process.await_output("peer links are up")
    place.run("pause", hub.link)
    volunteers = [place.join(hub.link, name) for name in ("one", "two")]
    for volunteer in volunteers:
        volunteer.await_output("peer links are up")
    place.run("resume", hub.link)
    wait_for(lambda: hub.status()["round"] > 4, "some rounds")
    # Or they might finish before the backbone looks again.
    signal_all(volunteers, signal.SIGSTOP)
    await_copy(backbone, hub)
    hub.process.stop()
    signal_all(volunteers, signal.SIGCONT)
    wait_for(lambda: "does not hear" in backbone.status()["message"], "the backbone to miss its hub")
    assert backbone.status()["round"] < 60

    assert "lacks" not in place.run("promote", backbone.link)
    for volunteer in volunteers:
        volunteer.finish()
    assert backbone.status()["weights_hash"] == place.trained_hash()
    assert backbone.status()["evaluated_round"] == 60, "it has the held-out data"
    place.run("verify", backbone.link)
    await_copy(other, backbone)
    assert json.loads(other.get("mesh"))["hub"] == backbone.link

    # They no longer go to its old address, so it comes back at the new one.
    backbone.process.stop()
    old = place.hub(port=backbone.port)
    credit = credit_at(old)
    volunteer = place.join(hub.link)
    volunteer.await_output("a reply is not signed by this campaign's hub")
    other.process.await_output("one that the campaign's owner has replaced")
    assert credit_at(old) == credit
