import json
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tools.engines import FRAMEWORKS, WITH_PACKAGE, command_of, join_with, start_program
from tools.processes import BUILD, ROOT, wait_for

pytestmark = pytest.mark.xdist_group("frameworks")

DENSE = {"dense", "regression", "frozen layers", "dense with dropout", "convolutions", "strides", "a mask"}
STEPS = {f"steps of {optimizer}" for optimizer in ("muon", "adamw", "lamb", "sgd")}


def conform(place, *command):
    process = place.start("conform", "--", *command, **WITH_PACKAGE)
    code = process.wait(300)
    return code, dict(re.findall(r"^(.+?)  +(agrees|skipped|WRONG)", process.output, re.MULTILINE)), process.output


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_each_engine_conforms(place, framework):
    code, verdicts, output = conform(place, *command_of(framework))
    assert code == 0, output
    needed = {"torch": set(verdicts), "tensorflow": {"gpt2", "gpt2 with dropout", "resnet"}, "mlpack": set()}[framework]
    assert {name for name, verdict in verdicts.items() if verdict == "agrees"} >= DENSE | STEPS | needed


def test_conform_names_what_a_wrong_engine_gets_wrong(place):
    script = "import runpy, torch, potluck.torch.layers as l; l.PLAIN['relu'] = torch.nn.functional.leaky_relu"
    code, verdicts, output = conform(place, sys.executable, "-c", script + "; runpy.run_module('potluck')")
    assert (code, verdicts["dense"], verdicts["gpt2"]) == (1, "WRONG", "agrees")
    assert re.search(r"WRONG: \S+ (loss )?differs by", output)
    assert "must join its last argument" in conform(place, "true")[2]


def test_an_engine_that_lacks_a_layer_says_which_before_it_takes_a_unit(place):
    hub = place.hub(place.campaign())
    volunteer = join_with(place, "mlpack", hub.link)
    assert volunteer.wait() == 1
    assert re.search("lacks `attention`, `embedding`|lacks `add`, `attention`", volunteer.output)
    assert "joined" not in hub.process.output


@pytest.mark.parametrize("framework", ["torch", "tensorflow"])
def test_its_work_passes_audits_and_it_gets_the_model(place, framework):
    hub = place.hub(place.campaign(trust={"audit_rate": 1}, policy={"lease_seconds": 15}))
    output = join_with(place, framework, hub.link, "--out", "model").finish(300)
    status = hub.status()
    assert "You did 24 units" in output
    assert place.provenance("model")["weights_hash"] == status["weights_hash"]
    assert status["trust"]["passed"] > 0
    assert status["trust"]["failed"] == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_program_that_stops_leaves_the_campaign_and_no_process(place, number):
    hub = place.hub(place.campaign(goal={"rounds": 100_000}))
    volunteer = join_with(place, "torch", hub.link)
    volunteer.await_output("round 2/")
    (companion,) = volunteer.children()
    assert volunteer.stop(number) == (0 if number == signal.SIGINT else -number)
    hub.process.await_output("torch.* left")
    state = Path(f"/proc/{companion}/stat")
    wait_for(lambda: not state.exists() or ") Z" in state.read_text(), "its `potluck join` to end")


def test_a_bad_link_is_an_error_that_says_so(place):
    volunteer = join_with(place, "torch", "nonsense")
    assert volunteer.wait() == 1
    assert re.fullmatch(r"potluck: .*link.*\n", volunteer.output)


def test_a_c_program_builds_with_pkg_config_and_trains(place):
    needed = subprocess.run(["ldd", BUILD / "lib/libpotluck.so"], capture_output=True, text=True, check=True).stdout
    assert set(re.findall(r"(lib\w+)\.so", needed)) <= {"libc", "libm", "libdl", "libpthread"}
    flags = "-std=c99 -Wall -Wextra -Wpedantic -Werror $(pkg-config --cflags --libs potluck)"
    build = f'"$CC" "$0" -o engine {flags}'
    source = ROOT / "tests/system/engine.c"
    start_program(place, "", "sh", "-c", build, source, PKG_CONFIG_PATH=str(BUILD / "lib/pkgconfig")).finish()
    chance = random.Random(0)
    points = [(chance.random(), chance.random()) for _ in range(200)]
    (place.folder / "rows.csv").write_text("x,y,label\n" + "".join(f"{x},{y},{3 * x - y}\n" for x, y in points))
    tables = {
        "model": {"family": "graph", "input": "table", "task": "regress", "layer": [{"kind": "linear"}]},
        "data": {"train": ["rows.csv"], "label": "label"},
        "training": {"pace": "fixed", "local_steps": 20, "learning_rate": 0.05, "traffic": "full"},
        "goal": {"rounds": 8},
    }
    hub = place.hub(place.write_campaign(tables))
    start_program(place, "c", "./engine", hub.link, "--name", "c").finish()
    assert hub.status()["loss"] < 0.02


def test_the_tiny_benchmark_runs(tmp_path):
    command = [sys.executable, "-m", "bench", "frameworks", "mnist", "wdbc", "--tiny", "--results", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    figures = json.loads((tmp_path / "frameworks-mnist-tiny.json").read_text())
    errors = [each["value"] for each in figures if "millionths" in each["name"]]
    assert len(errors) == 3
    assert max(errors) <= 100
