"""A memory file as lines. How an editor ends them, and whether it writes a byte order mark, is no edit of a line."""

import hashlib
from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import dataclass, replace

from claude_relocate.claude.layout.memory_text import stamp_positions
from claude_relocate.merge.line_merge import merge_lines

# Comparing lines can take quadratic time. Claude Code reads 200 lines of the index.
MOST_LINES = 2000
_KEY_BYTES = 4


@dataclass(frozen=True)
class TextLines:
    lines: Sequence[bytes]
    mark: bytes = b""
    ending: bytes = b"\n"

    @classmethod
    def of(cls, content: bytes) -> TextLines | None:
        """None if it is not text."""
        if b"\0" in content:
            return None
        mark = BOM_UTF8 if content.startswith(BOM_UTF8) else b""
        return cls(content.removeprefix(mark).splitlines(), mark, b"\r\n" if b"\r\n" in content else b"\n")

    def with_lines(self, lines: Sequence[bytes]) -> TextLines:
        return replace(self, lines=lines)

    def content(self) -> bytes:
        return self.mark + b"".join(line + self.ending for line in self.lines)

    def keys(self) -> list[str]:
        """A short hash of each line. A stamp is the same line whatever it says."""
        stamps = {position: key for key, position in stamp_positions(self.lines).items()}
        lines = (stamps.get(position, line) for position, line in enumerate(self.lines))
        return [hashlib.blake2b(line, digest_size=_KEY_BYTES).hexdigest() for line in lines]


def packed_keys(content: bytes) -> str | None:
    """For `MemoryVersion.lines`."""
    text = TextLines.of(content)
    return "".join(text.keys()) if text and len(text.lines) <= MOST_LINES else None


def unpacked_keys(packed: str) -> list[str]:
    size = 2 * _KEY_BYTES
    return [packed[start : start + size] for start in range(0, min(len(packed), MOST_LINES * size), size)]


def merge_texts(base: list[str] | None, first: bytes, second: bytes, *, as_list: bool) -> bytes | None:
    """Both edits of the lines with the keys `base`, or None if they cannot be joined. A list needs no base."""
    one, other = TextLines.of(first), TextLines.of(second)
    if not one or not other:
        return None
    if one.lines == other.lines:
        return first
    if base is None or max(len(one.lines), len(other.lines)) > MOST_LINES:
        if not as_list:
            return None
        base = []
    one, other = _with_same_stamps(one, other)
    known = {key: line for text in (one, other) for key, line in zip(text.keys(), text.lines, strict=True)}
    # What neither side still has needs no text, only a stand-in that equals no line.
    earlier = [known.get(key, b"\n" + key.encode(errors="replace")) for key in base]
    merged = merge_lines(earlier, one.lines, other.lines, as_list=as_list)
    return None if merged is None else one.with_lines(merged).content()


def _with_same_stamps(one: TextLines, other: TextLines) -> tuple[TextLines, TextLines]:
    """The greater of each, which for a time is the later."""
    first, second = list(one.lines), list(other.lines)
    here, there = stamp_positions(first), stamp_positions(second)
    for key in here.keys() & there.keys():
        first[here[key]] = second[there[key]] = max(first[here[key]], second[there[key]])
    return one.with_lines(first), other.with_lines(second)
