from typing import get_args

from recalld.config import Section
from recalld_protocol import overrides
from recalld_protocol.retention import ContentKind

ALL_KINDS: tuple[ContentKind, ...] = get_args(ContentKind)


class RetentionSettings(Section):
    table = "retention"
    fails_closed = True
    per_project = True
    aliases = {overrides.RETAIN: "default"}

    default: bool = True
    automatic: bool = True
    require_extra_context: bool = False
    subagents: bool = True
    user: tuple[ContentKind, ...] = ALL_KINDS
    assistant: tuple[ContentKind, ...] = ALL_KINDS
    tool: tuple[ContentKind, ...] = ALL_KINDS
    include_calls: tuple[str, ...] = ("*",)
    exclude_calls: tuple[str, ...] = ()
    include_results: tuple[str, ...] = ("*",)
    exclude_results: tuple[str, ...] = ()
