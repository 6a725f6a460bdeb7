"""Places for a test to use. Tests that need a server are marked `servers`."""

import secrets
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from recalld.core.places import open_place
from tests.support.place_servers import BUCKET, Seaweed, Sshd, running


@dataclass
class Address:
    """Where nothing is yet. A daemon needs `environment` to use it: `Daemon(**environment)`.

    `folder` is where the files will lie, unless it is a bucket.
    """

    kind: str
    address: str
    environment: dict[str, str] = field(default_factory=dict)
    folder: Path | None = None

    def __str__(self):
        return self.address

    def beside(self, suffix):
        folder = self.folder and Path(f"{self.folder}{suffix}")
        return replace(self, address=self.address + suffix, folder=folder)

    def open(self, **options):
        return open_place(self.address, environment=self.environment, **options)


def kinds(*names):
    """Parameters of a fixture."""
    return [pytest.param(name, marks=[pytest.mark.servers] * (name != "folder")) for name in names]


@pytest.fixture(scope="session")
def sshd():
    with running(Sshd) as server:
        yield server


@pytest.fixture(scope="session")
def seaweed():
    with running(Seaweed) as server:
        yield server


@pytest.fixture(params=kinds("folder", "ssh", "s3"))
def place_address(request, tmp_path):
    return new_address(request, request.param, tmp_path / "place")


def new_address(request, kind, folder):
    if kind == "s3":
        environment = request.getfixturevalue("seaweed").environment()
        return Address("s3", f"s3://{BUCKET}/{secrets.token_hex(8)}", environment)
    if kind == "ssh":
        server = request.getfixturevalue("sshd")
        return Address("ssh", f"{server.url}{folder}", server.environment(), folder)
    return Address("folder", str(folder), folder=folder)
