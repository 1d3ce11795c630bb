"""The projects in a profile, their folders under `projects/`, and the sessions that each one owns."""

import os
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from claude_relocate.claude import paths
from claude_relocate.claude.layout.config_file import entries_in, read_config
from claude_relocate.claude.layout.history import count_prompts
from claude_relocate.claude.layout.listing import is_transcript_file, list_folder
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.session import (
    SUBAGENT_PREFIX,
    TRANSCRIPT_SUFFIX,
    StoredSession,
    session_of,
)
from claude_relocate.claude.transcript.ownership import read_owner, read_parent
from claude_relocate.errors import Refused
from claude_relocate.files import StrPath

_WORKTREES = [".claude", "worktrees"]


class ProjectFolder(NamedTuple):
    """A folder under `projects/`."""

    path: Path
    sessions: list[StoredSession]
    # The names in it that no session owns, such as the memory's.
    loose: list[str]

    @property
    def owners(self) -> set[str]:
        return {session.owner for session in self.sessions if session.owner}


def project_folders(profile: Profile) -> list[str]:
    """The folders under `projects/`. One that a symlink gives a second name counts once."""
    return sorted(folder_aliases(profile))


def folder_aliases(profile: Profile) -> dict[str, list[str]]:
    """Each folder under `projects/`, with the links there that lead to it too. So two projects share their sessions."""
    try:
        entries = [entry for entry in os.scandir(profile.projects) if entry.is_dir()]
    except FileNotFoundError:
        return {}
    found: dict[str, list[str]] = {entry.path: [] for entry in entries if not entry.is_symlink()}
    links = sorted(entry.path for entry in entries if entry.is_symlink())
    by_real_path = {os.path.realpath(path): path for path in found} if links else {}
    for link in links:
        if (folder := by_real_path.setdefault(os.path.realpath(link), link)) == link:  # one on another disk
            found[link] = []
        else:
            found[folder].append(link)
    return found


def transcripts_in(folder: StrPath) -> Iterator[os.DirEntry[str]]:
    """The transcripts directly in a folder. Old clients put subagents' there too, as `agent-*.jsonl`."""
    with os.scandir(folder) as entries:
        yield from filter(is_transcript_file, entries)


def read_folder(folder: StrPath, only: Collection[str] | None = None) -> ProjectFolder:
    """Its sessions, each with its owner and the names that are its own. With `only`, just those and no loose names."""
    path, sessions, loose = Path(folder), [], []
    for name, entries in entries_by_session(folder).items():
        if only is None or name in only:
            if session := stored_session(path, name, entries):
                sessions.append(session)
            elif only is None:
                loose += [entry.name for entry in entries]
    return ProjectFolder(path, [_with_outer_owner(session, sessions) for session in sessions], loose)


def entries_by_session(folder: StrPath) -> dict[str, list[os.DirEntry[str]]]:
    """An entry of no session is alone under its own name."""
    with os.scandir(folder) as scanned:
        entries = sorted(scanned, key=lambda entry: entry.name)
    groups: dict[str, list[os.DirEntry[str]]] = {}
    for entry in entries:
        groups.setdefault(_session_named_by(entry), []).append(entry)
    return groups


def stored_session(folder: Path, name: str, entries: list[os.DirEntry[str]]) -> StoredSession | None:
    """None if no transcript is among the entries. Its own decides the owner, but the clean-up may have taken that."""
    transcripts = sorted(filter(is_transcript_file, entries), key=lambda entry: entry.name != name + TRANSCRIPT_SUFFIX)
    owner = next(filter(None, map(read_owner, transcripts)), None)
    return StoredSession(name, folder, owner, tuple(entry.name for entry in entries)) if transcripts else None


def read_session(transcript: StrPath) -> StoredSession:
    """The session of one transcript. For many in one folder, `read_folder` is quicker."""
    path = Path(transcript)
    found = read_folder(path.parent, {path.stem}).sessions
    return found[0] if found else StoredSession(path.stem, path.parent, read_owner(path), (path.name,))


def _session_named_by(entry: os.DirEntry[str]) -> str:
    if entry.name.startswith(SUBAGENT_PREFIX) and is_transcript_file(entry) and (parent := read_parent(entry)):
        return parent
    return session_of(entry.name)


def _with_outer_owner(session: StoredSession, others: list[StoredSession]) -> StoredSession:
    """A subagent that has lost its session started wherever the shell was, which can be below the project."""
    if not session.owner or session.id + TRANSCRIPT_SUFFIX in session.entries:
        return session
    around = (other.owner for other in others if other.owner and paths.covers(other.owner, session.owner))
    return session._replace(owner=min(around, key=len, default=session.owner))


def transcripts_by_id(profile: Profile) -> dict[str, Path]:
    listings = map(list_folder, project_folders(profile))
    return {session: Path(entry.path) for listing in listings for session, entry in listing.transcripts.items()}


def is_encoded(name: str) -> bool:
    """Whether a folder's name could come from a path, unlike one that CLAUDE_CODE_PROJECT_DIR_NAME chose."""
    return name.startswith("-") or (name[1:3] == "--" and name[0].isalpha())


def folder_in(profile: str, project: str) -> str:
    """A project's folder in the profile of another machine."""
    return paths.join(profile, ["projects", paths.folder_name(project)])


def repository_of_worktree(project: str) -> str | None:
    """For a worktree that Claude Code made, the repository that it lies in."""
    parts = paths.components(project)
    return paths.join(parts[0] or "/", parts[1:-3]) if parts[-3:-1] == _WORKTREES else None


def may_hold_worktrees(project: str) -> bool:
    """Whether it is the folder for those worktrees, one of them, or the folder above."""
    return _WORKTREES[0] in paths.components(project)


def is_same_repository(first: Path, second: Path) -> bool:
    """For two folders under `projects/`: whether they are one repository's, or its worktrees'."""
    infix = paths.folder_name("/".join(["", *_WORKTREES, ""]))
    return first.name.partition(infix)[0] == second.name.partition(infix)[0]


def project_entries(profile: Profile) -> dict[str, object]:
    """The entries in the config, by their paths as they are spelled there."""
    return entries_in(read_config(profile, may_be_empty=True))


class KnownPaths:
    """The project paths that the config and the prompt history name. Each is read when first needed."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    @cached_property
    def prompts(self) -> Counter[str]:
        return count_prompts(self._profile)

    @cached_property
    def all(self) -> list[str]:
        names = [*project_entries(self._profile), *self.prompts]
        return sorted({paths.spell(name) for name in names if paths.is_absolute(name)})

    def naming(self, folder: str) -> list[str]:
        """Those whose sessions Claude Code would file in this folder."""
        return self._by_name.get(paths.folder_identity(os.path.basename(folder)), [])

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.all:
            found.setdefault(paths.folder_identity(paths.folder_name(path)), []).append(path)
        return found


def folders_named_like(folders: Iterable[str], roots: Iterable[str]) -> list[str]:
    """The folders whose names could stand for a path at or below one of `roots`."""
    starts = tuple(paths.folder_name(root)[: paths.NAME_LIMIT].lower() for root in roots)
    return [folder for folder in folders if os.path.basename(folder).lower().startswith(starts)]


def claimants(
    folder: ProjectFolder, known: KnownPaths, near: Iterable[tuple[str, str]] = (), aliases: Iterable[str] = ()
) -> list[str]:
    """The projects that a folder's memory and other loose files belong to. `aliases` are the links to it.

    If no record tells, look on disk below each of `near`: a folder, with the path that it had.
    """
    name, projects, found = folder.path.name, folder.owners, set()
    for one in name, *map(os.path.basename, aliases):
        found |= {project for project in projects if paths.names_folder(project, one)} | {*known.naming(one)}
    if found:
        return sorted(found)
    if on_disk := next(filter(None, (find_named(name, root, seen_as) for root, seen_as in near)), None):
        return [on_disk]
    # A misnamed folder belongs to the outermost of its sessions' projects.
    outermost = sorted(projects, key=len)[:1]
    return outermost if all(paths.covers(outermost[0], project) for project in projects) else sorted(projects)


def guess_project(folder: str, known: KnownPaths, otherwise: str | None = None) -> str:
    """The project of a folder whose transcripts do not tell. The last resort is a path that has this folder name."""
    name = os.path.basename(folder)
    with suppress(Refused):
        if named := known.naming(folder):
            return named[0]
    is_windows = name[1:3] == "--" and name[0].isalpha()
    root = f"{name[0]}:\\" if is_windows else "/"
    found = find_named(name, root) if is_windows == (sys.platform == "win32") else None
    return found or otherwise or paths.join(root, name[len(root) :].replace("--", "-.").split("-"))


def find_named(name: str, root: str, seen_as: str | None = None) -> str | None:
    """The existing folder at or below `root` that has this folder name, were `root` called `seen_as`."""
    seen_as = seen_as or root
    own = paths.folder_name(seen_as)
    if own == name:
        return seen_as
    if name.startswith(own if seen_as.endswith(("/", "\\")) else own + "-"):
        with suppress(OSError):
            for child in sorted(entry.name for entry in os.scandir(root) if entry.is_dir(follow_symlinks=False)):
                if found := find_named(name, os.path.join(root, child), paths.join(seen_as, [child])):
                    return found
    return None
