import json
import subprocess
import sys

from tools.processes import ROOT


def test_the_tiny_form_runs_and_loses_nothing(tmp_path):
    subprocess.run([sys.executable, "-m", "bench", "soak", "--tiny", "--results", tmp_path], cwd=ROOT, check=True)
    (saved,) = tmp_path.glob("soak-*-tiny.json")
    figures = {each["name"]: each["value"] for each in json.loads(saved.read_text())}
    for pace in "fixed", "elastic":
        assert figures[f"{pace}: verify passes"]
        assert figures[f"{pace}: acknowledged contributions"] > 0
        assert figures[f"{pace}: of those, not in the ledger"] == 0
