"""Reads the profile once for every check: each transcript's paths, and what the config and the history name."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec

from claude_relocate.bundle.archived import ArchiveFolder, open_archived_bundle, transcript_in
from claude_relocate.catalogue.index import Index, OnError, Table, Transcript
from claude_relocate.changes.log import in_force
from claude_relocate.claude import paths
from claude_relocate.claude.layout.config_file import entries_in, read_config
from claude_relocate.claude.layout.memory import MEMORY, own_memory_files
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.projects import KnownPaths, guess_project, is_encoded
from claude_relocate.claude.layout.session import SUBAGENT_PREFIX
from claude_relocate.claude.paths.editor import Document
from claude_relocate.claude.paths.fields import Fields, read_fields
from claude_relocate.claude.paths.rebase import Rebase
from claude_relocate.claude.transcript.clues import Clues, read_clues
from claude_relocate.claude.transcript.ownership import read_owner
from claude_relocate.doctor.identity import Note, read_notes
from claude_relocate.files.blocks import blocks_of
from claude_relocate.files.folders import files_in
from claude_relocate.state import state_folder


class FiledSession(NamedTuple):
    """A session, and the folder under `projects/` that it lies in."""

    folder: str
    transcript: Transcript
    fields: Fields
    # How many a resume would lose.
    lost_messages: int


class LoggedMove(NamedTuple):
    old: str
    new: str
    operation: str
    # The user typed it, where `doctor` only guessed.
    is_typed: bool


def read_transcript_facts(transcript: Transcript, earlier: object = None) -> tuple[Fields, int]:
    owner = read_owner(transcript.file)
    fields = read_fields(blocks_of(transcript.file), owner if owner and paths.is_absolute(owner) else None)
    if not fields.may_be_damaged:
        return fields, 0
    from claude_relocate.claude.transcript.conversation import read_records
    from claude_relocate.claude.transcript.outline import outline_of

    with open(transcript.file, "rb") as file:
        return fields, len(outline_of(read_records(file))[0].lost())


def read_transcript_clues(transcript: Transcript, earlier: Clues | None = None) -> Clues:
    return read_clues(blocks_of(transcript.file), read_owner(transcript.file) or "")


_FIELDS = Table("fields", tuple[Fields, int], read_transcript_facts)
_CLUES = Table("clues", Clues, read_transcript_clues)


class Survey:
    """With `only`, it reads just those folders under `projects/`."""

    def __init__(
        self,
        profile: Profile,
        *,
        write_cache: bool,
        on_error: OnError | None,
        only: Callable[[str, KnownPaths], bool] | None = None,
    ) -> None:
        self.profile, self.home = profile, paths.resolve(profile.home)
        self.index = Index(profile, write=write_cache, on_error=on_error)
        self.known, self.store = KnownPaths(profile), ArchiveFolder(profile)
        folders = [folder for folder in self.index.folders if not only or only(folder, self.known)]
        self.listings = self.index.listings(folders)
        self._host, self._folder_of = cache(self._find_host), cache(self._find_folder)
        self.is_in_place, self.names_in = cache(_is_in_place), cache(self._list)

    @cached_property
    def config(self) -> Document:
        return read_config(self.profile)

    @cached_property
    def entries(self) -> set[str]:
        """The projects that have an entry in the config."""
        return set(map(paths.spell, entries_in(self.config)))

    @cached_property
    def all_notes(self) -> list[Note]:
        """Of the oldest folder first."""
        return sorted(read_notes(str(state_folder(self.profile))), key=lambda note: note.born or 0)

    @cached_property
    def notes(self) -> dict[str, Note]:
        """By path, the note of the last folder that was there: one that has not moved on, and then the youngest."""
        notes = self.all_notes
        return {path: note for note in notes for path in note.former} | {note.path: note for note in notes}

    @cached_property
    def logged(self) -> list[LoggedMove]:
        """The moves in force, oldest first."""
        headings = reversed(in_force(self.profile))
        return [LoggedMove(*pair, one.id, one.command == "move") for one in headings for pair in one.moves]

    @cached_property
    def logged_names(self) -> list[tuple[LoggedMove, tuple[str, ...]]]:
        return [(move, paths.identity(move.old)) for move in self.logged]

    @cached_property
    def sessions(self) -> list[FiledSession]:
        rows = self.index.rows(_FIELDS, self.listings)
        found = [FiledSession(os.path.dirname(transcript.file), transcript, *facts) for transcript, facts in rows]
        return [filed for filed in found if not filed.transcript.id.startswith(SUBAGENT_PREFIX)] + self.nested

    @cached_property
    def nested(self) -> list[FiledSession]:
        """The sessions in a project's folder that lies inside another, as `mv` leaves it when the target exists."""
        listings = self.index.listings(self.nested_folders)
        transcripts = [
            one for listing in listings.values() for one in listing if not one.id.startswith(SUBAGENT_PREFIX)
        ]
        return [FiledSession(os.path.dirname(one.file), one, *read_transcript_facts(one)) for one in transcripts]

    @cached_property
    def nested_folders(self) -> list[str]:
        return [inner for folder in self.listings for inner in self._inside(folder)]

    def _list(self, folder: str) -> list[str]:
        try:
            return os.listdir(folder)
        except OSError as error:
            self.index.pass_over(error)
            return []

    def _inside(self, folder: str) -> Iterator[str]:
        top = self.profile.projects.name
        for name in sorted(name for name in self.names_in(folder) if is_encoded(name) or name == top):
            if os.path.isdir(inner := os.path.join(folder, name)) and not os.path.islink(inner):
                yield inner
                yield from self._inside(inner)

    @cached_property
    def by_project(self) -> dict[str, list[FiledSession]]:
        found = defaultdict(list)
        for filed in self.sessions:
            if filed.fields.project:
                found[filed.fields.project].append(filed)
        return dict(found)

    @cached_property
    def memories(self) -> dict[str, str]:
        """The project of each folder that has memory and no session."""
        found, occupied = {}, {filed.folder for filed in self.sessions if filed.fields.project}
        for folder in self.listings:
            if folder not in occupied and is_encoded(os.path.basename(folder)) and self._has_memory(folder):
                moved = [move.old for move in self.logged if paths.names_folder(move.old, os.path.basename(folder))]
                found[folder] = moved[0] if moved else guess_project(folder, self.known)
        return found

    @cached_property
    def writers_to_store(self) -> dict[tuple[str, ...], set[str]]:
        """By the identity of a path under `projects/`: the projects whose sessions have a checkpoint of it."""
        found, store = defaultdict(set), str(self.profile.projects)
        for project, sessions in self.by_project.items():
            for path in {path for filed in sessions for path in filed.fields.placed if path.startswith(store)}:
                found[paths.identity(path)].add(project)
        return dict(found)

    def _has_memory(self, folder: str) -> bool:
        """Other than what another project reads through a link."""
        try:
            return any(path.resolve() not in self._linked_memory for path in own_memory_files(folder))
        except OSError as error:
            self.index.pass_over(error)
            return False

    @cached_property
    def _linked_memory(self) -> set[Path]:
        occupied = {Path(filed.folder).resolve() / MEMORY for filed in self.sessions}
        files = (path for memory in occupied if os.access(memory, os.R_OK) for _, path in files_in(memory))
        return {real for path in files if (real := path.resolve()) != path}

    @cached_property
    def projects(self) -> list[str]:
        """Every path that the profile names as a project."""
        named = {*self.by_project, *self.memories.values(), *self.archived, *self.known.all}
        return sorted(filter(paths.is_absolute, named))

    @cached_property
    def archived(self) -> dict[str, list[str]]:
        """By project, the sessions that only our archive still has, oldest first."""
        found = defaultdict(list)
        for transcript in sorted(chain(*self.index.archived.values()), key=lambda transcript: transcript.modified):
            found[transcript.archived_in or ""].append(transcript.id)
        return dict(found)

    def archived_clues(self, session: str, project: str) -> Clues:
        try:
            with open_archived_bundle(self.store.path(session)) as archive:
                archived_as = archive.manifest.projects[0].path
                clues = read_clues(archive.lines(transcript_in(archive)), archived_as)
        except OSError as error:
            self.index.pass_over(error)
            return Clues()
        present = Rebase([(archived_as, project)]).path
        return msgspec.structs.replace(clues, files={present(path): clue for path, clue in clues.files.items()})

    def is_misfiled(self, filed: FiledSession) -> bool:
        """Whether a session lies elsewhere than in the folder that Claude Code computes for its project."""
        project = filed.fields.project
        return project is not None and filed.folder != self._folder_of(project)

    def is_other_hash(self, project: str, name: str) -> bool:
        """A long path's sessions are found under any hash, but its memory only under the computed one."""
        return os.path.basename(self._folder_of(project)) != name

    def host(self, filed: FiledSession) -> str | None:
        """The existing folder whose sessions Claude Code keeps where this one lies, or where it is nested."""
        return self._host(os.path.relpath(filed.folder, self.profile.projects).split(os.sep)[0])

    @cached_property
    def _name_starts(self) -> list[tuple[str, str]]:
        return [(project, paths.folder_name(project)[: paths.NAME_LIMIT]) for project in self.projects]

    def _find_host(self, name: str) -> str | None:
        named = [project for project, start in self._name_starts if name.startswith(start)]
        named = [project for project in named if paths.names_folder(project, name)]
        guessed = [guess_project(name, self.known)] if is_encoded(name) else []
        return next((path for path in named + guessed if self.is_in_place(path)), None)

    def _find_folder(self, project: str) -> str:
        """As it is listed: a link may give it a second name, and macOS and Windows ignore the case."""
        folder = str(self.profile.folder(project))
        if folder in self.listings or not os.path.isdir(folder):
            return folder
        return next((listed for listed in self.listings if os.path.samefile(listed, folder)), folder)

    def clues(self, sessions: list[FiledSession]) -> dict[str, Clues]:
        """By transcript. The other sessions of their folders are read too, as the index keeps whole folders."""
        listings = {folder: self.listings[folder] for folder in {one.folder for one in sessions} & self.listings.keys()}
        found = {transcript.file: clues for transcript, clues in self.index.rows(_CLUES, listings)}
        nested = [filed.transcript for filed in sessions if filed.folder not in listings]
        return found | {transcript.file: read_transcript_clues(transcript) for transcript in nested}


def _is_in_place(project: str) -> bool:
    """Claude Code resolves links, so one left at an old path does not lead it to the sessions filed there."""
    if not os.path.isdir(project):
        return False
    return paths.is_windows_path(project) or paths.identity(paths.resolve(project)) == paths.identity(project)
