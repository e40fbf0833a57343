"""Runs a command as from a user's shell, outside pixi's environment."""

import os
import re
import signal
import subprocess
from pathlib import Path

from tools.processes import ROOT

# What reaches the package cache and ccache, without the compiler's flags and the rest that pixi has set.
KEPT = r"(?i)HOME|LANG|LC_.*|XDG_.*|.*_PROXY|.*(CERT|CA_BUNDLE).*|NPM_CONFIG_.*|(CCACHE|PIXI_CACHE|RATTLER_CACHE)_DIR"
# ccache hashes the locale, which Python may have changed in os.environ.
GIVEN = (each.partition("=") for each in os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0"))
OUTSIDE = {name: value for name, _, value in GIVEN if re.fullmatch(KEPT, name)} | {
    "PATH": ":".join(each for each in os.get_exec_path() if not each.startswith(str(ROOT)))
}


def run(*command, code=0, seconds=3600, **settings):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=OUTSIDE | settings, text=True, start_new_session=True, **streams) as child:
        try:
            output = child.communicate(timeout=seconds)[0]
        except BaseException:
            os.killpg(child.pid, signal.SIGTERM)  # so that ninja can stop its compilers
            raise
    assert child.returncode == code, output
    return output
