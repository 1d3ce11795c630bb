"""The JSON objects that are still whole on a damaged line.

A crash leaves NUL bytes, half an object, or an object without its line end, and the next one is appended to that.
"""

import json
import re
from collections.abc import Iterator

# Inside a string the quotes would be escaped, so this only matches where an object starts.
_find_opening = re.compile(r'\A\{|\{\s*"[\w$-]+"\s*:', re.A).search
# What follows a value that is part of another.
_is_inner = re.compile(r"\s*[,\]}]").match
# Each failure costs a pass over the line. One torn object fails once for each level that was open.
_MOST_FAILURES = 500


def reject_constant(name: str) -> None:
    """Python's parser takes NaN and Infinity; JavaScript's does not."""
    raise ValueError(f"{name} is not JSON")


_scan = json.JSONDecoder(parse_constant=reject_constant, parse_int=float).raw_decode


def value_end(text: str, start: int) -> int:
    """Where the value that starts there ends. Raises ValueError if it is not whole."""
    return _scan(text, start)[1]


def whole_objects(line: bytes) -> Iterator[tuple[int, int]]:
    """The start and the end of each object that is not part of another, torn or whole."""
    text = line.decode("latin-1")  # one character a byte, so that offsets agree
    indent = len(line) - len(line.lstrip())
    position = failures = 0
    while failures < _MOST_FAILURES and (opening := _find_opening(text, position)):
        start = opening.start()
        try:
            position = value_end(text, start)
        except ValueError, RecursionError:
            position, failures = start + 1, failures + 1
            continue
        if start == indent or not _is_inner(text, position):
            yield start, position


def leading_object(line: bytes) -> bytes | None:
    """The object that the line starts with, whatever follows it."""
    if not (line := line.lstrip()).startswith(b"{"):
        return None
    try:
        return line[: value_end(line.decode("latin-1"), 0)]
    except ValueError, RecursionError:
        return None
