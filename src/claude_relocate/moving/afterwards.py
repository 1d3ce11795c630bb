"""The disk as it will be once a plan has run, so that a dry run can tell what a real run would leave."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property

from claude_relocate.changes.plan import (
    Change,
    Create,
    Drop,
    DropFolder,
    MakeFolder,
    MakeLink,
    Relink,
    RenameFolder,
    Step,
)
from claude_relocate.claude import paths
from claude_relocate.claude.paths.rebase import Pair, Rebase
from claude_relocate.files.blocks import blocks_of
from claude_relocate.files.folders import in_real_folder


class Afterwards:
    """A path is where something is now, unless its name says `later`."""

    def __init__(self, steps: Iterable[Step], moves: Sequence[Pair], rebase: Rebase) -> None:
        """`moves` are the folders that have moved or will, and `rebase` maps every path that changes with them."""
        self._steps, self._moves, self._rebase = list(steps), moves, rebase
        renames = [(str(step.source), str(step.target)) for step in self._steps if isinstance(step, RenameFolder)]
        self._renames = Rebase(renames)
        self._before_renames = self._renames.backward()
        self._before_moves = Rebase((new, old) for old, new in moves)
        self._changes = {str(step.source): step for step in self._steps if isinstance(step, Change | Drop | Relink)}
        self._created = {str(step.target): step for step in self._steps if isinstance(step, Create)}
        self._names = set(map(os.path.basename, [*self._changes, *self._created]))
        self._dropped = {str(step.path) for step in self._steps if isinstance(step, DropFolder)}

    @property
    def has_move_up(self) -> bool:
        return any(paths.covers(new, old) for old, new in self._moves)

    def later(self, path: str) -> str:
        step = self._changes.get(path)
        return self._renames.path(str(step.target) if isinstance(step, Change | Relink) else path)

    def now(self, later: str) -> str:
        return self._before_renames.path(later)

    def step_for(self, path: str) -> Change | Drop | Relink | None:
        return self._changes.get(path)

    def is_created(self, path: str) -> bool:
        return path in self._created

    def is_removed(self, path: str) -> bool:
        """Whether the plan removes it, or it stays in an old folder of which the new one is a copy."""
        if isinstance(self._changes.get(path), Drop):
            return True
        later = self.later(path)
        is_left = any(paths.covers(old, later) and not paths.covers(new, later) for old, new in self._moves)
        return is_left and self._rebase.moves(later)

    def will_exist(self, later: str) -> bool:
        path = self.now(later)
        is_leaving = self.later(path) != later or path in self._dropped or isinstance(self._changes.get(path), Drop)
        return (not is_leaving and os.path.exists(path)) or path in self._arriving

    def content(self, path: str) -> bytes:
        """Of a small file."""
        step = self._changes.get(path) or self._created.get(path)
        if step is None and (os.path.basename(path) in self._names or os.path.islink(path)):
            # Steps name a file by its real path.
            step = self._changes.get(real := os.path.realpath(path)) or self._created.get(real)
        if isinstance(step, Create):
            return b"".join(step.content())
        if isinstance(step, Change) and step.edit:
            return b"".join(step.edit(blocks_of(path)))
        with open(path, "rb") as file:
            return file.read()

    def is_relinked(self, link: str) -> bool:
        return isinstance(self._changes.get(link), Relink)

    def mended_link(self, link: str) -> str:
        """The text with which a symlink leads to the same thing as before the move."""
        return self.mended(os.readlink(link), *self._starts(link))

    def destination(self, link: str) -> str:
        """What it then leads to."""
        return self.now(_joined(self._starts(link)[1], self.mended_link(link)))

    def _starts(self, link: str) -> tuple[str, str]:
        """The folder from which its text counts, now and later."""
        step = self._changes.get(link)
        place = step.target if isinstance(step, Change | Relink) else link
        return os.path.realpath(os.path.dirname(link)), self._renames.path(os.path.realpath(os.path.dirname(place)))

    def mended(self, text: str, start: str, later_start: str | None = None) -> str:
        """What a pointer in the folder `start` should say, so that it leads to the same thing as before the move.

        A pointer that still leads somewhere stays, unless it lies in the new folder and leads to the old one: the new
        one may be a copy, and the original's links must not turn to that.
        """
        later_start = later_start or self.later(start)
        as_written = _joined(later_start, text)
        if paths.is_absolute(text):
            wanted = self._moved(as_written)
            is_due = any(paths.covers(new, later_start) for _, new in self._moves)
        else:
            is_due = later_start != start
            wanted = self._moved(_joined(start if is_due else self._before_moves.path(start), text))
        if wanted == as_written or not self.will_exist(wanted) or (not is_due and self.will_exist(as_written)):
            return text
        new = wanted if paths.is_absolute(text) else os.path.relpath(wanted, later_start)
        return new if "\\" in text else new.replace(os.sep, "/")

    def _moved(self, path: str) -> str:
        """It may be spelled through a link to a folder above."""
        # Memory can go to its repository's folder, which only the steps tell.
        steps = self._changes.values() if path in self._dropped else ()
        if step := next((step for step in steps if str(step.source.parent) == path), None):
            return str((step.kept_in if isinstance(step, Drop) else step.target).parent)
        through_links = in_real_folder(path)
        is_alias = not self._rebase.moves(path) and self._rebase.moves(through_links)
        return self._rebase.path(through_links if is_alias else path)

    @cached_property
    def _arriving(self) -> set[str]:
        found = {str(step.path) for step in self._steps if isinstance(step, MakeFolder)}
        for step in self._steps:
            path = str(step.target) if isinstance(step, Change | Create | MakeLink | Relink) else None
            while path and path not in found:
                found.add(path)
                path = os.path.dirname(path)
        # A step names a file in a folder that is renamed by its old path.
        return {path for path in found if not self._renames.moves(path)}


def _joined(folder: str, text: str) -> str:
    return os.path.normpath(os.path.join(folder, text))
