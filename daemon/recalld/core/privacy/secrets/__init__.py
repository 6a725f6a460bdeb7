"""Finding secrets in text, in time linear in its length.

A secret is known by its own shape (`shapes`), or by a value that could be one (`values`) in a
telling place (`places`) or beside a telling name (`names`, `neighbours`). Neither a name nor
randomness is enough alone, so prose, code, hashes and UUIDs stay.
"""

from recalld.core.privacy.secrets.masking import MASK
from recalld.core.privacy.secrets.redactor import Redactor

__all__ = ["MASK", "Redactor"]
