"""The log of operations, and which of them can be taken back."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from claude_relocate.changes import journal
from claude_relocate.changes.journal import Heading, LoggedStep, Operation
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.paths.rebase import Pair, Rebase
from claude_relocate.errors import Refused, RelocateError


@dataclass
class LogEntry:
    id: str
    time: datetime
    command: str
    title: str
    undoes: str | None
    undone_by: str | None
    # None once Claude Code's clean-up has deleted it.
    backup: Path | None
    can_undo: bool
    moves: list[tuple[str, str]]
    by_hook: bool = False
    # A later operation that builds on this one, and must be undone first.
    blocked_by: str | None = None
    # `scrub` has masked a copy of settings in its backup, so it cannot be undone.
    scrubbed: bool = False


def log(*, profile: Profile | None = None) -> list[LogEntry]:
    """The operations made, newest first."""
    return [entry for entry, _ in _entries(profile or Profile())]


def in_force(profile: Profile) -> list[Heading]:
    """The operations that have not been undone, newest first. This reads far less than `log`."""
    return [heading for heading, undoer in _with_undoers(profile) if not undoer]


def moves_in_force(profile: Profile) -> list[Pair]:
    """Each old path with its new one, the earliest first."""
    return [move for heading in reversed(in_force(profile)) for move in heading.moves]


def described(heading: Heading) -> str:
    """The title, starting with what was done."""
    return heading.title if heading.title.startswith(heading.command) else f"{heading.command} {heading.title}"


def dropped_before(profile: Profile, operation: Operation) -> Iterator[LoggedStep]:
    """The duplicates that were dropped by what this operation undoes, and by what that undid in its turn."""
    while operation.undoes and journal.log_path(profile, operation.undoes).exists():
        operation = journal.read_operation(profile, operation.undoes)
        yield from (entry for entry in operation.entries if entry.kept_in)


def choose_operation(profile: Profile, handle: str | None) -> Operation:
    """The operation with this ID or unique prefix; by default the user's last that is in force and is no undo."""
    chosen = _last_id(profile) if handle is None else _matching_id(profile, handle)
    entry, last_done = next(pair for pair in _entries(profile) if pair[0].id == chosen)
    if entry.undone_by:
        raise Refused(f"operation {entry.id} was already taken back by {entry.undone_by}")
    entry = last_done
    hint = "a move can be reversed with another move" if entry.moves else ""
    if entry.scrubbed:
        raise Refused(f"undoing {entry.id} would write a mask from `scrub` into your settings", hint=hint)
    if not entry.backup:
        raise Refused(f"the backup of operation {entry.id} has expired or was deleted", hint=hint)
    if later := entry.blocked_by:
        raise Refused(f"the later operation {later} builds on {entry.id}", hint=f"undo {later} first")
    return journal.read_operation(profile, entry.id)


def _last_id(profile: Profile) -> str:
    for heading in in_force(profile):
        if not heading.undoes and not heading.by_hook:
            return heading.id
    raise RelocateError("there is nothing to undo", hint="see `claude-relocate log`")


def _matching_id(profile: Profile, handle: str) -> str:
    matches = [heading.id for heading in journal.read_headings(profile) if heading.id.startswith(handle)]
    if handle in matches:
        return handle
    if len(matches) != 1:
        problem = f"{handle} could be {', '.join(matches)}" if matches else f"no operation is {handle}"
        raise RelocateError(problem, hint="see `claude-relocate log`")
    return matches[0]


def _with_undoers(profile: Profile) -> Iterator[tuple[Heading, str | None]]:
    undone_by: dict[str, str] = {}
    for heading in reversed(journal.read_headings(profile)):
        undoer = undone_by.get(heading.id)
        if heading.undoes and not undoer:
            undone_by.setdefault(heading.undoes, heading.id)
        yield heading, undoer


def _entries(profile: Profile) -> Iterator[tuple[LogEntry, LogEntry]]:
    """Each with the one to take back for it: itself, or the undo that did it again, among files that had changed."""
    later = _LaterOperations(profile)
    last_done: dict[str, LogEntry] = {}
    redone: dict[str, LogEntry] = {}
    for heading, undoer in _with_undoers(profile):
        path = journal.backup_path(profile, heading.id)
        backup = path if path.exists() else None
        later.forget_undos_of(heading)
        blocker = later.building_on(heading) if backup and not undoer else None
        entry = LogEntry(
            id=heading.id,
            time=datetime.fromtimestamp(heading.time, UTC),
            command=heading.command,
            title=described(heading),
            undoes=heading.undoes,
            undone_by=undoer,
            backup=backup,
            can_undo=bool(backup) and not undoer and not blocker and not heading.scrubbed,
            moves=heading.moves,
            by_hook=heading.by_hook,
            blocked_by=blocker,
            scrubbed=heading.scrubbed,
        )
        if not undoer:
            later.add(heading)
            last_done[entry.id] = last = redone.get(entry.id, entry)
            entry.can_undo, entry.blocked_by = last.can_undo, last.blocked_by
        elif heading.undoes:
            redone.setdefault(heading.undoes, last_done[undoer])
        yield entry, last_done.get(entry.id, entry)


class _Footprint(NamedTuple):
    written: set[str]
    # The files that it took away, or for whose sake it dropped a duplicate.
    used: set[str]
    # The same for the folders that it renamed, with all in them.
    renamed: Rebase
    # The projects' paths that it moved things to, and those together with the ones that it moved them from.
    reached: Rebase
    touched: Rebase

    @classmethod
    def of(cls, profile: Profile, operation: Operation) -> _Footprint:
        entries, pairs = operation.entries, [(new, old) for new, old in operation.back if new != old]
        taken = {entry.source for entry in entries if entry.source and entry.source != entry.target}
        # Undoing an undo drops the same duplicates again, maybe under other names.
        folders = set(map(os.path.dirname, taken))
        again = [old for old in dropped_before(profile, operation) if os.path.dirname(old.source or "") in folders]
        heirs = {entry.kept_in for entry in [*entries, *again] if entry.kept_in}
        return cls(
            written=_with_real_folders({entry.target for entry in entries if entry.target}),
            used=_with_real_folders(taken | heirs) | set(map(os.path.realpath, heirs)),
            renamed=operation.renamed(),
            reached=Rebase(pairs),
            touched=Rebase([*pairs, *((old, new) for new, old in pairs)]),
        )

    def builds_on(self, earlier: _Footprint) -> bool:
        """Whether it used the earlier one's files, moved anything to or from their new place, or took their old one."""
        return (
            not self.used.isdisjoint(earlier.written)
            or (bool(self.renamed) and any(map(self.renamed.moves, earlier.written)))
            or _overlap(self.touched, earlier.reached)
            or _overlap(self.reached, earlier.touched)
        )


def _with_real_folders(files: set[str]) -> set[str]:
    """Two operations may have reached one folder by different links."""
    real = {folder: os.path.realpath(folder) for folder in set(map(os.path.dirname, files))}
    return files | {os.path.join(real[folder], name) for folder, name in map(os.path.split, files)}


def _overlap(first: Rebase, second: Rebase) -> bool:
    return any(one.moves(path) for one, other in ((first, second), (second, first)) for path, _ in other.pairs)


class _LaterOperations:
    """Those in force that are newer than the point which a walk back through the log has reached."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._unread: dict[str, None] = {}
        # Only those that can stand in another's way, which few do.
        self._read: dict[str, _Footprint] = {}
        self._undos: dict[str, list[str]] = {}

    def add(self, heading: Heading) -> None:
        self._unread[heading.id] = None
        if heading.undoes:
            self._undos.setdefault(heading.undoes, []).append(heading.id)

    def forget_undos_of(self, heading: Heading) -> None:
        """Seen from before an operation, it and its undo cancel out."""
        for undo in self._undos.pop(heading.id, []):
            self._unread.pop(undo, None)
            self._read.pop(undo, None)

    def building_on(self, heading: Heading) -> str | None:
        """The newest that does."""
        for later in self._unread:
            footprint = self._footprint(later)
            if footprint.used or footprint.touched:
                self._read[later] = footprint
        self._unread.clear()
        if not self._read:
            return None
        own = self._footprint(heading.id)
        return next((later for later, footprint in self._read.items() if footprint.builds_on(own)), None)

    def _footprint(self, operation_id: str) -> _Footprint:
        return _Footprint.of(self._profile, journal.read_operation(self._profile, operation_id))
