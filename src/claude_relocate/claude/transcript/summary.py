"""What Claude Code's picker learns about a session from the two ends of its transcript, and which ones it hides."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from typing import IO

import msgspec

from claude_relocate.claude.layout.listing import transcript_path
from claude_relocate.claude.layout.session import TITLE_FILE, is_session_id
from claude_relocate.claude.transcript import END_SIZE
from claude_relocate.claude.transcript.ownership import last_relocation
from claude_relocate.claude.transcript.schemas.speech import ListedRecord
from claude_relocate.files.backward import lines_backward
from claude_relocate.files.decoding import Reader
from claude_relocate.files.scanning import holds

TITLE_LIMIT = 200
# How far into a transcript its first prompt is looked for, if it has no other title.
_PROMPT_REACH = 4 << 20
_COMMAND = re.compile(r"!|/[\w:-]+(?:\s|$)")
_ALIASES = ".session-aliases"
_PROGRAMS = {
    "sdk-cli": "started with claude -p",
    "sdk-py": "started by the Python SDK",
    "sdk-ts": "started by the TypeScript SDK",
}


class Summary(msgspec.Struct, array_like=True, gc=False):
    project: str | None = None
    # An empty name in the tail clears the others.
    tail_name: str | None = None
    head_name: str | None = None
    # The title of a session without a name.
    label: str = ""
    git_branch: str | None = None
    last_message: float | None = None
    hidden: str | None = None
    is_blank: bool = False
    background: bool = False
    # The first message's UUID, which forks share, and the session that this one was copied from.
    root: str | None = None
    origin: str | None = None
    # The session under whose ID it went on in the background, if it has had no message since.
    continued_in: str | None = None


_read = Reader(ListedRecord)


def summarise(file: IO[bytes], size: int) -> Summary:
    head = file.read(END_SIZE)
    file.seek(max(0, size - END_SIZE))
    tail = file.read(END_SIZE) if size > END_SIZE else head
    summary = Summary(project=last_relocation(tail))
    summary.tail_name = _last(tail, "customTitle", "custom_title")
    if summary.tail_name is None and size > END_SIZE:
        summary.head_name = _last(head, "customTitle", "custom_title")
    summary.label = (
        _last(tail, "aiTitle", "ai_title")
        or (size > END_SIZE and _last(head, "aiTitle", "ai_title"))
        or _last(tail, "summary", "summary")
        or ""
    )
    last_prompt = "" if summary.label else _last(tail, "lastPrompt", "last_prompt") or ""
    # The picker would show `/init` or `! ls` too, which say nothing of the session.
    summary.label = summary.label or ("" if _COMMAND.match(last_prompt) else last_prompt)
    has_message = False
    for record in _backwards(tail, b'"uuid"'):
        summary.git_branch = summary.git_branch or record.git_branch
        if record.type in ("user", "assistant"):
            summary.last_message, has_message = moment(record.timestamp), True
            break
    file.seek(0)
    _read_opening(file, summary)
    summary.origin = (
        summary.origin
        or _last(tail, "requestSessionId", "request_session_id")
        or (_last(head, "requestSessionId", "request_session_id") if size > END_SIZE else None)
    )
    summary.continued_in = _continued_in(tail)
    summary.label = one_line(summary.label or last_prompt)
    summary.is_blank = size <= END_SIZE and bool(summary.root) and not (summary.label or has_message)
    return summary


def _continued_in(tail: bytes) -> str | None:
    for record in _backwards(tail, b"") if holds(tail, b'"continued-in"') else ():
        if record.type == "continued-in" or (record.message and record.uuid):
            return record.continued_in_session_id
    return None


def continuation(transcript: str, summary: Summary) -> str | None:
    """The session that has taken this one's place. 2.1.358 passes over it only if that one lies beside it."""
    if not summary.continued_in or not is_session_id(summary.continued_in):
        return None
    beside = transcript_path(os.path.dirname(transcript), summary.continued_in)
    try:
        return summary.continued_in if beside != transcript and os.path.getsize(beside) else None
    except OSError:
        return None


def _read_opening(file: IO[bytes], summary: Summary) -> None:
    """Read up to the first prompt. With a title at hand, the head will do, or the first record with a folder."""
    entrypoint, command, reach = None, "", END_SIZE if summary.label else _PROMPT_REACH
    for line in file:
        if record := _read(line):
            _note_opening(record, summary)
            entrypoint = entrypoint or record.entrypoint
            summary.hidden = summary.hidden or _PROGRAMS.get(entrypoint or "")
            for kind, text in record.texts() if record.type == "user" and not record.is_compact_summary else ():
                if kind == "command" and not command:
                    command = text
                    if text.split()[0] == "/loop" and file.tell() - len(line) <= END_SIZE:
                        summary.hidden = summary.hidden or "started with /loop"
                # A skill with arguments makes a title. A built-in command, whose name comes first, does not.
                is_task = kind == "command" and text[0] == "/" and " " in text and b'"<command-name>' not in line
                if is_task or (kind == "prompt" and text.strip()):
                    summary.label = summary.label or text
                    return
        if summary.project and file.tell() > reach:
            break
    summary.label = summary.label or command


def _note_opening(record: ListedRecord, summary: Summary) -> None:
    summary.project = summary.project or record.cwd
    summary.git_branch = summary.git_branch or record.git_branch
    if record.uuid and not summary.root:
        summary.root = record.uuid
        summary.origin = record.forked_from.session_id if record.forked_from else None
        summary.background = record.session_kind == "bg"
        summary.hidden = _why_hidden(record)


def _why_hidden(first: ListedRecord) -> str | None:
    if first.is_sidechain:
        return "a subagent's transcript"
    if first.team_name:
        return "a teammate's session"
    return "a daemon's session" if first.session_kind == "daemon" else None


def why_hidden(session_id: str, name: str | None, summary: Summary) -> str | None:
    """Why the picker of 2.1.358 leaves a session out, even a named one."""
    if summary.hidden:
        return summary.hidden
    if not is_session_id(session_id):
        return "its file name is not a session ID"
    return "it holds no messages" if summary.is_blank and not name else None


def _backwards(lines: bytes, needle: bytes) -> Iterator[ListedRecord]:
    return filter(None, map(_read, lines_backward(lines, needle)))


def _last(lines: bytes, key: str, field: str) -> str | None:
    for record in _backwards(lines, f'"{key}"'.encode()):
        value: str | None = getattr(record, field)
        if value is not None:
            return value
    return None


def read_name(summary: Summary, side_folder: str | None) -> str | None:
    """The name that `/rename` gave: from the tail, else from the sidecar, else from the head."""
    name = summary.tail_name
    if name is None and side_folder:
        try:
            with open(os.path.join(side_folder, TITLE_FILE), "rb") as file:
                name = ((record := _read(file.read())) and record.custom_title) or None
        except OSError:
            pass  # most sessions have none, and the client carries on without it too
    return (summary.head_name if name is None else name) or None


def read_aliases(folder: str) -> list[str]:
    """The other folders under `projects/` that `/add-dir` has joined to this one's picker."""
    try:
        with open(os.path.join(folder, _ALIASES), encoding="utf-8-sig", errors="surrogateescape") as file:
            return [line.strip() for line in file if line.strip()]
    except FileNotFoundError, NotADirectoryError:
        return []


def moment(timestamp: str | float | None) -> float | None:
    """A record's time in seconds."""
    if not isinstance(timestamp, str):
        return None
    try:
        return datetime.fromisoformat(timestamp).timestamp()
    except ValueError, OverflowError, OSError:
        return None


def one_line(text: str, limit: int = TITLE_LIMIT) -> str:
    text = " ".join(text[: 4 * limit].split())
    return text if len(text) <= limit else text[: limit - 1] + "…"
