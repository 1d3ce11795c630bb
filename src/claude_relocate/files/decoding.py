"""Reading Claude Code's JSON: the one place that copes with what JavaScript writes and msgspec rejects."""

import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import Any

import msgspec

from claude_relocate.errors import Refused
from claude_relocate.files.durable import patiently

_ESCAPES = rb"(\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|\\u[dD][89a-fA-F]\w\w"


class Reader[T]:
    """Decodes lines into `shape`, for reading only: it replaces the characters that are not valid Unicode."""

    def __init__(self, shape: type[T]) -> None:
        self._decoder = msgspec.json.Decoder(shape)
        self._decode = self._decoder.decode

    def __call__(self, line: bytes) -> T | None:
        """The record that a line starts with, or None if that is not JSON of this shape.

        Claude Code 2.1.358 reads a line in the same way: it skips whatever follows a record, such as NUL bytes.
        """
        try:
            return self._decode(line)
        except msgspec.ValidationError, RecursionError:
            return None
        except ValueError:
            from claude_relocate.files.salvage import leading_object

            return self._part(leading_object(line) or line)

    def each(self, block: bytes) -> list[T]:
        """All the records in a block of lines, also those that follow the damage on a line."""
        if (records := self.if_sound(block)) is not None:
            return records
        return [record for line in block.split(b"\n") if line for record in self._all_on(line)]

    def if_sound(self, block: bytes) -> list[T] | None:
        """The records in a block that holds nothing else."""
        try:
            return self._decoder.decode_lines(block)
        except ValueError, RecursionError:
            return None

    def whole(self, line: bytes) -> T | None:
        """The record, or None for JSON of another shape. Raises ValueError unless the line is one JSON value."""
        try:
            return self._decode(line)
        except RecursionError:
            return None
        except msgspec.ValidationError:
            # A torn line can fail on its shape before the tear is reached.
            _read_any.whole(line)
            return None
        except ValueError:
            if (valid := _valid_unicode(line)) == line:
                raise
            return self.whole(valid)

    def _all_on(self, line: bytes) -> list[T]:
        try:
            records = [self.whole(line)]
        except ValueError:
            from claude_relocate.files.salvage import whole_objects

            records = [self._part(line[start:end]) for start, end in whole_objects(line)]
        return [record for record in records if record is not None]

    def _part(self, part: bytes) -> T | None:
        try:
            return self.whole(part)
        except ValueError:
            return None


_read_any = Reader(msgspec.Raw)


def _valid_unicode(line: bytes) -> bytes:
    valid = line.decode("utf-8-sig", "replace").encode()
    return re.sub(_ESCAPES, lambda match: match[1] or rb"\ufffd", valid) if re.search(rb"\\u[dD]", valid) else valid


def parse_document(data: bytes, path: Path) -> dict[str, Any]:
    """A settings-like file's object, exactly as written. A damaged one is refused by name."""
    import json

    from claude_relocate.files.salvage import reject_constant

    if not data.removeprefix(BOM_UTF8).strip():
        return {}
    try:
        value = json.loads(data.decode("utf-8-sig", "surrogateescape"), parse_constant=reject_constant)
    except (ValueError, RecursionError) as error:
        cause = str(error)
    else:
        if isinstance(value, dict):
            return value
        cause = "it holds no object"
    raise Refused(f"{path} is not valid JSON: {cause}", hint="repair or restore that file, then try again")


def read_document(path: Path) -> dict[str, Any]:
    """Like `parse_document`. A missing file is empty."""
    try:
        return parse_document(patiently(path.read_bytes), path)
    except FileNotFoundError, NotADirectoryError:
        return {}
