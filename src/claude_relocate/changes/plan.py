"""A plan: the steps of an operation, and what to tell the user about them. Making one only reads."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from claude_relocate.claude.layout.config_file import read_config
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.paths.editor import Document, edit_document
from claude_relocate.claude.paths.places import Form
from claude_relocate.claude.paths.rebase import Pair
from claude_relocate.claude.paths.rewriter import Rewriter
from claude_relocate.files.blocks import Piece, blocks_of

# From a file's blocks of whole lines to its new content. It runs again if the file changes meanwhile.
Edit = Callable[[Iterator[bytes]], Iterable[Piece]]


class Create(Struct):
    """Write a new file. `content` is called when the plan runs, and its parent folders are made."""

    target: Path
    content: Callable[[], Iterable[Piece]]
    mode: int = 0o600
    mtime_ns: int | None = None
    # Undo keeps all the files of a session, or of another named group, if one of them has changed since.
    session: str = ""
    form: Form = Form.OTHER
    # About how many bytes, for the progress bar.
    size: int = 0
    lock: Path | None = None


class Change(Struct):
    """Give a file new content, a new place, or both. It keeps its mode and mtime."""

    source: Path
    target: Path
    edit: Edit | None = None
    session: str = ""
    # Tells undo how to keep what is written to the file later.
    form: Form = Form.OTHER
    mtime_ns: int | None = None
    # The file whose lock Claude Code takes before it writes this one.
    lock: Path | None = None


class Drop(Struct):
    """Remove a duplicate: `kept_in` has its content, or will once the plan has run. See `Plan.rely_on`."""

    source: Path
    kept_in: Path
    session: str = ""
    form: Form = Form.OTHER
    seen: dict[Path, FileState | None] = {}

    def __post_init__(self) -> None:
        self.seen = {path: state_of(path) for path in (self.source, self.kept_in)}


class Delete(Struct):
    """Remove a file on purpose. It is backed up, and undo brings it back."""

    path: Path
    session: str = ""
    form: Form = Form.OTHER
    lock: Path | None = None
    seen: dict[Path, FileState | None] = {}

    def __post_init__(self) -> None:
        self.seen = {self.path: state_of(self.path)}


class Erase(Struct):
    """Rewrite a file, or without `edit` remove it, for good: with no backup, no undo and no trace in the log.

    It keeps its mode and mtime. A plan that has such a step can have no other steps on files.
    """

    path: Path
    edit: Edit | None = None
    lock: Path | None = None


class MakeLink(Struct):
    """Make a symlink whose text is `to`."""

    target: Path
    to: str


class Relink(Struct):
    """Give the symlink `source` the text `to`, and the place `target`, which may be the same."""

    source: Path
    target: Path
    to: str


class Append(Struct):
    """Add lines to a transcript that a running session may be writing. It keeps its mtime."""

    target: Path
    lines: bytes


class MakeFolder(Struct):
    path: Path
    mode: int = 0o700
    mtime_ns: int | None = None


class DropFolder(Struct):
    """Remove a folder if the other steps leave it empty."""

    path: Path


class RenameFolder(Struct):
    """This happens last, so other steps name the files in it by their old path."""

    source: Path
    target: Path


FileStep = Create | Change | Drop | Delete | Erase | MakeLink | Relink | Append
Step = FileStep | MakeFolder | DropFolder | RenameFolder


class FileState(NamedTuple):
    """Which file a path leads to, and enough to tell that it has been written."""

    device: int
    inode: int
    size: int
    mtime_ns: int


def state_of(path: Path | str) -> FileState | None:
    """None if the path leads to no file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return FileState(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns)


def source_of(step: FileStep) -> Path | None:
    """The file that the step takes away or changes."""
    if isinstance(step, Change | Drop | Relink):
        return step.source
    if isinstance(step, Delete | Erase):
        return step.path
    return step.target if isinstance(step, Append) else None


def target_of(step: FileStep) -> Path | None:
    """The file that the step writes."""
    if isinstance(step, Erase):
        return step.path if step.edit else None
    return None if isinstance(step, Drop | Delete) else step.target


@dataclass
class Plan:
    profile: Profile
    command: str
    title: str
    steps: list[Step] = field(default_factory=list)
    # (label, text) rows that say what happens.
    summary: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Undo refuses while one of these sessions is live.
    sessions: set[str] = field(default_factory=set)
    # Counts by a plural noun. Session lines are counted as they are rewritten.
    counts: dict[str, int] = field(default_factory=dict)
    rewriters: list[Rewriter] = field(default_factory=list)
    # Ordered sets that the steps add to as they run. A step may run in a worker, from which only these come back.
    findings: list[dict[str, None]] = field(default_factory=list)
    # The moves that the user asked for.
    moves: list[Pair] = field(default_factory=list)
    # For undo: how paths map back in the later turns of these sessions, and in all other later work.
    back: list[Pair] = field(default_factory=list)
    back_for_later_work: list[Pair] = field(default_factory=list)
    undoes: str | None = None
    # A bare `undo` passes over what a hook did, since the user means their own last command.
    by_hook: bool = False
    # What `rely_on` noted.
    relied_on: dict[Path, FileState | None] = field(default_factory=dict)
    # Called once all is staged, just before the first change. It raises to call the operation off.
    guard: Callable[[], None] | None = None

    def rely_on(self, path: Path) -> None:
        """Call this before reading a file to decide something. If it then changes, the plan is made again."""
        if path not in self.relied_on:
            self.relied_on[path] = state_of(path)

    def count(self, noun: str, number: int = 1) -> None:
        self.counts[noun] = self.counts.get(noun, 0) + number

    @property
    def totals(self) -> dict[str, int]:
        """Complete once the plan has been applied or previewed."""
        lines = {"session lines": sum(rewriter.changed for rewriter in self.rewriters)} if self.rewriters else {}
        return self.counts | lines

    def edit_file(self, path: Path, form: Form, edit: Edit, *, mode: int = 0o600) -> None:
        """Edit a file in place, through any symlink and under Claude Code's lock if it has one. It may be missing."""
        real, lock = Path(os.path.realpath(path)), path if form in _LOCKED else None
        if real.exists():
            self.steps.append(Change(real, real, edit, form=form, lock=lock))
        else:
            self.steps.append(Create(real, lambda: edit(iter(())), mode, form=form, lock=lock))

    def edit_document(self, path: Path, form: Form, change: Callable[[Document], Document]) -> bool:
        """Edit a JSON file, if `change` changes it. One that does not parse is refused."""
        if path == self.profile.config:
            read_config(self.profile)  # an emptied one is refused too
        planned = path.read_bytes() if path.exists() else b""
        result = edit_document(planned, path, change)

        def edit(blocks: Iterator[bytes]) -> Iterator[bytes]:
            data = b"".join(blocks)
            yield result if data == planned else edit_document(data, path, change)

        if result != planned:
            self.edit_file(path, form, edit, mode=0o644 if form is Form.SETTINGS else 0o600)
        return result != planned


_LOCKED = (Form.CONFIG, Form.HISTORY)


def copy_of(source: Path, target: Path, edit: Edit | None = None, *, session: str = "") -> Create:
    """A step that copies a file with its mode and mtime."""
    status = source.stat()

    def content() -> Iterable[Piece]:
        return edit(blocks_of(source)) if edit else blocks_of(source)

    return Create(target, content, status.st_mode & 0o777, status.st_mtime_ns, session, size=status.st_size)
