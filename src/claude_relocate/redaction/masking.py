"""What becomes of a profile's file that holds a value. Every machine gets the same bytes, and as many as before."""

import io
from collections.abc import Iterable, Iterator

from claude_relocate.claude.layout.contents import Content, content_at
from claude_relocate.claude.transcript.signed import without_signed_blocks
from claude_relocate.redaction.values import Values

# Where an export has the prompts.
_EXPORTED_PROMPTS = "history/"
_MOST_TEXT = 16 << 20


def masked_file(name: str, data: bytes, values: Values) -> bytes | None:
    """A file, or whole lines of it, without the values. None for a checkpoint that has one, since it must go.

    `name` is its path below the profile's root, or in an export.
    """
    content = content_of_member(name)
    masked = masked_lines(data, values, content, is_json=is_json(name))
    return None if content is Content.CHECKPOINT and masked != data else masked


def masked_lines(block: bytes, values: Values, content: Content, *, is_json: bool) -> bytes:
    masked = values.masked(block, is_json=is_json)
    if masked is block or content is not Content.TRANSCRIPT:
        return masked

    def holds(part: bytes) -> bool:
        return bool(values.found_in(part, is_json=True))

    return b"".join(
        new if new == old else values.masked(without_signed_blocks(old, holds), is_json=True)
        for old, new in zip(io.BytesIO(block), io.BytesIO(masked), strict=True)
    )


def unbroken(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """A file's blocks as they must be looked at: outside of JSON, a value can go on in the next line."""
    held, size = [], 0
    for block in blocks:
        held.append(block)
        if (size := size + len(block)) > _MOST_TEXT or is_json(name):
            yield b"".join(held)
            held, size = [], 0
    if held:
        yield b"".join(held)


def content_of_member(name: str) -> Content:
    return Content.PROMPTS if name.startswith(_EXPORTED_PROMPTS) else content_at(name)


def is_json(name: str) -> bool:
    return ".json" in name.rpartition("/")[2]
