"""The logs in git's reftable format, as Documentation/technical/reftable in git describes it."""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

_MAGIC = b"REFT"
# By version: the size of the header. The footer repeats it, and adds five offsets and a checksum.
_HEADER_SIZES = {1: 24, 2: 28}
_FOOTER = struct.Struct(">5QI")
_LOG_BLOCK = b"g"
_BLOCK_HEADER = 4
_UPDATE_INDEX = 8


class RefLogEntry(NamedTuple):
    ref: str
    # Rises with each change to the repository's refs.
    update: int
    commit: str
    time: int
    message: str


def read_log(table: bytes) -> list[RefLogEntry]:
    """The entries of one table. One that is damaged, or of an unknown version, has none."""
    try:
        return list(_entries(table)) if table.startswith(_MAGIC) else []
    except LookupError, struct.error, zlib.error:
        return []


def _entries(table: bytes) -> Iterator[RefLogEntry]:
    header = _HEADER_SIZES[table[4]]
    hash_size = 32 if table[24:header] == b"s256" else 20
    start = _FOOTER.unpack(table[-_FOOTER.size :])[3]
    # The first block of a file includes its header.
    position = start or header
    while table[position : position + 1] == _LOG_BLOCK:
        size = int.from_bytes(table[position + 1 : position + _BLOCK_HEADER], "big")
        inflating = zlib.decompressobj()
        block = inflating.decompress(table[position + _BLOCK_HEADER :], size or 1)
        yield from _Block(block, hash_size).entries()
        if not inflating.eof:
            return
        position = len(table) - len(inflating.unused_data)


class _Block:
    def __init__(self, data: bytes, hash_size: int) -> None:
        self._data, self._hash_size, self._position = data, hash_size, 0

    def entries(self) -> Iterator[RefLogEntry]:
        restarts = int.from_bytes(self._data[-2:], "big")
        key = b""
        while self._position < len(self._data) - 2 - 3 * restarts:
            shared, (length, kind) = self._number(), divmod(self._number(), 8)
            key = key[:shared] + self._take(length)
            if kind:  # the others are deletions
                yield self._entry(key)

    def _entry(self, key: bytes) -> RefLogEntry:
        _old, new = self._take(self._hash_size), self._take(self._hash_size)
        _name, _email = self._text(), self._text()
        time, _zone = self._number(), self._take(2)
        ref, update = key[: -_UPDATE_INDEX - 1], ~int.from_bytes(key[-_UPDATE_INDEX:], "big", signed=True)
        return RefLogEntry(ref.decode("utf-8", "replace"), update, new.hex(), time, self._text())

    def _take(self, size: int) -> bytes:
        self._position += size
        return self._data[self._position - size : self._position]

    def _text(self) -> str:
        return self._take(self._number()).decode("utf-8", "replace")

    def _number(self) -> int:
        byte = self._take(1)[0]
        number = byte & 0x7F
        while byte & 0x80:
            byte = self._take(1)[0]
            number = (number + 1) << 7 | byte & 0x7F
        return number
