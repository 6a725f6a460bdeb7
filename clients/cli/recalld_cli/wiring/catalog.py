"""The harnesses that can be wired."""

from typing import Literal

from recalld_cli.wiring.claude_code import ClaudeCode
from recalld_cli.wiring.codex import Codex
from recalld_cli.wiring.harness import Wiring
from recalld_cli.wiring.pi import Pi

Name = Literal["claude-code", "codex", "pi"]
WIRINGS: dict[str, type[Wiring]] = {each.name: each for each in (ClaudeCode, Codex, Pi)}
