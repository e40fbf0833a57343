"""The hub over HTTPS and behind nginx, and its API as other programs read it."""

import csv
import io
import json
import ssl
import subprocess

import jsonschema
import pytest
from browsing import tab
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from visitor import Visitor

from tools.services import free_ports, start_nginx


def make_certificate(folder):
    subject = ["-subj", "/CN=hub", "-addext", "subjectAltName=IP:127.0.0.1", "-days", "2"]
    files = ["-keyout", folder / "key.pem", "-out", folder / "certificate.pem"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    subprocess.run(["openssl", "req", "-x509", *key, *subject, *files], check=True, capture_output=True)
    return {"SSL_CERT_FILE": str(folder / "certificate.pem"), "CURL_CA_BUNDLE": str(folder / "certificate.pem")}


def use_site(place, browser, url, trust):
    """Publishes, signs in, watches a volunteer finish the campaign, and downloads its model."""
    publish = place.start("publish", place.campaign(model={"width": 128}), "--to", url, **trust)
    link = publish.await_output(f"^{url}/c/.*$")[0]
    publish.finish()
    login = place.start("login", link, **trust).await_output("^https.*$")[0]
    with tab(browser, ignore_https_errors=True) as page:
        page.goto(login)
        expect(page.locator("#join")).to_contain_text(f"join {link}")
        (cookie,) = page.context.cookies()
        assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Strict")
        place.start("join", link, "--yes", home="one", **trust).finish()
        expect(page.get_by_text("Finished", exact=True)).to_be_visible()
        page.goto(f"{link}/manage")
        page.get_by_label("Title").fill("Through the front")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("heading", name="Through the front")).to_be_visible()
        page.get_by_role("link", name="Releases").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Download release").click()
        assert download.value.path().stat().st_size > 1_000_000
        page.goto(url)
        expect(page.locator(".card")).to_have_count(1)


def test_the_hub_serves_https_and_takes_up_a_renewed_certificate(place, browser):
    trust = make_certificate(place.folder)
    files = ("--tls-cert", "certificate.pem", "--tls-key", "key.pem")
    hub = place.start("hub", "--starters", "operator", "--listen", "127.0.0.1:0", *files)
    port = int(hub.await_output(r"https://127\.0\.0\.1:(\d+)/")[1])
    use_site(place, browser, f"https://127.0.0.1:{port}", trust)
    make_certificate(place.folder)
    assert ssl.get_server_certificate(("127.0.0.1", port)) == (place.folder / "certificate.pem").read_text()
    hub.stop()
    (place.folder / "key.pem").write_text("nonsense")
    assert "key.pem cannot be read as" in place.refusal(2, "hub", "--listen", "127.0.0.1:0", *files)


@pytest.mark.parametrize("strips", [True, False])
def test_the_site_works_behind_nginx_under_a_prefix(place, browser, strips):
    trust, front = make_certificate(place.folder), free_ports(1)[0]
    url = f"https://127.0.0.1:{front}/some/potluck"
    inner = free_ports(1)[0]
    place.start("hub", "--starters", "operator", "--listen", f"127.0.0.1:{inner}", "--public-url", url).await_output(
        "the site"
    )
    server = f"""
        listen 127.0.0.1:{front} ssl; ssl_certificate certificate.pem; ssl_certificate_key key.pem;
        location /some/potluck/ {{
            proxy_pass http://127.0.0.1:{inner}{"/" if strips else ""};
            proxy_set_header X-Forwarded-For $remote_addr;
            client_max_body_size 0;
        }}"""
    start_nginx(place, f"server {{ {server} }}")
    use_site(place, browser, url, trust)


def closed(schema):
    """So that a field that the file leaves out fails too."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    return {key: closed(each) for key, each in schema.items()} | (
        {"additionalProperties": False} if "properties" in schema else {}
    )


def test_other_programs_can_read_what_the_hub_yields(place):
    path = place.folder / place.campaign()
    path.write_text('name = "a \\"quoted\\" \\\\ name"\n' + path.read_text())
    hub = place.hub("campaign.toml")
    place.join(hub.link, "owner", "--team", "a team").finish()
    place.run("heal", hub.link, "--rounds", 5)
    place.run("ban", hub.link, "55" * 32)
    place.run("pledge", hub.link, "--hours", 1)
    place.run("endorse", hub.link)
    visitor = Visitor.signed_in(place, hub.port, "owner")
    draft = visitor.prepare({"a.txt": place.text.encode()}, {"template": "lstm"})
    api = closed(visitor.call("GET", "openapi.json"))

    def check(value, schema):
        jsonschema.validate(value, schema | {"components": api["components"]})

    checked = 0
    for route, methods in api["paths"].items():
        content = methods.get("get", {}).get("responses", {}).get("200", {}).get("content", {})
        if "application/json" in content:
            target = route[1:].format(id=hub.id, key=place.key_of("owner"), draft=draft["id"])
            check(visitor.call("GET", f"{target}?signed=1"), content["application/json"]["schema"])
            checked += 1
    assert checked == 15
    event, data = visitor.send("GET", f"campaigns/{hub.id}/events").body.splitlines()
    assert event == b"event: live"
    check(json.loads(data.removeprefix(b"data: ")), {"$ref": "#/components/schemas/Live"})

    families = text_string_to_metric_families(visitor.send("GET", "/metrics").body.decode())
    samples = {sample.name: sample for family in families for sample in family.samples}
    assert (samples["potluck_rounds_total"].value, samples["potluck_rounds_total"].labels["name"]) == (
        6,
        'a "quoted" \\ name',
    )
    assert visitor.send("GET", "/health").body == b"ok\n"

    rows = list(csv.DictReader(io.StringIO(visitor.send("GET", f"campaigns/{hub.id}/curves.csv").body.decode())))
    assert [row["round"] for row in rows] == list("0123456")
    (place.folder / "run").mkdir()
    (place.folder / "run/a.tfevents").write_bytes(visitor.send("GET", f"campaigns/{hub.id}/curves.tfevents").body)
    scalars = EventAccumulator(str(place.folder / "run")).Reload().Scalars("loss/training")
    assert [each.step for each in scalars] == [1, 2, 3, 4, 5, 6]
    assert [each.value for each in scalars] == pytest.approx([float(row["training_loss"]) for row in rows[1:]])
