"""The list of projects, by their real paths."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from claude_relocate.catalogue.index import Index, OnError, Table, Transcript
from claude_relocate.claude import paths
from claude_relocate.claude.layout.listing import is_resumable_name, is_subagent
from claude_relocate.claude.layout.memory import own_memory_files
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.projects import KnownPaths, folders_named_like, guess_project
from claude_relocate.claude.transcript import END_SIZE
from claude_relocate.claude.transcript.ownership import read_owner
from claude_relocate.errors import RelocateError


class Project(msgspec.Struct):
    path: str
    exists: bool
    sessions: int = 0
    # Of its transcripts and memory.
    bytes: int = 0
    last_active: datetime = datetime.fromtimestamp(0, UTC)


def _read_owner(transcript: Transcript, earlier: str | None) -> str:
    return read_owner(transcript.file) or ""


_OWNERS = Table("owners", str, _read_owner, most=END_SIZE)


def list_projects(
    *, missing: bool = False, profile: Profile | None = None, write_cache: bool = True, on_error: OnError | None = None
) -> list[Project]:
    """Every project with a session or memory, the most recently active first. `missing`: only those that are gone."""
    index = Index(profile, write=write_cache, on_error=on_error)
    listings = index.listings()
    owners = {transcript.file: owner for transcript, owner in index.rows(_OWNERS, listings)}
    known = KnownPaths(index.profile)
    # Sessions, bytes and the latest mtime.
    tallies: dict[str, tuple[int, int, float]] = {}
    spellings = paths.Spellings()

    def add(project: str, sessions: int, size: int, modified: float) -> None:
        project = spellings.one(project)
        earlier = tallies.get(project, (0, 0, 0))
        tallies[project] = (earlier[0] + sessions, earlier[1] + size, max(earlier[2], modified))

    for folder, transcripts in listings.items():
        present: dict[str, None] = {}
        for transcript in transcripts:
            if (owner := owners.get(transcript.file)) and not is_subagent(os.path.basename(transcript.file)):
                present[owner] = None
                add(owner, is_resumable_name(transcript.id), transcript.size, transcript.modified)
        try:
            memory = [path.stat() for path in own_memory_files(folder)]
        except OSError as error:
            index.pass_over(error)
            continue
        if memory:
            named = [owner for owner in present if paths.names_folder(owner, os.path.basename(folder))]
            project = next(iter(named), None) or guess_project(folder, known, next(iter(present), None))
            add(project, 0, sum(file.st_size for file in memory), max(file.st_mtime for file in memory))
    projects = [
        Project(path, os.path.isdir(path), sessions, size, datetime.fromtimestamp(max(modified, 0), UTC))
        for path, (sessions, size, modified) in sorted(tallies.items(), key=lambda item: (-item[1][2], item[0]))
    ]
    return [project for project in projects if not (missing and project.exists)]


def folders_of(profile: Profile, roots: Sequence[str] | None) -> list[str]:
    """The folders under `projects/` that can hold something of the projects at or below `roots`; None for all."""
    index = Index(profile, write=False, on_error=lambda _: None)
    if roots is None:
        return index.folders
    named = set(folders_named_like(index.folders, roots))
    listings = index.listings([folder for folder in index.folders if folder not in named])
    rows = [(transcript.file, owner) for transcript, owner in index.rows(_OWNERS, listings)]
    wanted = {owner for owner in {owner for _, owner in rows} if any(paths.covers(root, owner) for root in roots)}
    return sorted(named | {os.path.dirname(file) for file, owner in rows if owner in wanted})


def no_such_project(path: str, profile: Profile) -> RelocateError:
    from difflib import get_close_matches

    listed = (project.path for project in list_projects(profile=profile, write_cache=False, on_error=lambda _: None))
    nearest = "".join(f"\n  {one}" for one in get_close_matches(path, {*KnownPaths(profile).all, *listed}, 3, 0))
    return RelocateError(
        f"Claude Code has nothing at or below {path}" + (f". The nearest known paths:{nearest}" if nearest else ""),
        state="Nothing was changed.",
        hint="`claude-relocate list` shows every project",
    )
