"""The index on disk, in `relocate/index/`: one file for each table and project folder.

A file is replaced whole and carries a checksum, so two commands at once need no lock, a damaged file is simply read
anew, and a deleted session's text leaves nothing behind.
"""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.files.mapping import view_of
from claude_relocate.files.scanning import digest
from claude_relocate.state import make_state_folder, state_folder

# Raise it when a table's rows, or the rules that fill them, change. The files of other versions are deleted.
_VERSION = 3
_CHECKSUM_SIZE = 8
_ABANDONED_AFTER = 60


class Stored[T](msgspec.Struct, array_like=True, gc=False):
    """One table's rows for one folder."""

    # The folder's mtime. While that stays, no session has come or gone.
    listed: int | None
    # The transcripts' IDs and their stamps, each joined into one, so that an unchanged folder is known at a glance.
    ids: bytes
    stamps: bytes
    rows: list[T]

    def by_id(self) -> dict[str, tuple[bytes, T]]:
        ids = self.ids.decode("utf-8", "surrogatepass").split("\0")
        return dict(zip(ids, zip(self.stamps.split(b"\0"), self.rows, strict=False), strict=False))


def pack[T](listed: int | None, rows: dict[str, tuple[bytes, T]]) -> Stored[T]:
    stamps = b"\0".join([stamp for stamp, _ in rows.values()])
    return Stored(listed, join_ids(rows), stamps, [row for _, row in rows.values()])


def join_ids(ids: Collection[str]) -> bytes:
    return "\0".join(ids).encode("utf-8", "surrogatepass")


def decoder[T](row: type[T]) -> Callable[[memoryview], Stored[T]]:
    shape: Any = Stored[row]  # type: ignore[valid-type]
    return msgspec.msgpack.Decoder(shape).decode


class IndexFiles:
    """Without `write`, or in a read-only profile, it changes nothing. Folders go by their names."""

    def __init__(self, profile: Profile, *, write: bool) -> None:
        self._profile, self._write = profile, write
        self.root = os.path.join(state_folder(profile), "index")

    def load[T](self, table: str, folder: str, decode: Callable[[memoryview], Stored[T]]) -> Stored[T]:
        with suppress(OSError, ValueError):
            data = view_of(self._path(table, folder))
            if data[:_CHECKSUM_SIZE] == _checksum(data[_CHECKSUM_SIZE:]):
                return decode(data[_CHECKSUM_SIZE:])
        return Stored(None, b"", b"", [])

    def store(self, table: str, folder: str, stored: Stored[Any]) -> None:
        if not self._write:
            return
        data, path = msgspec.msgpack.encode(stored), self._path(table, folder)
        draft = self._path(table, f".{os.urandom(8).hex()}")
        # A cache that cannot be written costs time, never an answer.
        with suppress(OSError):
            if not os.path.isdir(os.path.dirname(path)):
                make_state_folder(self._profile)
                for needed in self.root, os.path.dirname(path):
                    os.makedirs(needed, 0o700, exist_ok=True)
            try:
                with open(draft, "xb", opener=partial(os.open, mode=0o600)) as file:
                    file.writelines([_checksum(data), data])
                os.replace(draft, path)
            except OSError:
                os.unlink(draft)

    def keep_only(self, folder: str, ids: Collection[str], *, but_in: str) -> None:
        """Take a folder's other sessions out of every table but one."""
        for table in self._tables() - {but_in}:
            stored = self.load(table, folder, decoder(msgspec.Raw))
            if not stored.rows:
                with suppress(OSError):  # it may be damaged
                    os.unlink(self._path(table, folder))
            elif len(kept := {key: row for key, row in stored.by_id().items() if key in ids}) < len(stored.rows):
                self.store(table, folder, pack(stored.listed, kept))

    def delete_all_but(self, allowed: dict[str, set[str]]) -> None:
        """Delete every file but those of these folders that hold nothing else than these sessions."""
        for table, name, path in self._everything():
            is_candidate = table is not None and name in allowed
            rows = self.load(table or "", name, decoder(msgspec.Raw)).by_id() if is_candidate else {}
            if not rows or rows.keys() - allowed[name]:
                with suppress(FileNotFoundError):
                    os.unlink(path)

    def sweep(self, folders: Collection[str]) -> None:
        """Delete the files of other folders and other versions, and the drafts of commands that were killed."""
        with suppress(OSError):
            for table, name, path in self._everything():
                if table is None or name not in folders:
                    with suppress(OSError):
                        if not name.startswith(".") or os.stat(path).st_mtime < time.time() - _ABANDONED_AFTER:
                            os.unlink(path)

    def _everything(self) -> Iterator[tuple[str | None, str, str]]:
        """Each file's table, or None if it is of another version, with its name and its path."""
        for place in self._places():
            table, _, version = place.rpartition(".")
            folder = os.path.join(self.root, place, "")
            for name in os.listdir(folder) if os.path.isdir(folder) else ():
                yield table if version == str(_VERSION) else None, name, folder + name

    def _tables(self) -> set[str]:
        return {place.rpartition(".")[0] for place in self._places() if place.endswith(f".{_VERSION}")}

    def _places(self) -> list[str]:
        try:
            return os.listdir(self.root) if self._write else []
        except OSError:
            return []

    def _path(self, table: str, folder: str) -> str:
        return os.path.join(self.root, f"{table}.{_VERSION}", folder)


def _checksum(data: bytes | memoryview) -> bytes:
    return digest(data).to_bytes(_CHECKSUM_SIZE, "big")
