"""Invented transcripts in the shapes that Claude Code, Codex and pi write.

All three builders have `prompt`, `answer`, `command`, `edit` and `compact`, which append to
`path` at once and return the builder. `home` stands for the user's home folder.
"""

import json
import uuid

import msgspec

from recalld.features.sessions.activity import activities
from recalld_protocol.entries import Block
from tests.support.samples import jsonl, pi_header, tick

REFUSED = "The user doesn't want to proceed with this. To tell you how to proceed, the user said:\n"


def new_id():
    return str(uuid.uuid4())


class _Transcript:
    def __init__(self, path, session, cwd):
        self.path, self.session, self.cwd = path, session, str(cwd)
        path.parent.mkdir(parents=True, exist_ok=True)

    def append(self, record):
        with self.path.open("ab") as file:
            file.write(jsonl([record]))
        return self


class ClaudeCode(_Transcript):
    """Set `leaf` to an earlier value to rewind."""

    harness = "claude-code"

    def __init__(self, home, cwd="/srv/shop", session=None, branch="main", agent=None):
        session = session or new_id()
        name = f"{session}/subagents/agent-{agent}" if agent else session
        folder = home / ".claude/projects" / str(cwd).replace("/", "-")
        super().__init__(folder / f"{name}.jsonl", agent or session, cwd)
        self.leaf = None
        self._home = home
        self._common = {
            "sessionId": session,
            "cwd": self.cwd,
            "gitBranch": branch,
            "isSidechain": bool(agent),
            **({"agentId": agent} if agent else {}),
        }

    def note(self, type, **fields):
        """A line outside the tree."""
        return self.append({"type": type, "sessionId": self._common["sessionId"], **fields})

    def row(self, type, **fields):
        row = {"parentUuid": self.leaf, "type": type, "uuid": new_id(), "timestamp": tick()}
        self.leaf = row["uuid"]
        return self.append(row | self._common | fields)

    def attach(self, type, **fields):
        return self.row("attachment", attachment={"type": type, **fields})

    def prompt(self, content, **fields):
        return self.row("user", message={"role": "user", "content": content}, **fields)

    def respond(self, part, id=None, model="claude"):
        message = {"id": id or new_id(), "role": "assistant", "model": model, "content": [part]}
        return self.row("assistant", message=message)

    def answer(self, text):
        self.respond({"type": "text", "text": text})
        return self.row("system", subtype="turn_duration", durationMs=5)

    def tools(self, *uses, **fields):
        """One response whose calls run in parallel. Each is (name, input, output, is_error)."""
        response, results = new_id(), []
        for name, input, output, is_error in uses:
            self.call = f"toolu_{new_id()}"
            call = {"type": "tool_use", "id": self.call, "name": name, "input": input}
            self.respond(call, response)
            result = {"tool_use_id": self.call, "content": output, "is_error": is_error}
            results.append((self.leaf, {"type": "tool_result", **result}))
        for parent, result in results:
            self.prompt([result], parentUuid=parent, **fields)
        return self

    def command(self, command, output="", exit_code=0):
        output = f"Exit code {exit_code}\n{output}" if exit_code else output
        return self.tools(("Bash", {"command": command}, output, bool(exit_code)))

    def edit(self, path, failed=False):
        change = {"file_path": str(path), "old_string": "old", "new_string": "new"}
        return self.tools(("Edit", change, "No match." if failed else "Updated.", failed))

    def refuse(self, command, reason):
        return self.tools(("Bash", {"command": command}, f"{REFUSED}{reason}", True))

    def queue(self, operation, text=None):
        content = {"content": text} if text else {}
        return self.note("queue-operation", operation=operation, timestamp=tick(), **content)

    def boundary(self, **fields):
        links = {"parentUuid": None, "logicalParentUuid": self.leaf}
        return self.row("system", subtype="compact_boundary", **links | fields)

    def compact(self, summary):
        text = f"This session is being continued from before.\n\nSummary:\n{summary}"
        return self.boundary().prompt(text, isCompactSummary=True)

    def subagent(self):
        return ClaudeCode(self._home, self.cwd, self.session, agent=f"a{uuid.uuid4().hex[:16]}")

    def fork(self):
        fork = ClaudeCode(self._home, self.cwd)
        for row in map(json.loads, self.path.read_bytes().splitlines()):
            origin = {"requestSessionId": self.session} if row["type"] == "assistant" else {}
            fork.append(row | {"sessionId": fork.session} | origin)
        fork.leaf = self.leaf
        return fork


class Codex(_Transcript):
    """`turns` has the ordinal at which each turn starts. Early versions wrote no `ordinals`."""

    harness = "codex"

    def __init__(
        self,
        home,
        cwd="/srv/shop",
        session=None,
        branch="main",
        *,
        code_mode=False,
        ordinals=True,
        rollout=None,
        **meta,
    ):
        session = session or new_id()
        name = (
            f"rollout-{tick()[:19].replace(':', '-')}-{session}{f'_{rollout}' if rollout else ''}"
        )
        super().__init__(home / f".codex/sessions/2026/01/05/{name}.jsonl", session, cwd)
        self.turns = []
        self._home, self._code_mode, self._ordinals = home, code_mode, ordinals
        self._rollout = rollout or session
        self._ordinal = meta.get("history_base", {}).get("end_ordinal_exclusive", 0)
        own = {"id": session, "session_id": session, "cwd": self.cwd, "git": {"branch": branch}}
        self.line("session_meta", own | {"source": "cli"} | meta)

    def line(self, type, payload, **fields):
        ordinal = {"ordinal": self._ordinal} if self._ordinals else {}
        self._ordinal += 1
        return self.append(
            {"timestamp": tick(), **ordinal, "type": type, "payload": payload, **fields}
        )

    def item(self, type, **fields):
        id = {"id": new_id()} if self._ordinals else {}
        return self.line("response_item", {"type": type, **id, **fields})

    def event(self, type, **fields):
        return self.line("event_msg", {"type": type, **fields})

    def completed(self, type, id, **fields):
        item = {"type": type, "id": id, **fields}
        return self.event("item_completed", item=item) if self._ordinals else self

    def message(self, role, *parts):
        """Each part is (kind, text)."""
        kinds = {"content_item_kinds": [kind for kind, _ in parts]}
        labels = {"internal_chat_message_metadata_passthrough": kinds} if self._ordinals else {}
        type = "output_text" if role == "assistant" else "input_text"
        content = [{"type": type, "text": text} for _, text in parts]
        return self.item("message", role=role, content=content, **labels)

    def prompt(self, text):
        self.turns.append(self._ordinal)
        self.event("task_started").line("turn_context", {"cwd": self.cwd})
        self.message("user", ("user.text", text))
        return self.completed("UserMessage", new_id(), content=[{"type": "text", "text": text}])

    def answer(self, text):
        self.completed("AgentMessage", new_id(), content=[{"type": "Text", "text": text}])
        return self.message("assistant", ("unknown", text)).event("task_complete")

    def tool(self, name, arguments, output, done=None, **fields):
        """`done` is the item that reports the call's completion. Text arguments are free-form."""
        self.call = f"call_{new_id()}"
        kind = "custom_tool_call" if isinstance(arguments, str) else "function_call"
        given = (
            {"input": arguments}
            if isinstance(arguments, str)
            else {"arguments": json.dumps(arguments)}
        )
        self.item(kind, call_id=self.call, name=name, **given, **fields)
        if done:
            self.completed(id=f"exec-{new_id()}" if name == "exec" else self.call, **done)
        return self.item(f"{kind}_output", call_id=self.call, output=output)

    def script(self, code, printed, done=None, ending="completed"):
        texts = (f"Script {ending}\nWall time 0.1 seconds\nOutput:\n", printed)
        return self.tool("exec", code, [{"type": "input_text", "text": t} for t in texts], done)

    @staticmethod
    def execution(command, output, exit_code):
        return {
            "type": "CommandExecution",
            "command": ["/bin/bash", "-lc", command],
            "status": "failed" if exit_code else "completed",
            "aggregated_output": output,
            "exit_code": exit_code,
        }

    def command(self, command, output="", exit_code=0):
        done, arguments = self.execution(command, output, exit_code), {"cmd": command}
        if self._code_mode:
            printed = {"chunk_id": "1", "exit_code": exit_code, "output": output}
            code = f"text(await tools.exec_command({json.dumps(arguments)}));"
            return self.script(code, json.dumps(printed, separators=(",", ":")), done)
        header = f"Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code {exit_code}\n"
        return self.tool("exec_command", arguments, f"{header}Output:\n{output}", done)

    def edit(self, path, failed=False):
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-old\n+new\n*** End Patch\n"
        code = f"text(await tools.apply_patch({json.dumps(patch)}));"
        if failed:
            error = "apply_patch verification failed: no match"
            if self._code_mode:
                return self.script(code, f"Script error:\n{error}", ending="failed")
            return self.tool("apply_patch", patch, error)
        changes = {str(path): {"type": "update", "unified_diff": "@@\n-old\n+new\n"}}
        done = {"type": "FileChange", "changes": changes, "status": "completed", "stdout": "Done."}
        if self._code_mode:
            return self.script(code, "{}", done)
        return self.tool("apply_patch", patch, "Exit code: 0\nOutput:\nDone.", done)

    def compact(self, summary):
        answer = {"type": "message", "role": "assistant", "content": [{"text": summary}]}
        self.line("response_item", answer, metadata={"compaction_output": True})
        message = f"Another language model started to solve this problem. It wrote:\n{summary}"
        return self.line("compacted", {"message": message, "replacement_history": [answer]})

    def subagent(self):
        source = {"subagent": {"thread_spawn": {"parent_thread_id": self.session, "depth": 1}}}
        spawned = {"session_id": self.session, "parent_thread_id": self.session, "source": source}
        return Codex(self._home, self.cwd, **spawned)

    def fork(self):
        base = self._base(self._ordinal)
        return Codex(self._home, self.cwd, forked_from_id=self.session, history_base=base)

    def rewind(self, ordinal):
        """The session's next file, which leaves this one at the turn with that ordinal."""
        base = self._base(ordinal)
        return Codex(self._home, self.cwd, self.session, rollout=new_id(), history_base=base)

    def _base(self, ordinal):
        return {"thread_id": self._rollout, "end_ordinal_exclusive": ordinal}


class Pi(_Transcript):
    harness = "pi"

    def __init__(self, home, cwd="/srv/shop", session=None):
        session = session or new_id()
        folder = home / ".pi/agent/sessions" / f"-{str(cwd).replace('/', '-')}--"
        super().__init__(folder / f"2026-01-05_{session}.jsonl", session, cwd)
        self.leaf = None
        self.append(pi_header(session, cwd=self.cwd))

    def row(self, type, **fields):
        row = {"type": type, "id": new_id()[:8], "parentId": self.leaf, "timestamp": tick()}
        self.leaf = row["id"]
        return self.append(row | fields)

    def message(self, role, part, **fields):
        content = [{"type": "text", "text": part} if isinstance(part, str) else part]
        return self.row("message", message={"role": role, "content": content, **fields})

    def prompt(self, text):
        return self.message("user", text)

    def answer(self, text):
        return self.message("assistant", text)

    def tool(self, name, arguments, output, is_error=False):
        call = {"type": "toolCall", "id": f"call_{new_id()}", "name": name, "arguments": arguments}
        self.message("assistant", call)
        return self.message(
            "toolResult", output, toolCallId=call["id"], toolName=name, isError=is_error
        )

    def command(self, command, output="", exit_code=0):
        return self.tool("bash", {"command": command}, output, bool(exit_code))

    def edit(self, path, failed=False):
        change = {"path": str(path), "edits": [{"oldText": "old", "newText": "new"}]}
        return self.tool("edit", change, "No match." if failed else "Updated.", failed)

    def compact(self, summary):
        return self.row("compaction", summary=summary, firstKeptEntryId=self.leaf)


def imported(daemon, *transcripts):
    """Import them, and check that every line was understood."""
    result = daemon("session.import", paths=[str(each.path) for each in transcripts])
    assert result["problems"] == []
    return result


def read(daemon, session, **params):
    """The session's description, and each of its blocks with its entry's role."""
    found = daemon("session.read", session=session, limit=1000, **params)
    blocks = [{"role": e["role"], **block} for e in found["entries"] for block in e["blocks"]]
    return found["session"], blocks


def said(daemon, session, role=None, **params):
    blocks = read(daemon, session, **params)[1]
    return [each["text"] for each in blocks if "text" in each and role in (None, each["role"])]


def done(daemon, session):
    blocks = read(daemon, session, active_only=True)[1]
    return list(activities(msgspec.convert(blocks, list[Block])))
