"""Erases sessions from all that this tool keeps, which `claude purge` knows nothing of."""

import os
from collections.abc import Callable, Collection
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from claude_relocate.bundle.archived import ArchiveFolder
from claude_relocate.catalogue.index import forget_in_index
from claude_relocate.catalogue.lookup import find_session
from claude_relocate.catalogue.session import Session
from claude_relocate.catalogue.session_list import list_sessions
from claude_relocate.changes import journal
from claude_relocate.changes.exclusive import exclusive
from claude_relocate.changes.recovery import recover
from claude_relocate.claude import paths
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.session import is_session_id
from claude_relocate.claude.paths.case import refuse_if_ambiguous
from claude_relocate.erasing.log_traces import LogTraces
from claude_relocate.errors import RelocateError, UsageError
from claude_relocate.files import StrPath, durable
from claude_relocate.merge.memory_past import forget_past
from claude_relocate.syncing.orders import note_forgotten


@dataclass
class Forgotten:
    # The sessions that were erased from the archive, or with `dry_run` would be.
    erased: list[str] = field(default_factory=list)
    # Those that Claude Code itself still has.
    remaining: list[str] = field(default_factory=list)
    # Our backups that hold some of it, and whether they were deleted.
    backups: list[Path] = field(default_factory=list)
    backups_deleted: bool = False
    # The folder, if a project was forgotten.
    project: str | None = None
    dry_run: bool = False


def forget(
    target: StrPath,
    *,
    backups: bool | Callable[[list[Path]], bool] = False,
    dry_run: bool = False,
    profile: Profile | None = None,
) -> Forgotten:
    """Erase a session, or every project at or below a path, from the archive and the index. It cannot be undone.

    `backups` also deletes our backups that hold any of it, after which their operations cannot be undone either. It
    may be a function, which is asked with their paths. Once no backup holds any of it, the log no longer names it.
    """
    profile = profile or Profile()
    profile.must_exist()
    project, session = _resolve(target, profile)
    if project:
        refuse_if_ambiguous(project)
    result = Forgotten(project=project, dry_run=dry_run)
    with nullcontext() if dry_run else exclusive(profile):
        if not dry_run:
            recover(profile)
        store = ArchiveFolder(profile)
        live = _in_claude_code(profile, project, session)
        result.remaining = sorted(live)
        result.erased = sorted(
            one for one in store.ids if one == session or one in live or _lies_in(project, store, one)
        )
        sessions = {*result.erased, *live, *([session] if session else [])}
        traces = LogTraces(profile, project, sessions)
        result.backups = [journal.backup_path(profile, one) for one in traces.holding]
        if not dry_run:
            note_forgotten(profile, sessions)
            _forget_pasts(profile, project, store, live)
            _erase(profile, store, sessions, live)
    if not (result.erased or live or traces.holding or traces.is_in_log):
        raise RelocateError(
            f"neither the archive nor a backup holds anything of {project or session}",
            state="" if dry_run else "It is out of the index all the same.",
        )
    # The question is asked without the lock, since the answer can take long.
    if not dry_run and (not traces.holding or (backups(result.backups) if callable(backups) else backups)):
        with exclusive(profile):
            traces.erase()
        result.backups_deleted = bool(traces.holding)
    return result


def forget_sessions(profile: Profile, sessions: Collection[str]) -> None:
    """Erase from the archive and the index what was forgotten on another machine."""
    with exclusive(profile):
        live = {one.id: one for one in _all_live(profile) if one.id in sessions}
        _erase(profile, ArchiveFolder(profile), sessions, live)


def _resolve(target: StrPath, profile: Profile) -> tuple[str | None, str | None]:
    """A project or a session. This erases for good, so a word that could be either is refused."""
    text = os.fspath(target)
    if not text.strip():
        raise UsageError("name a session or a project's path")
    if is_session_id(text):  # it may be known to nothing but a backup
        return None, text.lower()
    looks_like_path = not isinstance(target, str) or text.startswith(("/", "~", "./", "../")) or text in (".", "..")
    if (looks_like_path or paths.is_absolute(text)) and not os.path.isfile(os.path.expanduser(text)):
        return paths.resolve(text), None
    try:
        session = find_session(text, profile=profile, write_cache=False)
    except RelocateError:
        if os.path.isdir(text):
            return paths.resolve(text), None
        raise
    if os.path.isdir(text):
        raise UsageError(f"{text} is both a folder and a session", hint=f"give ./{text} or {session.id}")
    return None, session.id


def _all_live(profile: Profile) -> list[Session]:
    """Of two with one ID the larger, which is the one that gets archived, comes last."""
    found = list_sessions(None, hidden=True, profile=profile, write_cache=False, on_error=lambda problem: None)
    return sorted((one for one in found if not one.archived), key=lambda one: one.bytes)


def _in_claude_code(profile: Profile, project: str | None, session: str | None) -> dict[str, Session]:
    return {
        one.id: one
        for one in _all_live(profile)
        if one.id == session or (project and paths.covers(project, one.project or ""))
    }


def _lies_in(project: str | None, store: ArchiveFolder, session: str) -> bool:
    with suppress(OSError):
        return project is not None and paths.covers(project, store.describe(session)[0])
    return False


def _forget_pasts(profile: Profile, project: str | None, store: ArchiveFolder, live: dict[str, Session]) -> None:
    """What is remembered of the memory of each project at or below a path."""
    if project:
        archived = [store.describe(one)[0] for one in store.ids if _lies_in(project, store, one)]
        for path in {project, *archived, *(one.project or project for one in live.values())}:
            forget_past(profile, path)


def _erase(profile: Profile, store: ArchiveFolder, sessions: Collection[str], live: dict[str, Session]) -> None:
    register = store.register
    for session in sessions:
        for path in store.files(session):
            durable.remove(path)
        for table in register.projects, register.sessions, register.forgotten, register.forgotten_mtimes:
            table.pop(session, None)
    for session, one in live.items():
        register.forgotten[session], register.forgotten_mtimes[session] = one.bytes, os.path.getmtime(one.path)
    if store.ids or register.forgotten:
        store.save()
    # That also takes out any session that `claude purge` has deleted since the last search.
    forget_in_index(profile, sessions)
