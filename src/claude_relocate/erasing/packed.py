"""Reads and masks the files that this tool packed: archived sessions, backups, and any other.

The backup of a `delete` has archived sessions in it, which are packed themselves.
"""

import io
import os
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import IO, NamedTuple

from isal import igzip, isal_zlib

from claude_relocate.bundle.format import MANIFEST, File
from claude_relocate.bundle.reading import Bundle
from claude_relocate.bundle.writing import Contents, write_bundle
from claude_relocate.claude.layout.contents import Content
from claude_relocate.files import scanning
from claude_relocate.files.blocks import BLOCK_SIZE, read_blocks
from claude_relocate.files.tar_headers import resized
from claude_relocate.files.tarball import RECORD, TarWriter, is_blocked
from claude_relocate.redaction.masking import content_of_member, is_json, masked_lines, unbroken
from claude_relocate.redaction.values import Values

_GZIP_MAGIC = b"\x1f\x8b\x08"


class TarMember(NamedTuple):
    name: str
    offset: int
    size: int

    @property
    def is_packed(self) -> bool:
        return self.name.endswith(".tar.gz")


def unpacked_blocks(path: str) -> Iterator[bytes]:
    """All that the file holds, in whole lines. A damaged one raises OSError, once the rest has been read."""
    try:
        is_nested = False
        with _opened(path) as file:
            for block in read_blocks(file):
                is_nested = is_nested or scanning.holds(block, _GZIP_MAGIC)
                yield block
        for member, blocks in parts_of(path, members_of(path)) if is_nested else ():
            if member and member.is_packed and is_blocked(inner := io.BytesIO(b"".join(blocks))):
                inner.seek(0)
                yield from read_blocks(_opened(inner))
    except (EOFError, igzip.BadGzipFile, isal_zlib.error, tarfile.TarError) as error:  # type: ignore[misc]
        raise OSError(None, f"it is damaged ({error})", path) from None


def members_of(path: str) -> list[TarMember]:
    """A file that is packed but no tar has none."""
    if ".tar" not in os.path.basename(path):
        return []
    with _opened(path) as file, tarfile.TarFile(fileobj=file, encoding="utf-8") as tar:
        return [TarMember(one.name, one.offset_data, one.size) for one in tar if one.isreg()]


def is_bundle(members: list[TarMember]) -> bool:
    return bool(members) and members[0].name == MANIFEST


def parts_of(path: str, members: list[TarMember]) -> Iterator[tuple[TarMember | None, Iterator[bytes]]]:
    """All that is unpacked, in order and in whole lines: each member, and with None what lies between them."""
    with _opened(path) as file:
        for member in members:
            yield None, _lines(file, member.offset - file.tell())
            file.seek(member.offset)  # the caller may have passed over that
            yield member, _lines(file, member.size)
            file.seek(member.offset + member.size)
        yield None, _lines(file, 1 << 62)


def growth(member: TarMember, content: bytes) -> int:
    """How far the later members move if this one gets new content."""
    return len(content) + -len(content) % RECORD - (member.size + -member.size % RECORD)


def masked_tar(
    path: str,
    members: list[TarMember],
    mask: Callable[[TarMember | None, Iterator[bytes]], Iterator[bytes]],
    replaced: dict[TarMember, bytes],
) -> Iterator[bytes]:
    """Undo finds a member by its offset, which changes only by the `growth` of those that are replaced."""

    def write(output: IO[bytes]) -> None:
        with closing(TarWriter(output)) as writer:
            between, padding = b"", 0
            for member, blocks in parts_of(path, members):
                if member is None:
                    between = b"".join(mask(None, blocks))[padding:]
                elif member in replaced:
                    writer.write(between[:-RECORD] + resized(between[-RECORD:], len(replaced[member])))
                    writer.write(replaced[member] + bytes(-len(replaced[member]) % RECORD))
                    padding = -member.size % RECORD
                else:
                    writer.write(between)
                    for block in mask(member, blocks):
                        writer.write(block)
                    padding = 0
            writer.write(between)
            writer.flush()

    return _written(path, write)


def masked_bundle(path: str, values: Values) -> Iterator[bytes]:
    def write(output: IO[bytes]) -> None:
        with open(path, "rb") as file:
            write_masked_bundle(file, path, values, output)

    return _written(path, write)


def write_masked_bundle(source: IO[bytes], name: str, values: Values, output: IO[bytes]) -> None:
    """A session in the export format, with new checksums, and without the checkpoints that hold a value."""
    with Bundle(source, name) as bundle:

        def must_go(file: File) -> bool:
            is_checkpoint = content_of_member(file.name) is Content.CHECKPOINT
            return is_checkpoint and any(map(values.found_in, unbroken(bundle.lines(file), file.name)))

        class Masked(Contents):
            def read(self, file: File) -> Iterator[bytes]:
                content = content_of_member(file.name)
                for block in unbroken(bundle.lines(file), file.name):
                    yield masked_lines(block, values, content, is_json=is_json(file.name))

        bundle.manifest.files = [file for file in bundle.manifest.files if not must_go(file)]
        write_bundle(Masked(bundle.manifest), output)


def holds(packed: bytes, values: Values) -> bool:
    source = io.BytesIO(packed)
    return is_blocked(io.BytesIO(packed)) and any(map(values.found_in, unbroken(read_blocks(_opened(source)), "")))


def _opened(source: str | IO[bytes]) -> IO[bytes]:
    file: IO[bytes] = igzip.open(source)  # type: ignore[no-untyped-call]
    return file


def _lines(file: IO[bytes], size: int) -> Iterator[bytes]:
    while size > 0 and (block := file.read(min(size, BLOCK_SIZE))):
        if not block.endswith(b"\n"):
            block += file.readline(size - len(block))
        size -= len(block)
        yield block


def _written(beside: str, write: Callable[[IO[bytes]], None]) -> Iterator[bytes]:
    with tempfile.TemporaryFile(dir=os.path.dirname(beside)) as spool:
        write(spool)
        spool.seek(0)
        while block := spool.read(BLOCK_SIZE):
            yield block
