"""What sync tools, editors and cleaners do to a store while its daemon runs."""

import os
import shutil


def _segment(home):
    return max(home.glob("log/*.jsonl"))


def _without_last_line(path):
    return b"".join(path.read_bytes().splitlines(keepends=True)[:-1])


def _replace(path, content):
    (draft := path.with_name("copy")).write_bytes(content)
    os.replace(draft, path)


def _replace_folder(folder):
    folder.rename(old := folder.with_name("old"))
    shutil.copytree(old, folder)
    shutil.rmtree(old)


def copy_segment(home):
    _replace(_segment(home), _segment(home).read_bytes())


def older_segment(home):
    _replace(_segment(home), _without_last_line(_segment(home)))


def edit_segment(home):
    _replace(_segment(home), _segment(home).read_bytes().replace(b"actor", b"ACTOR"))


def edit_segment_in_place(home):
    segment = _segment(home)
    before = segment.stat().st_ctime_ns
    # File times move in ticks, and an edit of the same size shows only in them.
    while segment.stat().st_ctime_ns == before:
        segment.write_bytes(segment.read_bytes().replace(b"actor", b"ACTOR"))


def cut_segment(home):
    os.truncate(_segment(home), len(_without_last_line(_segment(home))))


def extend_segment(home):
    with _segment(home).open("ab") as file:
        file.write(b"a stray line\n")


def remove_segment(home):
    _segment(home).unlink()


def copy_log(home):
    _replace_folder(home / "log")


def copy_blobs(home):
    _replace_folder(home / "blobs")


def remove_lock(home):
    (home / "recalld.lock").unlink(missing_ok=True)


def replace_lock(home):
    _replace(home / "recalld.lock", b"")


def remove_socket(home):
    (home / "recalld.sock").unlink(missing_ok=True)


def remove_model(home):
    shutil.rmtree(home / "derived", ignore_errors=True)


OF_THE_SEGMENT = (
    copy_segment,
    older_segment,
    edit_segment,
    edit_segment_in_place,
    cut_segment,
    extend_segment,
    remove_segment,
)
FATAL = (copy_log, copy_blobs, remove_lock, replace_lock)
# None of these may cost a commit.
CHANGES = (*OF_THE_SEGMENT, *FATAL, remove_socket, remove_model)
