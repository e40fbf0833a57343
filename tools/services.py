"""Real nginx and SeaweedFS on loopback, as processes of a workspace."""

import contextlib
import json
import random
import shutil
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from tools.processes import ROOT, Process, Workspace, fetch, wait_for

BUCKET_KEYS = {"AWS_ACCESS_KEY_ID": "potluck-test", "AWS_SECRET_ACCESS_KEY": "only/for+tests"}


def free_ports(count: int) -> list[int]:
    """Below those that the kernel hands out, so that no other test takes one before it is used."""
    ports: list[int] = []
    for port in random.SystemRandom().sample(range(10_000, 32_768), 1000):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(port)
        if len(ports) == count:
            return ports
    raise OSError("too few ports are free")


def start_nginx(workspace: Workspace, http: str) -> Process:
    scratch = " ".join(f"{name}_temp_path {name};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (workspace.folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
        http {{ access_log off; {scratch} {http} }}""")
    command = [shutil.which("nginx") or "/usr/sbin/nginx", "-p", f"{workspace.folder}/", "-c", "nginx.conf"]
    workspace.processes.append(Process([*command, "-e", "stderr"], workspace.folder, {}))
    wait_for((workspace.folder / "nginx.pid").exists, "nginx")
    return workspace.processes[-1]


def start_mirror(workspace: Workspace, port: int, hub_port: int) -> Process:
    """As docs/crowds.md has it. Each request is a line of mirror.log: how the cache fared, the status and the path."""
    return start_nginx(
        workspace,
        f"""
        proxy_cache_path cache keys_zone=blobs:10m max_size=50g inactive=1d;
        log_format cached '$upstream_cache_status $status $uri';
        server {{
            listen 127.0.0.1:{port};
            access_log mirror.log cached;
            location ~ /v1/blobs/ {{
                proxy_pass http://127.0.0.1:{hub_port};
                proxy_cache blobs;
                proxy_cache_lock on;
                proxy_cache_lock_timeout 5m;
                proxy_cache_lock_age 5m;
            }}
        }}""",
    )


class Seaweed:
    """With one bucket, which only BUCKET_KEYS may use."""

    def __init__(self, workspace: Workspace) -> None:
        which = [str(ROOT / "pixiw"), "run", "-e", "seaweedfs", "which", "weed"]
        weed = subprocess.run(which, stdout=subprocess.PIPE, text=True, check=True, timeout=900).stdout.splitlines()[-1]
        folder = workspace.folder / "seaweed"
        folder.mkdir()
        keys = dict(zip(("accessKey", "secretKey"), BUCKET_KEYS.values(), strict=True))
        identity = {"name": "hub", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        command = [weed, "server", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false", "-master.peers=none"]
        command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=30"]
        command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-volume.minFreeSpace=0"]
        self.process = Process([*command, *(f"-{name}={port}" for name, port in ports.items())], folder, {})
        workspace.processes.append(self.process)
        self.filer = f"http://127.0.0.1:{ports['filer.port']}"
        self.url = f"http://127.0.0.1:{ports['s3.port']}/potluck"
        wait_for(self._answers, "SeaweedFS", 120)
        shell = [weed, "shell", f"-master=127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"]
        subprocess.run(shell, input=b"s3.bucket.create -name potluck\n", cwd=folder, check=True, timeout=60)

    def _answers(self) -> bool:
        try:
            fetch(self.url)
        except OSError as error:
            return isinstance(error, urllib.error.HTTPError)
        return True

    def names_in(self, folder: str) -> set[str]:
        """By the filer's own listing, which shares nothing with how Potluck lists a bucket."""
        url = f"{self.filer}/buckets/potluck/{folder}/?limit=100000"
        try:
            page = fetch(urllib.request.Request(url, headers={"Accept": "application/json"}))
        except urllib.error.HTTPError:
            return set()
        return {Path(entry["FullPath"]).name for entry in json.loads(page)["Entries"] or []}
