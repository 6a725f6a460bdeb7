"""The tools that a model is given, the same over MCP and in pi, and the methods that run them.

A tool's docstring and the descriptions of its fields are what the model reads.
"""

import inspect
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import Meta, Struct

from recalld_protocol import limits
from recalld_protocol.common import FilePath, Name, Note, Overrides, Params, Query, Write
from recalld_protocol.entries import HitKind, Role
from recalld_protocol.memory import Content, Kind, Scope
from recalld_protocol.recall import Budget
from recalld_protocol.sessions import SearchMode
from recalld_protocol.tags import Tags

HITS_MAX = 50
# What every provider's function calling understands of JSON Schema.
_PLAIN_KEYWORDS = ("type", "description", "enum", "items", "minimum", "maximum")


def _about(description: str) -> Meta:
    return Meta(description=description)


_Id = Annotated[str, _about("The memory's id, as a result showed it.")]
_Limit = Annotated[int, Meta(ge=1, le=HITS_MAX, description="How many results, at most.")]
_Offset = Annotated[
    int, Meta(ge=0, le=2**31 - 1, description="Where to go on, as the last result said.")
]
_AllProjects = Annotated[bool, _about("Look in every project, not only this one.")]
_Tagged = Annotated[Tags, _about("Only what has all of these labels.")]
_KINDS = _about(
    "Only these kinds. Found only if named here: observation (what was said repeatedly), "
    "world and experience (facts distilled from sessions)."
)
_KIND = _about(
    "fact (the default) is found by search. rule is a short instruction given to every session. "
    "pin is never dropped from the context. The user is asked to confirm rules and pins."
)


class Tool(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The arguments of one tool. Null, which some models send, means the same as left out."""

    tool: ClassVar[str]
    read_only: ClassVar[bool] = False


class Remember(Tool, kw_only=True):
    """Save something that later sessions should know: a decision and its reason, a preference,
    a fix, a fact about the project. Search first, and correct an existing memory with recall_edit
    instead of saving a second one. Never save secrets.
    """

    tool = "recall_remember"
    content: Annotated[Content, _about("One statement that makes sense without this conversation.")]
    kind: Annotated[Kind, _KIND] | None = None
    scope: Annotated[Scope, _about("Where it applies. The default is this project.")] | None = None
    tags: Annotated[Tags, _about("A few short labels.")] | None = None
    supersedes: (
        Annotated[str, _about("The id of a memory that was true and that this one replaces.")]
        | None
    ) = None


class Edit(Tool, kw_only=True):
    """Correct a memory. What is left out stays as it is, and earlier revisions are kept."""

    tool = "recall_edit"
    id: _Id
    revision: Annotated[
        int,
        _about("The revision that you read. If the memory has changed since, you are shown it."),
    ]
    content: Annotated[Content, _about("The whole new text.")] | None = None
    kind: Annotated[Kind, _KIND] | None = None
    scope: Annotated[Scope, _about("Where it applies.")] | None = None
    tags: Annotated[Tags, _about("The whole new list of labels.")] | None = None


class Forget(Tool, kw_only=True):
    """Remove a memory that is wrong or no longer wanted. The user can restore it."""

    tool = "recall_forget"
    id: _Id
    reason: Annotated[Note, _about("Why, in a few words.")] | None = None


class Search(Tool, kw_only=True):
    """Search the memory that all of the user's coding agents share: saved memories and earlier
    conversations, best first. Use it before you ask about or redo something that may have come up
    before. Without a query it lists the newest memories; with an id it reads one in full.
    """

    tool = "recall_search"
    read_only = True
    query: Annotated[Query, _about("A question, or keywords.")] | None = None
    id: _Id | None = None
    tags: _Tagged | None = None
    kinds: Annotated[list[HitKind], _KINDS] | None = None
    all_projects: _AllProjects | None = None
    limit: _Limit | None = None
    offset: _Offset | None = None


class Reflect(Tool, kw_only=True):
    """Answer a question that needs several memories put together, such as how or why something
    changed. It gives a cited answer, or else the evidence in time order. Slower than recall_search.
    """

    tool = "recall_reflect"
    read_only = True
    question: Annotated[Query, _about("A whole question.")]
    budget: Annotated[Budget, _about("How much evidence to use. The default is mid.")] | None = None
    tags: _Tagged | None = None
    all_projects: _AllProjects | None = None


class Sessions(Tool, kw_only=True):
    """Find what exactly was said, run or edited in past sessions of any agent, with citations.
    Give a query to search; a session and an entry to read that entry in full; a session alone to
    skim it; or nothing to list recent sessions.
    """

    tool = "recall_sessions"
    read_only = True
    query: Annotated[Query, _about("Words, a command, a path or an error message.")] | None = None
    mode: (
        Annotated[
            SearchMode, _about("all words (the default), any word, a phrase, or literal text.")
        ]
        | None
    ) = None
    session: Annotated[str, _about("A session's id or the start of it, or a handle.")] | None = None
    entry: Annotated[str, _about("An entry's id, from a citation.")] | None = None
    role: Annotated[Role, _about("Search only what this role said.")] | None = None
    after: Annotated[str, _about("From when: YYYY-MM-DD (UTC), or as in yesterday.")] | None = None
    before: (
        Annotated[str, _about("Until when, which is left out unless it equals after.")] | None
    ) = None
    all_projects: _AllProjects | None = None
    limit: _Limit | None = None
    offset: _Offset | None = None
    subagents: Annotated[bool, _about("List subagents' sessions too.")] | None = None


class Session(Tool, kw_only=True):
    """Show or change how this session is remembered. Without arguments it changes nothing."""

    tool = "recall_session"
    extra_context: (
        Annotated[
            Note,
            _about(
                "A caveat that goes with everything recalled from this session, such as "
                "'a throwaway prototype'. An empty string says that none is needed."
            ),
        ]
        | None
    ) = None
    name: Annotated[Note, _about("A short title.")] | None = None
    tags: Annotated[Tags, _about("The whole new list of labels.")] | None = None
    retain: (
        Annotated[bool, _about("Whether this session is stored. Set it only when the user asks.")]
        | None
    ) = None
    backfill: (
        Annotated[bool, _about("With retain true: also store what was said while it was off.")]
        | None
    ) = None


class Claim(Tool, kw_only=True):
    """Coordinate with other agents in this project. Claim a file or a task before you work on it
    while others are active, and release it when you are done. Claims end with the session.
    """

    tool = "recall_claim"
    action: Annotated[
        Literal["claim", "release", "list"],
        _about("list shows the agents and their claims. release alone gives up all of yours."),
    ]
    file: Annotated[str, _about("A path, absolute or from the working folder.")] | None = None
    task: Annotated[str, _about("A short name for a piece of work.")] | None = None
    offset: _Offset | None = None


class Artifact(Tool, kw_only=True):
    """Search or read a large result that was shortened in this conversation. Use it only with a
    reference that such a result gives.
    """

    tool = "recall_artifact"
    read_only = True
    artifact: Annotated[str, _about("The reference, exactly as given.")]
    query: Annotated[Query, _about("Literal text to find. Without it, lines are read.")] | None = (
        None
    )
    line: Annotated[int, Meta(ge=1), _about("The line to start at.")] | None = None


TOOLS: dict[str, type[Tool]] = {each.tool: each for each in Tool.__subclasses__()}


class Definition(Struct, kw_only=True):
    name: str
    description: str
    read_only: bool
    input_schema: dict[str, Any]


def define(tool: type[Tool]) -> Definition:
    _, components = msgspec.json.schema_components([tool])
    own = components[tool.__name__]
    return Definition(
        name=tool.tool,
        description=" ".join(inspect.cleandoc(tool.__doc__ or "").split()),
        read_only=tool.read_only,
        input_schema={
            "type": "object",
            "properties": {name: _plain(field) for name, field in own["properties"].items()},
            "required": own.get("required", []),
        },
    )


def _plain(field: dict[str, Any]) -> dict[str, Any]:
    (value,) = (each for each in field.get("anyOf", [field]) if each.get("type") != "null")
    typed = {"type": "string", **value} if "enum" in value else value
    if "items" in typed:
        typed = {**typed, "items": _plain(typed["items"])}
    return {keyword: typed[keyword] for keyword in _PLAIN_KEYWORDS if keyword in typed}


class ToolNames(Struct):
    """`aliases` are the other tools' names that `pi.old_tools` asks for."""

    names: list[str]
    aliases: list[Definition] = []


class List(Params[ToolNames], kw_only=True):
    """The tools that are switched on for a session or a folder."""

    method = "tool.list"
    session: Name | None = None
    cwd: FilePath | None = None
    overrides: Overrides | None = None


class Confirmation(Struct, kw_only=True):
    """`question` is for the user. Keep `token` from the model."""

    question: str
    token: str


class ToolOutcome(Struct, kw_only=True):
    """`text` is for the model. With `confirm` nothing has changed yet, and `text` is an error
    that suits a host that cannot ask, or whose user says no.
    """

    text: str
    is_error: bool = False
    confirm: Confirmation | None = None


class Call(Write[ToolOutcome], kw_only=True):
    """Run a tool for a model. Whatever the model got wrong is an outcome, not an error.

    If the user agrees to the outcome's `confirm`, send the same call again with its token as
    `confirmation`. If the target has changed meanwhile, the new outcome says so or asks anew.
    """

    method = "tool.call"
    screens_itself = True
    name: Name
    arguments: dict[str, Any] = {}
    session: Name | None = None
    cwd: FilePath | None = None
    overrides: Overrides | None = None
    confirmation: Annotated[str, Meta(max_length=limits.NAME_CHARS_MAX)] | None = None

    def waits(self) -> bool:
        return self.name in (Reflect.tool, "hindsight_reflect")
