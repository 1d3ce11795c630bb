"""Takes back the steps of an operation that failed or was killed. It can be cut short and run again.

Claude Code may have been used since, for so long that its clean-up has deleted the backup. So this needs only the
files that lie beside each step's own:

    staged    The new content. The step has not run while this exists.
    aside     The original.
    later     What stood at a moved file's new place, taken out of Claude Code's reach.
    merged    The original with the later work. It is made before the aside becomes `original`, and written anew
    original  from unchanged inputs until one rename puts it in place. So no line is ever added twice.
"""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from typing import NamedTuple

from claude_relocate.changes.journal import LoggedStep, Operation
from claude_relocate.changes.reversal import Reversal, is_unchanged
from claude_relocate.claude.layout.locks import client_lock
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.errors import Refused
from claude_relocate.files import durable
from claude_relocate.files.blocks import Piece, blocks_of, joined


class Temporaries(NamedTuple):
    staged: str
    aside: str
    later: str
    merged: str
    original: str

    @classmethod
    def of(cls, operation: Operation, entry: LoggedStep) -> Temporaries:
        staged, aside = operation.staged(entry), operation.aside(entry)
        return cls(staged, aside, f"{staged}.later", f"{aside}.tmp", f"{aside}.original")


def lock_of(entry: LoggedStep) -> AbstractContextManager[None]:
    return client_lock(entry.lock) if entry.lock else nullcontext()


def has_name(path: str) -> bool:
    """Like `lexists`, but exact where the file system ignores case."""
    return os.path.lexists(path) and os.path.basename(path) in os.listdir(os.path.dirname(path))


def roll_back(profile: Profile, operation: Operation) -> None:
    from claude_relocate.changes.used_since import keep_replaced_turns, standing_steps

    for source, target in reversed(operation.renames):
        if has_name(target) and not has_name(source):
            durable.rename_folder(target, source)
    standing = {entry.number: entry for entry in standing_steps(profile, operation)}
    with closing(Reversal(profile, operation)) as reversal:
        for entry in reversed(operation.entries):
            if entry.appended is not None:
                _cut_off(entry, entry.appended.encode("utf-8", "surrogateescape"))
            elif entry.number not in standing:
                _Rollback(operation, entry, reversal).run()
    for entry in standing.values():
        keep_replaced_turns(operation, entry, Temporaries.of(operation, entry).merged)
    for folder in operation.folders():
        durable.sync_folder(folder)


def _cut_off(entry: LoggedStep, lines: bytes) -> None:
    assert entry.target and entry.before
    with suppress(FileNotFoundError):
        added = b"".join(blocks_of(entry.target, entry.before.size))
        if added and lines.startswith(added):
            os.truncate(entry.target, entry.before.size)
            os.utime(entry.target, ns=(entry.before.mtime_ns, entry.before.mtime_ns))


class _Rollback:
    """Of one step that creates, replaces, moves or removes a file."""

    def __init__(self, operation: Operation, entry: LoggedStep, reversal: Reversal) -> None:
        self._entry, self._reversal = entry, reversal
        self._files = Temporaries.of(operation, entry)
        self._beside = f"{entry.source}.before-{operation.id}"

    def run(self) -> None:
        source, target, files = self._entry.source, self._entry.target, self._files
        is_written = target and os.path.lexists(target) and not os.path.lexists(files.staged)
        if not source:
            if target and is_written and is_unchanged(self._entry, target):
                durable.replace(target, files.staged)
        elif not os.path.lexists(files.aside) and not self._is_merging():
            return
        elif source != target:
            self._return_moved(source, target if is_written else None)
        elif is_written and (self._entry.link is None or is_unchanged(self._entry, source)):
            with lock_of(self._entry):
                self._put_back(source, self._if_changed(source), afresh=None)

    def _return_moved(self, source: str, written: str | None) -> None:
        entry, later = self._entry, self._files.later
        # A file that has taken the place of a link is not ours.
        if written and not os.path.lexists(later) and (entry.link is None or is_unchanged(entry, written)):
            durable.replace(written, later)
        changed = self._if_changed(later)
        if not os.path.lexists(source):
            self._put_back(source, changed, afresh=None)
        elif entry.form.has_lines and entry.link is None:  # Claude Code has started this file afresh
            self._put_back(source, changed, afresh=source)
        else:
            self._put_back(self._beside, changed, afresh=None)

    def _if_changed(self, path: str) -> str | None:
        return path if os.path.isfile(path) and not is_unchanged(self._entry, path) else None

    def _is_merging(self) -> bool:
        return os.path.lexists(self._files.original) and os.path.lexists(self._files.merged)

    def _put_back(self, place: str, changed: str | None, afresh: str | None) -> None:
        files, before = self._files, self._entry.before
        if not self._is_merging():
            if not before or not (changed or afresh):
                return durable.replace(files.aside, place)
            durable.remove(files.merged)
            durable.create(files.merged).close()
            durable.replace(files.aside, files.original)
        try:
            self._write_merged(changed, afresh)
        except Refused, FileNotFoundError:  # the two cannot be merged, so both are kept
            if not changed:
                raise
            _write(self._beside, blocks_of(files.original))
            _write(files.merged, joined(blocks_of(changed), blocks_of(afresh) if afresh else []))
        durable.replace(files.merged, place)
        if before:
            os.chmod(place, before.mode)

    def _write_merged(self, changed: str | None, afresh: str | None) -> None:
        original = self._files.original
        content = self._reversal.with_later_work(self._entry, changed, original) if changed else blocks_of(original)
        _write(self._files.merged, joined(content, blocks_of(afresh)) if afresh else content)


def _write(path: str, content: Iterable[Piece]) -> None:
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.writelines(content)
        durable.sync(file)
