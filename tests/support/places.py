"""Places for a test to use."""

from dataclasses import dataclass, field

import pytest

from recalld.core.places import open_place


@dataclass
class Address:
    """Where nothing is yet. A daemon needs `environment` to use it: `Daemon(**environment)`."""

    kind: str
    address: str
    environment: dict[str, str] = field(default_factory=dict)

    def __str__(self):
        return self.address

    def open(self, **options):
        return open_place(self.address, environment=self.environment, **options)


@pytest.fixture(params=["folder"])
def place_address(request, tmp_path):
    return Address("folder", str(tmp_path / "place"))
