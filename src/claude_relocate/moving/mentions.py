"""Finds the sessions of other projects that hold a moved path, such as a checkpoint of a file there."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from claude_relocate.claude.layout.session import session_of
from claude_relocate.claude.paths.editor import Editor
from claude_relocate.claude.paths.places import Form, form_in_folder
from claude_relocate.claude.paths.rebase import Rebase
from claude_relocate.claude.paths.rewriter import Rewriter, needles
from claude_relocate.errors import describe
from claude_relocate.files.blocks import blocks_of, windows_of
from claude_relocate.files.folders import walk
from claude_relocate.files.scanning import find_all, holds
from claude_relocate.files.workers import share_out

# Small enough to stay in the processor's cache between the read and the search.
_WINDOW = 1 << 18
# With more needles than this, decoding every record is faster than searching for each.
_MOST_NEEDLES = 10
# More files than this are worth sharing out whatever their sizes, and asking for those takes a fifth of the search.
_MOST_MEASURED = 1000
_USUAL_SIZE = 200_000


class SessionFile(NamedTuple):
    # Under `projects/`.
    folder: str
    path: str
    form: Form

    @property
    def session(self) -> str:
        return session_of(os.path.relpath(self.path, self.folder).split(os.sep)[0])


@dataclass
class Mentions:
    of_sessions: list[SessionFile] = field(default_factory=list)
    aliases: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


def find_mentions(folders: list[str], skipped: set[str], rebase: Rebase) -> Mentions:
    """`skipped` are transcripts and session folders that are known to move."""
    found = Mentions()
    files = list(_session_files(folders, skipped, found))
    sizes = [_USUAL_SIZE] * len(files) if len(files) > _MOST_MEASURED else [_size(file.path) for file in files]
    for file, result in zip(files, share_out(_Search(rebase), files, sizes), strict=True):
        if isinstance(result, OSError):
            if not isinstance(result, FileNotFoundError):
                found.unreadable.append(describe(result))
        elif result:
            found.of_sessions.append(file)
    found.of_sessions.sort()
    return found


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:  # reading it will tell why
        return 0


def _session_files(folders: list[str], skipped: set[str], found: Mentions) -> Iterator[SessionFile]:
    for folder in folders:
        try:
            for name, entry in walk(folder):
                form = form_in_folder(name)
                if form is Form.ALIASES:
                    found.aliases.append(entry.path)
                elif (form is Form.TRANSCRIPT or form.is_session_document) and entry.name[0] != "." and entry.is_file():
                    owner = f"{folder}{os.sep}{name.partition('/')[0]}"
                    if owner not in skipped:
                        yield SessionFile(folder, entry.path, form)
        except OSError as error:
            found.unreadable.append(describe(error))


class _Search:
    def __init__(self, rebase: Rebase) -> None:
        self._wanted = needles(Rebase(rebase.pairs))
        self._editor, self._buffer = Editor(rebase), memoryview(bytearray(_WINDOW))
        self._rewriter = Rewriter(self._editor)

    def __call__(self, file: SessionFile) -> bool | OSError:
        """Whether the move changes this file."""
        path = file.path
        try:
            if file.form.is_document:
                return holds_any(path, self._wanted, self._buffer) and self._editor.changes(file.form, Path(path))
            if len(self._wanted) > _MOST_NEEDLES:
                blocks = blocks_of(path)
            elif holds_any(path, self._wanted, self._buffer):
                blocks = (block for block in blocks_of(path) if any(holds(block, needle) for needle in self._wanted))
            else:
                return False
            return any(self._rewriter.changed for _ in self._rewriter(blocks))
        except OSError as error:
            return error


def holds_any(path: str, wanted: list[bytes], buffer: memoryview) -> bool:
    """Whether one of the needles occurs in the file, other than as the start of a longer name."""
    for window in windows_of(path, buffer, max(map(len, wanted), default=0)):
        for needle in wanted:
            for position in find_all(window, needle):
                end = position + len(needle)
                if needle.endswith(b"/") or not needle or not bytes(window[end : end + 1]).isalnum():
                    return True
    return False
