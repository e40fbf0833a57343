"""Split models beside transformers and peft."""

import re
import subprocess
import sys

import peft
import pytest
import torch
import transformers
from peer_models import save_tiny

from bench.split_gradients import gradient_error, tuned
from tools.hosts import blocks_of, start_host, write_through
from tools.processes import ROOT


def host_model(place, **model):
    campaign = place.write_campaign(
        {
            "model": {"from": "base", "context": 16} | model,
            "data": {"train": ["text.txt"]},
            "training": {"pace": "fixed", "batch": 4, "local_steps": 4, "learning_rate": 0.02},
            "goal": {"rounds": 1},
        }
    )
    return place.hub(campaign, "--peer-port", 0, "--no-engine")


def start_hosts(place, hub):
    for host in [start_host(place, hub, f"host-{i}", "--blocks", 1) for i in range(2)]:
        blocks_of(host)


def greedy(model, folder):
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    ids = tokenizer("The ")["input_ids"]
    for _ in range(12):
        ids.append(int(model(input_ids=torch.tensor([ids])).logits[0, -1, : len(tokenizer)].argmax()))
    return tokenizer.decode(ids)


@pytest.mark.parametrize(("family", "kind"), [("gpt2", "prompt"), ("llama", "adapters")])
def test_gradients_are_those_of_peft_and_peft_loads_what_was_tuned(place, family, kind):
    base = place.folder / "base"
    save_tiny(base, family, place.text)
    hub = host_model(place)
    start_hosts(place, hub)
    rows = torch.randint(380, (40, 31), generator=torch.Generator().manual_seed(0)).tolist()
    for each in "adapters", "prompt":
        assert gradient_error(place, hub.link, tuned(base, each), rows) < 1e-4
    assert 1e-4 < gradient_error(place, hub.link, tuned(base, "adapters"), rows, 8) < 0.2

    options = ["--prompt-tokens", 4] if kind == "prompt" else ["--lora-targets", "q_proj", "down_proj"]
    place.run(
        "tune",
        hub.link,
        "--data",
        "text.txt",
        "--out",
        "mine",
        "--steps",
        60,
        "--context",
        16,
        "--learning-rate",
        0.05,
        *options,
    )
    writing = [hub.link, "--split", "--adapter", "mine", "--prompt", "The ", "--temperature", 0, "--tokens", 12]
    loaded = peft.PeftModel.from_pretrained(
        transformers.AutoModelForCausalLM.from_pretrained(base), place.folder / "mine"
    )
    expected = re.sub("[\0-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", greedy(loaded.eval(), base))  # as a terminal is spared
    assert expected != greedy(transformers.AutoModelForCausalLM.from_pretrained(base), base)
    assert write_through(place, writing, 0, lambda: None)[0] == expected + "\n"


def test_hosts_merge_the_campaigns_own_adapters(place):
    save_tiny(place.folder / "base", "llama", place.text)
    hub = host_model(place, lora_rank=4)
    place.join(hub.link).finish()
    place.run("export", hub.link, "--out", "merged")
    start_hosts(place, hub)
    rows = [list(range(1, 18))]
    assert gradient_error(place, hub.link, tuned(place.folder / "merged", "adapters"), rows) < 1e-4
    assert gradient_error(place, hub.link, tuned(place.folder / "base", "adapters"), rows) > 0.01


def test_the_tiny_benchmark_runs(tmp_path):
    command = [
        sys.executable,
        "-m",
        "bench",
        "experts",
        "split",
        "language",
        "server",
        "tree",
        "routing",
        "--tiny",
        "--results",
        tmp_path,
    ]
    subprocess.run(command, cwd=ROOT, check=True)
    assert (
        '"the same text past a host\'s death",\n    "value": true' in (tmp_path / "experts-split-tiny.json").read_text()
    )
