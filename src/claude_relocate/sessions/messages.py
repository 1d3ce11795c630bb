"""A conversation as people read it: numbered messages, with each tool call beside its result."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from typing import IO, Any

import msgspec

from claude_relocate.claude.transcript import tools
from claude_relocate.claude.transcript.node import Node
from claude_relocate.claude.transcript.numbering import (
    MessageRole as MessageRole,
    Shown,
    image_in,
    input_blocks,
    role_of,
    shown_in,
)
from claude_relocate.claude.transcript.outline import MessageState as MessageState, Outline, read_nodes
from claude_relocate.claude.transcript.schemas.record import Block, Record, as_blocks

# So many messages' records are looked up at once.
_AT_ONCE = 20_000


class Text(msgspec.Struct, tag="text", gc=False):
    text: str


class Thinking(msgspec.Struct, tag="thinking", gc=False):
    text: str


class Output(msgspec.Struct, tag="output", gc=False):
    """What a slash command or a `!` command printed."""

    text: str


class Image(msgspec.Struct, tag="image", gc=False):
    media_type: str
    # Base64.
    data: str


class ToolCall(msgspec.Struct, tag="tool_call", gc=False):
    id: str
    name: str
    input: Any
    # None while the call is open.
    result: str | None = None
    is_error: bool = False
    images: list[Image] = []
    # The lines of a unified diff, where the client recorded one.
    patch: list[str] = []
    # The ID of the subagent that it started.
    subagent: str | None = None
    # The user did not allow it. It is an error too, as the model saw it.
    declined: bool = False

    @property
    def reply(self) -> str:
        """What the user typed when declining it, or answered to its questions."""
        return tools.users_reply(self.name, self.result or "", is_error=self.is_error)


MessagePart = Text | Thinking | Output | Image | ToolCall


class Message(msgspec.Struct, gc=False):
    # Counts through the whole file, so it is the same with and without the dead branches, and after more turns.
    number: int
    uuid: str
    role: MessageRole
    timestamp: str | None
    parts: list[MessagePart]
    state: MessageState = "live"

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]


def read_messages(
    file: IO[bytes], outline: Outline, numbers: Sequence[int], states: Mapping[int, MessageState]
) -> Iterator[Message]:
    """These messages of an outlined file, each read when it is taken."""
    for batch in batched(numbers, _AT_ONCE, strict=False):
        yield from read_members(file, outline.members(batch), states)


def read_members(
    file: IO[bytes], members: Mapping[int, list[Node]], states: Mapping[int, MessageState]
) -> Iterator[Message]:
    for number, nodes in members.items():
        yield _message(number, read_nodes(file, nodes), states.get(number, "live"))


def _message(number: int, records: list[Record], state: MessageState) -> Message:
    first = records[0]
    timestamp = first.timestamp if isinstance(first.timestamp, str) else None
    if first.response:
        return Message(number, first.uuid, role_of(first, []), timestamp, _response_parts(records), state)
    shown = [shown_in(input_blocks(record)) for record in records]
    parts = [_part(part) for own in shown for part in own]
    return Message(number, first.uuid, role_of(first, shown[0]), timestamp, parts, state)


def _part(shown: Shown) -> MessagePart:
    if shown.kind == "image":
        return Image(shown.media_type, shown.text)
    return Output(shown.text) if shown.kind == "output" else Text(shown.text)


def _response_parts(records: list[Record]) -> list[MessagePart]:
    parts: list[MessagePart] = []
    calls: dict[str, ToolCall] = {}
    for record in records:
        for block in record.blocks:
            if block.tool_use_id in calls:
                _add_result(calls[block.tool_use_id], record, block)
            elif record.response and (part := _response_part(block)):
                parts.append(part)
                if isinstance(part, ToolCall):
                    calls[part.id] = part
    return parts


def _response_part(block: Block) -> MessagePart | None:
    if tools.is_call(block):
        return ToolCall(block.id or "", block.name or "", block.input)
    if block.thinking:
        return Thinking(block.thinking)
    return Text(block.text) if block.text and block.text.strip() else None


def _add_result(call: ToolCall, record: Record, block: Block) -> None:
    call.result, call.is_error = tools.result_text(block), bool(block.is_error)
    call.declined = call.is_error and tools.is_refusal(call.result)
    images = filter(None, map(image_in, as_blocks(block.content)))
    call.images = [Image(image.media_type, image.text) for image in images]
    call.patch, call.subagent = tools.recorded_patch(record), tools.started_subagent(record)
