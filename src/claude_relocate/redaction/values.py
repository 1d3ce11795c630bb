"""Finds given values however JSON or a URL spells them, also in Base64 or wrapped, and masks them in place.

A mask has as many bytes as what it covers. So every size and offset that refers to a file stays true, and the masked
start of a file is the start of the masked file.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from claude_relocate.files import scanning
from claude_relocate.redaction.disguises import Anchor, Span, Unwrapped, in_base64

# Anything shorter is found in too many places where it is no secret.
SHORTEST = 8
MASK = "[redacted]"
# The bytes that one character can take: two escapes, each with several backslashes.
LONGEST_SPELLING = 20
CLUE_SIZE = 16
_SHORTEST_START = 12

_ELLIPSIS = r"…|\\u2026|(?:\n|\\n)?\.\.\."
_SHORT_ESCAPES = {"\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t", '"': '"', "/": "/"}
_ESCAPED_LETTER = re.compile(rb"\\u00(?:3\d|[46][1-9a-fA-F]|[57][\daA])")
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_IN_NUMBER = re.compile(rb"[\d.]+")


def spellings(value: str) -> str:
    """A pattern for the value: as it is, in a URL, in JSON, and in JSON within JSON."""
    return "".join(map(_spellings, value))


def _spellings(character: str) -> str:
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    choices = ["".join(rf"\\+u(?i:{unit})" for unit in units)]
    if character in _SHORT_ESCAPES:
        choices.append(rf"\\+{_SHORT_ESCAPES[character]}")
    if not _is_plain(character):
        choices.append("".join(f"%(?i:{byte:02x})" for byte in character.encode("utf-8", "surrogatepass")))
    choices.append(r"(?:\\{8}|\\{4}|\\{2}|\\)" if character == "\\" else re.escape(character))
    return f"(?:{'|'.join(choices)})"


def _is_plain(character: str) -> bool:
    return character.isascii() and character.isalnum()


def unescaped(text: str) -> str:
    """A piece of JSON with its escapes read. It may start or end anywhere, so no parser takes it."""
    return "\\".join(map(_unescaped, text.split("\\\\"))) if "\\" in text else text


def _unescaped(text: str) -> str:
    text = text.replace("\\n", "\n").replace('\\"', '"').replace("\\t", "\t")  # most are these, and this is quick
    return _ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text) if "\\" in text else text


def needle(value: str) -> str:
    """The longest part that all usual spellings share."""
    return max(re.split(r"[^A-Za-z0-9]+", value), key=len)


def start_of(value: str) -> str:
    """The least that counts as a copy which was cut short. Manuals show less, as in `API_KEY=sk-ant-api03-...`."""
    name = re.match(r"(?:.*[\s=:])?", value.rstrip("="))
    return value[: max(_SHORTEST_START, len(value) // 2, name.end() + SHORTEST if name else 0)]


def cut_short(value: str) -> str:
    """A pattern for what may be the value's start before an ellipsis, as in a title or a preview. See `starts`."""
    return rf"{spellings(start_of(value))}[^\n]{{0,{2 * len(value)}}}?(?={_ELLIPSIS})"


def starts(value: str, text: str) -> bool:
    return value.startswith((text, unescaped(text)))


def mask_of(size: int) -> bytes:
    return b"*" * size if size < len(MASK) else b"[redacted".ljust(size - 1, b"*") + b"]"


class _Copy(NamedTuple):
    """Of a value, or the part of one that is on one line."""

    start: int
    end: int
    is_base64: bool
    value: str

    def mask(self) -> bytes:
        """Base64 stays valid, since the API refuses a document that is not."""
        size = self.end - self.start
        return b"redacted".ljust(size, b"X")[:size] if self.is_base64 else mask_of(size)


class _Value:
    def __init__(self, value: str) -> None:
        self.text = value
        self._needle, self._start_needle = needle(value).encode(), needle(start_of(value)).encode()
        encoded = in_base64(value.encode("utf-8", "replace"))
        self.disguises = [
            _Disguise(value, is_base64=False),
            *(_Disguise(one.decode(), is_base64=True) for one in encoded),
        ]

    def spans(self, data: bytes, *, thorough: bool) -> Iterator[Span]:
        """Where it stands in plain text and on one line, whole or cut short."""
        near = _around(scanning.find_all(data, self._needle), self.text, data)
        for start, end in [(0, len(data))] if thorough or not self._needle else near:
            pattern = re.compile(spellings(self.text).encode("utf-8", "surrogateescape"))
            yield from (match.span() for match in pattern.finditer(data, start, end))
        places = scanning.find_all(data, self._start_needle) if self._start_needle else ()
        for start, end in _around(places, self.text, data):
            pattern = re.compile(cut_short(self.text).encode("utf-8", "surrogateescape"))
            matches = pattern.finditer(data, start, end)
            yield from (match.span() for match in matches if starts(self.text, match[0].decode("utf-8", "replace")))


class _Disguise:
    """A value over several lines, or one form of it in Base64 on any number."""

    def __init__(self, text: str, *, is_base64: bool) -> None:
        self._text, self.is_base64 = text, is_base64
        # That of the plain text is also in a copy that is cut short.
        self.anchor = Anchor(text if is_base64 else start_of(text))

    def spans(self, data: bytes) -> Iterator[Span]:
        for start, end in _around(self.anchor.places(data), self._text, data):
            near = Unwrapped(data, start, end)
            for match in self._pattern.finditer(near.text):
                if len(pieces := near.pieces(*match.span())) > 1 or self.is_base64:
                    yield from pieces

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        # A URL's Base64 has two other signs, and a line can break in place of a space.
        others = {"+": "-", "/": "_"} if self.is_base64 else {" ": ""}
        parts = (
            f"(?:{_spellings(one)}|{others[one]})" if one in others else one if _is_plain(one) else _spellings(one)
            for one in self._text
        )
        return re.compile("".join(parts).encode("utf-8", "replace"))


def _around(places: Iterable[int], text: str, data: bytes) -> Iterator[Span]:
    """The stretches in which the text could be, given in order where a part of it is."""
    reach, start, end = LONGEST_SPELLING * len(text), 0, 0
    for place in places:
        if place - reach > end:
            if end:
                yield start, end
            start = place - reach
        end = min(place + reach, len(data))
    if end:
        yield start, end


class Values:
    """Values that have no line break. `is_json` says that the data is whole lines of JSON, which must stay valid."""

    def __init__(self, values: Iterable[str], *, only_disguised: bool = False) -> None:
        self._only_disguised = only_disguised
        self.all = list(dict.fromkeys(values))
        self._values = [_Value(value) for value in self.all]
        self.clues = {clue for value in self._values for one in value.disguises for clue in one.anchor.clues}

    def may_be_in(self, data: scanning.Buffer) -> bool:
        """A quick look at any stretch of bytes. It is never wrong about stretches that overlap by `CLUE_SIZE`."""
        return any(scanning.holds(data, clue) for clue in self.clues) or has_escaped_letters(data)

    def found_in(self, data: bytes, *, is_json: bool = False) -> set[str]:
        return {copy.value for copy in self._copies(data, is_json)}

    def masked(self, data: bytes, *, is_json: bool = False) -> bytes:
        """The same object, if it holds none of them."""
        if not (copies := _joined(sorted(self._copies(data, is_json)))):
            return data
        result = bytearray(data)
        for copy in copies:
            start, end = copy.start, copy.end
            is_number = is_json and _is_number(data, start, end)
            result[start:end] = re.sub(rb"\d", b"9", data[start:end]) if is_number else copy.mask()
        return bytes(result)

    def _copies(self, data: bytes, is_json: bool) -> Iterator[_Copy]:
        thorough = has_escaped_letters(data)
        for value in self._values:
            found = [] if self._only_disguised else [(span, False) for span in value.spans(data, thorough=thorough)]
            found += [(span, one.is_base64) for one in value.disguises for span in one.spans(data)]
            for span, is_base64 in found:
                start, end = _whole_escapes(data, *span) if is_json else span
                # A bare quote ends a string, so that is two pieces of JSON which happen to read like the value.
                if not (is_json and b'"' in _without_escapes(data[start:end])):
                    yield _Copy(start, end, is_base64, value.text)


def has_escaped_letters(data: scanning.Buffer) -> bool:
    # Colour codes are common and the pattern is slow, so it is the last resort.
    first = scanning.find(data, b"\\u00")
    if first < 0:
        return False
    part = memoryview(data)[first : scanning.rfind(data, b"\\u00", len(data)) + len(b"\\u0000")]
    return any(scanning.holds(part, b"\\u00%d" % high) for high in range(3, 8)) and bool(_ESCAPED_LETTER.search(part))


def _joined(copies: list[_Copy]) -> list[_Copy]:
    joined: list[_Copy] = []
    for copy in copies:
        if joined and copy.start < joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(copy.end, joined[-1].end))
        else:
            joined.append(copy)
    return joined


def _whole_escapes(data: bytes, start: int, end: int) -> tuple[int, int]:
    """The span, widened so that it cuts no escape in two."""
    return _escape_around(data, start)[0], _escape_around(data, end)[1]


def _escape_around(data: bytes, place: int) -> tuple[int, int]:
    last = first = data.rfind(b"\\", max(place - 5, 0), place)
    while first > 0 and data[first - 1] == data[last]:
        first -= 1
    end = last + (6 if data[last + 1 : last + 2] == b"u" else 2)
    starts_escape = last >= 0 and (last - first) % 2 == 0
    is_whole = end <= len(data) and b"\n" not in data[last:end]  # a torn line can end anywhere
    return (last, end) if starts_escape and end > place and is_whole else (place, place)


def _without_escapes(data: bytes) -> bytes:
    return data.replace(b"\\\\", b"").replace(b'\\"', b"")


def _is_number(data: bytes, start: int, end: int) -> bool:
    if not _IN_NUMBER.fullmatch(data, start, end):
        return False
    return _without_escapes(data[data.rfind(b"\n", 0, start) + 1 : start]).count(b'"') % 2 == 0
