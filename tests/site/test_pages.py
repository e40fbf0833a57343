"""The pages with a crowd, with hostile text, and with other sites about."""

import http.server
import json
import threading

from browsing import examine
from playwright.sync_api import expect
from test_journeys import follow, press, sign_in

from tools.members import Consortium
from tools.niches import plant, sums, train_expert
from tools.processes import wait_for
from tools.wire import Stranger

TRUSTING = {"audit_rate": 0, "screening": False, "new_keys_per_minute": 100_000}


def test_a_thousand_volunteers_fit_and_the_page_stays_light(place, page):
    training = {"traffic": "full", "units_per_round": 5}
    hub = place.hub(
        place.campaign(training=training, trust=TRUSTING, goal={"rounds": 400}, policy={"evaluate_every": 4})
    )
    zeros = place.zeros()
    for number in [*range(1000), *(i * i % 61 for i in range(600))]:
        more = {"team": f"team {number % 70}", "gpu": number % 3 == 0}
        stranger = Stranger(hub, number, f"machine {number}" + "w" * 50 * (number == 1), **more)
        stranger.work(zeros)
    wait_for(lambda: hub.status()["round"] == 320, "the last round")

    page.goto(hub.link)
    expect(page.get_by_role("img", name="Loss")).to_be_visible()
    expect(page.get_by_text("Round 320 merged")).to_be_visible()
    sizes = page.evaluate("performance.getEntries().map((each) => each.transferSize ?? 0)")
    print(f"the campaign page takes {sum(sizes)} bytes")
    assert 30_000 < sum(sizes) < 150_000
    examine(page, "crowd")
    follow(page, "Volunteers")
    expect(page.get_by_text("1 to 50 of 1,000")).to_be_visible()
    examine(page, "crowd-volunteers")
    press(page, "Next")
    expect(page.get_by_text("51 to 100 of 1,000")).to_be_visible()
    page.get_by_role("searchbox").fill("MACHINE 999")
    follow(page, "machine 999")
    expect(page.get_by_text("Team team 19")).to_be_visible()


def test_names_stories_and_what_the_model_writes_stay_text(place, page):
    attack = "<img src=x onerror=alert(1)>"
    story = f"{attack}<script>alert(2)</script>\n\n[click](javascript:alert(3)) ![](http://other.test/a.png)"
    (place.folder / "story.md").write_text(story)
    (place.folder / "text.txt").write_text(f"{attack}\n" * 2000)
    words = {"title": attack, "summary": '"><script>alert(4)</script>', "story": "story.md"}
    hub = place.hub(place.campaign(page=words, policy={"prompt": attack}, goal={"rounds": 2}))
    place.start("join", hub.link, "--yes", "--name", attack, "--team", attack, home="one").finish()
    place.start("endorse", hub.link, "--comment", attack, home="one").finish()
    place.run("ban", hub.link, "44" * 32, "--reason", attack)
    key = place.key_of("one")
    for path in ("", "/learn", "/volunteers", f"/volunteers/{key}", "/proof", "/../.."):
        page.goto(hub.link + path)
        expect(page.get_by_text(attack).first).to_be_visible()
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert page.locator("main script, main [onerror], main img[src=x], a[href^=javascript]").count() == 0
    page.goto(f"http://127.0.0.1:{hub.port}/api/v1/campaigns/{hub.id}/badge.svg")
    assert page.locator("img").count() == 0


def test_another_site_cannot_act_for_an_owner_who_is_signed_in(place, page):
    hub = place.hub(place.campaign())
    sign_in(page, place, hub.link, "owner")
    api = f"http://127.0.0.1:{hub.port}/api/v1"

    class Blank(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    # Another port is the same site to a cookie, so the browser does send it.
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()
    attempt = "([url, how]) => fetch(url, {credentials: 'include', ...how}).then(() => 'sent', () => 'stopped')"
    story = {"method": "PUT", "headers": {"X-Potluck": "1"}, "body": '{"title": "x", "summary": "", "text": ""}'}
    assert page.evaluate(attempt, [f"{api}/campaigns/{hub.id}/story", story]) == "stopped"
    assert page.evaluate(attempt, [f"{api}/session", {}]) == "stopped"
    assert page.evaluate(attempt, [f"{api}/drafts", {"method": "POST", "mode": "no-cors", "body": "{}"}]) == "sent"
    assert not (place.folder / "hub/drafts").exists()
    page.goto(hub.link)
    expect(page.get_by_role("heading", name="campaign", exact=True)).to_be_visible()


def test_a_campaign_on_local_data_says_what_it_protects_and_offers_a_notebook(place, page):
    (place.folder / "schema.csv").write_text("x,kind\n-1,low\n1,high\n")
    (place.folder / "a.csv").write_text("x,kind\n" + "".join(f"{i},high\n{-i},low\n" for i in range(1, 20)))
    tables = {
        "model": {"family": "mlp"},
        "data": {"source": "local", "schema": ["schema.csv"], "label": "kind"},
        "goal": {"rounds": 10_000},
        "trust": {"visibility": "unlisted"},
        "privacy": {"members": 2},
    }
    together = Consortium(place, tables)
    members = [
        together.join("a"),
        place.join(together.hub.link, "b", "--invite", together.invitation, "--data", "a.csv"),
    ]
    wait_for(lambda: together.hub.status()["round"] > 2, "some rounds")
    for member in members:
        member.stop()
    page.goto(together.hub.link)
    expect(page.get_by_text("The hub sees only the sum of at least 2 members")).to_be_visible()
    expect(page.get_by_text("--data YOUR-FILE")).to_be_visible()
    expect(page.get_by_role("img", name="Loss")).to_be_visible()
    press(page, "Notebook")
    examine(page, "local")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the notebook").click()
    assert together.hub.id in json.loads(download.value.path().read_text())["cells"][-1]["source"]
    for path, words in (("learn", "The data stays with the members"), ("proof", "Signature")):
        page.goto(f"{together.hub.link}/{path}")
        expect(page.get_by_text(words).first).to_be_visible()


def test_the_tree_of_experts_is_drawn_and_follows_its_swaps(place, page):
    (place.folder / "sums.txt").write_text(sums(0))
    (place.folder / "small.txt").write_text("1+1=2 2+2=4 3+3=6 " * 2000)
    (place.folder / "all.txt").write_text(sums(0) + " 1+1=2 2+2=4 3+3=6" * 200 + sums(1, 500))
    hub = place.hub(place.campaign(data={"tokenizer": "bytes"}))
    plant(place, hub, "text.txt", "sums.txt")

    def add(niche, text, steps):
        place.run(
            "expert", "add", hub.link, train_expert(place, text, steps, text[:-4]), "--niche", niche, "--data", text
        )

    add("prose", "text.txt", 10)
    page.goto(hub.link)
    follow(page, "Experts")
    expect(page.locator(".tree li")).to_have_count(1)
    add("sums", "all.txt", 10)
    add("sums/small", "small.txt", 40)
    expect(page.locator(".tree li li")).to_contain_text("small")
    examine(page, "tree")
    press(page, "1 below")
    expect(page.locator(".tree li")).to_have_count(2)
