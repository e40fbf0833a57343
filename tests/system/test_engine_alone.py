import shutil
import subprocess

import pytest
import torch

from tools.processes import ROOT


@pytest.fixture(scope="module")
def engine_test():
    build = ROOT / "build/alone"
    options = [f"-DTORCH_ROOT={torch.__path__[0]}", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache", "-GNinja"]
    subprocess.run(["cmake", "-S", ROOT / "src/engine/torch", "-B", build, *options], check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    return build / "potluck-engine-test"


def test_the_engine_builds_alone_against_a_pytorch_install(engine_test):
    subprocess.run([engine_test, "cpu"], check=True)


@pytest.mark.xdist_group("packages")  # which build in the same folder
@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs an NVIDIA GPU")
def test_the_engine_passes_its_test_on_a_gpu():
    subprocess.run([ROOT / "pixiw", "run", "test-cuda"], check=True)
