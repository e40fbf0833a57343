"""A tree of experts on a finished model."""

import json
import os
import subprocess

from samples import write_conversations

from tools.hosts import start_probe
from tools.ledger import read_ledger
from tools.niches import plant, sums, train_expert
from tools.processes import POTLUCK

SWAP = 10


def planted(place, train=("text.txt",), **changes):
    (place.folder / "sums.txt").write_text(sums(0))
    hub = place.hub(place.campaign(data={"tokenizer": "bytes", "train": [*train]}, **changes))
    plant(place, hub, "text.txt", "sums.txt")
    return hub


def add(place, hub, folder, niche, *more):
    offer = place.start("expert", "add", hub.link, folder, "--niche", niche, *more, home="stranger")
    return offer.wait(), offer.output


def test_experts_are_routed_to_swapped_and_undone_and_outlast_the_hub(place):
    hub = planted(place)
    (place.folder / "a.txt").write_text(sums(1, 200))
    (place.folder / "b.txt").write_text(place.text[:2000])

    def scores():
        lines = start_probe(place, "tree-probe", "score", hub.link, "a.txt", "b.txt", home="user").finish()
        return [json.loads(line) for line in lines.splitlines()]

    assert add(place, hub, train_expert(place, "sums.txt", 10, "good"), "sums", "--data", "sums.txt")[0] == 0
    assert add(place, hub, train_expert(place, "text.txt", 10, "prose"), "prose", "--data", "text.txt")[0] == 0
    first = scores()
    assert [each["route"] for each in first] == ["sums", "prose"]
    assert all(each["loss"] < each["base"] for each in first)
    assert place.run("expert", "route", hub.link, "--data", "a.txt").startswith("100.0%  base > sums")
    assert "route: base > sums" in place.run(
        "generate", hub.link, "--tree", "--show-route", "--prompt", sums(2, 8), "--tokens", 1
    )

    code, said = add(place, hub, "prose", "sums")
    assert (code, "not better" in said) == (1, True)
    assert add(place, hub, train_expert(place, "sums.txt", 40, "better"), "sums")[0] == 0
    second = scores()
    assert second[0]["loss"] < first[0]["loss"]
    assert second[1] == first[1]
    assert place.key_of("stranger")[:8] in place.run("expert", "list", hub.link).splitlines()[2]

    stranger = place.start("expert", "undo", hub.link, "--niche", "sums", home="stranger")
    assert (stranger.wait(), "only the campaign's owner" in stranger.output) == (1, True)
    hub.process.stop()
    place.run("backup", "--dir", "hub", "--out", "copy")
    place.run("restore", "copy", "--dir", "restored")
    hub = place.hub(folder="restored", port=hub.port)
    assert "its earlier expert again" in place.run("expert", "undo", hub.link, "--niche", "sums")
    assert scores() == first
    assert "not better" in add(place, hub, "prose", "sums")[1], "the held-out text is restored too"
    assert [entry.kind for entry in read_ledger(hub)].count(SWAP) == 5
    place.run("verify", hub.link)


def test_a_chat_under_way_takes_up_a_swap(place):
    write_conversations(place.folder / "talk.jsonl", 200)
    hub = planted(place, train=["talk.jsonl"])
    command = [POTLUCK, "chat", hub.link, "--tree", "--show-route", "--tokens", "1"]
    environment = os.environ | {"POTLUCK_HOME": str(place.folder / "homes/user")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as chat:

        def route():
            print(sums(3, 8), file=chat.stdin, flush=True)
            return next(line for line in chat.stderr if "route: " in line or "potluck: " in line).strip()

        assert route().endswith("route: base")
        add(place, hub, train_expert(place, "sums.txt", 10, "good"), "sums", "--data", "sums.txt")
        assert route().endswith("route: base > sums")


def test_what_a_tree_cannot_take_says_why(place):
    running = place.hub(place.campaign(), "--no-engine", folder="running")
    assert "needs a frozen base" in place.refusal(2, "expert", "plant", running.link, "--data", "text.txt")
    assert "has no tree" in place.refusal(2, "generate", running.link, "--tree")
    assert "needs --data" in place.refusal(2, "expert", "plant", running.link)
    assert "needs DIR" in place.refusal(2, "expert", "add", running.link, "--niche", "a")
    hub = planted(place, trust={"admission": "invite"})
    good = train_expert(place, "sums.txt", 10, "good")
    (place.folder / "brief.txt").write_text(sums(0, 500))
    (place.folder / "empty.txt").touch()
    assert "has no text" in place.refusal(2, "expert", "route", hub.link, "--data", "empty.txt")
    assert "is a new niche" in add(place, hub, good, "sums")[1]
    assert "needs at least 2" in add(place, hub, good, "sums", "--data", "brief.txt")[1]
    assert "by invitation" in add(place, hub, good, "sums", "--data", "sums.txt")[1]
    invitation = place.run("invite", hub.link).split()[-1]
    assert add(place, hub, good, "sums", "--data", "sums.txt", "--invite", invitation)[0] == 0
    place.run("extend", hub.link, "--rounds", 7)
    place.join(hub.link, "stranger").finish()
    assert "has moved on from the base" in place.refusal(2, "expert", "list", hub.link)
