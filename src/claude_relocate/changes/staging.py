"""The first phase of an operation: back up each original and write each new file under a temporary name.

Every file is read once. This thread reads and rewrites; others compress, write and sync.
"""

import os
import shutil
import stat
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property, partial
from itertools import batched
from pathlib import Path
from typing import IO, Any

from isal.isal_zlib import crc32

from claude_relocate.changes.journal import FileVersion, LoggedStep, Operation, backup_path, written_path
from claude_relocate.changes.plan import Append, Change, Create, Erase, FileStep, MakeLink, Relink
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.paths.places import Form
from claude_relocate.claude.transcript import END_SIZE
from claude_relocate.files import durable
from claude_relocate.files.blocks import LONG_LINE, Piece, blocks_of, read_blocks
from claude_relocate.files.tarball import TarWriter
from claude_relocate.files.threads import Background

Signature = tuple[int, int, int]

_SYNC_THREADS = 8
_SYNC_BATCH = 16
_SYNC_INTERVAL = 16 << 20
_SMALL_FILE = 1 << 17
_BLOCKS_CACHED = 16
_MOST_ON_THEIR_WAY = 24
_OWNER_ACCESS = stat.S_IRUSR | stat.S_IWUSR


class Stage(ExitStack):
    def __init__(self, profile: Profile, operation: Operation, advance: Callable[[int], None]) -> None:
        super().__init__()
        self._profile, self._operation, self.advance = profile, operation, advance
        self.seen: dict[int, Signature] = {}
        self._tars: dict[Path, TarWriter] = {}
        self._part: TarWriter | None = None
        self._syncer = Background(_SYNC_THREADS, 64, waits=True)
        self._writer = Background(1, 16)
        self._unfinished: set[IO[bytes]] = set()
        self._on_their_way: deque[IO[bytes]] = deque()
        self._unsynced: list[str] = []

    def __exit__(self, *details: Any) -> bool | None:
        self._stop_writing()  # before the files that the threads use are closed
        return super().__exit__(*details)

    @property
    def backup(self) -> TarWriter:
        return self._part or self._whole_backup

    @cached_property
    def _whole_backup(self) -> TarWriter:
        return self._tar(backup_path(self._profile, self._operation.id))

    @contextmanager
    def backing_up_to(self, part: IO[bytes]) -> Iterator[TarWriter]:
        """Meanwhile the originals go to this file, to be added to another stage's backup."""
        with closing(TarWriter(part)) as self._part:
            yield self._part
            self._part.flush()
        self._part = None

    def prepare(self, step: FileStep, entry: LoggedStep) -> None:
        staged = self._operation.staged(entry)
        if isinstance(step, Create):
            entry.after = FileVersion(0, step.mtime_ns or time.time_ns(), step.mode)
            return self._write(staged, entry, self._reporting(step.content(), step.size))
        if isinstance(step, MakeLink):
            return os.symlink(step.to, staged)
        assert entry.source
        if isinstance(step, Relink) or os.path.islink(entry.source):
            return self._prepare_link(entry, staged)
        with durable.patiently(_open_to_read, entry.source) as file:
            status = os.fstat(file.fileno())
            self.seen[entry.number] = _signature(status)
            entry.before = FileVersion(status.st_size, status.st_mtime_ns, stat.S_IMODE(status.st_mode))
            entry.after = FileVersion(0, status.st_mtime_ns, entry.before.mode)
            if not isinstance(step, Erase):
                self._prepare_backed_up(step, entry, file, status)
            elif step.edit:
                self._write(staged, entry, step.edit(self._counting(read_blocks(file))), status)
        if entry.source == entry.target and not isinstance(step, Append):
            durable.patiently(_link_or_copy, entry.source, self._operation.aside(entry))

    def _prepare_backed_up(self, step: FileStep, entry: LoggedStep, file: IO[bytes], status: os.stat_result) -> None:
        assert entry.source and entry.before and entry.after
        staged, blocks = self._operation.staged(entry), self._backing_up(file, entry.source, entry.before)
        if isinstance(step, Append):
            return self._prepare_append(step, entry, entry.after, blocks)
        if not isinstance(step, Change) or (step.edit is None and step.mtime_ns is None):
            return self._prepare_move(entry, entry.after, staged, blocks)
        entry.after.mtime_ns = step.mtime_ns or status.st_mtime_ns
        blocks = _leaving_cache(file, blocks) if entry.form is Form.TRANSCRIPT else blocks
        self._write(staged, entry, step.edit(blocks) if step.edit else blocks, status)
        for _ in blocks:  # an edit need not read what it replaces
            pass

    def is_stale(self, entry: LoggedStep, now_at: str | None = None) -> bool:
        """Whether someone wrote the original after it was staged."""
        if entry.source is None or entry.link is not None or entry.appended is not None:
            return False
        return _signature(os.stat(now_at or entry.source)) != self.seen[entry.number]

    def discard(self, entry: LoggedStep) -> None:
        # An aside without a staged file would tell recovery that the step has run.
        durable.remove(self._operation.aside(entry))
        durable.remove(self._operation.staged(entry))

    def prepare_again(self, step: FileStep, entry: LoggedStep) -> None:
        self.discard(entry)
        if isinstance(step, Change):
            step.mtime_ns = None
        self.prepare(step, entry)
        self.sync([os.path.dirname(self._operation.staged(entry))])

    def sync(self, folders: Iterable[str]) -> None:
        """Make the backup and all that is staged durable."""
        if not self._operation.erases:
            self._tar(backup_path(self._profile, self._operation.id))  # undo asks for it, even if it is empty
        for tar in self._tars.values():
            tar.finish(resumable=True)
            self._syncer.submit(durable.sync, tar.file)
        self.sync_staged()
        self.sync_folders([*folders, *map(os.path.dirname, self._tars)])

    def sync_staged(self) -> None:
        self._writer.drain()
        if len(self._unsynced) >= durable.MANY_FILES:
            durable.write_out(os.path.dirname(self._unsynced[0]))
        for batch in batched(self._unsynced, _SYNC_BATCH, strict=False):
            self._syncer.submit(durable.sync_files, batch)
        self._unsynced = []
        self._syncer.drain()

    def sync_growth(self, backup: TarWriter, start: int, end: int) -> None:
        """Syncing the backup as it grows leaves little to wait for at the end."""
        if end // _SYNC_INTERVAL > start // _SYNC_INTERVAL:
            self._writer.submit(self._syncer.submit, _sync_so_far, backup.file)

    def sync_folders(self, folders: Iterable[str]) -> None:
        for folder in folders:
            self._syncer.submit(durable.sync_folder, folder)
        self._syncer.drain()

    def _tar(self, path: Path) -> TarWriter:
        if path not in self._tars:
            os.makedirs(path.parent, 0o700, exist_ok=True)
            self._tars[path] = self.enter_context(closing(TarWriter(self.enter_context(durable.create(path)))))
        return self._tars[path]

    def _reporting(self, content: Iterable[Piece], size: int) -> Iterator[Piece]:
        for piece in content:
            self.advance(count := min(len(piece), size))
            size -= count
            yield piece
        self.advance(size)

    def _counting(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        for block in blocks:
            self.advance(len(block))
            yield block

    def _backing_up(self, file: IO[bytes], path: str, before: FileVersion) -> Iterator[bytes]:
        backup = self.backup
        before.offset = backup.begin(_member_name(path), before.size, before.mode, before.mtime_ns // 10**9)
        end = before.offset + before.size
        for block in read_blocks(file):
            block = block[: end - backup.offset]
            backup.write(block)
            self.advance(len(block))
            yield block
        backup.pad(end)
        if not self._part:
            self.sync_growth(backup, before.offset, end)

    def _prepare_link(self, entry: LoggedStep, staged: str) -> None:
        assert entry.source
        entry.link, status = os.readlink(entry.source), os.lstat(entry.source)
        if not self._operation.erases:
            self.backup.begin(_member_name(entry.source), 0, 0o777, int(status.st_mtime), entry.link)
        if entry.target:
            os.symlink(entry.relinked or entry.link, staged)
        if entry.source == entry.target:
            os.symlink(entry.link, self._operation.aside(entry))

    def _prepare_append(self, step: Append, entry: LoggedStep, after: FileVersion, blocks: Iterator[bytes]) -> None:
        def joined() -> Iterator[bytes]:
            block = b"\n"
            for block in blocks:
                yield block
            lines = step.lines if block.endswith(b"\n") else b"\n" + step.lines
            entry.appended = lines.decode("utf-8", "surrogateescape")
            yield lines

        after.size, after.crc = durable.checksum(joined())

    def _prepare_move(self, entry: LoggedStep, after: FileVersion, staged: str, blocks: Iterator[bytes]) -> None:
        assert entry.source
        after.size, after.crc = durable.checksum(blocks)
        if entry.target:
            _link_or_copy(entry.source, staged)

    def _write(
        self, path: str, entry: LoggedStep, content: Iterable[Piece], like: os.stat_result | None = None
    ) -> None:
        after = entry.after
        assert after
        self._unfinished.add(file := durable.create(path))
        # Handing a small file to other threads costs more than writing it, so it is synced with the others later.
        is_small = can_reopen = after.mode & _OWNER_ACCESS == _OWNER_ACCESS
        for piece in content:
            after.size, after.crc = after.size + len(piece), crc32(piece, after.crc)
            if is_small := is_small and after.size < _SMALL_FILE:
                file.write(piece)
            else:
                self._writer.submit(file.write, piece)
            if len(piece) > LONG_LINE:  # a run of such lines must not pile up in memory
                self._writer.drain()
        if is_small:
            file.close()
            self._finish_file(file, path, after, like)
            self._unsynced.append(path)
        elif can_reopen and sys.platform == "linux":
            self._writer.submit(self._send_to_disk, file, path, after, like)
        else:
            # Windows may stamp a written file once more when it is closed, so there that comes first.
            self._writer.submit(partial(_sync_and_close, file) if sys.platform == "win32" else file.flush)
            self._writer.submit(self._finish_file, file, path, after, like)
            self._writer.submit(self._syncer.submit, _sync_and_close, file)
        if entry.keeps_written:
            self._writer.drain()
            after.offset = self._tar(written_path(self._profile, self._operation.id)).add(
                str(entry.number), after.size, blocks_of(path)
            )

    def _send_to_disk(self, file: IO[bytes], path: str, after: FileVersion, like: os.stat_result | None) -> None:
        """Without waiting. Syncing it later with the others then costs next to nothing."""
        file.flush()
        self._finish_file(file, path, after, like)
        self._on_their_way.append(file)
        durable.leave_cache(file)
        self._unsynced.append(path)
        if len(self._on_their_way) > _MOST_ON_THEIR_WAY:
            with self._on_their_way.popleft() as arrived:
                durable.leave_cache(arrived, max(arrived.tell() - END_SIZE, 1))  # a transcript's end is soon read again

    def _finish_file(self, file: IO[bytes], path: str, after: FileVersion, like: os.stat_result | None) -> None:
        if like and sys.platform != "win32" and (like.st_uid, like.st_gid) != (os.geteuid(), os.getegid()):
            with suppress(PermissionError):
                os.chown(path, like.st_uid, like.st_gid)
        os.utime(path, ns=(after.mtime_ns, after.mtime_ns))
        os.chmod(path, after.mode)  # last, since it may make the file read-only
        self._unfinished.discard(file)

    def _stop_writing(self) -> None:
        self._writer.close()
        self._syncer.close()
        for file in *self._unfinished, *self._on_their_way:
            with suppress(OSError):
                file.close()


def _leaving_cache(file: IO[bytes], blocks: Iterator[bytes]) -> Iterator[bytes]:
    """A long original makes room as it is read, and a short one while its deletion waits for the disk."""
    for number, block in enumerate(blocks, 1):
        yield block
        if not number % _BLOCKS_CACHED:
            durable.leave_cache(file, file.tell())


def _open_to_read(path: str) -> IO[bytes]:
    return open(path, "rb")


def _sync_and_close(file: IO[bytes]) -> None:
    if not file.closed:
        with file:
            durable.sync(file)


def _sync_so_far(file: IO[bytes]) -> None:
    os.fsync(file.fileno())
    durable.leave_cache(file)


def _link_or_copy(source: str, target: str) -> None:
    if not durable.is_write_protected(source):  # links share that flag, and deleting one clears it
        with suppress(OSError):  # another disk, or one without hard links
            return os.link(source, target)
    with open(source, "rb") as original, durable.create(target) as copy:
        shutil.copyfileobj(original, copy)
        durable.sync(copy)
    shutil.copystat(source, target)


def _signature(status: os.stat_result) -> Signature:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _member_name(path: str) -> str:
    return os.path.splitdrive(path)[1].replace(os.sep, "/").lstrip("/")
