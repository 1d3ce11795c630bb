"""Knows an excluded folder again after a plain `mv`: by its inode and time of birth, or on another drive by its files.

Where that leaves doubt, the project is held back: `sync init --include` can still send it, and nothing can unsend it.
"""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import PurePath
from zlib import crc32

import msgspec

from claude_relocate.claude import paths
from claude_relocate.files.birth import birth_time
from claude_relocate.files.encoding import to_json
from claude_relocate.files.folders import entries_in_reach
from claude_relocate.syncing.setup import Setup

# The inode, and the time of birth. Where the file system keeps none, the device: its number can change at a restart.
_Identity = tuple[int, int]
_MOST_ENTRIES, _MARKS_KEPT = 500, 32
# Package managers give unrelated files the same mtime, in 1970 or 1985.
_MADE_UP_BEFORE = 10**9


class _Folder(msgspec.Struct, array_like=True):
    identity: _Identity
    # Where it was last seen, and whether it was still there at the last look.
    path: str
    is_there: bool = True
    # Of some of its entries; see `_marks`.
    marks: list[int] = []

    def has_copy_in(self, marks: Collection[int], *, is_gone: bool) -> bool:
        """Once it is gone, its copy may have been worked in for long."""
        shared = sum(mark in marks for mark in self.marks)
        return shared > (0 if is_gone else len(self.marks) // 2)


class _Sighting(msgspec.Struct):
    # The excluded paths and the projects below them.
    folders: list[_Folder] = []
    # The projects that were not excluded.
    others: list[str] = []
    # The folders whose exclusion was ended. One may be a copy of another that is still excluded.
    included: list[_Identity] = []


class ExcludedFolders:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._identity = setup, cache(_identity)
        sighting = msgspec.convert(setup.sighting, _Sighting)
        self._folders = {one.identity: one for one in sighting.folders if self._is_listed(one.path)}
        self._others, self._marks = set(sighting.others), cache(_marks)
        ended = {one.identity for one in sighting.folders}.union(sighting.included)
        self._included = ended - self._folders.keys()

    def covers(self, project: str) -> bool:
        return self._is_listed(project) or any(self._renamed(project))

    def after_look_at(self, projects: Collection[str]) -> Setup:
        """The setup with the paths that excluded folders have got, and with the folders that are excluded by now."""
        found = [path for project in projects for path in self._renamed(project)]
        gone = [one for one in self._folders.values() if self._identity(one.path) != one.identity]
        if any(one.is_there for one in gone):  # it may have had these names in between
            found += [one for one in projects if one not in self._others and not self._identity(one)]
        roots = list(self._setup.excluded)
        for path in sorted(found):
            if not any(paths.covers(root, path) for root in roots):
                roots.append(path)
        others = {project for project in projects if not any(paths.covers(root, project) for root in roots)}
        folders = {one.identity: msgspec.structs.replace(one, is_there=False) for one in gone}
        for path in sorted({*roots, *projects} - others):
            if identity := self._identity(path):
                folders[identity] = _Folder(identity, path, marks=sorted(self._marks(path))[:_MARKS_KEPT])
        sighting = _Sighting(
            [folders[identity] for identity in sorted(folders)], sorted(others), sorted(self._included)
        )
        return self._setup._replace(excluded=sorted(roots), sighting=json.loads(to_json(sighting)))

    def _is_listed(self, path: str) -> bool:
        return any(paths.covers(root, path) for root in self._setup.excluded)

    def _renamed(self, project: str) -> Iterator[str]:
        """The paths at or above a project where an excluded folder is, or for a new project a copy of one."""
        above = (paths.spell(str(parent)) for parent in PurePath(project).parents)
        for path in (project, *above) if self._folders else ():
            if self._identity(path) in self._folders or (project not in self._others and self._is_copy(path)):
                yield path

    def _is_copy(self, path: str) -> bool:
        return self._identity(path) not in self._included and any(
            one.has_copy_in(self._marks(path), is_gone=self._identity(one.path) != one.identity)
            for one in self._folders.values()
        )


def _marks(folder: str) -> set[int]:
    """What `mv`, `cp -a` and `rsync -a` keep of each entry: its name, a file's size, and its mtime as FAT has it."""
    marks = set()
    for entry in entries_in_reach(folder)[:_MOST_ENTRIES]:
        with suppress(OSError):
            status = entry.stat(follow_symlinks=False)
            if status.st_mtime > _MADE_UP_BEFORE:
                size = status.st_size if entry.is_file(follow_symlinks=False) else 0
                marks.add(crc32(os.fsencode(f"{entry.name} {size} {status.st_mtime // 2}")))
    return marks


def _identity(folder: str) -> _Identity | None:
    try:
        status = os.stat(folder)
        # Some network drives give every folder the inode 0.
        return (status.st_ino, birth_time(folder) or status.st_dev) if status.st_ino else None
    except OSError, ValueError:
        return None
