"""Each GoogleTest case as a process of its own, so that they share the cores with the other tests."""

import os
import re
import subprocess

import pytest

from tools.processes import BUILD, ROOT

PROGRAM = BUILD / os.environ.get("POTLUCK_TESTS", "potluck-tests")
ENVIRONMENT = {"TSAN_OPTIONS": f"suppressions='{ROOT}/tests/cpp/not_races.txt'"} | os.environ


def cases():
    listing = subprocess.run([PROGRAM, "--gtest_list_tests"], stdout=subprocess.PIPE, text=True, check=True).stdout
    names = []
    for suite, lines in re.findall(r"^(\S+\.).*\n((?:  .*\n)+)", listing, re.MULTILINE):
        names += [suite + line.split()[0] for line in lines.splitlines()]
    assert names, listing
    return names


@pytest.mark.parametrize("name", cases())
def test_case(name):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
    done = subprocess.run([PROGRAM, f"--gtest_filter={name}"], env=ENVIRONMENT, timeout=1800, **streams)
    if done.returncode == 0 and "[  SKIPPED ] 1 test" in done.stdout:
        pytest.skip(done.stdout.partition("Skipped")[2].strip().splitlines()[0])
    if done.returncode != 0 or "[  PASSED  ] 1 test" not in done.stdout:
        pytest.fail(done.stdout, pytrace=False)
