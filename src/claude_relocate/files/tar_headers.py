"""The header of a tar member. `tarfile` takes as long for one as the rest of the work on a small file."""

import struct

_FIELDS = struct.Struct("100s8s8s8s12s12s8sc100s8s80x155s12x")
SIZE_FIELD, _CHECKSUM, TYPE_FIELD = slice(124, 136), slice(148, 156), slice(156, 157)
_MOST_NAME, _MOST_PREFIX, _MOST_NUMBER = 100, 155, 8**11 - 1
_ROOT = b"0000000"


def header(name: str, size: int, mode: int, mtime: int, link: str | None = None) -> bytes:
    split = name.find("/", len(name) - _MOST_NAME - 1) if len(name) > _MOST_NAME else 0
    fits = 0 <= split <= _MOST_PREFIX and size <= _MOST_NUMBER and 0 <= mtime <= _MOST_NUMBER
    if link is not None or not fits or not name.isascii() or name.startswith("/"):
        return _extended_header(name, size, mode, mtime, link)
    prefix, rest = (name[:split], name[split + 1 :]) if split else ("", name)
    numbers = b"%07o" % (mode & 0o7777), _ROOT, _ROOT, b"%011o" % size, b"%011o" % mtime
    record = bytearray(_FIELDS.pack(rest.encode(), *numbers, b" " * 8, b"0", b"", b"ustar\x0000", prefix.encode()))
    return _with_checksum(record)


def resized(header: bytes, size: int) -> bytes:
    record = bytearray(header)
    record[SIZE_FIELD], record[_CHECKSUM] = b"%011o\0" % size, b" " * 8
    return _with_checksum(record)


def _with_checksum(record: bytearray) -> bytes:
    """Its field must hold spaces."""
    record[_CHECKSUM] = b"%06o\0 " % sum(record.translate(None, b"\0"))
    return bytes(record)


def _extended_header(name: str, size: int, mode: int, mtime: int, link: str | None) -> bytes:
    import tarfile

    member = tarfile.TarInfo(name)
    member.size, member.mode, member.mtime = size, mode, mtime
    if link is not None:
        member.type, member.linkname = tarfile.SYMTYPE, link
    return member.tobuf(tarfile.PAX_FORMAT, "utf-8")
