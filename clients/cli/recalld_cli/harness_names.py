"""The harnesses' names as types, from which the command line takes its choices."""

from typing import TYPE_CHECKING, Literal

import recalld_harnesses as harnesses

if TYPE_CHECKING:
    HarnessName = str
    HookedName = str
else:
    HarnessName = Literal[harnesses.NAMES]
    HookedName = Literal[tuple(each.name for each in harnesses.every() if each.has_hooks)]
