"""Takes sessions out of Claude Code and the archive, with their files and prompts. Undo brings them back."""

import io
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from claude_relocate.bundle.archived import ArchiveFolder
from claude_relocate.catalogue.index import forget_in_index
from claude_relocate.catalogue.lookup import find_session
from claude_relocate.changes.apply import Outcome, Progress, perform
from claude_relocate.changes.plan import Delete, Plan
from claude_relocate.claude.layout.history import all_prompts, paste_files, read_prompt
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.projects import project_folders
from claude_relocate.claude.layout.session import StoredSession, is_session_id
from claude_relocate.claude.live.running import refuse_if_any, running
from claude_relocate.claude.paths.places import Form
from claude_relocate.erasing.branch_prompts import DeletedPrompts
from claude_relocate.erasing.own_files import OwnFiles
from claude_relocate.errors import Refused, UsageError
from claude_relocate.safe_text import counted
from claude_relocate.syncing.orders import note_deleted
from claude_relocate.syncing.setup import is_set_up

_IDS_IN_TITLE = 3


def delete_sessions(
    sessions: str | Iterable[str],
    *,
    dry_run: bool = False,
    progress: Progress | None = None,
    profile: Profile | None = None,
) -> Outcome:
    """Delete sessions, each given by its ID, the start of one, its name or its title. An open one is refused."""
    chosen, handles = profile or Profile(), [sessions] if isinstance(sessions, str) else list(sessions)
    if not handles:
        raise UsageError("name a session")

    def make_plan() -> Plan:
        titles = dict(_resolve(handle, chosen) for handle in handles)
        plan = plan_deletion(chosen, titles)
        plan.summary[:0] = [("session", f"{session}  {title}") for session, title in titles.items()]
        if is_set_up(chosen):
            plan.notes.append("The next `claude-relocate sync` passes the deletion on to the other machines.")

        def guard() -> None:
            _refuse_if_open(chosen, titles)
            note_deleted(chosen, titles)

        plan.guard = guard
        return plan

    outcome = perform(chosen, make_plan, dry_run=dry_run, progress=progress)
    if not dry_run:
        forget_in_index(chosen, outcome.plan.sessions)
        which = next(iter(outcome.plan.sessions)) if len(outcome.plan.sessions) == 1 else "ID"
        outcome.notes.append(
            "The backup keeps a copy, so that `claude-relocate undo` can bring it back. "
            f"To erase that too, run `claude-relocate forget {which} --backups`."
        )
    return outcome


def plan_deletion(profile: Profile, ids: Collection[str]) -> Plan:
    """IDs that are not here are passed over."""
    _refuse_if_open(profile, ids)
    names = [session[:8] for session in ids] if len(ids) <= _IDS_IN_TITLE else [counted(len(ids), "session")]
    plan = Plan(profile, "delete", f"delete {', '.join(names)}", sessions=set(ids))
    plan.guard = lambda: _refuse_if_open(profile, ids)
    own = OwnFiles(profile, ids)
    own.plan_removal(plan, own.sessions)
    store = ArchiveFolder(profile)
    archived = [Delete(Path(path), session) for session in ids for path in store.files(session)]
    plan.steps += archived
    plan.count("archived copies", len(archived))
    _plan_prompts(plan, set(ids))
    return plan


def _resolve(handle: str, profile: Profile) -> tuple[str, str]:
    """The ID and the title. A whole ID stands for each copy of a session that is in several folders."""
    if is_session_id(handle) and len(copies := _transcripts(profile, handle.lower())) > 1:
        return handle.lower(), f"(in {len(copies)} folders)"
    session = find_session(handle, profile=profile, write_cache=False)
    copies = _transcripts(profile, session.id)
    if not session.archived and not any(os.path.samefile(copy, session.transcript) for copy in copies):
        raise Refused(f"{session.transcript} is not in the profile at {profile.root}")
    if len(copies) > 1:
        raise Refused(
            f"session {session.id} is in {len(copies)} folders",
            hint="its whole ID deletes every copy, and `claude-relocate doctor --fix` joins them",
        )
    return session.id, session.title


def _transcripts(profile: Profile, session: str) -> list[Path]:
    paths = (StoredSession(session, Path(folder)).transcript for folder in project_folders(profile))
    return [path for path in paths if path.is_file()]


def _refuse_if_open(profile: Profile, ids: Collection[str]) -> None:
    refuse_if_any(running(profile, None, ids), "close that session, then run this command again")


def _plan_prompts(plan: Plan, ids: set[str]) -> None:
    profile, count, deleted = plan.profile, 0, DeletedPrompts(plan.profile, ids)
    own: set[Path] = set()
    others: set[Path] = set()
    for prompt in all_prompts(profile):
        count += (is_deleted := prompt in deleted)
        if prompt.pasted_contents:
            (own if is_deleted else others).update(paste_files(profile, prompt))

    def without_them(blocks: Iterator[bytes]) -> Iterator[bytes]:
        for block in blocks:
            lines = io.BytesIO(block)
            yield b"".join(line for line in lines if not (one := read_prompt(line)) or one not in deleted)

    if count:
        plan.edit_file(profile.history, Form.HISTORY, without_them)
        plan.steps += [Delete(path) for path in sorted(own - others) if path.is_file()]
        plan.count("prompts", count)
