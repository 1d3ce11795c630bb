"""Every file in which a secret can lie: the whole profile, with our own folder, and what sessions keep outside it.

Nothing is left out because no table names it. Tables only say what may be done to a file.
"""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from claude_relocate.changes import journal
from claude_relocate.claude.layout.contents import Content, content_at
from claude_relocate.claude.layout.memory import is_memory_file, memory_folder
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.projects import KnownPaths
from claude_relocate.claude.layout.session import UUID, temporary_root
from claude_relocate.claude.layout.session_files import is_users_own
from claude_relocate.errors import Refused, describe
from claude_relocate.files.folders import entries_if_any, files_in
from claude_relocate.state import state_folder
from claude_relocate.syncing.setup import sync_folder

_find_id = re.compile(f"/({UUID})").search


class ProfileFile(NamedTuple):
    """A file, by its real path."""

    path: str
    content: Content
    # Whether this tool made it.
    is_ours: bool
    size: int
    # Differs once the file has changed in any way.
    stamp: tuple[int, ...]
    # Its path in the profile, or among the temporary files.
    name: str

    @property
    def session(self) -> str | None:
        """The ID with which the file's name or a folder's starts."""
        match = _find_id(self.name)
        return match[1] if match else None


class ProfileFiles:
    def __init__(self, profile: Profile, memory_folders: set[str] | None = None) -> None:
        self._profile = profile
        self._memory_folders = _memory_elsewhere(profile) if memory_folders is None else memory_folders
        self._root = os.path.realpath(profile.root)
        # How the names of our own files start.
        backups = journal.backup_path(profile, "?").relative_to(profile.root).as_posix().partition("?")[0]
        self._ours = f"{state_folder(profile).relative_to(profile.root).as_posix()}/", backups
        self._sync = f"{sync_folder(profile).relative_to(profile.root).as_posix()}/"
        self._projects = f"{profile.projects.name}/"
        # Where the links that were followed lead, with their names.
        self._linked: dict[str, str] = {}
        # Why each folder that could not be listed could not.
        self.problems: list[str] = []
        self.all = self._list()

    def again(self) -> ProfileFiles:
        """As they are now."""
        return ProfileFiles(self._profile, self._memory_folders)

    def _list(self) -> list[ProfileFile]:
        found: dict[str, ProfileFile] = {}
        inside = list(self._walk(self._root, "", None))
        for file in chain(inside, self._outside(inside)):
            # A link may give a file a second name, by which it could not be edited.
            if file.path not in found or found[file.path].content is Content.OWN:
                found[file.path] = file
        return list(found.values())

    def content_of(self, path: str) -> Content:
        """What a file is, or was when it was backed up."""
        for root in str(self._profile.root), self._root:
            if path.startswith(root + os.sep) and (content := self._content(_name(path, root))) is not Content.OWN:
                return content
        for real, name in self._linked.items():
            if path == real or path.startswith(real + os.sep):
                return self._content(f"{name}/{_name(path, real)}".rstrip("/"))
        outside = [*self._memory_folders, str(temporary_root())]
        return Content.RECORDED if any(path.startswith(folder + os.sep) for folder in outside) else Content.OWN

    def _content(self, name: str) -> Content:
        if name.startswith(self._sync):  # the key and IDs
            return Content.OWN
        return Content.RECORDED if name.startswith(self._ours) else content_at(name)

    def _walk(self, folder: str, prefix: str, content: Content | None) -> Iterator[ProfileFile]:
        folders, seen = [(folder, prefix)], {folder}
        while folders:
            folder, prefix = folders.pop()
            for entry in self._entries(folder):
                name, is_link = prefix + entry.name, entry.is_symlink()
                path = os.path.realpath(entry.path) if is_link else entry.path
                # Users link these to other disks. Any other link may lead to their own files.
                is_followed = not is_link or (not content and (not prefix or prefix.startswith(self._projects)))
                if is_link and is_followed:
                    self._linked[path] = name
                if entry.is_dir() and is_followed and path not in seen:
                    seen.add(path)
                    folders.append((path, f"{name}/"))
                else:
                    kind = (content or self._content(name)) if is_followed else Content.OWN
                    yield from _file(path, name, kind, is_ours=not content and name.startswith(self._ours))

    def _outside(self, inside: list[ProfileFile]) -> Iterator[ProfileFile]:
        config = self._profile.config
        for path in config.parent.glob(f"{config.name}*"):
            yield from _file(os.path.realpath(path), path.name, Content.OWN)
        for folder in self._memory_folders:
            for name, path in files_in(folder):
                if is_memory_file(self._profile, path.parents[name.count("/")], name):
                    yield from _file(os.path.realpath(path), name, Content.RECORDED)
        projects = self._entries(str(temporary_root())) if is_users_own(temporary_root()) else []
        sessions = {file.session for file in inside} if projects else set()  # other profiles share that folder
        for project in projects:
            for entry in self._entries(project.path):
                if entry.name in sessions and entry.is_dir(follow_symlinks=False):
                    yield from self._walk(os.path.realpath(entry.path), f"/{entry.name}/", Content.RECORDED)

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            return entries_if_any(folder)
        except OSError as error:
            self.problems.append(describe(error))
            return []


def _memory_elsewhere(profile: Profile) -> set[str]:
    """The memory folders that a setting has put outside `projects/`."""
    projects = [str(profile.home)]
    with suppress(Refused):  # a damaged config names none
        projects += KnownPaths(profile).all
    folders = {memory_folder(profile, project) for project in projects}
    return {str(folder) for folder in folders if not folder.is_relative_to(profile.projects)}


def _name(path: str, root: str) -> str:
    return path[len(root) + 1 :].replace(os.sep, "/")


def _file(path: str, name: str, content: Content, *, is_ours: bool = False) -> Iterator[ProfileFile]:
    try:
        status = os.stat(path)
    except OSError:  # it is gone, or a link that leads nowhere
        return
    if stat.S_ISREG(status.st_mode) and status.st_size:
        stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        yield ProfileFile(path, content, is_ours, status.st_size, stamp, name)
