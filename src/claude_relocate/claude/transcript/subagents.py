"""Where the transcripts of a session's subagents lie, and which tool call started each one."""

from pathlib import Path
from typing import NamedTuple

from claude_relocate.claude.layout.listing import subagent_id, subagent_transcripts
from claude_relocate.claude.transcript.schemas.headers import SubagentFacts
from claude_relocate.files.decoding import Reader


class SubagentFile(NamedTuple):
    path: Path
    id: str
    call: str | None
    description: str | None


_read = Reader(SubagentFacts)


def subagent_files(transcript: Path) -> list[SubagentFile]:
    paths = list(map(Path, subagent_transcripts(str(transcript))))
    # Clients before 2.1 put them beside the sessions.
    for path in sorted(transcript.parent.glob("agent-*.jsonl")):
        if path != transcript and _facts(path, first_line=True).session_id == transcript.stem:
            paths.append(path)
    return [describe_subagent(path) for path in paths]


def describe_subagent(path: Path) -> SubagentFile:
    facts = _facts(path.with_suffix(".meta.json"))
    return SubagentFile(path, subagent_id(str(path)), facts.tool_use_id, facts.description or facts.agent_type)


def _facts(path: Path, *, first_line: bool = False) -> SubagentFacts:
    try:
        with path.open("rb") as file:
            return _read(file.readline() if first_line else file.read()) or SubagentFacts()
    except FileNotFoundError, PermissionError:
        return SubagentFacts()
