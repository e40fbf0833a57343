"""Each way to install Potluck, run where the checkout cannot be seen and nothing is set."""

import hashlib
import json
import os
import re
import shlex
import shutil
import signal
import sys
import tarfile
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from string import Template
from threading import Thread

import pyarrow
import pyarrow.parquet
import pytest
from outside import run

from tools.mesh_node import MeshNode
from tools.processes import DEDICATED, ROOT, Hub, Process, fetch

pytestmark = pytest.mark.xdist_group("packages")

GO_MODULE = "github.com/libp2p/go-libp2p"


def start(place, prefix, *arguments, certificates=None):
    """Runs the installed program. `certificates` is a folder to stand for the system's."""
    mounts = [f"mount -t tmpfs none {shlex.quote(str(ROOT))}"]
    if certificates:
        mounts.append(f"mount --bind {shlex.quote(str(certificates))} /etc/ssl/certs")
    hidden = ["unshare", "--map-root-user", "--mount", "sh", "-c", " && ".join([*mounts, 'exec "$@"']), "sh"]
    clean = ["/usr/bin/env", "-i", f"HOME={place.folder / 'home'}", f"PATH={prefix / 'bin'}"]
    place.processes.append(Process([*hidden, *clean, "potluck", *map(str, arguments)], place.folder, {}))
    return place.processes[-1]


def check_demo(place, prefix):
    output = start(place, prefix, "demo", "--rounds", 1).finish(300)
    assert "held-out loss" in output
    assert (place.folder / "potluck-demo/model.safetensors").stat().st_size > 100_000


def check_parquet(place, prefix):
    pyarrow.parquet.write_table(pyarrow.table({"text": place.text.split("\n\n")}), place.folder / "text.parquet")
    start(place, prefix, "init", "mine", "--data", "text.parquet", "--column", "text").finish()
    assert (place.folder / "mine/campaign.toml").exists()


def check_peer_links(prefix):
    (program,) = prefix.rglob("libexec/potluck/potluck-mesh")
    with MeshNode(program=program) as ada, MeshNode(program=program) as bob:
        assert ada.call(bob.peer(), b"hello") == (b"hello", False)


@pytest.fixture
def prefix(tmp_path):
    yield tmp_path / "Ada's programs"
    shutil.rmtree(tmp_path / "Ada's programs", ignore_errors=True)


@pytest.fixture
def install(dist, prefix):
    return partial(run, "sh", dist / "install.sh", "--prefix", prefix)


def hub_archive(dist):
    (path,) = dist.glob("*-hub.tar.gz")
    return path


def test_the_conda_packages_install_and_run_the_demo(place, dist):
    assert all(path.stat().st_mode & 0o004 for path in dist.rglob("*")), "a web server could not serve it"
    home = place.folder / "pixi"
    channels = ["--channel", (dist / "channel").as_uri(), "--channel", "conda-forge"]
    packages = ["potluck", "--with", "potluck-engine-cpu", "--with", "potluck-parquet"]
    run(ROOT / "pixiw", "global", "install", *channels, *packages, PIXI_HOME=str(home))
    check_demo(place, home)
    check_parquet(place, home)
    check_peer_links(home)
    shutil.rmtree(home)


def test_the_archive_installs_and_runs_the_demo_even_once_it_is_moved(place, install, prefix):
    install("--prefix", place.folder / "first")
    (place.folder / "first").rename(prefix)
    check_demo(place, prefix)
    check_parquet(place, prefix)
    check_peer_links(prefix)
    installed = prefix / "lib/potluck/current"
    assert (
        run("grep", "--recursive", "--files-with-matches", "--fixed-strings", f"{ROOT}/.pixi", installed, code=1) == ""
    )
    licences = installed / "share/potluck/licences"
    for name in "libtorch", "mkl", "openssl", "libstdcxx", "libparquet", "cli11", "preact", "go", GO_MODULE:
        assert len(list((licences / name).iterdir())) > 1, name
    # MKL opens the kernels for a processor as it runs, and this machine has tried only its own.
    for kind in "def", "mc3", "avx2", "avx512":
        assert len(list(installed.glob(f"lib/libmkl_*{kind}.so.*"))) == 2


def test_a_git_url_installs_and_runs_the_demo(place, prefix):
    repository, scratch = place.folder / "potluck.git", place.folder / "scratch"
    run("git", "init", "--bare", repository)
    git = partial(run, "git", "-C", ROOT, f"--git-dir={repository}", f"--work-tree={ROOT}")
    git("add", "--all")
    git("add", "--force", "pixi.lock")  # so that the clone has the same headers, and ccache serves it
    git("-c", "user.name=Ada", "-c", "user.email=ada@example.org", "commit", "--message", "Potluck")
    scratch.mkdir()
    script = shutil.copy(ROOT / "install.sh", place.folder)
    install = partial(run, "sh", script, "--prefix", prefix, TMPDIR=str(scratch))
    assert "could not clone" in install("--git", (place.folder / "nothing").as_uri(), code=1)
    assert "Name its repository with --git" in install(code=2)
    install("--git", repository.as_uri())
    assert not list(scratch.glob("potluck.*"))
    check_demo(place, prefix)


def test_the_hub_archive_is_small_and_serves_a_campaign_without_libtorch(place, dist, install, prefix):
    assert hub_archive(dist).stat().st_size < 50e6
    with tarfile.open(hub_archive(dist)) as archive:
        assert not [name for name in archive.getnames() if re.search("torch|mkl|engine", name)]
    install("--hub")
    check_peer_links(prefix)
    hub = Hub(start(place, prefix, "hub", place.campaign(), "--listen", "127.0.0.1:0"))
    place.join(hub.link).finish()
    assert (hub.status()["state"], hub.status()["round"]) == ("finished", 6)


def test_an_archive_trusts_the_systems_certificates_or_else_its_own(place, install, prefix):
    install("--hub")
    system = place.folder / "certs"
    system.mkdir()
    certificate, key = place.folder / "certificate.pem", place.folder / "key.pem"
    subject = ["-subj", "/CN=hub", "-addext", "subjectAltName=IP:127.0.0.1"]
    run(shutil.which("openssl"), "req", "-x509", "-nodes", *subject, "-keyout", key, "-out", certificate)
    hub = start(
        place, prefix, "hub", place.campaign(), "--listen", "127.0.0.1:0", "--tls-cert", certificate, "--tls-key", key
    )
    status = partial(start, place, prefix, "status", hub.await_output(r"^https://.*/c/\w+$")[0], certificates=system)
    untrusting = status()
    assert untrusting.wait() == 1
    assert "peer certificate" in untrusting.output
    shutil.copy(certificate, system / "ca-certificates.crt")
    status().finish()
    (system / "ca-certificates.crt").replace(prefix / "lib/potluck/current/libexec/potluck/cacert.pem")
    status().finish()


def test_a_failed_install_says_why_and_leaves_the_old_one_working(place, dist, install, prefix):
    install("--hub")
    before = sorted(prefix.rglob("*"))
    archive, mirror = hub_archive(dist), place.folder / "mirror"
    mirror.mkdir()
    assert "Name its folder or address with --from" in install("--hub", "--from", mirror, code=1)
    half = archive.read_bytes()[:10_000_000]
    (mirror / archive.name).write_bytes(half)
    assert "does not match its checksum" in install("--hub", "--from", mirror, code=1)
    script = (dist / "install.sh").read_text()
    sums = (hashlib.sha256(each).hexdigest() for each in (archive.read_bytes(), half))
    (mirror / "install.sh").write_text(script.replace(*sums))
    assert "could not unpack" in run("sh", mirror / "install.sh", "--hub", "--prefix", prefix, code=1)
    assert "no cuda13 archive" in install("--engine", "cuda13", code=2)
    assert "must be cpu, cuda12 or cuda13" in install("--engine", "gpu", code=2)
    assert "--from needs a value" in install("--from", "", code=2)
    busy = ["flock", prefix / "lib/potluck", "sh", dist / "install.sh", "--hub", "--prefix", prefix]
    assert "another install is at work" in run(*busy, code=1)
    assert sorted(prefix.rglob("*")) == before
    assert start(place, prefix, "--version").finish() == place.run("--version")


def test_an_update_spares_the_running_one_and_uninstalling_leaves_only_others_files(place, dist, install, prefix):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=dist)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            address = f"http://127.0.0.1:{server.server_port}"
            assert "could not download" in install("--hub", "--from", f"{address}/none", code=1, no_proxy="*")
            install("--hub", "--from", address, no_proxy="*")
        finally:
            server.shutdown()
    hub = start(place, prefix, "hub", "--listen", "127.0.0.1:0", "--starters", "operator")
    hub.await_output("the site is at")
    assert "Restart it" in install("--hub")
    assert os.path.exists(os.readlink(f"/proc/{hub.child.pid}/exe"))
    assert "Stop it first" in install("--uninstall", code=1)
    hub.stop()
    install("--hub")
    assert os.listdir(prefix / "lib/potluck") == ["current"]
    assert "complete -o default" in (prefix / "share/bash-completion/completions/potluck").read_text()
    install("--uninstall")
    assert all(path.is_dir() for path in prefix.rglob("*"))
    (prefix / "bin/potluck").write_text("somebody else's")
    assert "is not from this script" in install("--hub", code=1)
    assert (prefix / "bin/potluck").read_text() == "somebody else's"


def test_systemd_accepts_the_hubs_unit_and_its_command_serves(place, install):
    prefix = place.folder / "local"
    install("--hub", "--prefix", prefix)
    text = (prefix / "lib/potluck/current/share/potluck/potluck-hub.service").read_text()
    unit = place.folder / "potluck-hub.service"
    unit.write_text(text.replace("/usr/local", str(prefix)).replace("/var/lib", str(place.folder)))
    assert "potluck-hub" not in run("systemd-analyze", "verify", unit)
    command = re.search("^ExecStart=(.*)", unit.read_text(), re.MULTILINE)[1]
    settings = dict(each.split("=") for each in re.search("^Environment=(.*)", text, re.MULTILINE)[1].split())
    command = Template(command).substitute(settings, POTLUCK_FLAGS="--listen 127.0.0.1:0")
    hub = start(place, prefix, *command.split()[1:])
    hub.await_output("the site is at")
    assert hub.stop(signal.SIGTERM) == 0


def test_the_containers_commands_train_a_campaign(place, install, prefix):
    def entry(name):
        line = re.search("^ENTRYPOINT (.*)", (ROOT / f"package/Containerfile.{name}").read_text(), re.MULTILINE)
        return json.loads(line[1])[1:]

    install("--engine", "hub")
    hub = Hub(start(place, prefix, *entry("hub"), place.campaign(), "--listen", "127.0.0.1:0"))
    place.start(*entry("volunteer"), hub.link, home="one").finish()
    assert hub.status()["state"] == "finished"


def test_the_sites_notebook_installs_the_wheel_and_volunteers_from_an_empty_home(place, dist):
    assert len([*dist.glob("potluck-*-cp311-cp311-manylinux*.whl"), *dist.glob("*-cp312-abi3-manylinux*.whl")]) == 2
    for wheel in dist.glob("*.whl"):
        with zipfile.ZipFile(wheel) as files:
            assert files.getinfo("potluck/libexec/potluck/potluck-mesh").external_attr >> 16 & 0o100
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=dist)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        hub = place.hub(place.campaign(), "--wheels-url", f"http://127.0.0.1:{server.server_port}/")
        notebook = fetch(f"http://127.0.0.1:{hub.port}/api/v1/campaigns/{hub.id}/notebook.ipynb")
        (place.folder / "join.ipynb").write_bytes(notebook)
        (place.folder / "home").mkdir()
        # The checkout's build and its libraries are out of sight, and there is no compiler.
        mounts = [f"mount -t tmpfs none {shlex.quote(str(ROOT / each))}" for each in ("build", ".pixi/envs/default")]
        hidden = ["unshare", "--map-root-user", "--mount", "sh", "-c", " && ".join([*mounts, 'exec "$@"']), "sh"]
        clean = ["/usr/bin/env", "-i", f"HOME={place.folder / 'home'}", "PATH=/nowhere", "USER=guest"]
        clean += [f"{name}={value}" for name, value in DEDICATED.items()]
        execute = "import nbclient, nbformat; nbclient.execute(nbformat.read('join.ipynb', 4), timeout=300)"
        place.processes.append(Process([*hidden, *clean, sys.executable, "-c", execute], place.folder, {}))
        place.processes[-1].finish(360)
        server.shutdown()
    assert place.provenance("potluck-model")["weights_hash"] == hub.status()["weights_hash"]
    assert hub.status()["contributors"][0]["units"] == 24
