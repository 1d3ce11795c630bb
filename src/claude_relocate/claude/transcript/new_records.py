"""Records as 2.1.358 writes them: for `/rename`, `/branch` and `/cd`, and when a session leaves its worktree."""

from codecs import BOM_UTF8
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from claude_relocate.claude.transcript.naming import sidecar_of
from claude_relocate.claude.transcript.schemas.titles import SessionName
from claude_relocate.files.splice import Cut, children, dump, load, pieces

_split_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def _line(kind: str, session: str, **fields: object) -> bytes:
    return dump({"type": kind, **fields, "sessionId": session}) + b"\n"


def name_lines(session: str, name: str) -> bytes:
    return _line("custom-title", session, customTitle=name) + _line("agent-name", session, agentName=name)


def name_sidecar(name: str) -> bytes:
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return sidecar_of(SessionName(name, at=now))


def leaf_line(session: str, leaf: str) -> bytes:
    return _line("last-prompt", session, leafUuid=leaf, explicit=True)


def relocation_line(session: str, project: str) -> bytes:
    return _line("relocated", session, relocatedCwd=project)


def leaving_worktree(session: str) -> bytes:
    return _line("worktree-state", session, worktreeSession=None)


def with_members(line: bytes, members: dict[str, object]) -> bytes:
    """A record's line with some top-level members set. The others keep their order and their bytes."""
    line = line.removeprefix(BOM_UTF8).rstrip()
    with suppress(ValueError):  # msgspec is several times faster, but rejects a lone surrogate
        return msgspec.json.encode(_split_members(line) | members) + b"\n"
    spans = children(line)
    present = {load(line[span.start : span.key_end]): span for span in spans}
    cuts = [Cut(present[key].value_start, present[key].end, dump(members[key])) for key in members.keys() & present]
    added = b"".join(b"," + dump(key) + b":" + dump(value) for key, value in members.items() if key not in present)
    return b"".join([*pieces(line, [*cuts, Cut(spans[-1].end, spans[-1].end, added)]), b"\n"])
