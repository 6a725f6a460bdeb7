"""Searching and reading the large results that a plan sent as references."""

from recalld.core.text import fence
from recalld.features.tools.use import Use, runs
from recalld_protocol import context, tools


@runs
async def artifact(use: Use, arguments: tools.Artifact) -> str:
    found = await use.read(
        context.SearchArtifact(
            session=use.required_session(),
            artifact=arguments.artifact,
            query=arguments.query or "",
            line=arguments.line or 1,
        )
    )
    if not found.matches:
        return f"None of its {found.lines} lines matches. The query is literal text."
    lines = "\n".join(f"{match.line}: {match.text}" for match in found.matches)
    more = f"\nThere is more: call again with line {found.next_line}." if found.next_line else ""
    return fence.block([fence.item(f"artifact of {found.lines} lines", lines)]) + more
