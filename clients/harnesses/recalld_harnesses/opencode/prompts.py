"""What the user typed. Hooks import this: standard library only."""

import re

# `opencode run` quotes each argument that has a space. What it was piped follows on a new line.
_QUOTED = re.compile(r'"((?:\\"|[^"])*+)"(?=\n|\Z)')


def typed(prompt: str) -> str:
    quoted = _QUOTED.match(prompt)
    if not quoted or " " not in quoted[1]:
        return prompt
    return quoted[1].replace('\\"', '"') + prompt[quoted.end() :]
