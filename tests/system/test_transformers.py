import pytest
import torch
from torch_gpt2 import load_weights, logits_of
from transformers import AutoModelForCausalLM, AutoTokenizer


@pytest.mark.parametrize("tokenizer", ["chars", "bytes"])
def test_transformers_loads_a_model_folder_and_agrees_with_it(place, tokenizer):
    place.run("train", place.campaign(data={"tokenizer": tokenizer}, goal={"rounds": 20}), "--out", "model")
    folder = place.folder / "model"
    theirs = AutoTokenizer.from_pretrained(folder, local_files_only=True)
    ids = theirs(place.text).input_ids
    assert ids == [int(word) for word in place.run("tokenize", "model", "--file", "text.txt").split()]
    assert theirs.decode(ids) == place.text

    model, report = AutoModelForCausalLM.from_pretrained(folder, local_files_only=True, output_loading_info=True)
    assert not any(report.values())
    window = torch.tensor([ids[:16]])
    torch.testing.assert_close(model(window).logits, logits_of(load_weights(folder), window))
    written = model.generate(**theirs("The ", return_tensors="pt"), max_new_tokens=10, do_sample=False)
    ours = place.run("generate", "model", "--prompt", "The ", "--tokens", 10, "--temperature", 0)
    assert ours == theirs.decode(written[0]) + "\n"
