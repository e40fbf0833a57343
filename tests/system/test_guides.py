"""Walks the README and each guide with the installed archive, and leaves none of their commands out."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from newcomers import LINK, TOKEN, Page, Person
from test_proxies import programs  # noqa: F401

from tools.namespaces import Internet
from tools.processes import BUILD, DATA, DEDICATED, ROOT, Process, wait_for
from tools.services import start_nginx

pytestmark = pytest.mark.xdist_group("packages")

# With POTLUCK_WHOLE_WALKS=1, the campaigns run as long as the pages have them.
WHOLE = bool(os.environ.get("POTLUCK_WHOLE_WALKS"))
PATIENCE = 3600 if WHOLE else 600
PASS_THROUGH = "--ignore-hosts . --set block_global=false"  # makes mitmproxy a plain SOCKS5 server


def shortened(line, *settings):
    return line if WHOLE else f"{line} --set {' '.join(settings)}"


@pytest.fixture(scope="module")
def installed(dist, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("installed")
    subprocess.run(["sh", dist / "install.sh", "--prefix", prefix], check=True, timeout=600)
    yield prefix / "bin"
    shutil.rmtree(prefix)


@pytest.fixture
def internet():
    with Internet() as internet:
        yield internet


@pytest.fixture
def newcomer(place, internet, installed):
    def arrive(name, host=None, path=installed, **more):
        return Person(place, name, host or internet.host(), path, **more)

    return arrive


def tell(people, **words):
    for person in people:
        person.words |= words


def status_of(person):
    return json.loads(person.run("potluck status LINK --json"))


def test_the_readme_runs_the_demo_and_trains_with_a_friend(place, newcomer):
    page = Page("README.md")
    assert page["pixiw run test"] in (ROOT / ".ci/run").read_text().splitlines()
    demo = [str(ROOT / "pixiw"), *page["pixiw run demo"].split()[1:], *([] if WHOLE else ["--rounds", "1"])]
    place.processes.append(Process(demo, place.folder, {"POTLUCK_HOME": str(place.folder / "demo")}))
    place.processes[-1].finish(PATIENCE)
    assert (place.folder / "potluck-demo/model.safetensors").exists()
    owner, friend = newcomer("owner"), newcomer("friend")
    owner.save("my-text.txt", place.text)
    owner.run(shortened(page["potluck init"], "goal.rounds=2", "training.local_steps=5"))
    tell([friend], LINK=owner.start(page["potluck hub"]).await_output(LINK)[0])
    friend.start(page["potluck join"], "y\n").finish(PATIENCE)
    friend.run(page["potluck export"])
    assert len(friend.run(page["potluck generate"])) > 100
    assert page.unused == []


def serve_over_https(place, guide, operator):
    """Yields the certificate."""
    keys = place.folder / "live/example.org"
    keys.mkdir(parents=True)
    request = ["openssl", "req", "-x509", "-nodes", "-subj", "/CN=example.org"]
    request += ["-addext", "subjectAltName=DNS:example.org", "-keyout", "privkey.pem", "-out", "fullchain.pem"]
    subprocess.run(request, cwd=keys, check=True, capture_output=True)
    operator.start(guide["potluck hub"]).await_output("the site is at")
    with operator.host.inside():
        start_nginx(place, guide["proxy_pass"].replace("/etc/letsencrypt", str(place.folder)))
    return keys / "fullchain.pem"


def test_an_owner_fine_tunes_distilgpt2_behind_nginx_with_three_volunteers(place, newcomer, internet, programs):  # noqa: F811
    owning, operating, lending = (Page(f"docs/guides/{name}.md") for name in ("owner", "operator", "volunteer"))
    operator = newcomer("operator")
    site = f"{operator.host.address} example.org"
    owner, ada, bob, gateway = (newcomer(name, names=site) for name in ("owner", "ada", "bob", "gateway"))
    cut_off = newcomer("cy")
    cut_off.host.ip(f"route add unreachable {operator.host.address}")
    everyone = [owner, ada, bob, cut_off]
    owner.save("my-text.txt", (BUILD / "demo.txt").read_text()[: 56_000 if WHOLE else 20_000])
    # Hugging Face is outside this internet, so the model is fetched beforehand.
    models = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "potluck/guides"
    place.start("init", "first", "--from", "distilgpt2", "--data", "text.txt", POTLUCK_HOME=str(models)).finish(600)
    shutil.copytree(models / "cache/models", owner.home / ".cache/potluck/models")

    small = ["model.context=32", "training.batch=2", "training.local_steps=2", "training.optimizer=adamw"]
    owner.run(shortened(owning["potluck init"], *small, "goal.rounds=100"))
    assert "from distilbert/distilgpt2" in owner.run(owning["potluck check"])
    tell([operator], KEY=owner.run(owning["key show"]).strip())
    certificate = serve_over_https(place, operating, operator)
    for person in everyone:
        person.environment["SSL_CERT_FILE"] = certificate
    owner.run(f"env CURL_CA_BUNDLE={certificate} {operating['curl']}")
    link = re.search(LINK, owner.run(owning["potluck publish"]), re.MULTILINE)[0]
    assert link.startswith("https://example.org/c/")
    tell(everyone, LINK=link, PROXY=f"{gateway.host.address}:1080")
    socks = gateway.start(f"env PYTHONUNBUFFERED=1 {programs}/mitmdump --mode socks5@0.0.0.0:1080 {PASS_THROUGH}")
    socks.await_output("listening at")

    owner.run(owning["potluck pause"])
    volunteers = [person.start(lending["join LINK --name NAME$"], "y\n") for person in (ada, bob)]
    volunteers.append(cut_off.start(lending["--proxy"], "y\n"))
    wait_for(lambda: time.sleep(2) or status_of(owner)["volunteers"] == 3, "three volunteers", 600)
    owner.run(owning["potluck resume"])
    wait_for(lambda: time.sleep(2) or len(status_of(owner)["contributors"]) == 3, "work from each", PATIENCE)
    if not WHOLE:
        owner.run("potluck end LINK")
    for volunteer in volunteers:
        volunteer.finish(PATIENCE)
    assert "finished" in owner.run(owning["potluck status"])
    assert {each["name"] for each in status_of(owner)["contributors"]} == {"ada", "bob", "cy"}
    operator.run(operating["potluck backup"])

    owner.run(owning["potluck export"])
    assert owner.run(owning["potluck generate"]).startswith("The")
    owner.save("try.py", owning["transformers"])
    assert re.search(r"^The.*\w", owner.run(f"{sys.executable} try.py"), re.MULTILINE | re.DOTALL)
    if WHOLE:
        first, *_, last = json.loads((owner.home / "model/potluck.json").read_text())["curve"]
        assert last["loss"] < first["loss"]
    assert owning.unused == operating.unused == []


def test_a_volunteer_installs_joins_sets_limits_leaves_and_returns(place, newcomer, dist):
    guide = Page("docs/guides/volunteer.md")
    owner, ada = newcomer("owner"), newcomer("ada", path="/nowhere")
    endless = place.campaign(goal={"rounds": 100_000})
    tell([owner, ada], LINK=owner.start(f"potluck hub {place.folder / endless}").await_output(LINK)[0])
    for each in dist.glob("*.*"):
        shutil.copy(each, ada.home) if each.suffix == ".sh" else (ada.home / each.name).symlink_to(each)
    assert "not in your PATH" in ada.run(guide["install.sh$"])
    ada.export(guide["export PATH"])
    ada.run(guide["potluck doctor"])
    join = guide["join LINK --name NAME$"]
    assert ada.start(join, "n\n").await_output(r"memory")
    place.processes[-1].wait()
    assert status_of(owner)["contributors"] == []

    first = ada.start(join, "y\n")
    wait_for(lambda: status_of(owner)["round"] > 1, "work")
    assert first.stop(signal.SIGINT) == 0
    (before,) = status_of(owner)["contributors"]

    # Other tests keep this machine busy, which would pause or starve her.
    ada.save(".config/potluck/volunteer.toml", guide["monthly_data"] + Path(DEDICATED["POTLUCK_CONFIG"]).read_text())
    del ada.environment["POTLUCK_CONFIG"]
    ada.environment["TZ"] = f"XYZ{time.gmtime().tm_hour - 12:+}"
    by_day = ada.start(join, "y\n")
    by_day.await_output("paus.*22:00")
    assert by_day.stop(signal.SIGINT) == 0
    assert status_of(owner)["contributors"] == [before]

    ada.environment["TZ"] = f"XYZ{time.gmtime().tm_hour - 2:+}"
    by_night = ada.start(join, "y\n")
    by_night.await_output("2 Mbit/s")
    wait_for(lambda: status_of(owner)["contributors"][0]["units"] > before["units"], "more work")
    owner.run("potluck end LINK")
    saved = re.search(r"Saved the model.* in (.*)", by_night.finish())[1]
    assert (ada.home / saved / "model.safetensors").exists()
    assert [each["key"] for each in status_of(owner)["contributors"]] == [before["key"]]

    unit = ada.home / ".config/systemd/user/potluck.service"
    ada.run(guide["service install"], "y\n")
    assert unit.exists()
    ada.run(guide["service remove"])
    ada.run(guide["--uninstall"])
    assert not unit.exists()
    assert not (ada.home / ".local/lib/potluck").exists()
    assert guide.unused == ["potluck join LINK --name NAME --proxy socks5://PROXY"], "the owner's walk runs that"


@pytest.mark.skipif(not DATA.is_dir(), reason="the public data is not beside the checkout")
def test_three_clinics_train_a_classifier_on_tables_that_they_keep(newcomer):
    guide = Page("docs/guides/local-data.md")
    coordinator, *clinics = map(newcomer, ("coordinator", "north", "south", "west"))
    with (DATA / "tables/wdbc.data").open() as file:
        rows = [
            (each[2], each[3], each[6], each[8], {"B": "benign", "M": "malignant"}[each[1]])
            for each in csv.reader(file)
        ]
    headings = guide["^radius"].splitlines()[0].split(",")
    new, rows = rows[::5], [row for index, row in enumerate(rows) if index % 5]
    for index, clinic in enumerate(clinics):
        turned = [row[index:] + row[:index] for row in [headings, *rows[index::3]]]
        clinic.save("patients.csv", "".join(",".join(row) + "\r\n" for row in turned))
    clinics[0].save("new-patients.csv", "".join(",".join(row[:-1]) + "\n" for row in [headings, *new]))
    coordinator.save("examples.csv", guide["^radius"])
    coordinator.save("campaign.toml", guide["tumours"])

    tell([coordinator, *clinics], LINK=coordinator.start(guide["potluck hub"]).await_output(LINK)[0])
    tell(clinics, TOKEN=re.search(TOKEN, coordinator.run(guide["potluck invite"]))[0])
    for member in [clinic.start(guide["potluck join"], "y\n") for clinic in clinics]:
        member.finish(PATIENCE)
    assert "accuracy" in clinics[0].run(guide["potluck status"])
    labels = [row["label"] for row in csv.DictReader(clinics[0].run(guide["potluck predict"]).splitlines())]
    right = sum(label == row[-1] for label, row in zip(labels, new, strict=True))
    assert right > 0.85 * len(new)
    assert guide.unused == []


def test_a_researcher_joins_with_a_loop_of_their_own(place, newcomer, dist, installed):
    guide = Page("docs/guides/own-loop.md")
    subprocess.run([sys.executable, "-m", "venv", "--system-site-packages", place.folder / "venv"], check=True)
    owner = newcomer("owner", path=f"{installed}:{place.folder}/venv/bin")
    researcher = newcomer("researcher", path=place.folder / "venv/bin", OMP_NUM_THREADS=1)
    tell([researcher], WHEELS=dist)
    researcher.run(guide["pip install"])
    for person in owner, researcher:
        person.save("model.py", guide["nn.Sequential"])
    owner.save("campaign.toml", guide['family = "own"'])
    owner.run(guide["torch.save"])
    tell([owner, researcher], LINK=owner.start(guide["potluck hub"]).await_output(LINK)[0])
    tell([researcher], TOKEN=re.search(TOKEN, owner.run(guide["potluck invite"]))[0])
    researcher.save("train.py", guide["crowd.batches"])
    output = researcher.run(guide["python train.py"])
    assert float(re.search(r"error: (.*)", output)[1]) < 0.02, "a constant's error is 0.2"
    assert (researcher.home / "potluck-model/model.safetensors").exists()
    assert guide.unused == []
