import json
import subprocess
import sys

import pytest

from tools.processes import DATA, ROOT

# One for each method. `rivals` takes minutes to install and start; tests/test_side_by_side.py has Potluck's side of it.
ROWS = ["local-subset-both", "medium", "fine-tuning", "dgc-mnist", "unequal-sync", "swinging-local", "home", "table"]


@pytest.mark.skipif(not DATA.is_dir(), reason="the public data is not beside the checkout")
def test_the_tiny_form_of_each_kind_of_row_runs_and_saves_its_figures(tmp_path):
    command = [sys.executable, "-m", "bench", "links", *ROWS, "--tiny", "--results", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    rows = [json.loads(path.read_text()) for path in tmp_path.glob("*.json")]
    assert len(rows) == len(ROWS)
    assert all(any(figure["at_least"] or figure["at_most"] for figure in row) for row in rows)
    assert all(json.loads(path.read_text()) for path in (tmp_path / "runs").iterdir())
    [saved] = (json.loads(path.read_text()) for path in tmp_path.glob("runs/local-subset-both-*"))
    assert f"| `local-subset-both` | 1 | {saved['loss']:.3f} |" in (tmp_path / "codecs-tiny.md").read_text()
    assert ">local-subset-both<" in (tmp_path / "codecs-tiny.svg").read_text()
