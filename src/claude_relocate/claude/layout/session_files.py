"""Finds the files of stored sessions, wherever in the profile they lie."""

import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.session import (
    ANY_ID,
    JOB_STATE,
    SAVED_OUTPUTS,
    UUID,
    Area,
    Part,
    Role,
    StoredSession,
    part_at,
    temporary_root,
)
from claude_relocate.claude.transcript.references import read_references
from claude_relocate.errors import Refused
from claude_relocate.files.decoding import read_document
from claude_relocate.files.folders import entries_if_any, files_in

Files = dict[Part, Path]

# How far below the profile's root a name with a session's ID is looked for.
_DEPTH = 4
_NEVER_SEARCHED = {".git", "node_modules"}
_NAMED_BY_ID = re.compile(f"{UUID}|(?<=^session-)[0-9a-f]{{8}}$")


class SessionFiles:
    """It lists the profile once, for any number of sessions. `ignoring` are folders in it that are not the client's."""

    def __init__(self, profile: Profile, ignoring: Collection[Path] = ()) -> None:
        self.profile = profile
        self._ignored = {str(path) for path in (profile.projects, profile.backups, *ignoring)}

    def of(self, session: StoredSession) -> Files:
        """Every file of the session, the transcript first."""
        return self.beside(session) | self.in_profile(session) | self.temporary(session) | self.referred_to(session)

    def beside(self, session: StoredSession) -> Files:
        """Those in its folder under `projects/`."""
        found = _parts(Area.FOLDER, session.folder, session.entries, session.id)
        return dict(sorted(found, key=lambda pair: pair[0].role is not Role.TRANSCRIPT))

    def in_profile(self, session: StoredSession) -> Files:
        """Those that its ID names elsewhere in the profile."""
        entries = [*self._named.get(session.id, []), *self._named.get(session.id[:8], []), *self._job(session.id)]
        found = _parts(Area.PROFILE, self.profile.root, entries, session.id)
        return {part: path for part, path in found if path.name != ".lock"}

    def temporary(self, session: StoredSession) -> Files:
        """Those among the client's temporary files, under any path that the project has had."""
        found: Files = {}
        for folder in self._temporary_folders.get(session.id, []):
            found.update(_parts(Area.TEMPORARY, Path(folder), [session.id], session.id))
        return found

    def referred_to(self, session: StoredSession) -> Files:
        """Its plans, and other sessions' saved output. Only its transcript tells of those."""
        found: Files = {}
        if not (self._plans or self._has_saved_outputs) or not session.transcript.is_file():
            return found
        slugs, outputs = read_references(session.transcript)
        for slug in sorted(slugs):
            found.update((Part(Role.PLAN, plan.name), plan) for plan in self._plans.get(slug, []))
        for folder, owner, name in sorted(outputs):
            inside = f"{owner}/{SAVED_OUTPUTS}/{name}"
            places = (self.profile.projects / folder / inside, session.folder / inside)  # the nearer one wins
            if owner != session.id and re.fullmatch(ANY_ID, owner):
                found.update((Part(Role.BORROWED, inside), path) for path in places if path.is_file())
        return found

    def _job(self, session: str) -> list[str]:
        """A job's folder has only the start of an ID, so its state must name the session."""
        state = Part(Role.JOB, JOB_STATE).path_in_area(session)
        if session[:8] not in self._jobs:
            return []
        with suppress(Refused):  # a damaged one is for the caller to report
            job = read_document(self.profile.root / state)
            if session not in (job.get("sessionId"), job.get("resumeSessionId")):
                return []
        return [os.path.dirname(state)]

    @cached_property
    def _jobs(self) -> set[str]:
        return {entry.name for entry in _entries(self.profile.root / "jobs")}

    @cached_property
    def _named(self) -> dict[str, list[str]]:
        """By ID, or by the start of one: the paths below the root whose last name holds it."""
        found: dict[str, list[str]] = {}
        folders = [""]
        for _ in range(_DEPTH):
            inner = []
            for folder in folders:
                for entry in _entries(self.profile.root / folder):
                    if sessions := _NAMED_BY_ID.findall(entry.name):
                        for session in sessions:
                            found.setdefault(session, []).append(folder + entry.name)
                    elif self._is_searched(entry, is_top=not folder):
                        inner.append(f"{folder}{entry.name}/")
            folders = inner
        return found

    def _is_searched(self, entry: os.DirEntry[str], *, is_top: bool) -> bool:
        is_wanted = entry.name not in _NEVER_SEARCHED and entry.path not in self._ignored
        return is_wanted and entry.is_dir(follow_symlinks=is_top)

    @cached_property
    def _temporary_folders(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for folder in _entries(temporary_root()) if is_users_own(temporary_root()) else ():
            for entry in _entries(folder.path):
                found.setdefault(entry.name, []).append(folder.path)
        return found

    @cached_property
    def _plans(self) -> dict[str, list[Path]]:
        """By slug: the session's own plan, and its subagents'."""
        found: dict[str, list[Path]] = {}
        for name, path in files_in(self.profile.plans):
            if match := re.fullmatch(r"([^/]+?)(-agent-\w+)?\.md", name):
                for slug in {match[1], path.stem}:
                    found.setdefault(slug, []).append(path)
        return found

    @cached_property
    def _has_saved_outputs(self) -> bool:
        return any(self.profile.projects.glob(f"*/*/{SAVED_OUTPUTS}"))


def is_users_own(folder: Path) -> bool:
    """Anyone can make a folder among the temporary files, so only one that is missing or the user's own is used."""
    try:
        return not folder.is_symlink() and (sys.platform == "win32" or folder.stat().st_uid == os.getuid())
    except FileNotFoundError:
        return True


def _entries(folder: Path | str) -> list[os.DirEntry[str]]:
    """Another user's folder holds nothing of this profile's. Any other failure could hide a session's file."""
    try:
        return entries_if_any(folder)
    except PermissionError:
        return []


def _parts(area: Area, root: Path, entries: Collection[str], session: str) -> Iterator[tuple[Part, Path]]:
    """The parts at or below these paths in an area."""
    for entry in entries:
        if os.path.isfile(path := root / entry):
            files = [(entry, path)]
        else:
            files = [(f"{entry}/{name}", file) for name, file in files_in(path)]
        yield from ((part, file) for name, file in files if (part := part_at(area, name, session)))
