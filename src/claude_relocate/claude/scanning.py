"""Looking through many bytes. StringZilla does that about four times as fast as `bytes`, and copies nothing."""

from collections.abc import Sequence

import stringzilla

Buffer = bytes | bytearray | memoryview


def find(data: Buffer, needle: bytes, start: int = 0) -> int:
    """Like `bytes.find`."""
    position: int = stringzilla.find(data, needle, start) if needle else start
    return position


def holds(data: Buffer, needle: bytes) -> bool:
    return find(data, needle) >= 0


def split(data: bytes, separator: bytes) -> Sequence[memoryview]:
    """Like `bytes.split`. The parts are good only as buffers: to join, write or decode."""
    parts: Sequence[memoryview] = stringzilla.split(data, separator)
    return parts


def lines(block: bytes) -> list[memoryview]:
    """A block's lines as buffers, without their ends."""
    parts = list(split(block, b"\n"))
    return parts[:-1] if block.endswith(b"\n") else parts
