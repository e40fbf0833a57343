"""Who may do what on the site."""

import json
import signal

import pytest
from visitor import Visitor, login_link

from tools.processes import ROOT, wait_for

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
ROLES = ("stranger", "volunteer", "rival", "owner", "operator")
ALL = (200,) * 5
SIGNED_IN = (401, 200, 200, 200, 200)
OWNER = (401, 403, 403, 200, 403)
OWN_DRAFT = (401, 404, 404, 200, 404)
C = "campaigns/{id}"

# In an order in which each can succeed: the status for each role.
WALK = {
    ("GET", "hub"): ALL,
    ("GET", "openapi.json"): ALL,
    ("POST", "sealed"): (400,) * 5,
    ("POST", "logins"): (401, 403, 403, 403, 403),
    ("POST", "session"): (400,) * 5,
    ("GET", "session"): ALL,
    ("GET", "campaigns"): ALL,
    ("PUT", f"{C}/story"): OWNER,
    ("PUT", f"{C}/picture"): OWNER,
    ("PUT", f"{C}/pledge"): SIGNED_IN,
    ("PUT", f"{C}/endorsement"): SIGNED_IN,
    ("DELETE", C + "/endorsements/{key}"): (401, 200, 403, 404, 403),
    ("POST", f"{C}/orders"): OWNER,
    ("POST", f"{C}/try"): ALL,
    ("GET", C + "/releases/{number}/model.tar"): (403, 200, 403, 200, 403),
    ("GET", C + "/examples/{index}"): (404,) * 5,
    **{
        ("GET", C + rest): ALL
        for rest in (
            *("", "/events", "/feed", "/manifest", "/curves", "/curves.csv", "/curves.tfevents", "/picture"),
            *("/supporters", "/volunteers", "/volunteers.csv", "/volunteers/{key}", "/volunteers/{key}/badge.svg"),
            *("/badge.svg", "/showcase", "/releases", "/notebook.ipynb", "/tree"),
        )
    },
    ("POST", "drafts"): OWNER,
    ("GET", "drafts/{draft}"): OWN_DRAFT,
    ("PUT", "drafts/{draft}/file"): OWN_DRAFT,
    ("POST", "drafts/{draft}/launch"): (401, 404, 404, 409, 404),
    ("POST", "drafts/{draft}/preparation"): OWN_DRAFT,
    ("DELETE", "drafts/{draft}"): OWN_DRAFT,
    ("PUT", f"{C}/approval"): (401, 403, 403, 403, 200),
    ("DELETE", C): (401, 403, 403, 403, 409),
    ("DELETE", "session"): SIGNED_IN,
}


class Scene:
    """A finished campaign whose releases are for contributors, on a hub with a rival's campaign."""

    def __init__(self, place, **trust):
        _, self.port = place.empty_hub("--starters", "anyone")
        self.hub = place.publish(self.port, releases={"access": "contributors"}, trust=trust, goal={"rounds": 2})
        place.publish(self.port, home="rival")
        invitation = ["--invite", place.run("invite", self.hub.link).split()[-1]] if trust else []
        place.join(self.hub.link, "volunteer", *invitation).finish()
        self.key = place.key_of("volunteer")
        self.visitors = [Visitor(self.port)] + [Visitor.signed_in(place, self.port, role) for role in ROLES[1:]]
        self.owner = self.visitors[3]
        self.draft = self.owner.call("POST", "drafts", {"amends": self.hub.id, "fingerprint": "00" * 32})["id"]

    def send(self, visitor, method, route, **headers):
        campaign = self.hub.id
        path = route.format(id=campaign, key=self.key, number=1, index=0, draft=self.draft)
        wait_for(
            lambda: method != "DELETE" or not self.owner.send("GET", f"drafts/{self.draft}").json().get("busy"), "it"
        )
        if route.endswith("orders") and not headers:
            return visitor.order(campaign, {"action": "ban", "key": "11" * 32}).status
        bodies = {
            "story": {"title": "A title", "summary": "", "text": ""},
            "picture": PNG,
            "pledge": {"hours": 1},
            "endorsement": visitor.seal("endorsement", campaign, {"comment": "", "revision": 0}),
            "try": b"The",
            "approval": {"approval": "approved"},
            "drafts": {"amends": campaign, "fingerprint": "00" * 32},
            "session": {"ticket": "00" * 32},
        }
        body = bodies.get(route.rpartition("/")[2]) if method in ("PUT", "POST") else None
        return visitor.send(method, path + "?name=a.txt", body, **headers).status


def test_the_walk_covers_every_route():
    paths = json.loads((ROOT / "web/openapi.json").read_text())["paths"]
    documented = {(method.upper(), path[1:]) for path, methods in paths.items() for method in methods}
    assert documented == set(WALK)
    built = (ROOT / "src/server/site/routes.cpp").read_text()
    assert built.count("Role::") == len(WALK) - 1  # `sealed` carries the others


def test_each_role_may_do_just_what_it_should(place):
    scene = Scene(place)
    found = {route: tuple(scene.send(visitor, *route) for visitor in scene.visitors) for route in WALK}
    assert found == WALK
    assert [visitor.call("GET", "session")["keys"] for visitor in scene.visitors] == [[]] * 5


def test_a_private_campaign_is_not_there_for_outsiders(place):
    scene = Scene(place, visibility="private", admission="invite")
    stranger, volunteer, rival, *_ = scene.visitors
    for method, route in WALK:
        if route.startswith(C):
            assert [scene.send(each, method, route) for each in (stranger, rival)] == [404, 404], route
    assert scene.send(volunteer, "GET", C) == 200
    for path in ("campaigns", "/", "/metrics", f"/c/{scene.hub.id}"):
        assert scene.hub.id.encode() not in rival.send("GET", path, Accept="text/html").body
    fork = rival.send(
        "POST", f"drafts/{rival.call('POST', 'drafts', {})['id']}/preparation", {"parent": scene.hub.id, "release": 1}
    )
    assert fork.status == 404


def test_requests_from_other_sites_change_nothing(place):
    scene = Scene(place)
    before = scene.owner.call("GET", f"campaigns/{scene.hub.id}")
    for method, route in WALK:
        if method == "GET" or route == "sealed":
            continue
        for headers in ({"X_Potluck": None}, {"Origin": "http://other.test"}, {"Sec_Fetch_Site": "same-site"}):
            assert scene.send(scene.owner, method, route, **headers) == 403, (route, headers)
    assert scene.owner.call("GET", f"campaigns/{scene.hub.id}") == before
    preflight = scene.owner.send("OPTIONS", "session", Origin="http://other.test")
    assert "Access-Control-Allow-Origin" not in preflight.headers


def test_a_link_signs_in_once_and_its_grant_is_no_use_without_the_session(place):
    hub = place.hub(place.campaign())
    link = login_link(place, hub.link, "owner")
    owner = Visitor(hub.port).follow(link)
    with pytest.raises(AssertionError, match="has been used"):
        Visitor(hub.port).follow(link)
    assert owner.order(hub.id, {"action": "pause"}, path=f"/c/{hub.id}/v1/order").status == 403
    assert owner.order(hub.id, {"action": "pause"}, key=0).status == 403
    thief = Visitor.signed_in(place, hub.port, "thief")
    thief.session = owner.session
    assert thief.order(hub.id, {"action": "pause"}).status == 403
    assert hub.status()["state"] == "running"

    hub.process.stop()
    hub = place.hub(port=hub.port)
    assert owner.order(hub.id, {"action": "pause"}).status == 200
    assert hub.status()["state"] == "paused"
    assert "each signed by a key that could give it" in place.run("verify", hub.link)
    owner.call("DELETE", "session")
    assert owner.order(hub.id, {"action": "resume"}).status == 401
    again = Visitor.signed_in(place, hub.port, "owner")
    place.run("login", hub.link, "--revoke")
    assert (again.call("GET", "session")["keys"], len(thief.call("GET", "session")["keys"])) == ([], 2)
    assert "--insecure" in place.refusal(2, "login", "http://hub.invalid:8470")


def test_weights_for_contributors_are_kept_from_everyone_else(place):
    tables = {"releases": {"access": "contributors", "credit": 5000, "every": 2}}
    hub = place.hub(place.campaign(**tables))
    weights = f"/c/{hub.id}/v1/blobs/{hub.status()['weights_hash']}"
    assert Visitor(hub.port).send("GET", weights).status == 401
    assert "from random weights" in place.start("inspect", hub.link, home="stranger").finish()
    output = place.join(hub.link, "one").finish()
    assert "Trying again" not in output
    saved = sorted(path.name[12:] for path in (place.folder / "homes/one/models").iterdir())
    assert saved == ["", "-release-1", "-release-2"]

    assert "only for volunteers with a credit of 5,000 tokens" in place.join(hub.link, "late").finish()
    assert not (place.folder / "homes/late/models").exists()
    for more in ([], ["--release", 1]):
        export = place.start("export", hub.link, "--out", "taken", *more, home="late")
        assert export.wait() == 1
        assert "credit of 5,000 tokens" in export.output
    place.start("export", hub.link, "--out", "earned", "--release", 2, home="one").finish()
    assert place.provenance("earned")["weights_hash"] == hub.status()["releases"][1]["weights"]


def test_a_grant_for_another_address_signs_nobody_in(place):
    hub = place.hub(place.campaign())
    # This leads to the same machine, under a name that is not the hub's.
    assert "knows itself as" in place.refusal(2, "login", f"http://0.0.0.0:{hub.port}", "--insecure")


def test_a_volunteer_who_wakes_after_the_end_without_the_credit_leaves(place):
    tables = {"releases": {"access": "contributors", "credit": 10**9}, "goal": {"rounds": 100_000}}
    hub = place.hub(place.campaign(**tables))
    sleeper = place.join(hub.link, "sleeper")
    wait_for(lambda: hub.status()["round"] > 0, "a round")
    sleeper.child.send_signal(signal.SIGSTOP)
    reached = hub.status()["round"]
    other = place.join(hub.link, "other")
    wait_for(lambda: hub.status()["round"] > reached + 1, "more rounds")
    place.run("end", hub.link)
    other.finish()
    hub.process.stop()
    place.hub(port=hub.port)
    sleeper.child.send_signal(signal.SIGCONT)
    assert "only for volunteers with a credit" in sleeper.finish()


def test_visitors_cannot_spend_the_traffic_that_training_needs(place):
    hub = place.hub(place.campaign(training={"hub_traffic": "1 TB/month", "pace": "elastic"}))
    hub.process.stop()
    # A little over a quarter of the most that it holds.
    next((place.folder / "hub").rglob("allowance.json")).write_text('{"format": 1, "bytes": 25020000000}')
    hub = place.hub()
    route = f"campaigns/{hub.id}/picture"
    Visitor.signed_in(place, hub.port, "owner").call("PUT", route, PNG + bytes(1_000_000))
    assert [Visitor(hub.port).send("GET", route).status for _ in range(100)][::99] == [200, 503]
    assert hub.status()["state"] == "running"


def test_trying_the_model_is_limited_and_bounded(place):
    hub = place.hub(place.campaign(goal={"rounds": 1}))
    visitor, route = Visitor(hub.port), f"campaigns/{hub.id}/try"
    assert visitor.send("POST", route, b"The").status == 409
    place.join(hub.link).finish()
    assert len(visitor.call("POST", route, b"The")["guesses"][0]["text"]) == 200
    assert "limit of 1000 bytes" in visitor.send("POST", route, b"a" * 1001).json()["error"]
    assert visitor.send("POST", route, "\U0001f600".encode()).status == 400
    assert 429 in [visitor.send("POST", route, b"a" * 1001).status for _ in range(10)]
    assert visitor.send("POST", route, b"The", X_Forwarded_For="192.0.2.1").status == 200
