"""The kinds and shapes of the lines in a Codex rollout."""

from datetime import datetime
from typing import Any

from msgspec import Raw, Struct
from msgspec.json import Decoder

from recalld_harnesses.codex.content import Completed, Item
from recalld_protocol.common import Name

FOLDERS = ("sessions", "archived_sessions")
CALLS = ("function_call", "custom_tool_call", "local_shell_call", "web_search_call")
BOOKKEEPING = frozenset(
    {
        "dynamic_tools_updated",
        "inter_agent_communication",
        "inter_agent_communication_metadata",
        "realtime_item",
        "security_risk_score",
        "token_usage_record",
        "turn_context",
        "world_state",
    }
)
ITEMS_WITHOUT_NEWS = frozenset(
    {
        "additional_tools",
        "compaction",
        "compaction_trigger",
        "configuration_update",
        "context_compaction",
        "ghost_snapshot",
        "image_generation_call",
        "tool_search_call",
        "tool_search_output",
    }
)
EVENTS_WITHOUT_NEWS = frozenset(
    {
        "agent_message",
        "agent_reasoning",
        "agent_reasoning_raw_content",
        "collab_agent_interaction_end",
        "collab_agent_spawn_end",
        "collab_close_end",
        "collab_resume_end",
        "collab_waiting_end",
        "context_compacted",
        "dynamic_tool_call_request",
        "dynamic_tool_call_response",
        "entered_review_mode",
        "error",
        "exec_command_end",
        "exited_review_mode",
        "guardian_assessment",
        "image_generation_end",
        "mcp_tool_call_end",
        "patch_apply_end",
        "sub_agent_activity",
        "task_complete",
        "task_started",
        "thread_goal_updated",
        "thread_name_updated",
        "thread_settings_applied",
        "token_count",
        "turn_aborted",
        "undo_completed",
        "user_message",
        "view_image_tool_call",
        "web_search_end",
    }
)
COMPLETED_WITHOUT_NEWS = frozenset(
    {
        "AgentMessage",
        "CollabAgentToolCall",
        "ContextCompaction",
        "DynamicToolCall",
        "EnteredReviewMode",
        "ExitedReviewMode",
        "Extension",
        "FunctionCallOutput",
        "HookPrompt",
        "ImageGeneration",
        "ImageView",
        "Plan",
        "Reasoning",
        "SubAgentActivity",
        "UserMessage",
        "WebSearch",
    }
)


class _Metadata(Struct):
    compaction_output: bool = False


class RolloutLine(Struct, gc=False):
    type: str
    payload: Raw
    timestamp: datetime | None = None
    ordinal: int | None = None
    metadata: _Metadata | None = None


class _Git(Struct):
    branch: str | None = None
    repository_url: str | None = None


class _Base(Struct):
    """Where a fork or a rewind leaves another rollout."""

    thread_id: Name
    end_ordinal_exclusive: int


class Meta(Struct):
    id: Name
    timestamp: datetime | None = None
    cwd: str | None = None
    git: _Git | None = None
    source: Any = None
    forked_from_id: Name | None = None
    parent_thread_id: Name | None = None
    history_base: _Base | None = None
    subagent_history_start_ordinal: int | None = None

    def purpose(self) -> str | None:
        """What Codex itself has started the session for, such as `review` or `guardian`."""
        match self.source:
            case {"subagent": str(purpose)} | {"subagent": {"other": str(purpose)}}:
                return purpose
        return None

    def parent(self) -> str | None:
        match self.source:
            case {"subagent": {"thread_spawn": {"parent_thread_id": str(spawner)}}}:
                return spawner
        return self.parent_thread_id or self.forked_from_id


class RolloutEvent(Struct):
    type: str
    item: Raw = Raw(b"null")
    num_turns: int = 0
    thread_name: str | None = None


class _Typed(Struct):
    type: str


class _Bare(Struct):
    """Until 0.29 a rollout was a header, then items without envelopes or times."""

    type: str | None = None
    record_type: str | None = None
    id: str | None = None


class _Compaction(Struct):
    message: str = ""


class _Turn(Struct):
    cwd: str | None = None


class _Named(Struct):
    id: str
    thread_name: str


BARE_LINES = Decoder(_Bare)
LINES = Decoder(RolloutLine)
METAS = Decoder(Meta)
EVENTS = Decoder(RolloutEvent)
ITEMS = Decoder(Item)
TYPES = Decoder(_Typed)
COMPLETED = Decoder(Completed)
COMPACTIONS = Decoder(_Compaction)
TURNS = Decoder(_Turn)
NAMES = Decoder(_Named)
