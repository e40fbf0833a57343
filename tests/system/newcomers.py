"""People with empty homes, each on a host of their own, who type what a page of the manual shows."""

import os
import pty
import re
import shlex

from tools.processes import DEDICATED, ROOT, Process

LINK = r"^https?://\S+/c/\w+$"
TOKEN = r"invite1-\w+"


class Page:
    """Remembers which of its commands and files have been used."""

    def __init__(self, path):
        self.parts = []
        for language, text in re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / path).read_text(), re.MULTILINE | re.DOTALL):
            lines = (re.sub(r"(^| +)# .*", "", line) for line in text.splitlines())
            self.parts += filter(None, lines) if language == "sh" else [text]
        self.unused = list(self.parts)

    def __getitem__(self, pattern):
        (part,) = {part for part in self.parts if re.search(pattern, part)}
        self.unused = [each for each in self.unused if each != part]
        return part


class Person:
    """`words` stand for a page's capitals. `names` are all that resolves here, so that nothing asks a real server."""

    def __init__(self, place, name, host, path, names="", **environment):
        self.place, self.host, self.home = place, host, place.folder / name
        self.home.mkdir()
        self.words = {"NAME": name}
        self.environment = {"HOME": self.home, "PATH": f"{path}:/usr/bin:/bin", "USER": name} | DEDICATED | environment
        self.system = place.folder / f"{name}-etc"
        self.system.mkdir()
        (self.system / "hosts").write_text(f"127.0.0.1 localhost\n{names}\n")
        (self.system / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")

    def save(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def start(self, line, typed=""):
        """`typed` waits in its terminal."""
        line = re.sub(r"\b[A-Z]+\b", lambda word: shlex.quote(str(self.words.get(word[0], word[0]))), line)
        mounts = 'for file in hosts nsswitch.conf; do mount --bind "$0/$file" "/etc/$file" || exit; done; exec "$@"'
        command = ["unshare", "--mount", "sh", "-c", mounts, str(self.system), "env", "-i"]
        command += [f"{name}={value}" for name, value in self.environment.items()]
        keyboard, terminal = pty.openpty()
        self.place.closing.callback(os.close, keyboard)
        self.place.closing.callback(os.close, terminal)
        os.write(keyboard, typed.encode())
        with self.host.inside():
            process = Process([*command, "bash", "-c", f"exec {line} <{os.ttyname(terminal)}"], self.home, {})
        self.place.processes.append(process)
        return process

    def run(self, line, typed=""):
        return self.start(line, typed).finish(600)

    def export(self, line):
        name = re.match(r"export (\w+)=", line)[1]
        self.environment[name] = self.run(f"bash -c {shlex.quote(f'{line}; printenv {name}')}").strip()
