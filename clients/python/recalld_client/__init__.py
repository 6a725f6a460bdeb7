"""A typed client for recalld: `Client` blocks, and `recalld_client.aio.open_client` is for trio.

Importing this package loads nothing else, so that hooks can use `launch` cheaply.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from recalld_client.blocking import Client

__all__ = ["Client"]


def __getattr__(name: str) -> object:
    if name == "Client":
        from recalld_client.blocking import Client

        return Client
    raise AttributeError(name)
