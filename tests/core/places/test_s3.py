"""A bucket's credentials and refusals, from SeaweedFS and from mocks that answer as Amazon does."""

import threading
import traceback
from contextlib import closing

import pytest

from recalld.core.places import PlaceError, open_place
from tests.support.loopback import serving
from tests.support.place_servers import BUCKET, free_ports

KEYS = {"AWS_ACCESS_KEY_ID": "someid", "AWS_SECRET_ACCESS_KEY": "hunter2"}
NO_KEY = 404, b"<Error><Code>NoSuchKey</Code></Error>"


@pytest.fixture(autouse=True)
def metadata(monkeypatch):
    """Should the library ever look for credentials by itself, it gets no further than this."""
    with serving(lambda _: (404, b"")) as server:
        monkeypatch.setenv("AWS_METADATA_ENDPOINT", server.url)
        yield server
        assert server.requests == []


def failure(call):
    with pytest.raises(PlaceError) as raised:
        call()
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))
    return raised.value


def write_profile(home, credentials, config=""):
    (home / ".aws").mkdir(exist_ok=True)
    (home / ".aws/credentials").write_text(credentials)
    (home / ".aws/config").write_text(config)


def test_without_credentials_nothing_is_asked_until_they_are_written(tmp_path):
    with serving(lambda _: NO_KEY) as server:
        place = open_place("s3://bucket", endpoint=server.url, environment={"HOME": str(tmp_path)})
        for text in ("", "[default]\naws_access_key_id = id\n", "aws_secret_access_key = hunter2"):
            write_profile(tmp_path, text)
            error = failure(place.create)
            assert (error.kind, ".aws/credentials" in str(error)) == ("denied", True)
        assert server.requests == []

        write_profile(tmp_path, "[default]\naws_access_key_id = id\naws_secret_access_key = s\n")
        assert place.get("a") is None
        assert server.requests[0].path == "/bucket/a"


def test_variables_go_before_the_profile_and_the_given_endpoint_before_both(tmp_path):
    with serving(lambda _: NO_KEY) as server:
        write_profile(
            tmp_path,
            "\ufeff[work]\r\naws_access_key_id=filed\r\naws_secret_access_key=a%b\r\n"
            "aws_session_token=token\r\n",
            f"[profile work]\nregion = eu-west-3\nendpoint_url = {server.url}/filed\n"
            "s3 =\n  addressing_style = path\n",
        )
        profile = {"HOME": str(tmp_path), "AWS_PROFILE": "work"}
        variables = {
            **profile,
            **KEYS,
            "AWS_REGION": "auto",
            "AWS_ENDPOINT_URL": f"{server.url}/set",
        }
        open_place("s3://bucket/p/", environment=profile).get("a")
        open_place("s3://bucket/p", environment=variables).get("a")
        open_place("s3://bucket/p", environment=variables, endpoint=f"{server.url}/").get("a")

    def sent(request):
        key, _, region = request.headers["Authorization"].split("=")[1].split("/")[:3]
        return request.path, key, region, request.headers["x-amz-security-token"]

    assert list(map(sent, server.requests)) == [
        ("/filed/bucket/p/a", "filed", "eu-west-3", "token"),
        ("/set/bucket/p/a", "someid", "auto", None),
        ("/bucket/p/a", "someid", "auto", None),
    ]


@pytest.mark.parametrize("endpoint", ["127.0.0.1:1", "http://me:hunter2@127.0.0.1:1", "http://"])
def test_an_endpoint_that_is_no_url(endpoint):
    place = open_place("s3://bucket", endpoint=endpoint, environment=KEYS)
    assert failure(place.create).kind == "invalid"


@pytest.mark.parametrize(
    ("status", "code", "kind", "remedy"),
    [
        (403, "SignatureDoesNotMatch", "denied", "Check the key"),
        (403, "RequestTimeTooSkewed", "denied", "Set the clock"),
        (400, "ExpiredToken", "denied", "Renew"),
        (301, "PermanentRedirect", "denied", "Set region"),
        (404, "NoSuchBucket", "missing", "make the bucket"),
        (403, "QuotaExceeded", "full", "Free some space"),
        (507, "XMinioStorageFull", "full", "Free some space"),
        (503, "SlowDown", "slow", "Wait"),
        (500, "InternalError", "down", "the server"),
    ],
)
def test_a_refusal_has_its_remedy_and_quotes_no_token(status, code, kind, remedy):
    body = f"<Error><Code>{code}</Code><StringToSign>token:hunter2</StringToSign></Error>"
    with serving(lambda _: (status, body.encode())) as server:
        place = open_place("s3://bucket/p", endpoint=server.url, environment=KEYS)
        calls = (
            place.list,
            lambda: place.get("a"),
            lambda: place.put("a", b"x"),
            lambda: place.delete(["a"]),
        )
        for error in map(failure, calls):
            assert (error.kind, remedy in error.remedy) == (kind, True)


def test_a_server_that_is_down_or_silent():
    endpoint = f"http://127.0.0.1:{free_ports(1)[0]}"
    place = open_place("s3://bucket", endpoint=endpoint, environment=KEYS)
    assert failure(place.list).kind == "down"

    back = threading.Event()
    with serving(lambda _: back.wait() and NO_KEY) as server:
        place = open_place(
            "s3://bucket", endpoint=server.url, environment=KEYS, timeout_seconds=0.2
        )
        try:
            assert failure(place.list).kind == "slow"
        finally:
            back.set()


def test_a_web_page_acknowledges_no_write():
    with serving(lambda _: (200, b"<html><body>Sign in to the Wi-Fi</body></html>")) as server:
        place = open_place("s3://bucket", endpoint=server.url, environment=KEYS)
        assert failure(lambda: place.put("a", b"x")).kind == "down"
        assert failure(lambda: place.delete(["a"])).kind == "down"


def test_a_page_that_is_not_found_is_no_absent_object():
    with serving(lambda _: (404, b"<html>Not found</html>")) as server:
        place = open_place("s3://bucket", endpoint=server.url, environment=KEYS)
        assert failure(lambda: place.get("a")).kind == "down"


@pytest.mark.servers
def test_what_a_real_server_refuses(seaweed):
    def opened(bucket=BUCKET, key="writer", **changes):
        environment = {**seaweed.environment(key), **changes}
        return open_place(f"s3://{bucket}/refusals", environment=environment)

    opened().put("a", b"x")
    assert failure(opened(AWS_SECRET_ACCESS_KEY="hunter2").list).kind == "denied"
    reader = opened(key="reader")
    assert failure(lambda: reader.put("a", b"y")).kind == "denied"
    assert failure(lambda: reader.delete(["a"])).kind == "denied"
    assert reader.get("a") == b"x"
    assert failure(opened("absent").create).kind == "missing"
    assert failure(lambda: opened("absent").get("a")).kind == "missing"


@pytest.mark.servers
def test_a_listing_of_several_pages_under_an_odd_prefix(seaweed):
    address = f"s3://{BUCKET}/my space/é+100%"
    with closing(open_place(address, environment=seaweed.environment())) as place:
        names = sorted(f"a/{number}" for number in range(1005))
        for name in names:
            place.put(name, b"")
        assert place.list("a/") == names
        place.delete(names)
        assert place.list("a/") == []
