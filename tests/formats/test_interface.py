from tests.formats import interface


def test_no_released_name_is_gone_and_nothing_more_is_required():
    assert interface.breaks(interface.released(), interface.current()) == []


def test_what_counts_as_a_break():
    old = {"gone": set(), "kept": {"dropped", "eased!", "tightened", "same!"}}
    new = {"added": {"new!"}, "kept": {"eased", "tightened!", "same!", "extra", "demanded!"}}
    assert interface.breaks(old, new) == [
        "gone",
        "kept demanded!",
        "kept dropped",
        "kept tightened",
        "kept tightened!",
    ]
