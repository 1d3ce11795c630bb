"""Durable file operations."""

import os
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from claude_relocate.errors import Refused
from claude_relocate.files import StrPath
from claude_relocate.files.blocks import Piece

# From this many on, `write_out` pays.
MANY_FILES = 500
_ATTEMPTS = 40


def create(path: StrPath, mode: int = 0o600) -> IO[bytes]:
    """Open a file that must not exist yet, so that no link is ever followed."""
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))


def sync(file: IO[bytes]) -> None:
    file.flush()
    _sync(file.fileno())


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # fsync alone leaves the data in the drive's cache
            return
        except OSError:
            pass
    os.fsync(descriptor)


def leave_cache(file: IO[bytes], size: int = 0) -> None:
    """Let the next file have the pages of this one, or of its start, in place of fresh ones or other programs' data.

    That is up to five times as fast. Pages that are not on the disk yet stay, and start on their way there.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            os.posix_fadvise(file.fileno(), 0, size, os.POSIX_FADV_DONTNEED)


def sync_files(paths: Iterable[str]) -> None:
    """Sync files that have been written and closed."""
    for path in paths:
        descriptor = os.open(path, os.O_RDWR)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def sync_folder(path: StrPath) -> None:
    if sys.platform != "win32" and os.path.isdir(path):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_out(folder: StrPath) -> None:
    """Write out a whole file system in one go, after which syncing each of many small files has little to wait for."""
    if sys.platform == "linux":
        with suppress(ImportError, AttributeError, OSError):
            import ctypes

            descriptor = os.open(folder, os.O_RDONLY)
            ctypes.CDLL(None).syncfs(descriptor)
            os.close(descriptor)


def is_passing_conflict(error: OSError, platform: str = sys.platform) -> bool:
    """Windows refuses to replace a file while a reader, such as a virus scanner, has it open."""
    return platform == "win32" and isinstance(error, PermissionError)


def is_write_protected(path: StrPath) -> bool:
    """Whether a file has Windows' read-only flag, which also forbids deleting or replacing it."""
    return sys.platform == "win32" and os.path.isfile(path) and not os.lstat(path).st_mode & stat.S_IWRITE


def _unprotect(path: StrPath) -> None:
    if is_write_protected(path):
        os.chmod(path, stat.S_IWRITE)


def replace(source: StrPath, target: StrPath) -> None:
    _unprotect(target)
    patiently(os.replace, source, target)


def rename_folder(source: str, target: str) -> None:
    """Windows renames no folder in which a process stands, so this one steps out, and follows as it would elsewhere."""
    if sys.platform != "win32":
        return os.rename(source, target)
    else:
        here = Path.cwd()
        if is_inside := here.is_relative_to(source):
            os.chdir(os.path.dirname(source))
        try:
            patiently(os.rename, source, target)
            here = Path(target, here.relative_to(source)) if is_inside else here
        except PermissionError as error:
            raise Refused(
                f"Windows cannot rename {source}: {error.strerror}",
                hint="leave that folder in every terminal, close the programs that use it, then run this command again",
            ) from error
        finally:
            os.chdir(here)


def patiently[Result](use: Callable[..., Result], *arguments: object) -> Result:
    """Windows denies access for a moment while another program reads, replaces or deletes the file."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return use(*arguments)
        except OSError as error:
            if not is_passing_conflict(error):
                raise
            time.sleep(0.05)
    return use(*arguments)


def remove(path: StrPath) -> None:
    # Asking first keeps a read-only folder, where unlink fails even for a missing name, from raising.
    if os.path.lexists(path):
        unlink(path)


def unlink(path: StrPath) -> None:
    _unprotect(path)
    patiently(os.unlink, path)


@contextmanager
def replacing(path: StrPath, mode: int = 0o600, temporary: StrPath | None = None) -> Iterator[IO[bytes]]:
    """Write a file that appears whole and synced, or not at all."""
    temporary = temporary or f"{os.fspath(path)}.{os.getpid()}.tmp"
    remove(temporary)
    try:
        with create(temporary, mode) as file:
            yield file
            sync(file)
        replace(temporary, path)
    except BaseException:
        remove(temporary)
        raise
    sync_folder(os.path.dirname(os.path.abspath(path)))


def checksum(pieces: Iterable[Piece], limit: int | None = None) -> tuple[int, int]:
    """The size and CRC-32 of the content, or of its first `limit` bytes."""
    from isal.isal_zlib import crc32

    size = crc = 0
    for piece in pieces:
        part = memoryview(piece)[: None if limit is None else limit - size]
        size, crc = size + len(part), crc32(part, crc)
        if size == limit:
            break
    return size, crc
