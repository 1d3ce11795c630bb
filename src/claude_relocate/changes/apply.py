"""Runs a plan.

At every instant, each original is on disk under its own name or its `aside` name, and the journal names both.
So the order is: journal, stage and back up, sync, journal again, rename, sync, mark done, delete the asides.
"""

import os
import stat
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from claude_relocate.changes import journal
from claude_relocate.changes.exclusive import exclusive
from claude_relocate.changes.journal import Folder, LoggedStep, Operation
from claude_relocate.changes.plan import (
    Append,
    Change,
    Create,
    Drop,
    DropFolder,
    Erase,
    FileStep,
    MakeFolder,
    MakeLink,
    Plan,
    Relink,
    RenameFolder,
    source_of,
    target_of,
)
from claude_relocate.changes.recovery import finish, recover
from claude_relocate.changes.rehoming import roots_of
from claude_relocate.changes.rollback import has_name, lock_of
from claude_relocate.changes.safeguard import Outdated, checked_steps, expectations, refuse_if_outdated
from claude_relocate.claude import paths
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.paths.places import Form
from claude_relocate.errors import Refused, RelocateError, describe
from claude_relocate.files import durable
from claude_relocate.files.blocks import blocks_of
from claude_relocate.state import state_folder

if TYPE_CHECKING:
    from claude_relocate.changes.staging import Stage

# Called with the bytes done and the bytes in all.
Progress = Callable[[int, int], None]

_RESTAGINGS = 3
_REPLANNINGS = 3


@dataclass
class Outcome:
    """What a command did, or with `dry_run` would do."""

    plan: Plan
    dry_run: bool = False
    # The ID that `undo` takes, and the backup; None when nothing was changed.
    operation: str | None = None
    backup: Path | None = None
    # What was done about an interrupted operation first.
    recovered: list[str] = field(default_factory=list)

    @property
    def summary(self) -> list[tuple[str, str]]:
        return self.plan.summary

    @property
    def totals(self) -> dict[str, int]:
        return self.plan.totals

    @property
    def notes(self) -> list[str]:
        return self.plan.notes


def perform(
    profile: Profile, make_plan: Callable[[], Plan], *, dry_run: bool = False, progress: Progress | None = None
) -> Outcome:
    """Recover from any crash, plan and apply, all while no other process of this tool can write."""
    if dry_run:
        return preview(make_plan())
    plan = None
    if not state_folder(profile).exists():
        # Nothing has ever run here, so plan first: a refusal then leaves no trace at all.
        try:
            plan = make_plan()
        except RelocateError, OSError:  # another command may have begun, and taken files away
            if not state_folder(profile).exists():
                raise
        if plan and not plan.steps and not state_folder(profile).exists():
            return Outcome(plan)
    with exclusive(profile):
        recovered = recover(profile)
        if plan is None or recovered or journal.read_headings(profile):
            plan = make_plan()
        outcome = _apply_or_plan_again(plan, make_plan, progress)
    outcome.recovered = recovered
    return outcome


def _apply_or_plan_again(plan: Plan, make_plan: Callable[[], Plan], progress: Progress | None) -> Outcome:
    for _ in range(_REPLANNINGS):
        try:
            return apply(plan, progress)
        except Outdated:
            plan = make_plan()
    return apply(plan, progress)


def preview(plan: Plan) -> Outcome:
    """Run the plan's edits without writing, which completes its totals."""
    steps = checked_steps(plan)
    for step in steps if plan.rewriters else []:
        if isinstance(step, Create):
            content = step.content()
        elif isinstance(step, Change) and step.edit and step.form is Form.TRANSCRIPT:
            content = step.edit(blocks_of(step.source))
        else:
            continue
        for _ in content:
            pass
    return Outcome(plan, dry_run=True)


def apply(plan: Plan, progress: Progress | None = None) -> Outcome:
    """Make every change of the plan, or none."""
    if not plan.steps and not plan.undoes:
        return Outcome(plan)
    profile = plan.profile
    with exclusive(profile):
        recovered = recover(profile)
        try:
            operation = _run(plan, progress)
        except BaseException as error:
            _take_back(profile, error)
            raise
        finish(profile, operation)
    if operation.erases:
        return Outcome(plan, recovered=recovered)
    return Outcome(plan, False, operation.id, journal.backup_path(profile, operation.id), recovered)


def _run(plan: Plan, progress: Progress | None) -> Operation:
    from claude_relocate.changes.lanes import stage_all
    from claude_relocate.changes.staging import Stage

    profile = plan.profile
    steps, expected = checked_steps(plan), expectations(plan)
    operation = _describe(plan, steps)
    sizes = [_size(step) for step in steps]
    done, total = 0, sum(sizes)

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if progress:
            progress(min(done, total), total)

    journal.log_folder(profile).mkdir(mode=0o700, exist_ok=True)
    journal.write_journal(profile, operation, "staging")
    for folder in operation.made_folders:
        os.makedirs(folder.path, folder.mode | 0o700, exist_ok=True)
    with Stage(profile, operation, advance) as stage:
        stage_all(plan, operation, steps, sizes, stage)
        if done < total:  # the workers' progress was estimated
            advance(total - done)
        stage.sync(operation.folders())
        if plan.guard:
            plan.guard()
        refuse_if_outdated(expected)
        journal.write_journal(profile, operation, "staging")
        journal.set_phase(profile, "staging", "applying")
        decisive = {str(path) for path in expected}
        for step, entry in zip(steps, operation.entries, strict=True):
            with lock_of(entry):
                _refresh(profile, operation, stage, step, entry, is_decisive=entry.source in decisive)
                _commit(operation, entry)
        _check_removed(operation, stage)
        _rename_folders(profile, operation)
        stage.sync_folders(map(operation.renamed().path, operation.folders()))
    journal.set_phase(profile, "applying", "done")
    return operation


def _refresh(
    profile: Profile, operation: Operation, stage: Stage, step: FileStep, entry: LoggedStep, *, is_decisive: bool
) -> None:
    """Stage a file again if it has been written meanwhile. Where its content decided something, that is not enough."""
    restagings = 0
    while stage.is_stale(entry):
        if is_decisive or not entry.target:
            raise Outdated(str(entry.source))
        if restagings == _RESTAGINGS:
            raise Refused(f"another program keeps writing {entry.source}", hint="close it and try again")
        restagings += 1
        stage.prepare_again(step, entry)
        journal.write_journal(profile, operation, "applying")


def _check_removed(operation: Operation, stage: Stage) -> None:
    """A program that had a file open can still write to it under its new name."""
    for entry in operation.entries:
        if not entry.target and stage.is_stale(entry, operation.aside(entry)):
            raise Outdated(str(entry.source))


def _rename_folders(profile: Profile, operation: Operation) -> None:
    for source, target in operation.renames:
        if has_name(target):
            raise Outdated(target)
        durable.rename_folder(source, target)
        # In the profile, the case of a name makes no difference to anyone.
        if paths.same(source, target) and has_name(source) and not paths.covers(str(profile.root), source):
            raise Refused(
                f"this file system cannot change only the case of {source}",
                hint="rename it to something else and then to the new name, and run this command again",
            )


def _commit(operation: Operation, entry: LoggedStep) -> None:
    if entry.appended is not None:
        return _append(entry, entry.appended.encode("utf-8", "surrogateescape"))
    if entry.target and entry.target != entry.source and os.path.lexists(entry.target):
        raise Outdated(entry.target)
    if entry.source and entry.source != entry.target:
        durable.replace(entry.source, operation.aside(entry))
    if entry.target:
        durable.replace(operation.staged(entry), entry.target)


def _append(entry: LoggedStep, lines: bytes) -> None:
    assert entry.target and entry.after
    with open(entry.target, "ab") as file:
        file.write(lines)
        durable.sync(file)
    if os.path.getsize(entry.target) == entry.after.size:  # otherwise its session wrote too, and is the newer
        os.utime(entry.target, ns=(entry.after.mtime_ns, entry.after.mtime_ns))


def _take_back(profile: Profile, cause: BaseException) -> None:
    """Recover after a failure, and say in the error what state is left."""
    reason = describe(cause) if isinstance(cause, OSError) else str(cause) or "interrupted"
    pending = journal.read_journal(profile)
    try:
        recover(profile)
    except (OSError, RelocateError) as error:
        raise RelocateError(
            f"{reason}; taking the operation back failed too: {error}",
            state="The operation is unfinished, but nothing is lost.",
            hint="remove the cause; the next command that changes the profile then takes it back",
        ) from cause
    state = "The operation was completed." if pending and pending[1] == "done" else "Nothing was changed."
    if isinstance(cause, OSError):
        raise RelocateError(reason, state=state, hint="remove the cause, then run this command again") from cause
    if isinstance(cause, RelocateError):
        cause.state = state


def _size(step: FileStep) -> int:
    if source := source_of(step):
        return os.lstat(source).st_size
    return step.size if isinstance(step, Create) else 0


def _record(number: int, step: FileStep) -> LoggedStep:
    source, target = source_of(step), target_of(step)
    entry = LoggedStep(number, str(source) if source else None, str(target) if target else None)
    if isinstance(step, Append):
        entry.form, entry.appended = Form.TRANSCRIPT, ""
        return entry
    if isinstance(step, MakeLink | Relink):
        entry.relinked = step.to
        return entry
    if not isinstance(step, Erase):
        entry.form, entry.session = step.form, step.session
    if isinstance(step, Drop):
        entry.kept_in = str(step.kept_in)
    elif step.lock:
        entry.lock = str(step.lock)
    return entry


def _describe(plan: Plan, steps: list[FileStep]) -> Operation:
    entries = [_record(number, step) for number, step in enumerate(steps)]
    renames = [(str(step.source), str(step.target)) for step in plan.steps if isinstance(step, RenameFolder)]
    dropped = {str(step.path): step.path.stat() for step in plan.steps if isinstance(step, DropFolder)}
    return Operation(
        format=journal.FORMAT,
        id=journal.new_id(plan.profile),
        time=time.time(),
        command=plan.command,
        title=plan.title,
        undoes=plan.undoes,
        by_hook=plan.by_hook,
        roots=roots_of(plan.profile),
        erases=any(isinstance(step, Erase) for step in steps),
        moves=plan.moves,
        sessions=sorted(plan.sessions),
        back=plan.back,
        back_for_later_work=plan.back_for_later_work,
        entries=entries,
        made_folders=_missing_folders(plan, [entry.target for entry in entries] + [target for _, target in renames]),
        dropped_folders=[Folder(path, stat.S_IMODE(s.st_mode), s.st_mtime_ns) for path, s in sorted(dropped.items())],
        renames=renames,
    )


def _missing_folders(plan: Plan, targets: list[str | None]) -> list[Folder]:
    """The folders to make, parents first."""
    chosen = {str(step.path): step for step in plan.steps if isinstance(step, MakeFolder)}
    missing = {}
    for path in {os.path.dirname(target) for target in targets if target} | chosen.keys():
        while path not in missing and not os.path.lexists(path):
            usual = MakeFolder(Path(path), 0o700 if Path(path).is_relative_to(plan.profile.root) else 0o777)
            step = chosen.get(path, usual)
            missing[path] = Folder(path, step.mode, step.mtime_ns)
            path = os.path.dirname(path)
        if path not in missing and not os.path.exists(path):
            hint = "remove the link, or bring back what it leads to"
            raise Refused(f"{path} is a link to {os.readlink(path)}, which does not exist", hint=hint)
    return [missing[path] for path in sorted(missing)]
