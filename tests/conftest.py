import contextlib
import os
import shutil

import outside
import pytest

from tools.processes import BUILD, ROOT, Hub, Workspace

# PyTorch's optimizers look up the user's name, which a container's user may lack.
os.environ.setdefault("USER", f"user-{os.getuid()}")

SMALL = {
    "model": {"layers": 2, "heads": 2, "width": 32, "context": 16},
    "data": {"train": ["text.txt"], "holdout": 0.05},
    "training": {"pace": "fixed", "units_per_round": 4, "batch": 4, "local_steps": 4},
    "goal": {"rounds": 6},
    "policy": {"lease_seconds": 2},
}


class Place(Workspace):
    def __init__(self, folder):
        super().__init__(folder)
        self.closing = contextlib.ExitStack()
        self.text = (BUILD / "demo.txt").read_text(encoding="utf-8")[:60_000]
        (folder / "text.txt").write_text(self.text, encoding="utf-8")

    def campaign(self, **changes):
        """Writes a small campaign, with these keys changed in each table."""
        return self.write_campaign(SMALL | {table: SMALL.get(table, {}) | keys for table, keys in changes.items()})

    def empty_hub(self, *options, port=0):
        """Yields its process and its port."""
        process = self.start("hub", "--dir", "hub", "--listen", f"127.0.0.1:{port}", *options, home="operator")
        return process, int(process.await_output(r"the site is at http://127\.0\.0\.1:(\d+)/")[1])

    def publish(self, port, home="owner", **changes):
        process = self.start("publish", self.campaign(**changes), "--to", f"127.0.0.1:{port}", home=home)
        process.finish()
        return Hub(process)

    def zeros(self):
        """A contribution to the small campaign that changes nothing."""
        return [0.0] * (32 * (len(set(self.text)) + 16 + 1) + 2 * (12 * 32 * 32 + 2 * 32))

    def key_of(self, home, **environment):
        return self.start("key", "show", home=home, **environment).finish().strip()

    def trained_hash(self):
        self.run("train", "campaign.toml", "--out", "alone", "--threads", 1)
        return self.provenance("alone")["weights_hash"]

    def refusal(self, code, *arguments):
        """What a command says as it fails with this exit code."""
        process = self.start(*arguments)
        assert process.wait() == code, process.output
        return process.output


@pytest.fixture
def place(tmp_path):
    with Place(tmp_path) as place, place.closing:
        yield place
        # pytest shows this only for a test that failed.
        for process in place.processes:
            print(process.child.args, process.output[-3000:], sep="\n")


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    """The packages. Tests that take them are in the group `packages`, so that one worker makes them."""
    folder = tmp_path_factory.mktemp("dist") / "made here"
    outside.run(ROOT / "pixiw", "run", "package", "--level", "1", "--out", folder)
    yield folder
    shutil.rmtree(folder)


def pytest_xdist_auto_num_workers():
    """Most tests wait for half of their time."""
    return min(2 * len(os.sched_getaffinity(0)), 16)
