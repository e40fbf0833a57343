"""`potluck tokenize` against the `tokenizers` library: the same ids, and the time to load and encode on one thread."""

import itertools
import os
import statistics
import time
from pathlib import Path

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer, implementations

from bench.figures import Figure, Setting
from tools.processes import Workspace

PUBLISHED = {
    "BPE": "openai-community/gpt2",
    "WordPiece": "google-bert/bert-base-multilingual-cased",
    "Unigram": "FacebookAI/xlm-roberta-base",
}
UNTRAINED = {
    "BPE": implementations.ByteLevelBPETokenizer,
    "WordPiece": implementations.BertWordPieceTokenizer,
    "Unigram": implementations.SentencePieceUnigramTokenizer,
}
FACES = "".join(map(chr, range(0x1F600, 0x1F650)))
EMOJI = f"Well done 👍🏽 👨\u200d👩\u200d👧 🇧🇩 ❤\ufe0f!\n{FACES} {' '.join(FACES)}\n"


def texts(setting: Setting) -> dict[str, str]:
    if setting.tiny:
        return {"English": setting.text.read_text(encoding="utf-8")[:20_000], "emoji": EMOJI}
    folder = setting.data / "text"
    return {
        "English": (folder / "wikitext2-valid.txt").read_text(encoding="utf-8-sig"),
        "Bengali": "".join(path.read_text(encoding="utf-8-sig") for path in sorted(folder.glob("bengali/*.md"))),
        "emoji": EMOJI * 500,
    }


def tokenizer_file(workspace: Workspace, setting: Setting, kind: str) -> Path:
    if not setting.tiny:
        return Path(snapshot_download(PUBLISHED[kind], allow_patterns=["tokenizer.json"])) / "tokenizer.json"
    tokenizer = UNTRAINED[kind]()
    tokenizer.train_from_iterator(texts(setting).values(), vocab_size=500, show_progress=False)
    file = workspace.folder / f"{kind}.json"
    tokenizer.save(str(file))
    return file


def race(workspace: Workspace, file: Path, text: str) -> tuple[int, float]:
    """How many ids differ, and how many times as fast Potluck is, though it also starts a process and prints."""
    (workspace.folder / "sample.txt").write_text(text, encoding="utf-8")
    start = time.monotonic()
    output = workspace.run("tokenize", file, "--file", "sample.txt")
    middle = time.monotonic()
    # The library's quickest call, which finds no offsets.
    library = Tokenizer.from_file(str(file))
    theirs = library.encode_batch_fast([text], add_special_tokens=False)[0].ids
    end = time.monotonic()
    ours = map(int, output.splitlines()[-1].split())
    return sum(a != b for a, b in itertools.zip_longest(ours, theirs)), (end - middle) / (middle - start)


def tokenize(workspace: Workspace, setting: Setting) -> list[Figure]:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    figures = []
    for kind in PUBLISHED:
        file = tokenizer_file(workspace, setting, kind)
        for language, text in texts(setting).items():
            mismatches, ratios = zip(
                *(race(workspace, file, text) for _ in range(1 if setting.tiny else 5)), strict=True
            )
            figures += [
                Figure(f"{kind} on {language}, ids that differ", max(mismatches), at_most=0),
                Figure(f"{kind} on {language}, times as fast as tokenizers", statistics.median(ratios), at_least=1),
            ]
    return figures
