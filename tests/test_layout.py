import re
import subprocess
from collections import Counter
from pathlib import Path

from tools.processes import POTLUCK, ROOT

SOURCE = ROOT / "src"
LAYERS = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)


def folders_reached(path, seen):
    for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
        if name not in seen:
            seen.add(name)
            folders_reached(SOURCE / name, seen)
    return {name.partition("/")[0] for name in seen}


def test_each_folder_includes_only_folders_above_it_and_logic_does_no_io():
    assert sorted(LAYERS) == sorted(path.name for path in SOURCE.iterdir())
    for i, folder in enumerate(LAYERS):
        allowed = set(LAYERS[: i + 1]) - ({"net", "store"} if folder in ("hub", "volunteer") else set())
        for path in [*(SOURCE / folder).rglob("*.h"), *(SOURCE / folder).rglob("*.cpp")]:
            assert folders_reached(path, set()) <= allowed, path


def test_no_two_headers_define_one_name():
    """The linker would take either one's members for both, without a word."""
    names = Counter(
        (re.search(r"^namespace (\S+)", text, re.MULTILINE)[1], name)
        for text in map(Path.read_text, SOURCE.rglob("*.h"))
        for name in re.findall(r"^(?:class|struct|enum class|using) (\w+) (?:final )?[:{=]", text, re.MULTILINE)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_potluck_does_not_link_libtorch():
    libraries = subprocess.run(["ldd", POTLUCK], capture_output=True, text=True, check=True).stdout
    assert "libsodium" in libraries
    assert "libtorch" not in libraries


def test_formatting_is_compiled_once():
    callers = [path for path in SOURCE.rglob("*") if path.is_file() and "std::format(" in path.read_text()]
    assert callers == [SOURCE / "reader/parquet/main.cpp"], "use format_text, of base/format.h"


def follows_an_element(code, at):
    """Whether this place is in braces that initialise something, after their first element."""
    depth, after_comma = 0, False
    for i in range(at - 1, 0, -1):
        if code[i] in ")]}":
            depth += 1
        elif depth:
            depth -= code[i] in "([{"
        elif code[i] == ";":
            break
        elif code[i] == "{" and re.search(r"(\)|>|:|\]|else|const|mutable|override) $", code[i - 10 : i]):
            break  # a block
        elif code[i] == "{" and after_comma:
            return True
        elif code[i] in "([,":
            after_comma = code[i] == ","
    return False


def test_no_try_leaves_a_half_made_object():
    """GCC does not destroy the elements before it, which leaks whatever they hold."""
    assert follows_an_element("auto made = Pair{name, f(1, TRY(g()))};", 28)
    found = []
    for path in [*SOURCE.rglob("*.h"), *SOURCE.rglob("*.cpp")]:
        code = re.sub(r"""//.*|"(\\.|[^"\\\n])*"|'\\?.'""", "", path.read_text())
        places = (each.start() for each in re.finditer(r"\bTRY\(", code))
        found += [f"{path}:{code.count(chr(10), 0, at) + 1}" for at in places if follows_an_element(code, at)]
    assert not found, " ".join(found)
