"""Each kind of model and data, from `init` to its use."""

import json
import re
import subprocess
import tomllib

import pytest
import torch
from safetensors.torch import load_file
from samples import write_cifar, write_conversations, write_table

from tools.processes import BUILD, POTLUCK, ROOT

TABLE = {"model": {"family": "mlp", "width": 32}, "training": {"local_steps": 20, "learning_rate": 0.01}}
TABLE |= {"data": {"train": "shapes.csv", "label": "kind", "ignore": "price"}, "goal": {"rounds": 8}}
RESNET = {"model": {"family": "resnet", "width": 8, "blocks": [1]}, "data": {"train": "images.bin", "holdout": 0.2}}
RESNET |= {"training": {"units_per_round": 2, "local_steps": 10, "learning_rate": 0.01}, "goal": {"rounds": 4}}
INIT = {
    "mlp": ["shapes.csv", "--label", "kind"],
    "small": [BUILD / "demo.txt"],
    "chat": ["talk.jsonl", "--from", "base"],
    **{name: ["images.bin"] for name in ("resnet", "swav", "graph")},
}


@pytest.fixture(autouse=True)
def data(place):
    write_table(place.folder / "shapes.csv", 300)
    write_cifar(place.folder / "images.bin", 90)
    write_conversations(place.folder / "talk.jsonl", 90)


def changed(tables, **changes):
    return tables | {table: tables[table] | keys for table, keys in changes.items()}


def train(place, tables, out="model"):
    place.run("train", place.write_campaign(tables), "--out", out)
    return place.provenance(out)


def results(place, *arguments, typed=""):
    """Standard output alone."""
    command = [POTLUCK, *map(str, arguments)]
    return subprocess.run(command, cwd=place.folder, input=typed, stdout=subprocess.PIPE, text=True, check=True).stdout


def train_base(place):
    model, data = {"family": "llama", "context": 256}, {"tokenizer": "bpe", "vocabulary": 300}
    place.run("train", place.campaign(model=model, data=data, goal={"rounds": 2}), "--out", "base")


@pytest.mark.parametrize("template", [*(path.stem for path in sorted(ROOT.glob("examples/*.toml"))), "small"])
def test_every_template_makes_a_campaign_that_checks(place, template):
    if template == "chat":
        train_base(place)
    place.run("init", "new", "--template", template, "--data", *INIT.get(template, ["text.txt"]))
    assert re.search(r"goal +[\d,]+ (tokens|images|rows|conversations)", place.run("check", "new"))


@pytest.mark.parametrize("kind", ["table", "resnet", "swav", "albert", "lora"])
def test_a_hub_and_its_volunteers_reach_the_weights_of_one_process(place, kind):
    short = {"training": {"pace": "fixed", "local_steps": 3, "batch": 4}, "goal": {"rounds": 3}}
    albert = {"model": {"family": "albert", "width": 16, "context": 16, "dropout": 0.1}, "data": {"train": "text.txt"}}
    lora = {"model": {"from": "base", "lora_rank": 2}, "data": {"train": "talk.jsonl"}}
    swav = changed(RESNET, model={"task": "swav"})
    if kind == "lora":
        train_base(place)
    campaign = place.write_campaign(
        {"table": TABLE, "resnet": RESNET, "swav": swav, "albert": albert, "lora": lora}[kind] | short
    )
    hub = place.hub(campaign)
    for volunteer in [place.join(hub.link, name, "--out", name) for name in ("one", "two")]:
        volunteer.finish()
    assert place.provenance("one")["weights_hash"] == hub.status()["weights_hash"] == place.trained_hash()
    assert place.provenance("one")["loss"] == place.provenance("alone")["loss"]
    assert hub.status()["contributors"][0]["key"][:12] in (place.folder / "two/README.md").read_text()
    place.run("verify", hub.link)
    hub.process.stop()
    assert place.hub(campaign).status()["state"] == "finished"


def test_a_table_is_classified_and_a_label_stays_text_in_a_spreadsheet(place):
    train(place, TABLE)
    assert json.loads(results(place, "eval", "model", "--data", "shapes.csv", "--json"))["accuracy"] > 0.97
    (place.folder / "new.csv").write_text("Colour;Height;Width\r\nRED;80,5;20\r\n;20;80,5\r\n")
    rows = [line.split(",") for line in results(place, "predict", "model", "--data", "new.csv").splitlines()]
    assert [row[:2] for row in rows] == [["source", "label"], ["new.csv:2", "tall"], ["new.csv:3", "'=wide"]]
    assert "potluck predict" in place.refusal(2, "generate", "model")


def test_a_number_is_predicted_in_its_own_units(place):
    train(place, changed(TABLE, model={"task": "regress"}, data={"label": "price", "ignore": "kind"}))
    assert json.loads(results(place, "eval", "model", "--data", "shapes.csv", "--json"))["rmse"] < 15
    (place.folder / "new.csv").write_text("width,height,colour\n50,20,blue\n")
    assert json.loads(results(place, "predict", "model", "--data", "new.csv", "--json"))["value"] == pytest.approx(
        1350, abs=25
    )


def test_a_new_head_learns_on_a_frozen_body_which_stays_as_it_was(place):
    train(place, changed(RESNET, model={"task": "swav"}), "body")
    assert "cannot label" in place.refusal(2, "predict", "body", "--data", "images.bin")
    train(place, RESNET | {"model": {"from": "body", "task": "classify", "freeze": ["resnet"]}, "goal": {"rounds": 10}})
    before, after = (load_file(place.folder / name / "model.safetensors") for name in ("body", "model"))
    body = [name for name in after if name.startswith("resnet.")]
    assert any("running_var" in name for name in body)
    assert all(torch.equal(before[name.removeprefix("resnet.")], after[name]) for name in body)
    labels = [
        json.loads(line)["label"]
        for line in results(place, "predict", "model", "--data", "images.bin", "--json").splitlines()
    ]
    assert sum(label == str(i % 3) for i, label in enumerate(labels)) > 80


def test_a_model_chats_as_it_was_taught_and_stops_at_the_end_of_its_reply(place):
    tables = {"model": {"layers": 2, "width": 32, "context": 40}, "data": {"train": "talk.jsonl", "tokenizer": "bytes"}}
    # One unit learns all of this, and the outer momentum would carry the weights past it.
    training = {"units_per_round": 1, "traffic": "full", "learning_rate": 0.01, "outer_momentum": 0}
    train(place, tables | {"training": training, "goal": {"rounds": 6}})
    assert results(place, "chat", "model", "--temperature", 0, typed="12 blue\r\n\n31 green") == "BLUE\nGREEN\n"


def test_init_takes_the_kind_of_model_from_the_flags_or_the_base(place):
    def model_of(folder, *arguments):
        place.run("init", folder, "--data", *arguments)
        return tomllib.loads((place.folder / folder / "campaign.toml").read_text())["model"]

    assert model_of("a", "shapes.csv", "--label", "kind")["family"] == "mlp"
    assert model_of("b", "images.bin", "--set", "model.width=8")["width"] == 8
    train(place, RESNET | {"goal": {"rounds": 1}})
    assert model_of("c", "images.bin", "--from", "model") == {"from": "../model", "task": "classify"}
    place.run("train", place.campaign(), "--out", "words")
    assert model_of("d", "text.txt", "--from", "words") == {"from": "../words", "context": 16}
    assert "--set" in place.refusal(2, "init", "e", "--template", "mlp", "--data", "shapes.csv")


def test_init_fits_a_fine_tune_to_a_small_text_and_does_not_repeat_it_a_hundred_times(place):
    place.run("train", place.campaign(), "--out", "words")
    place.run("init", "new", "--data", "text.txt", "--from", "words")
    goal = tomllib.loads((place.folder / "new/campaign.toml").read_text())["goal"]
    assert 3 < goal["tokens"] / len(place.text) < 5
    assert re.search(r"for 1[01] rounds", place.run("check", "new"))


def test_a_request_and_its_reply_are_a_conversation(place):
    pairs = [(f"Say\n\n{i}", str(i)) for i in range(40)]
    forms = {
        "a.jsonl": [
            {"messages": [{"role": "user", "content": a}, {"role": "assistant", "content": b}]} for a, b in pairs
        ],
        "b.jsonl": [{"prompt": a, "completion": b} for a, b in pairs],
        "c.jsonl": [{"instruction": "Say", "input": b, "output": b} for _, b in pairs],
    }
    for name, rows in forms.items():
        (place.folder / name).write_text("\n".join(map(json.dumps, rows)))
    (place.folder / "d.csv").write_text("Prompt,Response\n" + "".join(f'"{a}",{b}\n' for a, b in pairs))
    hashes = set()
    for name in [*forms, "d.csv"]:
        place.campaign(model={"context": 48}, data={"train": name, "holdout": 0.2}, goal={"rounds": 1})
        hashes.add(place.trained_hash())
    assert len(hashes) == 1


def test_a_negative_number_or_a_range_names_no_column(place):
    (place.folder / "bare.csv").write_text("".join(f"{i % 2}{',1.5' * 13}\n" for i in range(30)))
    for keys in ({"label": -1}, {"label": 1, "ignore": "1-3"}):
        campaign = place.write_campaign(TABLE | {"data": {"train": "bare.csv", **keys}})
        assert "no column" in place.refusal(2, "check", campaign)


def test_a_prompt_that_the_tokenizer_cannot_spell_is_refused_at_its_line(place):
    assert re.search(
        r"campaign.toml:\d+: .*'🙂'",
        place.refusal(
            2,
            "check",
            place.campaign(policy={"prompt": "a 🙂"}),
        ),
    )


def test_top_p_of_nothing_is_greedy_and_writing_goes_on_past_the_context(place):
    place.run("train", place.campaign(), "--out", "model")
    greedy = results(place, "generate", "model", "--prompt", "The", "--temperature", 0, "--tokens", 100)
    assert len(greedy) == len("The\n") + 100
    assert results(place, "generate", "model", "--prompt", "The", "--top-p", 0, "--tokens", 100) == greedy
    assert results(place, "generate", "model", "--prompt", "The", "--tokens", 100) != greedy
