"""Typed JSON lines over a pair of streams: to another machine, or to a helper process."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

import msgspec

_LINE_LIMIT = 64 << 20


class Channel[T]:
    """Sending never blocks, so two ends that both write cannot wait for each other.

    It works on copies of the descriptors: a thread that is still blocked on one keeps nobody from closing the
    original, and does not upset Python's exit as one blocked on `sys.stdin` does.
    """

    def __init__(self, reader: IO[bytes], writer: IO[bytes], incoming: Any, hear: Callable[[T | None], object]) -> None:
        """`hear` is called in another thread with each line of the type `incoming`, and with None at the end."""
        self._outgoing: SimpleQueue[bytes] = SimpleQueue()
        self._decode = msgspec.json.Decoder(incoming).decode
        self._writing = threading.Thread(target=self._write, args=(os.dup(writer.fileno()),), daemon=True)
        self._writing.start()
        threading.Thread(target=self._read, args=(os.dup(reader.fileno()), hear), daemon=True).start()

    def send(self, value: object) -> None:
        self._outgoing.put(msgspec.json.encode(value) + b"\n")

    def close(self) -> None:
        """Let what was sent go out, unless the other end has stopped reading."""
        self._outgoing.put(b"")
        self._writing.join(2)

    def _write(self, descriptor: int) -> None:
        with suppress(OSError), open(descriptor, "wb") as stream:
            while line := self._outgoing.get():
                stream.write(line)
                stream.flush()

    def _read(self, descriptor: int, hear: Callable[[T | None], object]) -> None:
        with suppress(OSError, ValueError, RecursionError), open(descriptor, "rb") as stream:
            while line := stream.readline(_LINE_LIMIT):
                hear(self._decode(line))
        hear(None)
