from recalld.core.config import Section


class NoteSettings(Section):
    table = "notes"

    follow: tuple[str, ...] = ()
    """The folders whose notes are imported as they change. Setup fills it in."""
