"""Lets another machine find a scrubbed value in its own files, without being told the value.

A fingerprint gives away the value's length and up to four of its characters, which say where to look. A quick 16-bit
check passes over most places, and a slow salted hash decides.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from urllib.parse import unquote
from zlib import crc32

import msgspec

from claude_relocate.files import scanning
from claude_relocate.redaction.disguises import decoded_around, roughly_unwrapped
from claude_relocate.redaction.values import LONGEST_SPELLING, has_escaped_letters, needle, unescaped

_ROUNDS = 200_000
_LONGEST_CLUE = 4
_LONGEST_CHARACTER = 4
_ESCAPE_SIZE = len(r"\u0000")

_DECODERS: list[Callable[[str], str]] = [unescaped, lambda text: unescaped(unescaped(text)), unquote]


class Fingerprint(msgspec.Struct, frozen=True):
    # In characters, as is the place of the clue.
    length: int
    clue: str
    clue_at: int
    check: int
    salt: str
    digest: str


def fingerprint(value: str) -> Fingerprint:
    # From the end, since the start of a token is the same for all of its kind.
    clue = (needle(value) or value)[-min(_LONGEST_CLUE, len(value) // 3) :]
    salt = os.urandom(16).hex()
    return Fingerprint(len(value), clue, value.rindex(clue), _check(value, salt), salt, _digest(value, salt))


def values_matching(fingerprints: Iterable[Fingerprint], data: bytes) -> set[str]:
    """Those of the values that these whole lines hold, in any spelling or disguise."""
    found, is_escaped, unwrapped = set(), has_escaped_letters(data), roughly_unwrapped(data)
    for one in fingerprints:
        readings = [data, unwrapped, *decoded_around(_encoded(one.clue), unwrapped, _LONGEST_CHARACTER * one.length)]
        if is_escaped or needle(one.clue) != one.clue:  # the clue itself may be spelt another way
            readings += [_encoded(read(_decoded(part))) for part in (data, unwrapped) for read in _DECODERS]
        candidates = (value for reading in readings for value in _candidates(one, reading))
        if value := next((value for value in candidates if _fits(one, value)), None):
            found.add(value)
    return found


def _candidates(one: Fingerprint, data: bytes) -> Iterator[str]:
    clue, rest, place = _encoded(one.clue), one.length - one.clue_at, -1
    while (place := scanning.find(data, clue, place + 1)) >= 0:
        start = max(place - one.clue_at, 0)
        near = data[max(start - _ESCAPE_SIZE, 0) : place + rest]
        if near.isascii() and b"\\" not in near and b"%" not in near and b"\n" not in near:
            yield data[start : place + rest].decode()
            continue
        head = _decoded(data[max(place - LONGEST_SPELLING * one.clue_at, 0) : place])
        tail = _decoded(data[place : place + LONGEST_SPELLING * rest])
        for read in str, *_DECODERS, _as_one_line:
            before = read(head)
            yield before[max(len(before) - one.clue_at, 0) :] + read(tail)[:rest]


def _as_one_line(text: str) -> str:
    """For words that wrap at their spaces."""
    return re.sub(r" *\r?\n *", " ", unescaped(text))


def _fits(one: Fingerprint, value: str) -> bool:
    return len(value) == one.length and _check(value, one.salt) == one.check and _digest(value, one.salt) == one.digest


def _check(value: str, salt: str) -> int:
    return crc32(_encoded(salt + value)) & 0xFFFF


@lru_cache(maxsize=1024)
def _digest(value: str, salt: str) -> str:
    return hashlib.pbkdf2_hmac("sha256", _encoded(value), salt.encode(), _ROUNDS).hex()


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def _decoded(data: bytes) -> str:
    return data.decode("utf-8", "replace")
