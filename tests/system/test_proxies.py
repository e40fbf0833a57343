"""Campaigns through mitmproxy, as a SOCKS5 server and as an HTTP proxy, under names that only it knows.

Every process that could look a name up has a hosts file of its own and no DNS, so no fault can send traffic elsewhere.
"""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import Place
from test_hugging_face import Site, published, start_from  # noqa: F401

from tools.processes import POTLUCK, ROOT, Hub, Process

pytestmark = pytest.mark.xdist_group("proxies")

ONION = "potluck" * 8 + ".onion"
FAR_SIDE = "127.83.141.219"  # the volunteer's address, as the hub sees it
PASSWORD = "s3cr@t/word"
LOGIN = "ada:s3cr%40t%2Fword@"


def confined(folder, command, names=()):
    """The command, in a mount namespace where only `names` resolve. They lead to loopback."""
    own = folder / ("far" if names else "near")
    if not own.exists():
        own.mkdir()
        (own / "hosts").write_text(" ".join(["127.0.0.1", "localhost", *names]) + "\n")
        (own / "nsswitch.conf").write_text("passwd: files\nhosts: files\n")
    script = 'for file in hosts nsswitch.conf; do mount --bind "$0/$file" "/etc/$file" || exit; done; exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, *map(str, [own, *command])]


@pytest.fixture(scope="module")
def programs():
    """mitmproxy needs a newer Python than the tests have, so it gets an environment to itself."""
    command = [ROOT / "pixiw", "exec", "--spec", "mitmproxy=12.2", "--spec", "strace=7", "which", "mitmdump"]
    found = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True, timeout=900)
    return Path(found.stdout.splitlines()[-1]).parent


@pytest.fixture(scope="module")
def proxies(programs, tmp_path_factory):
    """The ports of each kind: open to all, and locked with a password."""
    with Place(tmp_path_factory.mktemp("proxies")) as place:
        for lock in [], ["--proxyauth", f"ada:{PASSWORD}"]:
            command = [programs / "mitmdump", "--mode", "socks5@127.0.0.1:0", "--mode", "regular@127.0.0.2:0", *lock]
            command += ["--set", f"confdir=keys{len(lock)}", "--set", f"connect_addr={FAR_SIDE}", "--flow-detail", 0]
            command = confined(place.folder, command, [ONION, "hub.test", "models.test"])
            place.processes.append(Process(command, place.folder, {"PYTHONUNBUFFERED": "1"}))
        yield {
            (kind, locked): process.await_output(rf"{words}.* listening at (\S+:\d+)")[1]
            for locked, process in enumerate(place.processes)
            for kind, words in [("socks5", "SOCKS v5"), ("http", r"HTTP\(S\)")]
        }


class Traced:
    """A command under strace, with its children."""

    def __init__(self, place, programs, arguments, environment):
        self.log = place.folder / f"trace{len(place.processes)}"
        command = [programs / "strace", "-f", "--seccomp-bpf", "--kill-on-exit", "-s", 0, "-o", self.log]
        command += ["-e", "trace=connect,sendto,sendmsg,sendmmsg,open,openat", POTLUCK, *arguments]
        settings = {"POTLUCK_HOME": str(place.folder / "homes" / self.log.name), **environment}
        self.process = Process(confined(place.folder, command), place.folder, settings)
        place.processes.append(self.process)

    def contacts(self):
        """Each address that it connected or sent to, and "lookup" if it read the resolver's files."""
        text = self.log.read_text()
        found = {f"{host}:{port}" for port, host in re.findall(r'sin6?_port=htons\((\d+)\), [^"]*"([^"]*)"', text)}
        return found | ({"lookup"} if re.search(r'"/etc/(hosts|resolv\.conf)"', text) else set())

    def refusal(self, code):
        assert self.process.wait() == code, self.process.output
        return self.process.output


@pytest.fixture
def trace(place, programs, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("HF_")]:
        monkeypatch.delenv(name)
    return lambda *arguments, **environment: Traced(place, programs, arguments, environment)


def named(hub, host):
    return hub.link.replace("127.0.0.1", host)


def assert_hub_saw_but_did_not_keep_the_address(place, hub):
    packed = socket.inet_aton(FAR_SIDE)
    ends = [f"0100007F:{hub.port:04X}", packed[::-1].hex().upper()]
    assert any(all(end in line for end in ends) for line in Path("/proc/net/tcp").read_text().splitlines())
    assert FAR_SIDE not in str(hub.status())
    assert hub.process.stop(signal.SIGTERM) == 0
    assert FAR_SIDE not in hub.process.output
    files = [file for folder in ("hub", "homes/owner") for file in (place.folder / folder).rglob("*") if file.is_file()]
    assert any(b"ada" in file.read_bytes() for file in files)
    for file in files:
        # Weights could hold any four bytes by chance.
        forms = [FAR_SIDE.encode()] if "blobs" in file.parts else [FAR_SIDE.encode(), packed, packed[::-1]]
        assert not any(form in file.read_bytes() for form in forms), file


@pytest.mark.parametrize(("kind", "host", "locked"), [("socks5", ONION, False), ("http", "hub.test", True)])
def test_whole_campaign_goes_through_the_proxy_alone(place, trace, proxies, kind, host, locked):
    hub = place.hub(place.campaign(goal={"rounds": 2}))
    link, address = named(hub, host), proxies[kind, locked]
    proxy = f"{kind}://{LOGIN if locked else ''}{address}"
    join = trace("join", link, "--yes", "--threads", 1, "--name", "ada", "--proxy", proxy, no_proxy="*")
    assert "The campaign is finished" in join.process.finish()
    assert re.search(rf"connecting through the proxy {kind}h?://{address} \(from --proxy\)", join.process.output)
    others = [
        trace("status", link, HTTP_PROXY=proxy),
        trace("verify", link, ALL_PROXY=proxy),
        trace("export", link, "--out", "model", https_proxy=proxy),
    ]
    for each in join, *others:
        assert "s3cr" not in each.process.finish()
        assert each.contacts() == {address}
    assert place.provenance("model")["weights_hash"] == hub.status()["weights_hash"]
    assert_hub_saw_but_did_not_keep_the_address(place, hub)


def test_a_volunteer_behind_a_proxy_makes_no_peer_links(place, trace, proxies):
    hub = place.hub(place.campaign(goal={"rounds": 2}), "--peer-port", 0)
    address = proxies["socks5", False]
    join = trace("join", named(hub, "hub.test"), "--yes", "--threads", 1, ALL_PROXY=f"socks5://{address}")
    assert "none, as this machine uses a proxy" in join.process.finish()
    assert join.contacts() == {address}


def test_the_trace_shows_a_lookup_or_a_connection_that_goes_around(place, trace, proxies):
    hub = place.hub(place.campaign())
    proxy = f"socks5://{proxies['socks5', False]}"
    exempt = trace("status", named(hub, "hub.test"), ALL_PROXY=proxy, NO_PROXY="test")
    assert "without the proxy, as NO_PROXY covers hub.test" in exempt.refusal(1)
    assert exempt.contacts() == {"lookup"}
    direct = trace("status", hub.link, ALL_PROXY=proxy)
    direct.process.finish()
    assert direct.contacts() == {f"127.0.0.1:{hub.port}"}


def test_base_models_come_through_the_proxy(place, trace, proxies, published):  # noqa: F811
    address = proxies["socks5", True]
    proxy = f"socks5://{LOGIN}{address}"
    site = Site(published)
    try:
        endpoint = f"http://models.test:{site.endpoint.server_port}"
        start_from(place, "a/b", lora_rank=4)
        listen = ["--listen", "127.0.0.1:0"]
        serve = trace("hub", "campaign.toml", *listen, "--proxy", proxy, HF_ENDPOINT=endpoint)
        link = named(Hub(serve.process), "hub.test")
        join = trace("join", link, "--yes", "--threads", 1, "--proxy", proxy, HF_ENDPOINT=endpoint)
        assert "took the frozen weights" in join.process.finish()
    finally:
        site.close()
    start_from(place, link)
    check = trace("check", "campaign.toml", all_proxy=proxy)
    check.process.finish()
    assert serve.contacts() == join.contacts() == check.contacts() == {address}


def test_a_proxy_that_fails_is_named_and_not_gone_around(place, trace, proxies):
    hub = place.hub(place.campaign())
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f"127.0.0.1:{closed.getsockname()[1]}"
        for kind, login, address, link, code, words in [
            ("socks5", LOGIN, down, hub.link, 1, "is not there"),
            ("http", LOGIN, down, hub.link, 1, "is not there"),
            ("socks5", "", proxies["socks5", True], hub.link, 2, "wants a user and a password"),
            ("socks5", "ada:s3cr@", proxies["socks5", True], hub.link, 2, "refuses this user and password"),
            ("http", "ada:s3cr@", proxies["http", True], hub.link, 2, "refuses this user and password"),
            ("http", "", proxies["http", True], hub.link.replace("http", "https"), 2, "wants a user and a password"),
            ("socks5", "", proxies["socks5", False], named(hub, "unknown.test"), 1, "cannot or will not connect"),
            ("socks4", "", proxies["socks5", False], named(hub, "hub.test"), 1, ""),
            ("http", "", proxies["http", False], named(hub, "unknown.test"), 1, "answers with HTTP status 502"),
        ]:
            status = trace("status", link, "--proxy", f"{kind}://{login}{address}")
            assert f"{address} (from --proxy) {words}".strip() in status.refusal(code).splitlines()[-1]
            assert "s3cr" not in status.process.output
            assert status.contacts() == {address}


def test_nothing_is_sent_for_an_onion_link_without_a_proxy_or_with_a_mistyped_one(place, trace):
    serve = place.start("hub", place.campaign(), "--listen", "127.0.0.1:0", "--public-url", ONION)
    link = serve.await_output(rf"^http://{ONION}/c/\w+$")[0]
    for options, environment, words in [
        ([], {}, "only Tor can reach"),
        (["--proxy", ""], {}, "--proxy is empty"),
        ([], {"ALL_PROXY": f"sock5://{LOGIN}127.0.0.1:1"}, "ALL_PROXY names an unknown kind"),
    ]:
        join = trace("join", link, "--yes", *options, **environment)
        assert words in join.refusal(2)
        assert "s3cr" not in join.process.output
        assert join.contacts() == set()


# Takes one request, and then turns loopback off, so that no packet says that the connection is gone.
FORGETFUL_ROUTER = """
import fcntl, socket, struct, subprocess, sys
SIOCSIFFLAGS = 0x8914
with socket.socket() as server:
    fcntl.ioctl(server, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", 1))
    server.bind(("127.0.0.1", 8470))
    server.listen()
    status = subprocess.Popen([sys.argv[1], "status", "127.0.0.1:8470/c/" + "0" * 64])
    with server.accept()[0] as connection:
        print(connection.recv(1000), flush=True)
        fcntl.ioctl(server, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", 0))
        sys.exit(status.wait())
"""


def test_a_bare_request_on_a_forgotten_connection_is_given_up_before_the_limit_on_silence(place):
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-c", FORGETFUL_ROUTER, str(POTLUCK)]
    place.processes.append(router := Process(command, place.folder, {}))
    assert router.wait() == 1
    assert r" HTTP/1.1\r\nHost: 127.0.0.1:8470\r\n\r\n'" in router.output
    assert "the connection went dead" in router.output
