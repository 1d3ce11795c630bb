"""Opens a bundle and checks all of it.

Opening checks the manifest, every header and every packed byte, which finds any damage. What only a forger can get
past that, the unpacked content, is checked at once in a small bundle. In a large one it is checked as it is read,
so that it is unpacked once; `check_rest` must then be called before anything from it is committed.
"""

import io
import json
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import IO, Any

from isal import igzip, isal_zlib

from claude_relocate.bundle import format
from claude_relocate.bundle.format import CHECKSUMS, MANIFEST, File, Manifest, part_of
from claude_relocate.bundle.writing import tar_time
from claude_relocate.claude import paths
from claude_relocate.claude.layout.session import TRANSCRIPT
from claude_relocate.claude.transcript.ownership import first_folder, last_relocation, tail_of
from claude_relocate.errors import Refused, RelocateError
from claude_relocate.files.tar_headers import header as tar_header
from claude_relocate.files.tarball import (
    BLOCK_LIMIT,
    RECORD,
    BlockReader,
    Damaged,
    TarWriter,
    has_random_access,
    is_blocked,
)

_GZIP_MAGIC = b"\x1f\x8b"
# Headers, padding and the checksum of one member take less than this, however long its name.
_OVERHEAD = 16 * RECORD
_MOST_HEADER_BYTES = 1 << 16
_CHECKED_AT_ONCE = 32 << 20
# Checking a member takes as long as checking this many bytes more.
_MEMBER_COST = 20_000


class Bundle(ExitStack):
    """A checked bundle. `name` stands for it in errors."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        super().__init__()
        self.name = name
        self._offsets: dict[str, int] = {}
        self._is_repacked = False
        # The members that have been read to their end.
        self.checked: dict[str, None] = {}
        try:
            self._reader = self.enter_context(closing(BlockReader(self._in_blocks(self._seekable(file)))))
            view = _View(self._reader)
            self.manifest, crc = _read_manifest(view)
            _check_size(self._reader.size, _size_limit(self.manifest, view.tell()))
            self._stated = self._read_members(view)
            if self._stated.get(MANIFEST) != crc:
                raise Damaged("its manifest was altered")
            if self._reader.size + len(self.manifest.files) * _MEMBER_COST < _CHECKED_AT_ONCE or self._is_repacked:
                self.check_rest()
        except BaseException as error:
            self.close()
            if isinstance(error, Damaged | tarfile.TarError):
                raise self._refusal(error) from None
            raise

    def lines(self, file: File) -> Iterator[bytes]:
        """A member in blocks of whole lines."""
        try:
            blocks = self._reader.lines(self._offsets[file.name], file.size)
            yield from blocks if file.name in self.checked else self._checking(file, blocks)
        except Damaged as error:
            raise self._refusal(error) from None

    def check_rest(self) -> None:
        """Check the members that have not been read to their end."""
        for file in self.manifest.files:
            for _ in () if file.name in self.checked else self.lines(file):
                pass

    def reader_for_later(self, file: File, path: str) -> Callable[[], Iterator[bytes]]:
        """What reads a checked member once this is closed, from the file at `path`. Thousands cannot stay open."""
        if self._is_repacked:
            return partial(iter, list(self.lines(file)))
        return partial(_member_again, path, self._offsets[file.name], file.size, self._stated[file.name])

    def _refusal(self, error: Exception) -> Refused:
        return Refused(f"{self.name} cannot be imported: {error}", hint="export it again, and copy it whole")

    def _seekable(self, file: IO[bytes]) -> IO[bytes]:
        if has_random_access(file) and file.tell() == 0:
            return file
        spool = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        block = file.read(BLOCK_LIMIT)
        while block:
            spool.write(block)
            if spool.tell() == len(block) and not block.startswith((_GZIP_MAGIC, MANIFEST.encode())):
                break  # no export, as the next check will say
            _check_size(spool.tell(), format.MOST_BYTES)
            block = file.read(BLOCK_LIMIT)
        return spool

    def _in_blocks(self, file: IO[bytes]) -> IO[bytes]:
        """Browsers unpack a download to a `.tar`, and other tools pack it again. That is put back into blocks."""
        if is_blocked(file):
            return file
        self._is_repacked = True
        file.seek(0)
        is_packed = file.read(2) == _GZIP_MAGIC
        file.seek(0)
        source: Any = igzip.open(file) if is_packed else file  # type: ignore[no-untyped-call]
        spool = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        try:
            limit = _size_limit(_read_manifest(source)[0], source.tell())
            source.seek(0)
            with closing(TarWriter(spool)) as writer:
                while block := source.read(BLOCK_LIMIT):
                    writer.write(block)
                    _check_size(writer.offset, limit)
                writer.finish()
        except (EOFError, igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
            raise Damaged(f"it is cut off or corrupt ({error})") from None
        return spool

    def _read_members(self, view: _View) -> dict[str, int]:
        """Note where each member lies, and return the checksums."""
        view.end = view.seek(self._pass_own_headers(_padded(view.tell())))
        expected = {file.name: file for file in self.manifest.files if file.name not in self._offsets}
        view.read_limit = _MOST_HEADER_BYTES
        stated = None
        for member in _members(view):
            file = expected.pop(member.name, None)
            if not member.isreg() or member.sparse is not None:
                raise Damaged(f"{member.name!r} in it is a link or another special file")
            if member.name == CHECKSUMS and stated is None and member.size <= format.MOST_MANIFEST_BYTES:
                stated = _read_checksums(b"".join(self._reader.read(member.offset_data, member.size)))
            elif file is None or member.size != file.size:
                raise Damaged(f"{member.name!r} in it does not match the manifest")
            else:
                self._offsets[file.name] = member.offset_data
        if expected or stated is None:
            raise Damaged(f"it is cut off: {next(iter(expected), CHECKSUMS)!r} is missing")
        rest = b"".join(self._reader.read(view.end, min(self._reader.size - view.end, BLOCK_LIMIT)))
        if len(rest) < 2 * RECORD or any(rest):
            raise Damaged("it is cut off, or has data after its end")
        return stated

    def _pass_own_headers(self, offset: int) -> int:
        """A header that is just as we would write it needs no parsing. Returns where the first other one starts."""
        for file in self.manifest.files:
            own = tar_header(file.name, file.size, file.mode, tar_time(file))
            start = offset + len(own)
            if start + file.size > self._reader.size or b"".join(self._reader.read(offset, len(own))) != own:
                break
            self._offsets[file.name], offset = start, _padded(start + file.size)
        return offset

    def _checking(self, file: File, blocks: Iterator[bytes]) -> Iterator[bytes]:
        is_transcript = part_of(file) == TRANSCRIPT
        crc, tail, owner = 0, b"", None
        for block in blocks:
            crc = isal_zlib.crc32(block, crc)
            if is_transcript:
                tail = tail_of(tail, block)
                owner = owner or (None if file.base else first_folder([block]))
            yield block
        if crc != self._stated.get(file.name):
            raise Damaged(f"{file.name!r} in it was altered")
        # The user is shown the manifest's projects, so no session may turn out to belong elsewhere.
        owner = last_relocation(tail) or owner
        project = self.manifest.projects[file.project]
        if owner and paths.identity(owner) not in map(paths.identity, [project.path, *project.aliases]):
            raise Damaged(f"session {file.session} in it belongs to {owner!r}, not where the manifest says")
        self.checked[file.name] = None


class _View(io.RawIOBase):
    """The unpacked content as a file, for `tarfile`. `read_limit` keeps a forged header from filling the memory."""

    def __init__(self, reader: BlockReader) -> None:
        self._reader, self._position = reader, 0
        self.read_limit = format.MOST_MANIFEST_BYTES
        # Where the last member ends.
        self.end = 0

    def read(self, size: int = -1) -> bytes:
        if not 0 <= size <= self.read_limit:
            raise Damaged("a header in it is invalid")
        data = b"".join(self._reader.read(self._position, size))
        self._position += size
        return data

    def seek(self, offset: int, whence: int = 0) -> int:
        if offset < 0:
            raise Damaged("a header in it is invalid")
        self._position = offset
        return offset

    def tell(self) -> int:
        return self._position


def _member_again(path: str, offset: int, size: int, stated: int) -> Iterator[bytes]:
    crc = 0
    with suppress(Damaged), open(path, "rb") as file, closing(BlockReader(file)) as reader:
        for block in reader.lines(offset, size):
            crc = isal_zlib.crc32(block, crc)
            yield block
    if crc != stated:
        raise RelocateError(f"{path} changed while it was read", hint="run this command again")


def _padded(offset: int) -> int:
    return offset + -offset % RECORD


def _members(view: _View) -> Iterator[tarfile.TarInfo]:
    """Each member from the view's position on."""
    try:
        with tarfile.TarFile(fileobj=view, encoding="utf-8") as tar:
            while member := tar.next():
                view.end = tar.offset
                yield member
    except ValueError, IndexError, RecursionError, OverflowError:
        raise Damaged("a header in it is invalid") from None


def _read_manifest(source: Any) -> tuple[Manifest, int]:
    try:
        header = tarfile.TarInfo.frombuf(source.read(RECORD), "utf-8", "replace")
    except tarfile.HeaderError:
        header = None
    if header is None or header.name != MANIFEST or not header.isreg():
        raise Damaged("it is not a file that `claude-relocate export` wrote")
    if not 0 <= header.size <= format.MOST_MANIFEST_BYTES:
        raise Damaged(f"its manifest is larger than {format.MOST_MANIFEST_BYTES // 10**6} MB, which is the limit")
    data = source.read(header.size)
    return format.decode_manifest(data), isal_zlib.crc32(data)


def _read_checksums(data: bytes) -> dict[str, int]:
    try:
        return dict(json.loads(data)["crc32"])
    except ValueError, KeyError, TypeError, RecursionError:
        raise Damaged("its checksums are invalid") from None


def _size_limit(manifest: Manifest, manifest_end: int) -> int:
    return 2 * manifest_end + sum(file.size + _OVERHEAD for file in manifest.files) + BLOCK_LIMIT // 2


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Damaged("it holds more bytes than its manifest or the limit allows")
