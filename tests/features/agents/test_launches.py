import pytest

from recalld_protocol.overrides import RETAIN, common_to

TAGS = "RECALLD_TAGS_EXTRA"


@pytest.mark.parametrize(
    ("launches", "expected"),
    [
        ([{RETAIN: "no", TAGS: "a"}], {RETAIN: "no", TAGS: "a"}),
        ([{TAGS: "a"}, {TAGS: "b"}], {}),
        ([{RETAIN: "on"}, {}], {}),
        ([{RETAIN: "on", TAGS: "a"}, {RETAIN: "0", TAGS: "a"}], {RETAIN: "off", TAGS: "a"}),
        ([{}, {RETAIN: "of"}], {RETAIN: "off"}),
    ],
)
def test_a_session_of_an_unknown_launch_is_retained_only_if_none_forbids_it(launches, expected):
    assert common_to(launches) == expected
