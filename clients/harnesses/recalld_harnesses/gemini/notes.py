from recalld_harnesses.shared.notes import Notes


class GeminiNotes(Notes):
    instruction_names = ("GEMINI.md",)


NOTES = GeminiNotes
