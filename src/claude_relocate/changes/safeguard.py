"""The last guard under every command. It trusts no planner.

Planners think in paths, and links let two paths name one file. So a plan is checked here against the files
themselves. Two hard links are two files: either survives the other's removal or replacement.
"""

import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from claude_relocate.changes.plan import (
    Append,
    Change,
    Delete,
    Drop,
    Erase,
    FileState,
    FileStep,
    MakeLink,
    Plan,
    Relink,
    source_of,
    state_of,
    target_of,
)
from claude_relocate.errors import Refused

_MOST_LINKS = 40
_HINT = "if a link leads from one of these places to the other, remove the link and run this command again"


class Outdated(Refused):
    """The plan was made for files that have changed since."""

    def __init__(self, path: Path | str) -> None:
        super().__init__(
            f"{path} has changed since the plan was made",
            hint="close the program that writes it, then run this command again",
        )


def checked_steps(plan: Plan) -> list[FileStep]:
    """The plan's steps on files, with each edit aimed at the file behind any link. An unsafe plan is refused."""
    steps = list(_edits_behind_links(step for step in plan.steps if isinstance(step, FileStep)))
    if len({isinstance(step, Erase) for step in steps}) > 1:
        raise ValueError("a plan that erases has no backup, so it can have no other steps on files")
    after = _Aftermath(steps)
    for step in steps:
        if isinstance(step, Drop) and not after.has_content(str(step.kept_in)):
            raise Refused(
                f"{step.source} would be removed as a copy of {step.kept_in}, which would not keep its content",
                hint=_HINT,
            )
    return steps


def expectations(plan: Plan) -> dict[Path, FileState | None]:
    """The files on which the plan's decisions rest, each as it was first seen."""
    seen = {path: state for step in plan.steps if isinstance(step, Drop | Delete) for path, state in step.seen.items()}
    return seen | plan.relied_on


def refuse_if_outdated(expected: dict[Path, FileState | None]) -> None:
    for path, state in expected.items():
        if state_of(path) != state:
            raise Outdated(path)


def _edits_behind_links(steps: Iterable[FileStep]) -> Iterator[FileStep]:
    """A link stays a link."""
    for step in steps:
        if isinstance(step, Append):
            yield replace(step, target=_behind(step.target))
        elif isinstance(step, Erase) and step.edit:
            yield replace(step, path=_behind(step.path))
        elif isinstance(step, Change) and step.edit and (real := _behind(step.source)) != step.source:
            yield replace(step, source=real, target=real)
            if step.source != step.target:
                yield replace(step, edit=None, mtime_ns=None)
        else:
            yield step


def _behind(path: Path) -> Path:
    return Path(os.path.realpath(path)) if os.path.islink(path) and os.path.isfile(path) else path


class _Aftermath:
    """Which files the steps take away and which they write. It refuses two steps that meet in one file."""

    def __init__(self, steps: Sequence[FileStep]) -> None:
        self._real_folder = lru_cache(maxsize=None)(os.path.realpath)
        self._taken: dict[Hashable, FileStep] = {}
        self._written: dict[Hashable, FileStep] = {}
        for step in steps:
            self._add(step)

    def _add(self, step: FileStep) -> None:
        source, target = source_of(step), target_of(step)
        taken = None
        if source:
            taken = self._identity(str(source))
            if other := self._taken.get(taken) or self._written.get(taken):
                raise _meeting(source_of(other) if taken in self._taken else target_of(other), source)
            self._taken[taken] = step
        if target and target == source:
            self._written[taken] = step
        elif target:
            written = self._identity(str(target))
            if written == taken:
                raise _meeting(source, target)
            if other := self._written.get(written):
                raise _meeting(target_of(other), target)
            self._written[written] = step

    def has_content(self, path: str) -> bool:
        """Whether the path will lead to something once the steps have run."""
        for _ in range(_MOST_LINKS):
            identity, present = self._identity(path), path
            writer = self._written.get(identity)
            if isinstance(writer, MakeLink | Relink):
                path = os.path.join(os.path.dirname(path), writer.to)
                continue
            if writer:
                present = str(source_of(writer) or "")
            elif identity in self._taken:
                return False
            if not os.path.islink(present):
                return bool(writer) or os.path.exists(path)
            path = os.path.join(os.path.dirname(path), os.readlink(present))
        return False

    def _identity(self, path: str) -> Hashable:
        """The same for every path to one name in one folder. That name may be a link's, or not exist yet."""
        try:
            status = os.lstat(path)
            if status.st_ino and status.st_nlink == 1:  # this also sees through bind mounts and ignored case
                return status.st_dev, status.st_ino
        except OSError:
            pass
        folder, name = os.path.split(path)
        return os.path.normcase(self._real_folder(folder)), os.path.normcase(name)


def _meeting(first: Path | None, second: Path) -> Refused:
    subject = str(second) if first == second else f"{first} and {second} are one file, which"
    return Refused(f"{subject} would be changed in two ways at once", hint=_HINT)
