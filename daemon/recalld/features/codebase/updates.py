"""Bringing one index in line with its files, a slice at a time."""

from collections import Counter, deque
from collections.abc import Callable
from functools import partial

import apsw

from recalld.core.privacy.secrets import Redactor
from recalld.features.codebase import chunks, files, tables
from recalld.features.codebase.settings import CodeSettings
from recalld.features.codebase.tables import Index

SLICE_FILES = 32
SLICE_BYTES = 128_000

_Write = Callable[[apsw.Connection], None]


class Update:
    """Making it surveys the worktree. Both that and `advance` block, and belong on a thread."""

    def __init__(
        self, index: Index, settings: CodeSettings, redactor: Redactor, store: str
    ) -> None:
        self._index = index
        self._redactor = redactor
        self._bytes_max = settings.max_file_bytes
        wanted, self._skipped = files.survey(index.root, settings, redactor, store)
        with index.reading() as db:
            known = tables.known(db) if db else {}
        self._gone = deque(known.keys() - {file.path for file in wanted})
        self._hashes = {file.path: known[file.path][1] for file in wanted if file.path in known}
        self._changed = deque(
            file
            for file in wanted
            if not file.stamp or file.path not in known or known[file.path][0] != file.stamp
        )

    @property
    def done(self) -> bool:
        return not self._gone and not self._changed

    @property
    def skipped(self) -> dict[str, int]:
        binary = sum(content_hash is None for content_hash in self._hashes.values())
        return dict(self._skipped + Counter({"not text": binary}))

    def advance(self) -> None:
        """Removals go first, so that what is newly ignored is not found meanwhile."""
        writes: list[_Write] = []
        size = 0
        while not self.done and len(writes) < SLICE_FILES and size < SLICE_BYTES:
            if self._gone:
                writes.append(partial(tables.remove, path=self._gone.popleft()))
            else:
                file = self._changed.popleft()
                size += file.size
                writes.append(self._prepared(file))
        # Parsing is over by now, so that it cannot hold up the dropping of the index.
        with self._index.writing() as db:
            for write in writes:
                write(db)

    def _prepared(self, file: files.File) -> _Write:
        source = files.read(self._index.root, file.path, self._bytes_max)
        if source and source.content_hash == self._hashes.get(file.path):
            return partial(tables.restamp, file=file)
        self._hashes[file.path] = content_hash = source.content_hash if source else None
        cut = chunks.cut(file.path, source.text, self._redactor) if source else []
        return partial(tables.put, file=file, content_hash=content_hash, chunks=cut)
