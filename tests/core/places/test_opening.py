import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from recalld.core.places import PlaceError, open_place
from recalld.core.places.folder import LocalFiles
from tests.support.daemon import eventually


@pytest.mark.parametrize(
    "address",
    [
        "",
        "relative/folder",
        "me@host:folder",
        "/tmp/two\nlines",
        "https://me:hunter2@host/folder",
        "ssh://host",
        "ssh://host:0/folder",
        "ssh://host:65536/folder",
        "ssh://me:hunter2@host/folder",
        "ssh://-oProxyCommand=true/folder",
        "ssh://-l@host/folder",
        "ssh://$(true)/folder",
        "ssh://a;b@host/folder",
        "ssh://two words/folder",
        "s3://",
        "s3://key:hunter2@bucket/prefix",
        "s3://bucket/../other",
        "s3://bucket/a//b",
    ],
)
def test_what_is_no_address_is_refused_without_being_repeated(address):
    with pytest.raises(PlaceError) as raised:
        open_place(address, environment={})
    assert raised.value.kind == "invalid"
    assert "hunter2" not in str(raised.value)


def test_opening_a_bucket_loads_no_library():
    script = (
        "import sys; from recalld.core.places import open_place;"
        "open_place('s3://bucket/prefix'); sys.exit('obstore' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_nothing_overtakes_a_write_to_a_hung_mount(tmp_path, monkeypatch):
    place = open_place(str(tmp_path), timeout_seconds=0.2)
    (tmp_path / ".recalld").mkdir()
    back, write = threading.Event(), LocalFiles.write
    monkeypatch.setattr(LocalFiles, "write", lambda *given: (back.wait(), write(*given)))

    for call in (lambda: place.put("a", b"late"), lambda: place.delete(["a"])):
        with pytest.raises(PlaceError) as raised:
            call()
        assert raised.value.kind == "slow"
    assert place.usage.requests == 1

    back.set()
    assert eventually(lambda: answer_of(lambda: place.get("a"))) == b"late"


def answer_of(call):
    with suppress(PlaceError):
        return call()
