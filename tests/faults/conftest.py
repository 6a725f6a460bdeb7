import gc

import pytest


@pytest.fixture(autouse=True, scope="package")
def _cheap_collections():
    """As the daemon does: what is imported by now need not be walked by each collection."""
    gc.freeze()
    yield
    gc.unfreeze()
