from datetime import UTC, datetime, timedelta

import pytest

from tests.support import samples


@pytest.fixture
def today(monkeypatch):
    """Transcripts are dated a moment ago. Without this they are far too old for a hand-off."""
    behind = datetime.now(UTC) - datetime.fromisoformat(samples.tick()) - timedelta(hours=1)
    monkeypatch.setattr(samples, "_START", samples._START + behind)
