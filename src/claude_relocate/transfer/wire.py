"""What `push` and `pull` put on the wire: frames, each a four-byte length and then that many bytes.

A message is one frame, `M` and zlib-packed JSON. The bundle is a run of frames, one for each gzip member.
"""

import io
import json
import struct
import zlib
from typing import IO, Any

import msgspec

from claude_relocate import ssh
from claude_relocate.bundle import format
from claude_relocate.errors import Refused, RelocateError, error_for

_LENGTH = struct.Struct(">I")
_MOST_FRAME_BYTES = format.MOST_MANIFEST_BYTES


class Wire(io.RawIOBase):
    """Frames over a link. As a file, it writes one frame for each call."""

    def __init__(self, link: ssh.Link, peer: str) -> None:
        self._link, self._peer = link, peer
        self.sent = self.received = 0

    def write(self, data: Any) -> int:
        self._link.writer.writelines([_LENGTH.pack(len(data)), data])
        self.sent += _LENGTH.size + len(data)
        return len(data)

    def send(self, message: object, kind: str = "message") -> None:
        self.write(b"M" + zlib.compress(format.encode({kind: message})))
        self._link.writer.flush()

    def receive[T](self, shape: type[T]) -> T:
        return self._parse(self._frame(), shape)

    def receive_bundle[T](self, file: IO[bytes], closing: type[T]) -> T:
        """Packed blocks start with gzip's mark, so the first message ends the bundle. It is returned."""
        while not (frame := self._frame()).startswith(b"M"):
            file.write(frame)
            if file.tell() > format.MOST_BYTES:
                raise Refused(f"{self._peer} sent more than {format.MOST_BYTES // 10**9} GB, which is the limit")
        file.seek(0)
        return self._parse(frame, closing)

    def _parse[T](self, frame: bytes, shape: type[T]) -> T:
        try:
            fields = json.loads(zlib.decompressobj().decompress(frame[1:], _MOST_FRAME_BYTES))
            if "error" not in fields:
                return msgspec.convert(fields["message"], shape)
            code, message, state, hint = msgspec.convert(fields["error"], tuple[int, str, str, str])
        except ValueError, KeyError, TypeError, RecursionError, zlib.error:
            raise self.confusion() from None
        raise error_for(code, f"on {self._peer}: {message}", state=state, hint=hint)

    def confusion(self) -> RelocateError:
        return RelocateError(f"{self._peer} sent something unexpected", hint="install the same version on both sides")

    def _frame(self) -> bytes:
        (length,) = _LENGTH.unpack(self._exactly(_LENGTH.size))
        if length > _MOST_FRAME_BYTES:
            raise self.confusion()
        return self._exactly(length)

    def _exactly(self, size: int) -> bytes:
        if len(data := self._link.reader.read(size)) < size:
            raise EOFError
        self.received += size
        return data
