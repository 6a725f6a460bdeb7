"""What other features call, on a real store."""

from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import trio

from recalld import app
from recalld.core.config import Config
from recalld.core.privacy.gate import Privacy
from recalld.core.store.store import Store
from recalld.core.store.writer import Writer
from recalld.features.codebase import updates
from recalld.features.codebase.methods import Codebase
from recalld.features.leases.keeper import Keeper
from recalld.features.projects import folders
from recalld.features.projects.events import TrustChanged
from recalld.features.projects.methods import register
from recalld_protocol.paths import Paths
from tests.support.daemon import eventually
from tests.support.samples import repository

SOURCE = "# about plum_cot\n\ndef night_rate():\n    return 7\n"


class Rig:
    def __init__(self, folder):
        self.root = repository(folder.resolve() / "shop")
        (self.root / "tariff.py").write_text(SOURCE)
        self.paths = Paths(folder / "store")
        Path(self.paths.data).mkdir()
        self.config = Config(Path(self.paths.config), app.SECTIONS, {})

    @asynccontextmanager
    async def running(self):
        store = self.store = Store(Writer(self.paths, app.CATALOG))
        self.codebase = Codebase(
            store, self.config, Privacy(self.config), Keeper(store), Path(self.paths.derived)
        )
        async with trio.open_nursery() as nursery:
            nursery.start_soon(store.run)
            nursery.start_soon(self.codebase.run)
            place = await store.maintain(lambda tx: register(tx, folders.probe(str(self.root))))
            self.project = place.project
            yield
            nursery.cancel_scope.cancel()
        store.close(seal=True)

    async def trust(self):
        await self.store.maintain(
            lambda tx: tx.emit(TrustChanged(project=self.project, trusted=True))
        )

    async def refresh(self):
        await trio.to_thread.run_sync(self.codebase.refresh_soon, self.project, str(self.root))
        await trio.to_thread.run_sync(eventually, lambda: not self.codebase.backlog())

    def found(self, prompt):
        snippets = self.codebase.snippets(str(self.root), prompt, 5)
        return [(each.first_line, each.text) for each in snippets]

    def files(self):
        return list(Path(self.paths.derived).glob("code/*"))


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


async def test_nothing_is_indexed_unasked_or_untrusted(rig):
    async with rig.running():
        await rig.refresh()
        await rig.trust()
        assert rig.found("night_rate") == [] and rig.files() == []
        await rig.refresh()
        assert rig.found("night_rate") == [(3, "def night_rate():\n    return 7")]

        rig.config.path.write_text("[privacy]\nredact_patterns = ['(']")
        rig.config.reload()
        assert rig.found("night_rate") == []


async def test_a_snippet_is_never_older_than_its_file(rig, tmp_path):
    file = rig.root / "tariff.py"
    async with rig.running():
        await rig.trust()
        await rig.refresh()
        assert rig.found("plum_cot") == [(1, "# about plum_cot")]
        file.write_text("def night_rate():\n    return 9\n")
        assert rig.found("night_rate") == [(1, "def night_rate():\n    return 9")]
        assert rig.found("plum_cot") == []

        file.write_text("def day_rate(): ...")
        assert rig.found("night_rate") == []
        file.unlink()
        assert rig.found("night_rate") == []
        (tmp_path / "elsewhere.py").write_text(SOURCE)
        file.symlink_to(tmp_path / "elsewhere.py")
        assert rig.found("night_rate") == []


async def test_forgetting_leaves_no_file_even_in_mid_refresh(rig, monkeypatch):
    for number in range(updates.SLICE_FILES * 2):
        (rig.root / f"{number}.txt").write_text("more")
    advance, written = updates.Update.advance, []

    def advance_then_forget(update):
        advance(update)
        written.append(rig.files())
        rig.codebase.forget_all()

    async with rig.running():
        await rig.trust()
        with monkeypatch.context() as patch:
            patch.setattr(updates.Update, "advance", advance_then_forget)
            await rig.refresh()
        assert len(written) == 1 and written[0] and rig.files() == []
        await rig.refresh()
        assert rig.found("night_rate")


async def test_an_unchanged_tree_is_neither_read_nor_logged(rig, monkeypatch):
    monkeypatch.setattr(updates.files, "_COARSEST_TICK_NS", 0)
    async with rig.running():
        await rig.trust()
        await rig.refresh()
        seq = rig.store.seq
        await rig.refresh()
        assert rig.store.seq == seq
        (rig.root / "tariff.py").write_text("def day_rate(): ...")
        await rig.refresh()
        assert rig.found("day_rate") and rig.store.seq > seq
