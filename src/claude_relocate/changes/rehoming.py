"""The log names files by absolute paths. In a profile that was copied, renamed or restored, they must follow."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.paths.places import Form
from claude_relocate.claude.paths.rebase import Pair, Rebase

if TYPE_CHECKING:
    from claude_relocate.changes.journal import LoggedStep, Operation


def roots_of(profile: Profile) -> list[str]:
    """The ways in which steps spell the profile's folder."""
    return list(dict.fromkeys([str(profile.root), os.path.realpath(profile.root)]))


def rehome(operation: Operation, profile: Profile) -> None:
    """Make the operation name this profile's files, in place of those of the profile that it ran in."""
    roots = operation.roots or _guess_roots(operation, profile)
    if roots and set(roots) <= set(roots_of(profile)):
        return
    follow = Rebase((root, str(profile.root)) for root in roots).path

    def follow_pairs(pairs: list[Pair]) -> list[Pair]:
        return [(follow(first), follow(second)) for first, second in pairs]

    for entry in operation.entries:
        entry.session = follow(entry.session)  # a memory folder's group goes by its path
        # These two may lie outside the folder.
        if entry.lock and entry.form in (Form.CONFIG, Form.HISTORY) and str(profile.root) not in roots:
            _point_at(entry, profile.config if entry.form is Form.CONFIG else profile.history)
        else:
            entry.source, entry.target = entry.source and follow(entry.source), entry.target and follow(entry.target)
            entry.kept_in, entry.lock = entry.kept_in and follow(entry.kept_in), entry.lock and follow(entry.lock)
    for folder in [*operation.made_folders, *operation.dropped_folders]:
        folder.path = follow(folder.path)
    operation.renames = follow_pairs(operation.renames)
    operation.back = follow_pairs(operation.back)
    operation.back_for_later_work = follow_pairs(operation.back_for_later_work)
    operation.roots = roots_of(profile)


def _point_at(entry: LoggedStep, shared: Path) -> None:
    real = os.path.realpath(shared)
    entry.source, entry.target, entry.lock = entry.source and real, entry.target and real, str(shared)


def _guess_roots(operation: Operation, profile: Profile) -> list[str]:
    """Releases up to 0.2.0 did not record the profile's folder, but the files of an operation give it away."""
    if operation.back and operation.back[-1][0] == operation.back[-1][1]:  # a move exempts the profile, last of all
        return [operation.back[-1][0]]
    roots = (_root_around(entry, operation.command, profile) for entry in operation.entries)
    return list(dict.fromkeys(str(root) for root in roots if root))


def _root_around(entry: LoggedStep, command: str, profile: Profile) -> Path | None:
    path = Path(entry.lock or entry.target or entry.source or "")
    if entry.form is Form.HISTORY or (entry.form is Form.SETTINGS and command in ("hooks", "undo")):
        return path.parent
    if entry.form in (Form.TRANSCRIPT, Form.OTHER) or entry.form.has_lines:
        return next((folder.parent for folder in path.parents if folder.name == profile.projects.name), None)
    return None
