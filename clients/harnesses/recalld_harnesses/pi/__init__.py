"""pi has no hooks: recalld's extension, in `clients/pi`, runs inside it."""

import json
import os

from recalld_harnesses.shared.harness import Harness


class Pi(Harness):
    name = title = program = "pi"
    tested_version = "1.10.0"

    usual_home = "~/.pi/agent"
    home_variable = "PI_CODING_AGENT_DIR"
    transcript_folder_names = ("sessions",)
    session_variable = "PI_SESSION_ID"
    has_hooks = False
    has_notes = True
    runs_extension = True

    shell_tools = ("bash", "powershell")
    edit_tools = ("edit", "write")
    read_tools = ("read",)
    cancelled = (r"(?s:.*)Command aborted\Z", "Skipped due to queued user message")

    def transcript_folders(self) -> list[str]:
        """A relative `sessionDir` lies in whichever folder pi ran in, so it cannot be found."""
        moved = (os.environ.get("PI_CODING_AGENT_SESSION_DIR"), self._session_dir_setting())
        folders = (os.path.expanduser(each) for each in moved if isinstance(each, str))
        return list(dict.fromkeys([*super().transcript_folders(), *filter(os.path.isabs, folders)]))

    def _session_dir_setting(self) -> object:
        try:
            with open(os.path.join(self.home(), "settings.json"), "rb") as file:
                settings = json.load(file)
        except (OSError, ValueError):
            return None
        return settings.get("sessionDir") if isinstance(settings, dict) else None


HARNESS = Pi()
