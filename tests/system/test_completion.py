"""Pressing Tab in real shells."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest

from tools.processes import BUILD, POTLUCK, ROOT, wait_for

pytestmark = pytest.mark.xdist_group("completion")

CASES = {
    "jo": "join",
    "--vers": "--version",
    "join LINK --thr": "join LINK --threads",
    "export LINK --format g": "export LINK --format gguf",
    "export LINK --format=g": "export LINK --format=gguf",
    "key --owner --dir 'my hub' rot": "key --owner --dir 'my hub' rotate-owner",
    "operate http://127.0.0.1:8470/c/ab sus": "operate http://127.0.0.1:8470/c/ab suspend",
    "check camp": "check campaign.toml",
    "demo --data one.txt camp": "demo --data one.txt campaign.toml",
    "train x --out=camp": "train x --out=campaign.toml",
    "prep": "prep",  # only Potluck itself runs `prepare`
}


@pytest.fixture(scope="module")
def shells():
    command = [ROOT / "pixiw", "run", "-e", "shells", "which", "fish"]
    found = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=600)
    return Path(found.stdout.splitlines()[-1]).parent


@pytest.fixture
def setting(tmp_path, shells):
    (tmp_path / "campaign.toml").touch()
    path = f"{BUILD}:{shells}:/usr/bin:/bin"
    return {"cwd": tmp_path, "env": {"PATH": path, "HOME": str(tmp_path), "TERM": "dumb"}}


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        ("bash --norc", "source <(potluck completion bash)"),
        ("zsh -f", "bindkey -e; autoload compinit; compinit -u -D; source <(potluck completion zsh)"),
        ("zsh -f", "bindkey -e; fpath+=(~/functions); autoload compinit; compinit -u -D"),
    ],
)
def test_tab_completes_commands_flags_choices_and_files(tmp_path, setting, shell, setup):
    (tmp_path / "functions").mkdir()
    (tmp_path / "functions/_potluck").write_bytes(subprocess.check_output([POTLUCK, "completion", "zsh"]))
    terminal, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    child = subprocess.Popen(["setsid", "--ctty", *shell.split()], **streams, **setting)
    seen = bytearray()

    def next_prompt():
        if select.select([terminal], [], [], 0)[0]:
            seen.extend(os.read(terminal, 4096))
        # A line that is being edited may be drawn again, prompt and all.
        return re.search(rb"(?s)(.*\n.*)ready>", seen)

    def enter(keys):
        seen.clear()
        os.write(terminal, f"{keys}\n".encode())
        return wait_for(next_prompt, f"a prompt after {keys!r}", 30)[1].decode()

    try:
        enter(f"{setup}; PS1=ready'>'")
        for typed, completed in CASES.items():
            # Ctrl-A goes back to the line's start, to have the line printed in place of run.
            shown = enter(f"potluck {typed}\t\x01echo $((6 * 7)) ")
            assert f"42 potluck {completed}\r\n".replace("'", "") in shown
    finally:
        child.kill()
        child.wait()
        os.close(terminal)
        os.close(theirs)


def test_fish_offers_the_same(setting):
    def offers(typed):
        script = 'potluck completion fish | source; complete --do-complete "potluck $argv[1]"'
        return subprocess.check_output(["fish", "--no-config", "-c", script, "--", typed], text=True, **setting)

    for typed, completed in CASES.items():
        words = [line.split("\t")[0] for line in offers(typed).splitlines()]
        assert words == ([] if typed == completed else completed.split()[-1:]), typed
    assert offers("status LINK --j") == "--json\tPrint one JSON object\n"
