"""A record's place in the tree and in its file, without its content. A long session's fit into memory."""

import msgspec

from claude_relocate.claude.transcript.schemas.record import Compaction, Record
from claude_relocate.claude.transcript.summary import moment


class Node(msgspec.Struct, gc=False):
    """The fields have the meaning of `Record`'s, but IDs that are only compared are numbers."""

    type: str
    uuid: str
    parent_uuid: str | None
    start: int
    length: int
    time: float | None
    # Of the message that it is part of, or 0. A tool's result is part of the message that made the call.
    number: int
    response: int
    answered_calls: tuple[int, ...]
    message: bool
    is_hidden: bool
    is_boundary: bool
    is_compact_summary: bool | None
    logical_parent_uuid: str | None
    compact_metadata: Compaction | None
    leaf_uuid: str | None
    explicit: bool | None


def time_of(record: Record | Node) -> float | None:
    return record.time if isinstance(record, Node) else moment(record.timestamp)
