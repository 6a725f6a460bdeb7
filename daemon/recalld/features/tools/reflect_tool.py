"""Answering a question from memory."""

from recalld.features.tools.use import Use, runs
from recalld_protocol import reflection, tools

# The least patient of the harnesses gives a tool 30 seconds.
WAIT_MS = 25_000


@runs
async def reflect(use: Use, arguments: tools.Reflect) -> str:
    session, cwd = (None, None) if arguments.all_projects else (use.session, use.cwd)
    found = await use.read(
        reflection.Reflect(
            query=arguments.question,
            session=session,
            cwd=cwd,
            tags=arguments.tags or None,
            budget=arguments.budget or "mid",
            wait_ms=WAIT_MS,
        )
    )
    return found.text
