"""The parts of a record that must not be edited: blocks that the API has signed, and the fields that file it."""

from collections.abc import Callable
from typing import Any

from claude_relocate.claude.transcript.schemas.headers import OnlyType
from claude_relocate.files import splice
from claude_relocate.files.decoding import Reader

# These say what a record or a block is, and what it belongs to. A resume depends on them.
FRAME_KEYS = frozenset(
    [
        "type",
        "subtype",
        "role",
        "id",
        "name",
        "tool_use_id",
        "uuid",
        "parentUuid",
        "logicalParentUuid",
        "leafUuid",
        "messageId",
        "sessionId",
        "agentId",
        "timestamp",
        "cwd",
        "relocatedCwd",
        "project",
    ]
)
# Reasoning, of which the signature or the data is an encrypted copy.
_SIGNED_TYPES = ("thinking", "redacted_thinking")


_read_block = Reader(OnlyType)
_read_record = Reader(dict[str, Any])


def is_signed(block: object) -> bool:
    return isinstance(block, dict) and block.get("type") in _SIGNED_TYPES


def without_signed_blocks(line: bytes, is_unwanted: Callable[[bytes], bool]) -> bytes:
    """The record with spaces in place of these signed blocks. The API refuses one that was edited.

    Its place in the chain stays. The client sends nothing for a record without blocks (2.1.358).
    """
    if b'thinking"' not in line:
        return line
    try:
        message = splice.members(line)["message"]
        content = splice.members(line, message.value_start, message.end)["content"]
        blocks = [line[block.start : block.end] for block in splice.children(line, content.value_start, content.end)]
    except ValueError, KeyError, RecursionError:
        return line
    kept = [one for one in blocks if not ((_read_block(one) or OnlyType()).type in _SIGNED_TYPES and is_unwanted(one))]
    if len(kept) == len(blocks):
        return line
    emptied = (b"[" + b",".join(kept) + b"]").ljust(content.end - content.value_start)
    return line[: content.value_start] + emptied + line[content.end :]


def frame_of(line: bytes) -> object:
    """What of a record or a prompt the client goes by, as opposed to what was said. None for a damaged line."""
    if (record := _read_record(line)) is None:
        return None
    message = record.get("message")
    content = message.get("content") if isinstance(message, dict) else None
    blocks = content if isinstance(content, list) else []
    return [_frame(part) for part in (record, message, *blocks) if isinstance(part, dict) and not is_signed(part)]


def _frame(part: dict[str, Any]) -> dict[str, Any]:
    return {key: value if key in FRAME_KEYS else None for key, value in part.items()}
