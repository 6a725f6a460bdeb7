"""pi keeps no notes of its own."""

from recalld_harnesses.shared.notes import Notes


class PiNotes(Notes):
    instruction_names = (*Notes.instruction_names, "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD")


NOTES = PiNotes
