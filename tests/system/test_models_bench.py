import json
import subprocess
import sys

import pytest

from tools.processes import DATA, ROOT


@pytest.mark.skipif(not DATA.is_dir(), reason="the public data is not beside the checkout")
def test_the_tiny_form_of_every_row_runs_and_saves_its_figures(tmp_path):
    subprocess.run([sys.executable, "-m", "bench", "models", "--tiny", "--results", tmp_path], cwd=ROOT, check=True)
    rows = {path.name: json.loads(path.read_text()) for path in tmp_path.iterdir()}
    assert len(rows) == 7
    assert all(any(figure["at_least"] or figure["at_most"] for figure in row) for row in rows.values())
