"""What every rendering shares: how messages and tool calls are captioned."""

from datetime import datetime

import msgspec

from claude_relocate.claude.transcript import tools
from claude_relocate.claude.transcript.summary import moment, one_line
from claude_relocate.sessions.messages import Message, ToolCall
from claude_relocate.sessions.read import Conversation, Subagent

SPEAKERS = {
    "user": "You",
    "assistant": "Claude",
    "peer": "Peer",
    "command": "Command",
    "summary": "Summary",
    "notice": "Notice",
}
STATES = {"live": "", "compacted": "compacted", "abandoned": "dead branch", "lost": "lost"}


def when(message: Message) -> str:
    """The local time."""
    try:
        return f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M}" if (time := moment(message.timestamp)) else ""
    except ValueError, OverflowError, OSError:
        return ""


def facts(conversation: Conversation) -> list[str]:
    known = [conversation.project, conversation.git_branch, conversation.id]
    return [fact for fact in [*known, "archived" if conversation.archived else None] if fact]


def subject(call: ToolCall, project: str | None) -> str:
    """The file, command or query of a call, on one line."""
    text = tools.subject_of(call.input)
    return one_line(text.removeprefix(f"{project}/").removeprefix(f"{project}\\") if project else text, 120)


def outcome(call: ToolCall) -> str:
    """Empty if it went well."""
    if call.is_error:
        return "declined" if call.declined else "failed"
    return "interrupted" if call.result is None else ""


def arguments(call: ToolCall) -> str:
    """A call's input in full, a line for each argument, with its strings as they are."""
    if not isinstance(call.input, dict):
        return _spell(call.input)
    spelled = {name: _spell(value) for name, value in call.input.items()}
    return "\n".join(f"{name}:\n{text}" if "\n" in text else f"{name}: {text}" for name, text in spelled.items())


def _spell(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.format(msgspec.json.encode(value)).decode()


def diff(call: ToolCall) -> list[str]:
    """The lines that an edit changes: as the client recorded them, or else worked out from the call."""
    if call.patch:
        return call.patch
    lines = [f"+{line}" for line in _lines(tools.written_by(call.name, call.input))]
    for old, new in tools.replacements_by(call.name, call.input):
        from difflib import unified_diff

        changes = list(unified_diff(_lines(old), _lines(new), lineterm=""))[2:]
        # The line numbers would count from the start of the snippet, not of the file.
        lines += ["@@" if line[0] == "@" else line for line in changes]
    return lines


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def subagent_caption(subagent: Subagent) -> str:
    return f"Subagent {subagent.id}" + (f": {one_line(subagent.description)}" if subagent.description else "")
