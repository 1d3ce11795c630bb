"""Collects the members of a bundle: a session with its files, or any other file."""

import platform
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from claude_relocate.bundle.format import (
    SESSION_ID,
    VERSION,
    BundledProject,
    File,
    Manifest,
    ProjectPart,
    encode,
    is_safe_name,
    is_safe_path,
    member_name,
)
from claude_relocate.bundle.writing import Contents, Source
from claude_relocate.claude import paths
from claude_relocate.claude.layout import jobs
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.session import JOB_STATE, TRANSCRIPT, Part, Role, StoredSession
from claude_relocate.claude.layout.session_files import SessionFiles
from claude_relocate.claude.paths.places import GRANT_KEYS, GUARD_KEYS
from claude_relocate.errors import Refused, RelocateError
from claude_relocate.files.decoding import read_document
from claude_relocate.safe_text import counted

# An archive or a sync writes a manifest for each of thousands of sessions.
_resolved = lru_cache(maxsize=1)(paths.resolve)


def empty_manifest(profile: Profile, project: str) -> Manifest:
    return Manifest(
        format=VERSION,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        host=platform.node(),
        home=_resolved(profile.home),
        profile=str(profile.root),
        root=project,
        projects=[BundledProject(project)],
        files=[],
    )


def travelling_entry(entry: object) -> dict[str, Any]:
    """What a project's entry in the config allows and forbids. The rest is this machine's own state."""
    return {key: entry[key] for key in (*GRANT_KEYS, *GUARD_KEYS) if entry.get(key)} if isinstance(entry, dict) else {}


class Collector:
    def __init__(self, files: SessionFiles, *, for_archive: bool = False) -> None:
        """A bundle `for_archive` stays here. It keeps what we do not know, but no job, which must not start again."""
        self._profile, self._session_files, self._for_archive = files.profile, files, for_archive
        # The number of each project, and of each session's project.
        self.projects: dict[str, int] = {}
        self.sessions: dict[str, int] = {}
        self.notes: list[str] = []
        self._files: dict[str, File] = {}
        self._sources: dict[str, Source] = {}
        self._borrowed: list[tuple[Part, int, str, Path]] = []

    def number(self, project: str) -> int:
        return self.projects.setdefault(paths.spell(project), len(self.projects))

    def add_session(self, session: StoredSession, project: str) -> None:
        if not (SESSION_ID.fullmatch(session.id) and is_safe_path(project)):
            self.notes.append(f"{session.transcript} is left out: Claude Code does not take it for a session.")
            return
        number, files = self.number(project), self._session_files.of(session)
        if TRANSCRIPT in files:
            main = (session.transcript, 0)
            if self._sources.get(member_name(TRANSCRIPT, number, session.id), main) != main:
                raise RelocateError(
                    f"session {session.id} of {project} is in two folders", hint="run `claude-relocate doctor --fix`"
                )
            self.sessions.setdefault(session.id, number)
        for part, path in files.items():
            self._add_part(part, number, session.id, path)
        tasks = [part.name for part in files if part.role is Role.TASK]
        if tasks and (transcript := self._files.get(member_name(TRANSCRIPT, number, session.id))):
            transcript.tasks = tasks
        if scratch := [path for part, path in files.items() if part.role is Role.SCRATCH]:
            self.notes.append(f"{counted(len(scratch), 'scratch file')} left out, such as {scratch[0]}.")

    def _add_part(self, part: Part, project: int, session: str, path: Path) -> None:
        if part.role.stays_here or (part.role is Role.JOB and self._for_archive):
            return
        if part.role.is_unknown and not self._for_archive:
            self.notes.append(f"{path} is left out: it carries the ID of a session, but this release does not know it.")
        elif part.role is Role.BORROWED:
            self._borrowed.append((part, project, session, path))
        elif part == Part(Role.JOB, JOB_STATE):
            self._add_job(part, project, session, path)
        else:
            self.add(part, project, session, path)

    def _add_job(self, part: Part, project: int, session: str, path: Path) -> None:
        try:
            state = read_document(path)
        except Refused as error:
            return self.notes.append(f"A background job is left out: {error.message}")
        if (shared := jobs.without_secrets(state)) != state:
            self.notes.append(f"The variables and MCP servers in {path} are left out, as they often hold tokens.")
        self.add(part, project, session, path, encode(shared))

    def add(
        self, part: Part | ProjectPart, project: int, session: str, path: Path, content: bytes | None = None
    ) -> None:
        """The file at `path` if there is one, or `content` with that file's mode and mtime."""
        name = member_name(part, project, session)
        if name in self._files or not path.is_file() or path.name == ".DS_Store":
            return
        if not is_safe_name(name) or (content is None and path.is_symlink() and self._profile.is_private(path)):
            self.notes.append(f"{path} is left out: its name cannot travel, or it links to private data.")
            return
        status = path.stat()
        size = status.st_size if content is None else len(content)
        self._files[name] = File(name, size, status.st_mode & 0o777, status.st_mtime_ns, project, session)
        self._sources[name] = (path, 0) if content is None else content

    def add_stored(self, part: Part, project: str, file: File, source: Source) -> None:
        """A member of an archived session."""
        number = self.number(project)
        if (name := member_name(part, number, file.session)) not in self._files:
            self._files[name] = replace(file, name=name, project=number, archived=part == TRANSCRIPT)
            self._sources[name] = source
        self.sessions.setdefault(file.session, number)

    def finish(self, roots: Sequence[str] = (), describe: Callable[[str], BundledProject] = BundledProject) -> Contents:
        """`roots` are the folders that were asked for."""
        for borrowed in self._borrowed:  # last, so that a file whose own session travels stays that one's
            self.add(*borrowed)
        outermost = min([*roots, *self.projects], key=len)
        manifest = empty_manifest(self._profile, outermost)
        is_root = all(path == outermost or paths.covers(outermost, path) for path in self.projects)
        manifest.root = outermost if is_root else None
        manifest.projects, manifest.files = list(map(describe, self.projects)), list(self._files.values())
        return Contents(manifest, self._sources, self.notes)
