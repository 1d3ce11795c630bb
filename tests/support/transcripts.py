"""Hand-made conversations of any shape: branches, tool calls, compactions and the records around them."""

import itertools
import os
import uuid
from datetime import UTC, datetime, timedelta

from claude_relocate.claude.paths import folder_name

from .samples import line, write

_clock = itertools.count()
START = datetime.now(UTC) - timedelta(days=4)


class Script:
    """Appends records to a transcript. Each chain record follows `tip`; set it to go back, as a rewind does."""

    def __init__(self, profile, project, *, session=None, folder=None, **fields):
        self.id = session or str(uuid.uuid4())
        self.path = write(profile.projects / folder_name(str(folder or project)) / f"{self.id}.jsonl", b"")
        self.tip = None
        shared = {"isSidechain": False, "cwd": str(project), "sessionId": self.id, "version": "2.1.358"}
        self.fields = shared | {"entrypoint": "cli", "gitBranch": "main"} | fields

    def raw(self, data):
        with self.path.open("ab") as file:
            file.write(data)
        return self

    def state(self, kind, **fields):
        return self.raw(line({"type": kind, **fields, "sessionId": self.id}))

    def name(self, name):
        return self.state("custom-title", customTitle=name)

    def chain(self, kind, **fields):
        moment = START + timedelta(seconds=10 * next(_clock) % 160_000)
        stamp = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        record = {"parentUuid": self.tip, "type": kind, "uuid": str(uuid.uuid4()), "timestamp": stamp}
        record |= self.fields | fields
        self.raw(line(record))
        self.tip = record["uuid"]
        return self.tip

    def user(self, content, **fields):
        return self.chain("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, block, *, response=None, usage=None, model="claude-sonnet-4-5", **fields):
        block = {"type": "text", "text": block} if isinstance(block, str) else block
        message = {"id": response or f"msg_{uuid.uuid4().hex}", "role": "assistant", "model": model, "content": [block]}
        message["usage"] = usage or {"input_tokens": 10, "output_tokens": 5}
        return self.chain("assistant", message=message, **fields)

    def turn(self, prompt, answer="ack"):
        self.user(prompt)
        self.assistant(answer)
        return self

    def tool(self, name, arguments, output, *, is_error=False, **fields):
        call = f"toolu_{uuid.uuid4().hex[:24]}"
        self.assistant({"type": "tool_use", "id": call, "name": name, "input": arguments})
        self.user([{"type": "tool_result", "tool_use_id": call, "content": output, "is_error": is_error}], **fields)
        return call

    def compact(self, summary, keep=()):
        anchor = str(uuid.uuid4())
        metadata = {"trigger": "manual", "preTokens": 90_000, "postTokens": 3000}
        if keep:
            metadata["preservedMessages"] = {"anchorUuid": anchor, "uuids": list(keep)}
        boundary = {"subtype": "compact_boundary", "content": "Conversation compacted", "compactMetadata": metadata}
        self.chain("system", parentUuid=None, logicalParentUuid=self.tip, **boundary)
        return self.user(summary, isCompactSummary=True, uuid=anchor)

    def subagent(self, call, agent="a1b2c3", description="look around"):
        """The script of a subagent that a tool call started."""
        script = object.__new__(Script)
        script.id, script.tip = self.id, None
        script.path = write(self.path.with_suffix("") / "subagents" / f"agent-{agent}.jsonl", b"")
        script.fields = self.fields | {"isSidechain": True, "agentId": agent}
        write(script.path.with_suffix(".meta.json"), {"toolUseId": call, "description": description})
        return script


def mark_live(profile, session, kind="interactive"):
    """Register the test's own process as the one that runs a session."""
    write(profile.registry / f"{os.getpid()}.json", {"pid": os.getpid(), "sessionId": session, "kind": kind})
