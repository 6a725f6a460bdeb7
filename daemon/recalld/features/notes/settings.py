from recalld.core.config import Section


class NoteSettings(Section):
    table = "notes"

    follow: tuple[str, ...] = ()
