"""A record with all that reading a conversation needs."""

from typing import Any

import msgspec

from claude_relocate.claude.transcript.schemas.speech import SYNTHETIC, Fork, Origin


class ImageSource(msgspec.Struct, gc=False):
    media_type: str | None = None
    data: str | None = None


class Block(msgspec.Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    tool_use_id: str | None = None
    content: str | list[Block] | Block | None = None
    is_error: bool | None = None
    source: ImageSource | str | None = None


class Pass(msgspec.Struct, gc=False):
    """A gateway may write these in its own way, and that must not cost us the message."""

    input_tokens: float | str | None = None
    cache_creation_input_tokens: float | str | None = None
    cache_read_input_tokens: float | str | None = None
    output_tokens: float | str | None = None
    type: str | None = None


class Usage(Pass, gc=False):
    # A response that asked an advisor was made in several passes.
    iterations: list[Pass] | float | None = None


class ApiMessage(msgspec.Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: str | list[Block] | None = None
    usage: Usage | None = None


class Attachment(msgspec.Struct, gc=False):
    type: str | None = None
    prompt: str | list[Block] | None = None
    origin: Origin | None = None


class ToolDetails(msgspec.Struct, rename="camel", gc=False):
    """`toolUseResult`, whose shape is each tool's own."""

    structured_patch: Any = None
    agent_id: Any = None


class KeptMessages(msgspec.Struct, rename="camel", gc=False):
    anchor_uuid: str = ""
    uuids: list[str] = []


class KeptSegment(msgspec.Struct, rename="camel", gc=False):
    anchor_uuid: str = ""
    head_uuid: str = ""
    tail_uuid: str = ""


class Compaction(msgspec.Struct, rename="camel", gc=False):
    post_tokens: float | None = None
    preserved_messages: KeptMessages | None = None
    preserved_segment: KeptSegment | None = None


class LinkedRecord(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    uuid: str = ""
    parent_uuid: str | None = None
    is_sidechain: bool | None = None


class Record(LinkedRecord, rename="camel", gc=False):
    # These three are ours, so they have names that no record uses. Where it lies in the file:
    start: int = msgspec.field(default=0, name="@start")
    length: int = msgspec.field(default=0, name="@length")
    # Whether damage comes before it on its line, so that the client does not load it.
    is_hidden: bool = msgspec.field(default=False, name="@hidden")
    timestamp: str | float | None = None
    cwd: str | None = None
    version: str | None = None
    session_id: str | None = None
    request_session_id: str | None = None
    forked_from: Fork | None = None
    message: ApiMessage | None = None
    attachment: Attachment | None = None
    tool_use_result: ToolDetails | list[msgspec.Raw] | str | float | bool | None = None
    origin: Origin | None = None
    is_meta: bool | None = None
    is_api_error_message: bool | None = None
    is_compact_summary: bool | None = None
    # Of `system` records.
    subtype: str | None = None
    content: Any = None
    logical_parent_uuid: str | None = None
    compact_metadata: Compaction | None = None
    # State, which is appended again as the file grows.
    leaf_uuid: str | None = None
    explicit: bool | None = None
    permission_mode: str | None = None
    tag: str | None = None
    pr_url: str | None = None
    cost: float | None = msgspec.field(default=None, name="totalCostUSD")
    # Of checkpoints.
    message_id: str | None = None

    @property
    def is_boundary(self) -> bool:
        return self.subtype == "compact_boundary"

    @property
    def response(self) -> str | None:
        """The ID that the records of one response share: the client writes a record for each block."""
        return (self.message.id or self.uuid) if self.type == "assistant" and self.message else None

    @property
    def is_synthetic(self) -> bool:
        return self.message is not None and self.message.model == SYNTHETIC

    @property
    def blocks(self) -> list[Block]:
        """A message's content, or what the user typed during a turn."""
        if self.attachment and self.attachment.type == "queued_command":
            return as_blocks(self.attachment.prompt)
        return as_blocks(self.message.content) if self.message and self.type in ("user", "assistant") else []

    @property
    def answered_calls(self) -> list[str]:
        return [block.tool_use_id for block in self.blocks if block.tool_use_id] if self.type == "user" else []

    def copied_from(self, session: str) -> str | None:
        """The other session that this record of `session` came from. `--fork-session` marks only the responses."""
        marks = self.forked_from and self.forked_from.session_id, self.request_session_id, self.session_id
        return next((mark for mark in marks if mark and mark != session), None)


def as_blocks(content: str | list[Block] | Block | None) -> list[Block]:
    if isinstance(content, list):
        return content
    return [Block("text", content)] if isinstance(content, str) else [content] if content else []
