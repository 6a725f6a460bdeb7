"""How hard the slow tests try: briefly in `make test`, at full size in `make soak`."""

import itertools
import os

SOAK = bool(os.environ.get("RECALL_SOAK"))


def scaled(quick, soak):
    return soak if SOAK else quick


def faults_at(operations, step=1):
    """Each fault at each operation, three times. In a quick run, one fault at every `step`th."""
    faults = ("power", "error", "kill")
    if SOAK:
        return list(itertools.product(range(operations), faults)) * 3
    return zip(range(0, operations, step), itertools.cycle(faults[:2]))
