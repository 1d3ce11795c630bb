"""What programs make of a value without meaning to hide it: Base64, and lines that wrap."""

import re
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from claude_relocate.files import scanning

Span = tuple[int, int]

# In text or in JSON, with any indent and the number that the Read tool puts before a line.
_LINE_BREAK = rb"(?<! ) *(?:\r?\n|(?:\\+r)?\\+n) *(?:\d+(?:\t|\\+t|\xe2\x86\x92|\\+u2192) *)?"
# No line that wraps is narrower.
_NARROWEST = 16
_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
# A URL's two signs become the usual ones. Any other stranger becomes a zero, so that what follows stays in step.
_AS_BASE64 = bytes({45: 43, 95: 47}.get(byte, byte if byte in _ALPHABET else _ALPHABET[0]) for byte in range(256))


def in_base64(data: bytes) -> list[bytes]:
    """The characters that depend on these bytes alone, for each of their three places in a group of three."""
    return [b2a_base64(bytes(place) + data)[_skipped(place) : (place + len(data)) * 4 // 3] for place in range(3)]


def _skipped(place: int) -> int:
    return place + 1 if place else 0


def decoded_around(clue: bytes, data: bytes, reach: int) -> Iterator[bytes]:
    """Wherever Base64 holds the clue: that, with at least `reach` bytes on each side."""
    characters = 4 * (reach // 3 + 2)
    for place, encoded in enumerate(in_base64(clue)):
        for found in scanning.find_all(data, encoded) if encoded else ():
            group = found - _skipped(place)
            near = data[max(group - characters, group % 4) : found + len(encoded) + characters].translate(_AS_BASE64)
            yield a2b_base64(near + b"A" * (-len(near) % 4))


class Anchor:
    """The longest run of letters and digits in a text. All usual spellings share it, but a line can end in it."""

    def __init__(self, text: str) -> None:
        runs = re.findall(rb"[A-Za-z0-9]+", text.encode("ascii", "replace"))
        second, longest = sorted([b"", b"", *runs], key=len)[-2:]
        self._run = run = longest[-_NARROWEST:]
        middle = len(run) // 2
        # At least one of these is on one line.
        self.clues = {run, second} if _NARROWEST // 2 > len(second) > middle else {run[: middle or 1], run[middle:]}

    def places(self, data: bytes) -> Iterator[int]:
        if any(scanning.holds(data, clue) for clue in self.clues):
            yield from (found.start() for found in self._pattern.finditer(data))

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        """Without a run, each end of a line may be within the text."""
        letters = [bytes([letter]) for letter in self._run]
        return re.compile((b"(?:%s)?" % _LINE_BREAK).join(letters) or _LINE_BREAK)


class Unwrapped:
    """A stretch of data with its lines joined."""

    def __init__(self, data: bytes, start: int, end: int) -> None:
        breaks = [
            (start, start),
            *(found.span() for found in re.compile(_LINE_BREAK).finditer(data, start, end)),
            (end, end),
        ]
        self._lines = [(before[1], after[0]) for before, after in pairwise(breaks)]
        self.text = b"".join([data[first:last] for first, last in self._lines])

    def pieces(self, start: int, end: int) -> list[Span]:
        """Where a part of `text` lies in the data."""
        found = []
        for first, last in self._lines:
            if (piece := (first + max(start, 0), min(first + end, last)))[0] < piece[1]:
                found.append(piece)
            start, end = start - (last - first), end - (last - first)
        return found


def roughly_unwrapped(data: bytes) -> bytes:
    """Several times as fast as `Unwrapped`, but also without any space."""
    for escape in rb"\\n", rb"\n", rb"\r":
        data = data.replace(escape, b"") if scanning.holds(data, escape) else data
    return data.translate(None, b" \r\n")
