"""Where a space keeps its objects. A place stores bytes by name and knows nothing of them."""

from recalld.core.places.errors import PlaceError
from recalld.core.places.opening import open_place
from recalld.core.places.place import OBJECT_BYTES_MAX, Place, Usage

__all__ = ["OBJECT_BYTES_MAX", "Place", "PlaceError", "Usage", "open_place"]
