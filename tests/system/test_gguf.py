"""llama.cpp reads an exported GGUF as the same tokenizer and the same model."""

import json
import re
import subprocess
import urllib.request

import pytest
from peer_models import byte_level, save_tiny, train_from
from safetensors.torch import load_file, save_file
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from tools.processes import ROOT, Process

pytestmark = pytest.mark.xdist_group("gguf")

PROMPT = "The cook said"
STRANGE = "It's 12345 o'clock,  isn't it ?\n\n\tআমার সোনার বাংলা — naïve ÿ 🙂 <|endoftext|> end"
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


@pytest.fixture(scope="module")
def llama_server():
    command = [ROOT / "pixiw", "run", "-e", "llama-cpp", "which", "llama-server"]
    found = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True, timeout=900)
    return found.stdout.splitlines()[-1]


@pytest.fixture
def text(place):
    text = place.text + (STRANGE + "\n") * 40
    (place.folder / "text.txt").write_text(text, encoding="utf-8")
    return text


def serve(place, llama_server):
    """Unlike llama-completion, the server does not lose the end of its output on a busy machine."""
    exact = ["-ctk", "f32", "-ctv", "f32", "-fa", "off", "-t", "1", "-np", "1"]
    command = [llama_server, "-m", "gguf/model.gguf", "--host", "127.0.0.1", "--port", "0", *exact]
    place.processes.append(Process(command, place.folder, {}))
    address = place.processes[-1].await_output(r"listening on (http://127\.0\.0\.1:\d+)")[1]

    def ask(route, **request):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{address}/{route}", json.dumps(request).encode(), timeout=60) as response:
            return json.load(response)

    return ask


def assert_agree(place, llama_server, text, tokens):
    ask = serve(place, llama_server)
    sample = text[:2000] + STRANGE
    (place.folder / "sample.txt").write_text(sample, encoding="utf-8")
    ids = [int(word) for word in place.run("tokenize", "safetensors", "--file", "sample.txt").split()]
    assert ask("tokenize", content=sample)["tokens"] == ids
    theirs = ask("completion", prompt=PROMPT, n_predict=tokens, temperature=0)["content"]
    assert len(theirs) >= tokens
    ours = place.run("generate", "safetensors", "--prompt", PROMPT, "--temperature", 0, "--tokens", tokens)
    assert ours == PROMPT + theirs + "\n"


def keep_to_plain_text(folder, tokenizer):
    """Random weights would write broken UTF-8, which each program mends in its own way."""
    tensors = load_file(folder / "model.safetensors")
    output = tensors.get("lm_head.weight", tensors.get("model.embed_tokens.weight"))
    for token in range(len(output)):
        if not re.fullmatch("[ -~]+", tokenizer.decode([token])):
            output[token] = 0
    save_file(tensors, folder / "model.safetensors")


def like_llama3(text):
    steps = [
        pre_tokenizers.Split(Regex(LLAMA3_WORDS), "isolated"),
        pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
    ]
    tokenizer = byte_level(text, pre_tokenizers.Sequence(steps), ["<|begin_of_text|>"], ignore_merges=True)
    frame = {"single": "<|begin_of_text|> $A", "special_tokens": [("<|begin_of_text|>", 0)]}
    tokenizer.post_processor = processors.TemplateProcessing(**frame)
    return tokenizer


def like_smollm(text):
    steps = [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    return byte_level(text, pre_tokenizers.Sequence(steps))


def like_llama2(text):
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    names = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trained.train_from_iterator(text[:20_000].split(), trainers.BpeTrainer(vocab_size=380, special_tokens=names))
    model = json.loads(trained.to_str())["model"]
    merges = [tuple(pair) for pair in model["merges"]]
    tokenizer = Tokenizer(models.BPE(model["vocab"], merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.add_special_tokens(names[:3])
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    tokenizer.decoder = decoders.Sequence(steps)
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    return tokenizer


@pytest.mark.parametrize(("family", "tokenizer"), [("gpt2", "chars"), ("llama", "bytes"), ("llama", "bpe")])
def test_a_model_that_was_trained_here_writes_the_same_text(place, llama_server, text, family, tokenizer):
    data = {"tokenizer": tokenizer} | ({"vocabulary": 600} if tokenizer == "bpe" else {})
    campaign = place.campaign(model={"family": family, "context": 48}, data=data, goal={"rounds": 20})
    for form in ("safetensors", "gguf"):
        place.run("train", campaign, "--out", form, "--format", form, "--threads", 1)
    assert_agree(place, llama_server, text, 24)


@pytest.mark.parametrize(
    ("family", "tokenizer", "options"),
    [
        ("gpt2", byte_level, {"tie_word_embeddings": False}),
        ("llama", like_llama3, {}),
        ("llama", like_smollm, {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True}),
        ("llama", like_llama2, {}),
    ],
)
def test_a_model_with_merged_adapters_writes_the_same_text(place, llama_server, text, family, tokenizer, options):
    made = tokenizer(text)
    save_tiny(place.folder / "base", family, text, tokenizer=made, **options)
    keep_to_plain_text(place.folder / "base", made)
    for form in ("safetensors", "gguf"):
        train_from(place, "base", form, form, lora_rank=2, context=64)
    assert_agree(place, llama_server, text, 32)
