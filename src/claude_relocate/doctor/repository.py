"""Reads a git repository's files. Git itself is never run, since a stranger's config could make it run anything."""

import mmap
import os
import re
from bisect import bisect_left
from contextlib import suppress
from functools import cached_property
from glob import escape, glob

from claude_relocate.claude.transcript.clues import Clues, repository_name
from claude_relocate.files import git, reftable

_INDEX_MAGIC = b"\xfftOc\0\0\0\2"
_HASHES_START = len(_INDEX_MAGIC) + 256 * 4
_LONGEST_READ = 1 << 23
_MOST_STORES = 8


def read_small(path: str, limit: int = _LONGEST_READ) -> str:
    return _read_bytes(path, limit).decode("utf-8-sig", "replace")


def _read_bytes(path: str, limit: int) -> bytes:
    """The start of a regular file. Anything else, such as a pipe that would never end, is empty."""
    with suppress(OSError, ValueError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(limit)
    return b""


class Repository:
    def __init__(self, root: str) -> None:
        self.root = root
        linked = git.follow_link(os.path.join(root, ".git"))
        self._own = linked or os.path.join(root, ".git")
        self.is_worktree = bool(linked and git.main_checkout(linked))
        self._shared = git.follow_link(os.path.join(self._own, "commondir")) or self._own
        # A worktree or submodule that moved without its repository no longer finds it.
        self.is_readable = os.path.isdir(os.path.join(self._shared, "objects"))

    @cached_property
    def remotes(self) -> set[str]:
        return set(map(repository_name, git.remote_addresses(self.root)))

    def has_branch(self, name: str) -> bool:
        ref = f"refs/heads/{name}"
        is_loose = ".." not in name and os.path.isfile(f"{self._shared}/{ref}")
        return is_loose or f" {ref}\n" in self._packed_refs or any(entry.ref == ref for entry in self._table_logs)

    def commits_among(self, starts: list[str]) -> set[str]:
        """Those of these abbreviated hashes that name an object here."""
        return {start for store in self._stores for start in store.objects_among(starts, self._hash_size)}

    def is_other_clone(self, clues: Clues, last_used: float) -> bool:
        """Whether its own log shows that it was cloned after a folder's last use, or lacks what was done there."""
        log = self._head_log()
        if not log or not log[0].message.startswith("clone"):  # made by `git init`, or the log's start has expired
            return False
        own = [entry.commit for entry in log if entry.message.startswith("commit")]
        lacks_commits = bool(clues.made) and not any(commit.startswith(tuple(clues.made)) for commit in own)
        messages = "\n".join(entry.message for entry in log)
        has_a_branch = any(name in messages or self.has_branch(name) for name in clues.branches)
        return lacks_commits or (bool(clues.branches) and not has_a_branch) or log[0].time > last_used

    def _head_log(self) -> list[reftable.RefLogEntry]:
        """Oldest first."""
        lines = re.findall(r"^\w+ (\w+) .*> (\d+) [+-]\d+\t(.*)", read_small(f"{self._own}/logs/HEAD"), re.M)
        in_file = [
            reftable.RefLogEntry("HEAD", number, commit, int(time), message)
            for number, (commit, time, message) in enumerate(lines)
        ]
        return in_file or sorted(entry for entry in _read_table_logs(self._own) if entry.ref == "HEAD")

    @cached_property
    def _table_logs(self) -> list[reftable.RefLogEntry]:
        return _read_table_logs(self._shared)

    @cached_property
    def _hash_size(self) -> int:
        return 32 if re.search(r"objectformat\s*=\s*sha256", read_small(f"{self._shared}/config"), re.I) else 20

    @cached_property
    def _packed_refs(self) -> str:
        return read_small(f"{self._shared}/packed-refs")

    @cached_property
    def _stores(self) -> list[_ObjectStore]:
        """Its own objects, and those that it borrows, as `git clone --shared` does."""
        folders = [os.path.realpath(os.path.join(self._shared, "objects"))]
        for folder in folders:
            lines = read_small(os.path.join(folder, "info", "alternates")).splitlines()
            borrowed = (os.path.realpath(os.path.join(folder, line)) for line in lines if line and "\0" not in line)
            folders += [other for other in borrowed if other not in folders][: _MOST_STORES - len(folders)]
        return list(map(_ObjectStore, folders))


class _ObjectStore:
    def __init__(self, folder: str) -> None:
        self._folder, self._fans = folder, set(_names(folder))
        self._pack_indexes = [path for path in glob(f"{escape(folder)}/pack/*.idx") if os.path.isfile(path)]

    def objects_among(self, starts: list[str], hash_size: int) -> set[str]:
        found = set(filter(self._is_loose, starts))
        for path in self._pack_indexes:
            with (
                suppress(OSError, ValueError),
                open(path, "rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as index,
            ):
                found |= {start for start in starts if start not in found and _is_packed(index, hash_size, start)}
        return found

    def _is_loose(self, start: str) -> bool:
        fan, rest = start[:2], start[2:]
        return fan in self._fans and any(name.startswith(rest) for name in _names(os.path.join(self._folder, fan)))


def _read_table_logs(private: str) -> list[reftable.RefLogEntry]:
    names = read_small(os.path.join(private, "reftable", "tables.list")).split()
    tables = (_read_bytes(os.path.join(private, "reftable", name), _LONGEST_READ) for name in names)
    return [entry for table in tables for entry in reftable.read_log(table)]


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError, ValueError:
        return []


def _is_packed(index: mmap.mmap, size: int, start: str) -> bool:
    """A pack's index, version 2, holds 256 running counts and then the sorted hashes."""
    if index[: len(_INDEX_MAGIC)] != _INDEX_MAGIC:
        return False

    def name(number: int) -> str:
        return index[_HASHES_START + number * size : _HASHES_START + (number + 1) * size].hex()

    count = int.from_bytes(index[_HASHES_START - 4 : _HASHES_START], "big")
    position = bisect_left(range(count), start, key=name)
    return position < count and name(position).startswith(start)
