"""The reference adapter: recalld's context engine for OpenAI-style message lists."""

from recalld_adapter.adapter import Adapter, Completion
from recalld_adapter.formats import CHAT, RESPONSES
from recalld_adapter.session import Prepared, Session
from recalld_adapter.transport import Endpoint, ProviderError
from recalld_protocol.context import Model

__all__ = [
    "CHAT",
    "RESPONSES",
    "Adapter",
    "Completion",
    "Endpoint",
    "Model",
    "Prepared",
    "ProviderError",
    "Session",
]
