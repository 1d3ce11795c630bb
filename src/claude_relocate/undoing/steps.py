"""The steps that take back an operation's own steps. Undo is one more logged operation."""

import os
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from claude_relocate.changes.journal import LoggedStep, Operation
from claude_relocate.changes.log import described, dropped_before
from claude_relocate.changes.plan import (
    Change,
    Create,
    Delete,
    DropFolder,
    MakeFolder,
    MakeLink,
    Plan,
    Relink,
    RenameFolder,
)
from claude_relocate.changes.reversal import Reversal, is_unchanged
from claude_relocate.changes.rollback import has_name
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.paths.places import Form
from claude_relocate.claude.paths.rebase import Rebase
from claude_relocate.claude.transcript import overlap
from claude_relocate.errors import Refused
from claude_relocate.files.blocks import Piece
from claude_relocate.files.folders import files_in
from claude_relocate.merge.arrival import Arrival
from claude_relocate.undoing.refusals import refuse_if_linked
from claude_relocate.undoing.reused_paths import ReusedPaths

LATER_WORK = "files with later work kept"


class _Way(NamedTuple):
    """One file's way back."""

    entry: LoggedStep
    # Where it is, or None if the operation removed it.
    now: str | None
    # Where it was, or None if the operation created it.
    origin: str | None
    has_changed: bool

    @property
    def is_gone(self) -> bool:
        return self.now is not None and not os.path.lexists(self.now)

    @property
    def stays_changed(self) -> bool:
        """Whether it has later work from which the operation's own cannot be told."""
        return self.has_changed and self.origin in (None, self.now) and self.entry.form is Form.OTHER

    @property
    def lock(self) -> Path | None:
        return Path(self.entry.lock) if self.entry.lock else None


def plan_reversal(profile: Profile, operation: Operation, reversal: Reversal) -> Plan:
    """`reversal` must stay open until the steps have run."""
    title = described(operation)
    plan = Plan(profile, "undo", f"undo {operation.id}: {title}", undoes=operation.id)
    plan.summary.append(("undo", f"{operation.id}  {title}"))
    plan.sessions = set(operation.sessions)
    plan.back = [(new, old) for old, new in operation.back]
    plan.back_for_later_work = [
        (old, new) for new, old in operation.back_for_later_work if not _is_in_use(profile, old, operation)
    ]
    renamed = _plan_renames(plan, operation)
    ways = [_way_back(plan, entry, renamed, reversal) for entry in reversed(operation.entries)]
    changed = {way.entry.session for way in ways if way.entry.session and way.has_changed}
    plan.notes += [f"{group} has later work, so it stays as it is." for group in sorted(changed)]
    reversal.kept = changed | _branches_of(changed, operation)
    reversal.returning = {Path(way.now).stem for way in ways if way.now and _is_plain_move(way.entry)}
    going = [way for way in ways if way.entry.session not in reversal.kept]
    _plan_files(plan, _without_only_copies(plan, operation, ways, going), reversal)
    _plan_folders(plan, operation, renamed)
    return plan


def _branches_of(sessions: set[str], operation: Operation) -> set[str]:
    """A sync may have filed there the turns that it took out of one of these."""
    families = set(map(overlap.kinship, sessions))
    filed = (entry.session for entry in operation.entries if overlap.is_branch(entry.session))
    return {session for session in filed if overlap.kinship(session) in families}


def _without_only_copies(plan: Plan, operation: Operation, ways: list[_Way], going: list[_Way]) -> list[_Way]:
    """Undoing an undo merges files again. One stays if the file that had its content cannot get that back."""
    restored = {way.origin for way in going if not way.is_gone and not way.stays_changed}
    unrestored = {way.origin for way in ways} - restored
    sources = {
        entry.source
        for entry in dropped_before(plan.profile, operation)
        if entry.source and entry.kept_in and entry.kept_in not in restored
        if entry.kept_in in unrestored or not os.path.exists(entry.kept_in)
    }
    # It may have come back under another name, beside a file that had taken its own.
    folders = set(map(os.path.dirname, sources))
    returned = (way for way in going if way.now and os.path.dirname(way.now) in folders)
    staying = [way for way in returned if way.origin is None or (way.origin == way.now and way.now in sources)]
    plan.notes += [
        f"{way.now} stays, since the file that it was merged into has changed or is gone." for way in staying
    ]
    return [way for way in going if way not in staying]


def _is_in_use(profile: Profile, old: str, operation: Operation) -> bool:
    """What a project's old place has by now must stay there if this undo is undone in its turn."""
    folder = Path(old) if Path(old).is_relative_to(profile.projects) else profile.folder(old)
    has_own_files = any(True for _ in files_in(folder))
    return has_own_files and not any(Path(entry.target or "").is_relative_to(folder) for entry in operation.entries)


def _plan_renames(plan: Plan, operation: Operation) -> Rebase:
    standing = [(old, new) for old, new in operation.renames if has_name(new)]
    for old, new in standing:
        if has_name(old):
            raise Refused(f"{new} cannot be renamed back, because {old} exists again", hint="move that one away")
        plan.steps.append(RenameFolder(Path(new), Path(old)))
        plan.summary.append(("folder", f"{new} -> {old}"))
    return Rebase(standing)


def _plan_folders(plan: Plan, operation: Operation, renamed: Rebase) -> None:
    for folder in operation.dropped_folders:
        plan.steps.append(MakeFolder(Path(renamed.path(folder.path)), folder.mode, folder.mtime_ns))
    made = (renamed.path(folder.path) for folder in operation.made_folders)
    plan.steps += [DropFolder(Path(path)) for path in made if os.path.isdir(path)]


def _is_plain_move(entry: LoggedStep) -> bool:
    return bool(entry.source) and entry.source != entry.target and not entry.session


def _way_back(plan: Plan, entry: LoggedStep, renamed: Rebase, reversal: Reversal) -> _Way:
    now = entry.target and renamed.path(entry.target)
    origin = entry.source and renamed.path(entry.source)
    if now and now == origin and not os.path.lexists(now):  # the user may have moved the project's folder back
        now = origin = reversal.own.rebase.path(now)
    if now and not origin and not entry.lock:
        plan.rely_on(Path(now))  # it is deleted if it has not changed
    return _Way(entry, now, origin, has_changed=bool(now and os.path.lexists(now) and not is_unchanged(entry, now)))


def _plan_files(plan: Plan, ways: list[_Way], reversal: Reversal) -> None:
    vacated = {way.now for way in ways if way.now != way.origin}
    edited_files = cache(lambda: {os.path.realpath(way.now): way.now for way in ways if way.now and way.origin})
    reused = ReusedPaths(plan)
    for way in ways:
        if way.is_gone:
            if way.origin:
                plan.notes.append(f"{way.now} is gone, so it is not put back; the backup has it.")
        elif not way.origin or way.origin == way.now or way.origin in vacated or not os.path.lexists(way.origin):
            _plan_file(plan, way, reversal)
        elif way.now or way.entry.link is None:  # a removed link gives way to what has its name now
            refuse_if_linked(Path(way.origin), way.now or way.entry.kept_in)
            # An undo of an undo does not say what it has merged a file into.
            if (edited := edited_files().get(os.path.realpath(way.origin))) != way.origin:
                refuse_if_linked(Path(way.origin), edited)
            reused.add(_arrival(way, reversal), Path(way.origin), way.lock)
            plan.count(LATER_WORK)
    reused.finish()


def _arrival(way: _Way, reversal: Reversal) -> Arrival:
    entry = way.entry
    if way.now:
        edit = (lambda _: _content(way, reversal)) if entry.link is None else None
        return Arrival.of(Path(way.now), entry.form, edit)
    assert entry.before
    return Arrival(
        partial(reversal.original, entry), entry.before.size, entry.before.mode, entry.before.mtime_ns, entry.form
    )


def _plan_file(plan: Plan, way: _Way, reversal: Reversal) -> None:
    entry, now, origin = way.entry, way.now, way.origin
    if now is None:
        assert origin
        plan.steps.append(_recreation(entry, Path(origin), reversal))
        plan.count("files restored")
    elif origin is None and not way.has_changed and not (entry.form is Form.HISTORY and reversal.kept):
        plan.steps.append(Delete(Path(now), entry.session, entry.form, way.lock))
        plan.count("files removed")
    elif way.stays_changed:
        plan.notes.append(f"{now} has changed since, so it stays as it is.")
    else:
        plan.steps.append(_return(way, Path(now), Path(origin or now), reversal))
        plan.count("files restored")
        if way.has_changed:
            plan.count(LATER_WORK)


def _recreation(entry: LoggedStep, origin: Path, reversal: Reversal) -> Create | MakeLink:
    if entry.link is not None:
        return MakeLink(origin, entry.link)
    assert entry.before
    lock = Path(entry.lock) if entry.lock else None
    content, before = partial(reversal.original, entry), entry.before
    return Create(origin, content, before.mode, before.mtime_ns, entry.session, entry.form, before.size, lock)


def _return(way: _Way, now: Path, origin: Path, reversal: Reversal) -> Change | Relink:
    entry = way.entry
    if entry.link is not None and entry.relinked is not None and not way.has_changed:
        return Relink(now, origin, entry.link)
    if entry.link is not None or (now.is_symlink() and not now.is_file()):
        return Change(now, origin, None, entry.session, entry.form)
    mtime_ns = entry.before.mtime_ns if entry.before and not way.has_changed else None
    return Change(now, origin, lambda _: _content(way, reversal), entry.session, entry.form, mtime_ns, way.lock)


def _content(way: _Way, reversal: Reversal) -> Iterable[Piece]:
    """Asked again when the step runs, since the file may have been written after the plan was made."""
    is_sorted_out = way.entry.form is Form.HISTORY and reversal.kept
    if way.now and (way.has_changed or is_sorted_out or not is_unchanged(way.entry, way.now)):
        return reversal.with_later_work(way.entry, way.now)
    return reversal.original(way.entry)
