"""Aider takes neither hooks nor MCP. It keeps its history in each project, which is imported."""

from recalld_harnesses.shared.harness import Harness


class Aider(Harness):
    name = program = "aider"
    title = "Aider"

    # It holds only caches, and tells that Aider has run.
    usual_home = "~/.aider"
    transcript_folder_names = ()
    # It names itself for OpenRouter, whichever provider it uses.
    shell_marks = (("OR_APP_NAME", "Aider"),)
    has_hooks = is_followed = False

    # It calls no tools. The reader gives these names to what it does.
    shell_tools = ("shell",)
    edit_tools = ("edit",)


HARNESS = Aider()
