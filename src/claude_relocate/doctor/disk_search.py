"""One walk over the places where a project may have gone."""

import os
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from claude_relocate.claude import paths
from claude_relocate.claude.layout.steering import PROJECT_FOLDER
from claude_relocate.doctor.drives import MOUNT_PARENTS
from claude_relocate.files.workers import Share, in_processes

# Full of other people's code, or of deleted and generated copies.
_SKIPPED = {
    *("node_modules", "site-packages", "dist-packages", "__pycache__", "bower_components", "lost+found"),
    *(".git", PROJECT_FOLDER, ".cache", ".Trash", "Trash", "$RECYCLE.BIN"),
}
_SKIPPED_IN_HOME = {"Library", "AppData"}
_NO_LIMIT = 1 << 30
# Once this many folders wait, all cores walk them. Each counts as this many bytes of work.
_SHARED_FROM, _FOLDER_COST = 256, 1 << 18


@dataclass
class Wanted:
    """What to look out for."""

    # Paths of files inside a project, with forward slashes.
    files: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    inodes: set[int] = field(default_factory=set)


@dataclass
class Sightings:
    # For each wanted thing, the folders that have it.
    files: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    names: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    inodes: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    repositories: list[str] = field(default_factory=list)

    def add(self, other: Sightings) -> None:
        """In an order that does not depend on who saw what."""
        _add_folders(self.files, other.files)
        _add_folders(self.names, other.names)
        _add_folders(self.inodes, other.inodes)
        self.repositories = sorted(self.repositories + other.repositories)


def _add_folders[Key](own: dict[Key, list[str]], other: dict[Key, list[str]]) -> None:
    for key, folders in other.items():
        own[key] = sorted(own[key] + folders)


def nearest_existing(path: str) -> str:
    while not os.path.isdir(path) and os.path.dirname(path) != path:
        path = os.path.dirname(path)
    return path


def search_roots(home: str, projects: Iterable[str], extra: Iterable[str]) -> dict[str, int]:
    """The folders to walk, each with how deep. Those above the home folder hold the system and other users."""
    roots = dict.fromkeys([home, *extra], _NO_LIMIT)
    for parent in {os.path.dirname(project) for project in projects if os.path.isabs(project)}:
        root = os.path.realpath(nearest_existing(parent))
        is_wide = paths.below(home, root) or os.path.dirname(root) == root or os.path.basename(root) in MOUNT_PARENTS
        roots.setdefault(root, 1 if is_wide else _NO_LIMIT)
    return roots


def look_for(wanted: Wanted, roots: dict[str, int], hidden: Collection[str], profile: str) -> Sightings:
    """Links are not followed. A hidden folder is looked at, but searched only if its name is in `hidden`."""
    home = os.path.realpath(os.path.expanduser("~"))
    walk = _Walk(wanted, hidden, {profile} | ({os.path.join(home, name) for name in _SKIPPED_IN_HOME} - roots.keys()))
    # The innermost roots first, so that a folder is walked once, and as deep as its nearest root asks.
    for root in sorted(roots, key=len, reverse=True):
        walk.search(root, roots[root])
    return walk.found


class _Walk:
    def __init__(self, wanted: Wanted, hidden: Collection[str], left_out: set[str]) -> None:
        self.found = Sightings()
        self._wanted, self._hidden, self._done = wanted, hidden, left_out
        # By a file's name: its path inside the project, and the ending that this gives its folder's path.
        self._by_name = defaultdict(list)
        for file in wanted.files:
            folder, _, name = file.rpartition("/")
            self._by_name[name].append((file, f"/{folder}".replace("/", os.sep) if folder else ""))

    def search(self, root: str, depth: int) -> None:
        if root in self._done:
            return
        if os.path.isdir(root) and (inode := os.stat(root).st_ino) in self._wanted.inodes:
            self.found.inodes[inode].append(root)
        waiting = deque([(root, depth)])
        while 0 < len(waiting) < _SHARED_FROM:
            waiting += self._visit(*waiting.popleft(), self.found)
        for found in in_processes(partial(self._walk_below, list(waiting)), [_FOLDER_COST] * len(waiting)):
            self.found.add(found)
        self._done.add(root)

    def _walk_below(self, starts: list[tuple[str, int]], share: Share) -> Sightings:
        found = Sightings()
        for batch in share.batches:
            waiting = starts[batch.start : batch.stop]
            while waiting:
                waiting += self._visit(*waiting.pop(), found)
        return found

    def _visit(self, folder: str, depth: int, found: Sightings) -> Iterator[tuple[str, int]]:
        """The subfolders to go on with, each with how deep."""
        for entry in self._look_at(folder, found, with_subfolders=depth > 0):
            if self._wanted.inodes and entry.inode() in self._wanted.inodes:
                found.inodes[entry.inode()].append(entry.path)
            is_closed = entry.name[0] == "." and entry.name not in self._hidden
            yield entry.path, 0 if is_closed else depth - 1

    def _look_at(self, folder: str, found: Sightings, *, with_subfolders: bool) -> list[os.DirEntry[str]]:
        """Notes what a folder has, and gives its subfolders."""
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
            below = [entry for entry in entries.values() if with_subfolders and entry.is_dir(follow_symlinks=False)]
        except OSError:  # other users' folders, and those deleted meanwhile
            return []
        if (name := folder.rpartition(os.sep)[2]) in self._wanted.names:
            found.names[name].append(folder)
        if ".git" in entries:
            found.repositories.append(folder)
        for name in entries.keys() & self._by_name.keys():
            for file, ending in self._by_name[name]:
                if folder.endswith(ending) and len(folder) > len(ending):
                    found.files[file].append(folder[: len(folder) - len(ending)])
        return [entry for entry in below if entry.name not in _SKIPPED and entry.path not in self._done]
