"""Codex: hooks in hooks.json, and the MCP server in config.toml.

Codex skips a hook until the user trusts it. It records that in config.toml, under the hook's
position and with a hash of its entry. Setup reads that trust, and never grants it.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator

from recalld_harnesses.codex import HARNESS
from recalld_harnesses.shared.wiring.harness import McpServer, Wiring
from recalld_harnesses.shared.wiring.hooks import Hook, Hooks
from recalld_harnesses.shared.wiring.json_text import Key
from recalld_harnesses.shared.wiring.settings import JsonSettings, TomlSettings, Untouchable
from recalld_protocol import overrides
from recalld_protocol.errors import RecallError

# Codex gives a server only the variables that are named. With these it finds the store that the
# hooks find, and can start the daemon as they would.
_FORWARDED = [
    "RECALLD_HOME",
    "RECALLD_AUTOSTART",
    "RECALLD_EMBEDDING",
    "RECALLD_TOOLS",
    "RECALLD_TOOLS_CONFIRM",
    "RECALLD_TOOLS_DISABLED",
    overrides.RETAIN,
    "XDG_DATA_HOME",
    "XDG_CONFIG_HOME",
    "XDG_CACHE_HOME",
    "XDG_RUNTIME_DIR",
    "HF_HOME",
    "HF_HUB_CACHE",
]
# Release 1 set this, since its server was slow to start.
_GRACE = "mcp_optional_startup_grace_ms"
_DEFAULT_TIMEOUT_SECONDS = 600


class CodexWiring(Wiring):
    harness = HARNESS

    def __init__(self) -> None:
        super().__init__()
        self._hook_file = self._open(JsonSettings, self.folder / "hooks.json")
        self._hooks = Hooks(self._hook_file, HARNESS.name)
        self._config = self._open(TomlSettings, self.folder / "config.toml")
        self._server = McpServer(
            self._config,
            "mcp_servers",
            env_vars=_FORWARDED,
            default_tools_approval_mode="approve",
            omit_tools_from=["deferred"],
        )

    def _entries(self) -> set[str]:
        return self._hooks.entries() | self._server.entries()

    def _wire(self, recall: str) -> None:
        if self._hook_file.has_bom:
            raise Untouchable(
                self._hook_file.path,
                "begins with a byte order mark, so Codex ignores it",
                "Save it as UTF-8 without one.",
            )
        self._hooks.wire(recall, {"PreToolUse": "apply_patch", "PostToolUse": "Bash"})
        self._server.wire(recall)
        self._remove_grace()

    def _unwire(self, own: set[str]) -> None:
        states = map(self._state, self._hooks.added(own))
        if known := [key for key in states if self._config.get(key, dict)]:
            for key in known:
                self._config.delete(key)
            self._config.changes.append("forget the trust in recalld's hooks")
        self._hooks.unwire(own, keep_positions=True)
        self._server.unwire(own)
        self._remove_grace()

    def _remove_grace(self) -> None:
        if (_GRACE, self.receipt.added.pop(_GRACE, None)) in self._config.get((), dict).items():
            self._config.delete((_GRACE,))
            self._config.changes.append(f"remove {_GRACE}")

    def wired_paths(self) -> list[str]:
        return [*(hook.program for hook in self._hooks), *self._server.programs()]

    def obstacles(self) -> Iterator[RecallError]:
        if self._config.get(("features",), dict).get("hooks") is False:
            yield RecallError(
                "settings",
                "Codex runs no hooks.",
                f"Remove `hooks = false` from [features] in {self._config.path}.",
            )
        if skipped := [hook.event for hook in self._hooks if not self._will_run(hook)]:
            yield RecallError(
                "settings",
                f"Codex skips recalld's hooks until you trust them ({', '.join(skipped)}).",
                "Start `codex`, and trust the `recall hook` entries when asked or under /hooks.",
            )

    def _will_run(self, hook: Hook) -> bool:
        state = self._config.get(self._state(hook), dict)
        return state.get("trusted_hash") == _hash(hook) and state.get("enabled") is not False

    def _state(self, hook: Hook) -> Key:
        folder = self.folder.resolve() if os.environ.get("CODEX_HOME") else self.folder
        position = f"{_snake(hook.event)}:{hook.group}:{hook.position}"
        return ("hooks", "state", f"{folder / self._hook_file.path.name}:{position}")


def _hash(hook: Hook) -> str:
    """Codex's `currentHash`: of the event, the matcher and the handler with its defaults."""
    identity = {
        "event_name": _snake(hook.event),
        "hooks": [{"async": False, "timeout": _DEFAULT_TIMEOUT_SECONDS, **hook.handler}],
        **({"matcher": hook.matcher} if hook.matcher else {}),
    }
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def _snake(event: str) -> str:
    return re.sub(r"\B(?=[A-Z])", "_", event).lower()


WIRING = CodexWiring
