import pytest
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

from tools.processes import ROOT

TEXTS = ROOT.parent / "shared/data/text"

MAY_NOT_DOWNLOAD = ["HuggingFaceTB/SmolLM2-135M-Instruct", "albert/albert-base-v2"]
MODELS = [
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    *MAY_NOT_DOWNLOAD,
]

AWKWARD = (
    "  Café ﬁne ½ ｶﾞ İΣ e\u0301\u0323 ``quoted'' it's 1000000.....\t\n\n 中文 한글 আমি র\u200d্যাব পড়ো "
    "👨\u200d👩\u200d👧 🇧🇩 ❤\ufe0f 👍🏽 <s> a <mask> b [MASK]c <|endoftext|> <|im_start|>\u00a0\u200b\u3000 "
)


def downloaded(model):
    try:
        return snapshot_download(model, allow_patterns=["tokenizer*.json", "special_tokens_map.json"])
    except OSError as error:
        if model in MAY_NOT_DOWNLOAD:
            pytest.skip(f"{model} did not download: {error}")
        raise


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("sample", ["awkward", "wikitext2-valid.txt", "bengali/RabindranathTagore_Prose_Lipika.md"])
def test_a_published_tokenizer_gives_the_librarys_ids(place, model, sample):
    if sample != "awkward" and not TEXTS.is_dir():
        pytest.skip("the shared data is not beside the checkout")
    text = AWKWARD if sample == "awkward" else (TEXTS / sample).read_text(encoding="utf-8-sig")[:50_000]
    (place.folder / "sample.txt").write_text(text, encoding="utf-8")
    folder = downloaded(model)
    *_, line = place.run("tokenize", folder, "--file", "sample.txt", "--special").splitlines()
    assert [int(each) for each in line.split()] == Tokenizer.from_file(f"{folder}/tokenizer.json").encode(text).ids
