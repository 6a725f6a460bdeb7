"""What a session is called."""

import apsw

from recalld.core.privacy.audience import UNMARKED
from recalld.features.episodes import excerpts, prompts
from recalld.features.episodes.prompts import Kind
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import Session
from recalld_protocol.entries import Text

_TITLE_CHARS = 70
_REQUESTS_TRIED = 5


def of(db: apsw.Connection, session: Session) -> str | None:
    """Its name, or else its first request that names a topic. That holds no marked text."""
    if session.about.name:
        return session.about.name
    query = """
        SELECT m.entry FROM members m JOIN entries e ON e.num = m.entry
        WHERE m.session = ? AND m.active AND e.role = 'user' ORDER BY m.position LIMIT ?
    """
    vague = None
    for (entry,) in list(db.execute(query, (session.num, _REQUESTS_TRIED))):
        texts = (each.text for each in sessions.blocks(db, entry) if isinstance(each, Text))
        request = prompts.typed("\n".join(map(UNMARKED.masked, texts)))
        title = excerpts.request_line(request, _TITLE_CHARS)
        if prompts.kind(request) is not Kind.EMPTY:
            return title
        vague = vague or title
    return vague or None
