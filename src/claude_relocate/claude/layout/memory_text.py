"""What Claude Code writes into memory: an index with a Markdown link on each line, and stamps in each file."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import PurePosixPath
from urllib.parse import quote, unquote

_LINK = re.compile(rb"(\]\(<?(?:\./)?)((?:[^()<>#\n]|\([^()\n]*\))+?)((?:#[^()\n]*)?>?\))")
_STAMP = re.compile(rb"\s*(modified|originSessionId): *[\"']?[0-9a-f-]{8}")
_FENCE = b"---"


def is_note(name: str) -> bool:
    """Whether a file in a memory folder is text that the model reads."""
    return name.endswith(".md")


def linked_files(line: bytes) -> set[str]:
    return {unquote(os.fsdecode(link[2])) for link in _LINK.finditer(line)}


def relinked(line: bytes, renamed: Mapping[str, str]) -> bytes:
    """All in one pass, since one file's new name can be another's old one."""

    def replace(link: re.Match[bytes]) -> bytes:
        written = os.fsdecode(link[2])
        if (name := renamed.get(unquote(written))) is None:
            return link[0]
        is_escaped = written != unquote(written)
        target = quote(os.fsencode(name)).encode() if is_escaped else _spelled(name)
        return link[1] + target + link[3]

    return _LINK.sub(replace, line)


def index_line(name: str) -> bytes:
    return b"- [%s](%s)" % (os.fsencode(PurePosixPath(name).stem), _spelled(name))


def _spelled(name: str) -> bytes:
    """As it is, if that reads back as the same name."""
    plain = os.fsencode(name)
    return plain if linked_files(b"](%s)" % plain) == {name} else quote(plain).encode()


def stamp_positions(lines: Sequence[bytes]) -> dict[bytes, int]:
    """By key, the lines of the front matter that 2.1.358 itself sets on a write: when, and in which session first."""
    if not lines or lines[0].rstrip() != _FENCE:
        return {}
    front = takewhile(lambda line: line.rstrip() != _FENCE, lines[1:])
    return {stamp[1]: position for position, line in enumerate(front, 1) if (stamp := _STAMP.match(line))}
