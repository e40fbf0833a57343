"""Gradients through hosts, beside those of transformers and peft on one machine."""

import json
import tempfile
from pathlib import Path

import peft
import torch
import transformers
from safetensors.torch import load_file

from tools.processes import BUILD, Process, Workspace


def tuned(base: str | Path, kind: str) -> peft.PeftModel:
    """With random values, as a new adapter's zeros would leave half the gradient at zero."""
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)
    if kind == "prompt":
        config = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=4)
    else:
        turned = model.config.model_type == "gpt2"
        config = peft.LoraConfig(r=4, lora_alpha=8, target_modules="all-linear", fan_in_fan_out=turned)
    model = peft.get_peft_model(model, config).eval()
    for tensor in model.parameters():
        if tensor.requires_grad:
            torch.nn.init.normal_(tensor, 0, 0.02)
    return model


def gradient_error(
    workspace: Workspace, link: str, model: peft.PeftModel, rows: list[list[int]], bits: int = 32
) -> float:
    """The length of the difference, as a share of the gradient's."""
    folder = Path(tempfile.mkdtemp(dir=workspace.folder))
    model.save_pretrained(folder / "adapter")
    tokens, targets = torch.tensor(rows)[:, :-1], torch.tensor(rows)[:, 1:]
    batch = {"samples": len(rows), "tokens": tokens.flatten().tolist(), "targets": targets.flatten().tolist()}
    (folder / "batch.json").write_text(json.dumps(batch))
    command = [str(BUILD / "split-probe"), link, "adapter", "batch.json", "gradient", str(bits)]
    workspace.processes.append(Process(command, folder, {"POTLUCK_HOME": str(workspace.folder / "homes/caller")}))
    workspace.processes[-1].finish(600)
    ours = load_file(folder / "gradient/adapter_model.safetensors")

    model.zero_grad()
    logits = model(input_ids=tokens).logits[:, -tokens.shape[1] :]
    torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="sum").backward()
    theirs = {
        "prompt_embeddings" if "prompt" in name else name.replace(".default", ""): tensor.grad
        for name, tensor in model.named_parameters()
        if tensor.requires_grad
    }
    if set(ours) != set(theirs):
        raise RuntimeError(f"the two train different tensors: {set(ours) ^ set(theirs)}")
    difference = torch.cat([(ours[name] - theirs[name]).flatten() for name in theirs])
    return float(difference.norm() / torch.cat([each.flatten() for each in theirs.values()]).norm())
