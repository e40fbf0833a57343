"""The commands, as an owner and a volunteer use them."""

import json
import re
import signal
import socket
import subprocess

import pytest

from tools.processes import DEDICATED, POTLUCK

LOOPBACK = ("--listen", "127.0.0.1:0")


def test_the_demo_trains_shows_its_progress_and_leaves_a_model(place):
    output = place.start("demo", "--rounds", 3, "--data", "text.txt", TMPDIR=str(place.folder)).finish()
    losses = [float(loss) for loss in re.findall(r"held-out loss of ([\d.]+), it writes", output)]
    assert losses[-1] < losses[0] - 1
    assert re.search(r"3/3 loss [\d.]+, [\d,]+ tokens/s, 1,\d+x less traffic", output)
    assert place.run("generate", "potluck-demo", "--prompt", "The ", "--tokens", 30).startswith("The ")
    assert sorted(path.name for path in place.folder.iterdir()) == ["homes", "potluck-demo", "text.txt"]


def test_init_writes_a_campaign_that_checks_whatever_its_files_are_called(place):
    name = 'my "notes" \\ é.txt'
    (place.folder / "text.txt").rename(place.folder / name)
    place.run("init", "deep/my run", "--template", "tiny", "--data", name)
    report = place.run("check", "deep/my run/campaign.toml")
    assert "Campaign my run" in report
    assert "54,000 tokens to train on and 6,000 held out" in report
    assert all(word in report for word in ("parameters", "memory", "traffic", "time"))
    assert "exists already" in place.refusal(2, "init", "deep/my run", "--data", name)


@pytest.mark.parametrize("tokenizer", ["chars", "bytes"])
def test_a_model_folder_tokenizes_generates_and_evaluates(place, tokenizer):
    place.run("train", place.campaign(data={"tokenizer": tokenizer}), "--out", "model")
    (place.folder / "line.txt").write_text("The end")
    alphabet = sorted(set(place.text))
    expected = [ord(each) if tokenizer == "bytes" else alphabet.index(each) for each in "The end"]
    assert place.run("tokenize", "model", "--file", "line.txt") == " ".join(map(str, expected)) + "\n"
    texts = [place.run("generate", "model", "--prompt", "The", "--seed", seed) for seed in (1, 1, 2)]
    assert texts[0] == texts[1] != texts[2]
    assert 0.1 < json.loads(place.run("eval", "model", "--data", "text.txt", "--json"))["accuracy"] < 1
    assert json.loads(place.run("eval", "model", "--data", "line.txt", "--json"))["tokens"] == 6
    (place.folder / "line.txt").write_text("T")
    assert "too short" in place.refusal(2, "eval", "model", "--data", "line.txt")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "does not exist"),
        (b"", "is empty"),
        (b"short", "too short"),
        (b"PK\3\4\0", "a zip archive"),
        (b"a\0\0\0b", "not plain text"),
    ],
)
def test_bad_data_gets_one_line_from_every_command(place, content, words):
    if content is not None:
        (place.folder / "bad.txt").write_bytes(content)
    campaign = place.campaign(data={"train": ["bad.txt"]})
    for command in [
        ("check", campaign),
        ("train", campaign, "--out", "model"),
        ("hub", campaign, *LOOPBACK),
        ("init", "new", "--data", "bad.txt"),
        ("demo", "--data", "bad.txt"),
    ]:
        (line,) = place.refusal(2, *command).splitlines()
        assert words in line


def test_a_port_in_use_and_a_second_hub_each_get_one_line(place):
    hub = place.hub(place.campaign())
    (line,) = place.refusal(
        1, "hub", "campaign.toml", "--dir", "other", "--listen", f"127.0.0.1:{hub.port}"
    ).splitlines()
    assert f"port {hub.port} is already in use" in line
    (line,) = place.refusal(1, "hub", "campaign.toml", "--dir", "hub", *LOOPBACK).splitlines()
    assert "another hub is already running on hub" in line


def test_a_changed_campaign_is_refused_and_a_reworded_one_is_not(place):
    first = place.hub(place.campaign())
    first.process.stop()
    again = ("hub", "campaign.toml", "--dir", "hub", *LOOPBACK)
    place.campaign(model={"width": 64})
    (line,) = place.refusal(2, *again).splitlines()
    assert "campaign.toml:4: `model.width` has changed" in line
    path = place.folder / place.campaign()
    (place.folder / "text.txt").write_text(place.text + "more", encoding="utf-8")
    assert "the data has changed" in place.refusal(2, *again)
    (place.folder / "text.txt").write_text(place.text, encoding="utf-16", newline="\r\n")
    path.write_text("# A comment\n" + path.read_text().replace("0.05", "5e-2"))
    assert place.hub("campaign.toml").id == first.id


def test_join_shows_the_cost_and_asks_first(place):
    hub = place.hub(place.campaign())
    unattended = place.refusal(2, "join", hub.link)
    assert "of memory" in unattended
    assert "Add --yes" in unattended
    for answer, words in [("n\n", "Not joined"), ("y\n", "The campaign is finished")]:
        home = {"POTLUCK_HOME": str(place.folder / "home"), **DEDICATED}
        done = subprocess.run(
            [POTLUCK, "join", hub.link], input=answer, capture_output=True, text=True, env=home, timeout=120
        )
        assert done.returncode == 0
        assert words in done.stdout


def test_a_wrong_link_or_a_hub_that_is_down_fails_at_once(place):
    hub = place.hub(place.campaign())
    assert "Check the link" in place.refusal(1, "join", hub.link.replace(hub.id, "0" * 64), "--yes")
    assert "Copy the whole" in place.refusal(2, "status", hub.link[:-1])
    hub.process.stop()
    assert "cannot reach the hub" in place.refusal(1, "status", hub.link)


def test_with_a_proxy_nothing_goes_around_it(place):
    hub = place.hub(place.campaign())
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.settimeout(30)
        place.start("join", hub.link, "--yes", "--proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}", no_proxy="*")
        with proxy.accept()[0] as connection:
            assert connection.recv(1000).startswith(f"GET {hub.link}/v1/".encode())


def test_stopping_train_keeps_its_work_and_spares_an_earlier_model(place):
    place.run("train", place.campaign(), "--out", "model")
    run = place.start("train", place.campaign(goal={"rounds": 100_000}), "--out", "model")
    run.await_output("1/100000")
    assert run.stop(signal.SIGINT) == 130
    assert place.provenance("model/previous")["round"] == 6
    assert place.provenance("model")["weights_hash"] != place.provenance("model/previous")["weights_hash"]
    for model in ("model", "model/previous"):
        place.run("generate", model)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["jion"], "The nearest is `join`"),
        (["train", "campaign.toml"], "--out is required"),
        (["train", "campaign.toml", "--out", "x", "--threads", "-1"], "from 1 to 1024"),
        (["train", "campaign.toml", "--out", "x", "--device", "tpu"], "auto,cpu,cuda"),
        (["check", "absent.toml"], "absent.toml does not exist"),
        (["hub", "--dir", "empty"], "holds no campaign"),
        (["generate", "."], "has no config.json"),
    ],
)
def test_bad_usage_exits_with_2(place, arguments, words):
    assert words in place.refusal(2, *arguments)
