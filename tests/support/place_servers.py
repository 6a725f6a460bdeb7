"""A real sshd and a real SeaweedFS on the loopback interface, with keys made for the run."""

import getpass
import json
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from recalld.core.places import PlaceError, open_place
from tests.support.daemon import BIN, eventually
from tests.support.toolchains import ROOT, missing

INSTALLED = ROOT / ".cache/places/bin"
BUCKET = "recalld"


def free_ports(count):
    with ExitStack() as stack:
        taken = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in taken]


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.process = None

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env={"HOME": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        eventually(self._is_up, 120)

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def _is_up(self):
        assert self.process.poll() is None, self.log
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@contextmanager
def running(kind, **options):
    with tempfile.TemporaryDirectory(prefix="recalld-place-") as folder:
        server = kind(Path(folder), **options)
        try:
            server.start()
            yield server
        finally:
            server.stop()


class Sshd(Server):
    """Serves only SFTP, so it runs no shell. `sftp` are further options of its SFTP server."""

    def __init__(self, folder, sftp=""):
        super().__init__(folder)
        self.command = [_program("sshd"), "-D", "-e", "-f", folder / "sshd_config"]
        (self.port,) = free_ports(1)
        self.url = f"ssh://{getpass.getuser()}@127.0.0.1:{self.port}"
        self.home = folder / "home"
        self.home.mkdir()
        for key in ("host", "user", "stranger"):
            make = [_program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / key]
            subprocess.run(make, check=True)
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nPidFile none\n"
            f"AuthorizedKeysFile {folder}/user.pub\nStrictModes no\nPermitUserRC no\n"
            "AuthenticationMethods publickey\nPerSourcePenalties no\nDisableForwarding yes\n"
            f"Subsystem sftp internal-sftp\nForceCommand internal-sftp -d {self.home} {sftp}\n"
        )

    def environment(self, key="user", known="host", config=""):
        """ssh ignores HOME, so the `ssh` on this PATH names a configuration of its own."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        public = known and (self.folder / f"{known}.pub").read_text()
        (folder / "known_hosts").write_text(public and f"[127.0.0.1]:{self.port} {public}")
        (folder / "config").write_text(
            f"IdentityFile {self.folder / key}\nIdentitiesOnly yes\nIdentityAgent none\n"
            f"UserKnownHostsFile {folder}/known_hosts\nGlobalKnownHostsFile none\n{config}\n"
        )
        ssh = shlex.join([shutil.which("ssh") or _program("ssh"), "-F", f"{folder}/config"])
        (folder / "ssh").write_text(f'#!/bin/sh\nexec {ssh} "$@"\n')
        (folder / "ssh").chmod(0o700)
        return {"PATH": os.pathsep.join([str(folder), str(BIN), "/usr/bin", "/bin"])}

    @property
    def logins(self):
        return self.log.count("Accepted publickey")


class Seaweed(Server):
    """The key `writer` may do anything, and `reader` may only list and read."""

    def __init__(self, folder):
        super().__init__(folder)
        parts = [
            f"{part}.port{kind}"
            for part in ("s3", "master", "volume", "filer")
            for kind in ("", ".grpc")
        ]
        ports = dict(zip(parts, free_ports(len(parts)), strict=True))
        self.ports = ports
        self.port = ports["s3.port"]
        self.url = f"http://127.0.0.1:{self.port}"
        self.secret = secrets.token_hex(20)
        identities = [
            {
                "name": name,
                "actions": may,
                "credentials": [{"accessKey": name, "secretKey": self.secret}],
            }
            for name, may in (("writer", ["Admin"]), ("reader", ["List", "Read"]))
        ]
        (folder / "keys.json").write_text(json.dumps({"identities": identities}))
        options = {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 30,
            "volume.minFreeSpace": "10MiB",
            "filer.localSocket": folder / "filer.sock",
            "s3": "true",
            "s3.config": folder / "keys.json",
            "s3.localSocket": folder / "s3.sock",
            "s3.port.iceberg": 0,
            **ports,
        }
        flags = [f"-{name}={value}" for name, value in options.items()]
        self.command = [_program("weed"), "-logtostderr", "server", *flags]

    def environment(self, key="writer"):
        return {
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_ENDPOINT_URL": self.url,
        }

    def stop(self):
        super().stop()
        # It has no option to put these elsewhere.
        for part in ("s3", "master", "volume", "filer"):
            port = self.ports[f"{part}.port.grpc"]
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)

    def _is_up(self):
        """The first write makes the bucket. The second waits some 20 seconds for its volumes."""
        if not super()._is_up():
            return False
        with closing(open_place(f"s3://{BUCKET}/ready", environment=self.environment())) as place:
            try:
                place.put("first", b"ready")
                place.put("second", b"ready")
            except PlaceError:
                return False
        return True


def _program(name):
    path = INSTALLED / name
    return str(path) if path.exists() else missing(f"this place needs {name}: run .ci/places")
