"""Chooses what an export holds: sessions with all that belongs to them, memory, prompts and settings."""

import os
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial
from pathlib import Path

from claude_relocate.bundle.archived import ArchiveFolder
from claude_relocate.bundle.format import (
    BundledProject,
    ProjectPart,
    ProjectRole,
    is_safe_path,
)
from claude_relocate.bundle.past import Past
from claude_relocate.bundle.writing import Contents
from claude_relocate.catalogue.project_list import folders_of, no_such_project
from claude_relocate.claude import paths
from claude_relocate.claude.layout.history import history_blocks, paste_name, prompts
from claude_relocate.claude.layout.memory import MEMORY, memory_files, memory_folder, memory_owner, usual_memory_folder
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.projects import (
    KnownPaths,
    claimants,
    folder_aliases,
    folders_named_like,
    guess_project,
    project_entries,
    read_folder,
    transcripts_by_id,
)
from claude_relocate.claude.layout.task_lists import list_folder, named_task_list, task_files
from claude_relocate.claude.paths.case import refuse_if_ambiguous
from claude_relocate.claude.paths.places import SERVERS_KEY
from claude_relocate.errors import RelocateError, UsageError, describe
from claude_relocate.files import StrPath
from claude_relocate.merge.memory_past import read_side, remember
from claude_relocate.merge.memory_sides import Side
from claude_relocate.state import session_files
from claude_relocate.transfer import left_out
from claude_relocate.transfer.members import Collector, travelling_entry


def gather(
    profile: Profile,
    projects: Sequence[StrPath] = (),
    sessions: Sequence[str] = (),
    *,
    everything: bool = False,
    with_mcp: bool = False,
    dry_run: bool = False,
) -> Contents:
    """Every project at or below the given paths, plus the given sessions. With neither, the current project.

    Unless this is a `dry_run`, the profile remembers that these versions of its memory files have left.
    """
    if everything and (projects or sessions):
        raise UsageError("--all takes the whole profile, so it cannot go with a path or a session")
    roots = [paths.resolve(project) for project in projects or ([] if sessions or everything else ["."])]
    for root in roots:
        refuse_if_ambiguous(root)
    gatherer = _Gatherer(profile, None if everything else roots)
    if roots or everything:
        gatherer.add_projects()
    gatherer.add_archived(_add_chosen(gatherer, profile, sessions) if sessions else ())
    gatherer.add_memory(read_side if dry_run else remember)
    for root in roots:
        if not any(paths.covers(root, project) for project in gatherer.projects):
            raise no_such_project(root, profile)
    if not gatherer.projects:
        raise RelocateError(f"there is nothing to export in {profile.root}")
    return gatherer.finish(roots, with_mcp=with_mcp)


def _add_chosen(gatherer: _Gatherer, profile: Profile, handles: Sequence[str]) -> list[str]:
    """Returns those of them that only our archive has."""
    from claude_relocate.catalogue.lookup import find_session

    found = [find_session(handle, profile=profile, write_cache=False) for handle in handles]
    gatherer.add_sessions([Path(session.path) for session in found if not session.archived])
    return [session.id for session in found if session.archived]


class _Gatherer:
    def __init__(self, profile: Profile, whole: list[str] | None) -> None:
        """The projects at or below `whole` are taken whole; None stands for all."""
        self._profile, self._known, self._whole = profile, KnownPaths(profile), whole
        self._members = Collector(session_files(profile))
        self.projects = self._members.projects
        # By project: the folder under `projects/` that has its name, and the other paths whose sessions share that.
        self._folders: dict[str, Path] = {}
        self._aliases: dict[str, set[str]] = {}
        self._pasts: dict[str, Past] = {}

    def add_projects(self) -> None:
        links, roots = folder_aliases(self._profile), self._whole or []
        linked = [folder for folder, names in links.items() if folders_named_like(names, roots)]
        for path in sorted({*folders_of(self._profile, self._whole), *linked}):
            folder, near = read_folder(path), [(root, root) for root in roots]
            claiming = claimants(folder, self._known, near, links[path]) or [guess_project(path, self._known)]
            taken = list(filter(self._is_taken_whole, claiming))
            self._folders |= dict.fromkeys(taken, folder.path)
            self._members.notes += left_out.loose_files(folder) if taken else ()
            # A transcript that names no folder goes with its folder, unless another project shares that.
            default = taken[0] if taken == claiming else None
            for session in folder.sessions:
                if (owner := session.owner or default) and self._is_taken_whole(owner):
                    self._members.add_session(session, owner)
                elif taken and links[path] and not (owner and paths.folder_name(owner) == paths.folder_name(taken[0])):
                    # Claude Code lists it for this project too.
                    self._members.add_session(session, taken[0])
                    self._aliases.setdefault(paths.spell(taken[0]), set()).update([owner] if owner else [])

    def add_sessions(self, transcripts: Collection[Path]) -> None:
        """These sessions, with their projects' memory and settings."""
        for folder in sorted({transcript.parent for transcript in transcripts}):
            chosen = {transcript.stem for transcript in transcripts if transcript.parent == folder}
            for session in read_folder(folder, chosen).sessions:
                owner = session.owner or guess_project(str(folder), self._known)
                self._members.add_session(session, owner)
                self._folders.setdefault(owner, self._profile.folder(owner))

    def add_archived(self, chosen: Collection[str]) -> None:
        """What Claude Code no longer has of the projects that are taken whole, and the `chosen` sessions."""
        archive, members = ArchiveFolder(self._profile), self._members
        candidates = set(chosen) if self._whole == [] else archive.ids.difference(members.sessions)
        present = cache(partial(transcripts_by_id, self._profile))
        for session in sorted(candidates):
            try:
                project = archive.describe(session)[0]
                if (session in chosen or self._is_taken_whole(project)) and session not in present():
                    from claude_relocate.transfer.archived_members import add_archived_session

                    add_archived_session(members, self._profile, archive.path(session), session, project)
                    self._folders.setdefault(project, self._profile.folder(project))
            except (OSError, RelocateError) as error:
                members.notes.append(f"The archived session {session} is left out: {describe(error)}")
        members.notes += left_out.other_states(archive, members.sessions)

    def add_memory(self, side_of: Callable[[Profile, Path], Side]) -> None:
        """Each repository's once, with the outermost of its projects."""
        carried = set()
        for project in sorted(self._folders, key=len):
            own, read = self._folders[project] / MEMORY, memory_folder(self._profile, project)
            has_own = any(memory_files(self._profile, own))
            is_own_read = read == usual_memory_folder(self._profile, project) or not os.path.isdir(project)
            route = (memory_owner(project), read)
            if has_own and (is_own_read or route in carried or not any(memory_files(self._profile, read))):
                self._add_memory(own, project, side_of(self._profile, own))
            elif route not in carried:
                self._add_memory(read, project, side_of(self._profile, read))
                self._note_wider_memory(read, project)
                if has_own:
                    self._members.notes.append(f"{own} is left out: Claude Code reads {read} instead.")
            if not has_own or os.path.isdir(project) or read == own:
                carried.add(route)

    def finish(self, roots: Sequence[str], *, with_mcp: bool) -> Contents:
        self._add_history()
        self._add_task_lists()
        entries = {paths.spell(key): entry for key, entry in project_entries(self._profile).items()}

        def bundled(path: str) -> BundledProject:
            entry, aliases = self._entry(path, entries.get(path), with_mcp), sorted(self._aliases.get(path, ()))
            return BundledProject(path, entry, aliases, self._pasts.get(path))

        return self._members.finish(roots, bundled)

    def _is_taken_whole(self, project: str) -> bool:
        return self._whole is None or any(paths.covers(root, project) for root in self._whole)

    def _note_wider_memory(self, read: Path, project: str) -> None:
        """Whoever passes the export on should know that it has more than the folder that was asked for."""
        owner = memory_owner(project)
        is_expected = read == usual_memory_folder(self._profile, owner) and (
            owner == project or self._is_taken_whole(owner)
        )
        if not is_expected and any(memory_files(self._profile, read)):
            self._members.notes.append(f"The memory of {project} comes from {read}, which other projects may share.")

    def _add_memory(self, folder: Path, project: str, side: Side) -> None:
        if side.past.files:
            self._members.number(project)
            self._pasts[paths.spell(project)] = side.past
        self._members.notes += left_out.linked_folders(folder)
        for name, path in memory_files(self._profile, folder):
            part = ProjectPart(ProjectRole.MEMORY, name)
            self._members.add(part, self._members.number(project), "", path, side.files.get(name))

    def _add_task_lists(self) -> None:
        projects = {named_task_list(self._profile, one): one for one in sorted(self._folders, reverse=True)}
        for name, project in projects.items():
            tasks = task_files(list_folder(self._profile, name)) if name else {}
            for path in tasks.values():
                part = ProjectPart(ProjectRole.TASK, f"{name}/{path.name}")
                self._members.add(part, self._members.number(project), "", path)
            if tasks and self._whole is not None:
                self._members.notes.append(f"The task list {name} goes along, which other projects may share.")

    def _add_history(self) -> None:
        lines: dict[int, list[bytes]] = {}
        whole = {path for path in self._known.prompts if is_safe_path(path) and self._is_taken_whole(path)}
        for line, prompt in prompts(history_blocks(self._profile)):
            if prompt.project in whole:
                number = self._members.number(prompt.project)
            elif prompt.session_id in self._members.sessions:
                number = self._members.sessions[prompt.session_id]
            else:
                continue
            lines.setdefault(number, []).append(line)
            for digest in prompt.paste_hashes if prompt.pasted_contents else ():
                path = self._profile.root / paste_name(digest)
                self._members.add(ProjectPart(ProjectRole.PASTE, digest), number, "", path)
        for number, own in lines.items():
            self._members.add(ProjectPart(ProjectRole.PROMPTS), number, "", self._profile.history, b"".join(own))

    def _entry(self, project: str, entry: object, with_mcp: bool) -> dict[str, object]:
        kept = travelling_entry(entry)
        if not with_mcp and kept.pop(SERVERS_KEY, None):
            self._members.notes.append(
                f"The MCP servers of {project} are left out, as they often hold tokens; see --with-mcp."
            )
        return kept
