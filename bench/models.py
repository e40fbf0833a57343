"""Other models and data than the reference campaign's. docs/benchmarks.md has the method."""

from bench import learning, preparing, tokenizing

ROWS = {
    "tokenize": tokenizing.tokenize,
    "prepare": preparing.prepare,
    "mnist": learning.mnist,
    "wdbc": learning.wdbc,
    "albert": learning.albert,
    "swav": learning.swav,
    "lora": learning.lora,
}
