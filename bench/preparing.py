"""The memory and time that preparing a large text takes. docs/benchmarks.md has the method."""

import re
import shutil
import time
from pathlib import Path

import numpy as np

from bench.figures import Figure, Setting
from tools.processes import Workspace

LONGEST_SECONDS = 1800
SMALL_BYTES, TINY_BYTES = 100_000_000, 30_000
WORDS_AT_ONCE = 500_000

SYLLABLES = [start + vowel for start in [*"bdfghklmnprstvw", "ch", "st", "th", "tr", ""] for vowel in "aeiou"]
ENDINGS = [" "] * 54 + [", "] * 4 + [". "] * 3 + ["? ", " — ", ".\n"]
LONGEST_WORD = 5  # in syllables


def padded(texts: list[str]) -> np.typing.NDArray[np.uint8]:
    """A row of UTF-8 for each, filled up with zeros."""
    return np.array([text.encode() for text in texts]).view(np.uint8).reshape(len(texts), -1)


def made_up_text(random: np.random.Generator) -> bytes:
    """Words whose ranks follow Zipf's law with no last word, so that new ones keep coming, as in real text."""
    base = len(SYLLABLES)
    ranks = np.minimum(1 + 30 * random.pareto(0.35, WORDS_AT_ONCE), base**LONGEST_WORD - 1).astype(np.int64)
    syllables = padded([*SYLLABLES, ""])
    columns = [syllables[np.where(ranks >= base**i, ranks // base**i % base, base)] for i in range(LONGEST_WORD)]
    letters = np.hstack([*columns, padded(ENDINGS)[random.integers(len(ENDINGS), size=WORDS_AT_ONCE)]])
    return bytes(letters[letters != 0].tobytes())


def write_text(path: Path, size: int, setting: Setting) -> None:
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        while (left := size - file.tell()) > 0:
            part = setting.text.read_bytes() if setting.tiny else made_up_text(random)
            file.write(part if len(part) <= left else part[:left].rpartition(b" ")[0].ljust(left))


def measure(workspace: Workspace, text: str, tokenizer: str) -> tuple[float, float]:
    """The seconds and the most megabytes that `potluck check` takes, with an empty cache."""
    campaign = workspace.write_campaign({"data": {"train": [text], "tokenizer": tokenizer}, "goal": {"rounds": 1}})
    start = time.monotonic()
    process = workspace.start("check", campaign, home="preparer")
    status, peak = Path(f"/proc/{process.child.pid}/status"), 0
    # The peak that wait4 reports would include this process's own, from before the exec.
    while process.child.poll() is None and time.monotonic() < start + LONGEST_SECONDS:
        if found := re.search(r"VmHWM:\s*(\d+) kB", status.read_text()):
            peak = int(found[1]) * 1024
        time.sleep(0.005)
    seconds = time.monotonic() - start
    process.finish(1)
    shutil.rmtree(workspace.folder / "homes/preparer")
    return seconds, peak / 1e6


def prepare(workspace: Workspace, setting: Setting) -> list[Figure]:
    small = TINY_BYTES if setting.tiny else SMALL_BYTES
    write_text(workspace.folder / "small.txt", small, setting)
    write_text(workspace.folder / "large.txt", 10 * small, setting)
    tokenizers = {"trained BPE": "bpe"}
    if not setting.tiny or (setting.data / "gpt2").is_dir():
        tokenizers["GPT-2's vocabulary"] = str(setting.data / "gpt2")
    figures = []
    for name, tokenizer in tokenizers.items():
        small_seconds, _ = measure(workspace, "small.txt", tokenizer)
        seconds, megabytes = measure(workspace, "large.txt", tokenizer)
        figures += [
            Figure(f"seconds for {small / 1e6:,g} MB, {name}", small_seconds),
            Figure(f"seconds for {small / 1e5:,g} MB, {name}", seconds),
            Figure(f"times as long for ten times the text, {name}", seconds / small_seconds, at_most=11),
            Figure(f"MB of memory for {small / 1e5:,g} MB, {name}", megabytes, at_most=500),
        ]
    return figures
