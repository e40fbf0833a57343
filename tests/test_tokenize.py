import json
import random

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as normal
from tokenizers import pre_tokenizers as pre

from tools.processes import ROOT

GPT2 = ROOT.parent / "shared/data/gpt2"

BITS = [*" " * 8, "  ", "\n", "\t", "\u00a0", "\u180e", "\u200c", "\u0301", "\u0323", "\x04", "\ufffd", "é", "İ", "Σ"]
BITS += ["ﬁ", "²", "ｶﾞ", "中文", "한글", "👨\u200d👩\u200d👧", "🇧🇩", "▁", "'s", "'LL", "0", "000", "12345", "....", "!"]
BITS += ["aaaaa", "the", "The", "ing", "<s>", "[MASK]", "<unk>", "কি", "র\u200d্যা", "\u09dc", "##", "_", ","]

LLAMA_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|"
    r"\s+(?!\S)|\s+"
)

NORMALIZERS = [
    [],
    [normal.NFC()],
    [normal.NFKD(), normal.StripAccents(), normal.Lowercase()],
    [normal.Nmt(), normal.NFKC(), normal.Replace(Regex(" {2,}"), " ")],
    [normal.BertNormalizer()],
    [normal.Prepend("▁"), normal.Replace(" ", "▁")],
    [normal.NFD(), normal.Strip()],
]

PRE_TOKENIZERS = [
    [],
    [pre.Digits(individual_digits=True), pre.ByteLevel()],
    [pre.Split(Regex(LLAMA_WORDS), "isolated"), pre.ByteLevel(add_prefix_space=False, use_regex=False)],
    [pre.ByteLevel(add_prefix_space=False), pre.Punctuation("contiguous")],
    [pre.WhitespaceSplit(), pre.Metaspace()],
    [pre.Metaspace(prepend_scheme="first", split=False)],
    [pre.Metaspace(prepend_scheme="never"), pre.Digits()],
    [pre.Whitespace()],
    [pre.BertPreTokenizer()],
    [pre.Split(" ", "merged_with_previous"), pre.Split(Regex(r"\d*|\s+$"), "merged_with_next")],
    [pre.Split(Regex(r" ?[^(\s|[.,!])]+|\p{Han}|\b"), "removed", invert=True)],
]


def ids_of(place, tokenizer, text, *flags):
    (place.folder / "sample.txt").write_text(text, encoding="utf-8")
    *_, line = place.run("tokenize", tokenizer, "--file", "sample.txt", *flags).splitlines()
    return [int(each) for each in line.split()]


def awkward_text(chance, bits):
    return "".join(chance.choices(BITS, k=bits))


def trained(kind, chance):
    """With its settings drawn by chance, and too little text to know every character."""
    common = {"vocab_size": 450, "show_progress": False}
    common["special_tokens"] = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(240))]
    affixes = chance.choice([{}, {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"}])
    model, trainer = {
        "bpe": (models.BPE(unk_token="<unk>", **affixes), trainers.BpeTrainer(**common, **affixes)),
        "wordpiece": (models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer(**common)),
        "unigram": (models.Unigram(), trainers.UnigramTrainer(**common, unk_token="<unk>")),
    }[kind]
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre.Metaspace()
    tokenizer.train_from_iterator([awkward_text(chance, 100)] * 2, trainer)
    file = json.loads(tokenizer.to_str()) | {"added_tokens": []}
    for key in sorted(file["model"].keys() & {"fuse_unk", "byte_fallback", "ignore_merges"}):
        file["model"][key] = chance.random() < 0.5
    return Tokenizer.from_str(json.dumps(file))


@pytest.mark.skipif(not GPT2.is_dir(), reason="the shared data is not beside the checkout")
def test_gpt2s_vocabulary_files_give_the_published_ids(place):
    texts = (GPT2 / "ggml-vocab-gpt-2.gguf.inp").read_text(encoding="utf-8").split("\n__ggml_vocab_test__\n")[:-1]
    lines = (GPT2 / "ggml-vocab-gpt-2.gguf.out").read_text().splitlines()
    assert len(texts) == len(lines) > 40
    # No token crosses the end of a text, so one run serves for all.
    expected = [int(each) for each in " 50256 ".join(lines).split()]
    assert ids_of(place, GPT2, "<|endoftext|>".join(texts)) == expected


@pytest.mark.parametrize("kind", ["bpe", "wordpiece", "unigram"])
def test_every_stage_gives_the_librarys_ids_on_awkward_text(place, kind):
    for seed in range(2 * len(PRE_TOKENIZERS)):
        chance = random.Random(seed)
        tokenizer = trained(kind, chance)
        tokenizer.normalizer = normal.Sequence(NORMALIZERS[seed % len(NORMALIZERS)])
        tokenizer.pre_tokenizer = pre.Sequence(PRE_TOKENIZERS[seed % len(PRE_TOKENIZERS)])
        for content in ("<s>", "[MASK]", "The"):
            flags = {flag: chance.random() < 0.5 for flag in ("single_word", "lstrip", "rstrip", "normalized")}
            tokenizer.add_tokens([AddedToken(content, **flags)])
        frame = [(each, tokenizer.token_to_id(each)) for each in ("<s>", "[MASK]")]
        tokenizer.post_processor = [
            processors.TemplateProcessing("<s> <s> $A [MASK]", special_tokens=frame),
            processors.Sequence([processors.ByteLevel(), processors.RobertaProcessing(*frame)]),
        ][seed % 2]
        tokenizer.save(str(place.folder / "tokenizer.json"))
        text = awkward_text(chance, 2000)
        assert ids_of(place, ".", text, "--special") == tokenizer.encode(text).ids, f"seed {seed}"


def test_a_long_file_is_encoded_in_parts_and_a_strange_character_is_placed_on_its_line(place):
    Tokenizer(models.BPE({"a": 0, " ": 1, "\n": 2}, [])).save(str(place.folder / "tokenizer.json"))
    text = "aaaa aaaa\n" * 120_000
    assert ids_of(place, "tokenizer.json", text) == ["a \n".index(each) for each in text]
    (place.folder / "sample.txt").write_text(text + "b")
    assert "sample.txt:120001: " in place.refusal(2, "tokenize", ".", "--file", "sample.txt")[-300:]
