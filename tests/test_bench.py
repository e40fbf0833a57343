import json
import subprocess
import sys

from bench.figures import Figure
from tools.processes import ROOT


def test_the_tiny_form_of_every_row_runs_and_saves_its_figures(tmp_path):
    subprocess.run([sys.executable, "-m", "bench", "reference", "--tiny", "--results", tmp_path], cwd=ROOT, check=True)
    rows = [json.loads(path.read_text()) for path in tmp_path.iterdir()]
    assert len(rows) == 3
    assert all(figure["value"] > 0 for row in rows for figure in row)


def test_a_figure_past_its_target_is_called_short():
    assert Figure("loss", 1.71, at_most=1.7).line(judged=True).endswith("SHORT")
    assert Figure("ratio", 999, at_least=1000).line(judged=True).endswith("SHORT")
    assert Figure("ratio", 1000, at_least=1000).line(judged=True).endswith("met")
