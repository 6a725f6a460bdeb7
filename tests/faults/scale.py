"""How hard the fault tests try: briefly in `make test`, at full size in `make soak`."""

import os

SOAK = bool(os.environ.get("RECALL_SOAK"))


def scaled(quick, soak):
    return soak if SOAK else quick
