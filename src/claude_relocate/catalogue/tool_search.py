"""Searching tool calls and their results. They are half of a profile, too much to index, so the files are read.

A quick look at the raw bytes finds the lines that may match, and only those are decoded.
"""

import json
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import product

from claude_relocate.bundle.archived import is_archive, open_archived_bundle, transcript_in
from claude_relocate.catalogue import snippets
from claude_relocate.catalogue.hit import Match, message_at
from claude_relocate.catalogue.index import Index, Transcript
from claude_relocate.catalogue.query import Query
from claude_relocate.catalogue.words import IndexedSession, searchable
from claude_relocate.claude.layout.listing import holds_text, is_set_aside, is_transcript, side_folder
from claude_relocate.claude.transcript.conversation import records_on
from claude_relocate.claude.transcript.tools import tool_texts
from claude_relocate.files import scanning
from claude_relocate.files.blocks import read_blocks, windows_of
from claude_relocate.files.workers import share_out

# Small enough to stay in the processor's cache between lowering and finding.
_BLOCK_SIZE = 1 << 17
_OVERLAP = 256

# The name and the blocks of lines of each of a session's files. Its transcript comes first, and has no name.
_Files = Generator[tuple[str, Iterator[bytes]]]
# A session, and the pieces of the query that it must still be found to hold.
_Job = tuple[IndexedSession, list[bytes]]
# Gives the start and the end of one of these pieces in a folded text.
_Locate = Callable[[list[bytes], bytes], tuple[int, int] | None]


class ToolSearch:
    def __init__(self, query: Query, locate: _Locate = snippets.first_of) -> None:
        self._query, self._locate = query, locate
        self._needles = {piece: _needles(piece.decode()) for piece in query.pieces}
        self._buffer = memoryview(bytearray(_BLOCK_SIZE))

    def run(self, jobs: list[_Job], index: Index) -> dict[str, Match]:
        """By transcript, the sessions whose tool calls and results hold all those pieces."""
        found = {}
        results = share_out(self._attempt, jobs, [entry.transcript.cost() for entry, _ in jobs])
        for (entry, _), result in zip(jobs, results, strict=True):
            if isinstance(result, OSError):
                index.pass_over(result)
            elif result:
                found[entry.transcript.file] = result
        return found

    def _attempt(self, job: _Job) -> Match | OSError | None:
        transcript = job[0].transcript
        try:
            if is_archive(transcript.file):
                files = _archived_files(transcript.file)
            else:
                files = _files(transcript, (path for path in _paths(transcript) if self._may_hold(path, job[1])))
            with closing(files):
                return self._search(job[0], files, list(job[1]))
        except OSError as error:
            return error

    def _may_hold(self, path: str, pieces: list[bytes]) -> bool:
        """Most files do not, and need not be cut into lines."""
        needles = [needle[:_OVERLAP] for piece in pieces for needle in self._needles[piece]]
        windows = map(scanning.lower, windows_of(path, self._buffer, _OVERLAP))
        return any(scanning.holds(window, needle) for window in windows for needle in needles)

    def _search(self, entry: IndexedSession, files: _Files, missing: list[bytes]) -> Match | None:
        first = None
        for name, blocks in files:
            for offset, text in self._candidates(blocks, missing, has_records=not name or is_transcript(name)):
                folded = self._query.fold(text)
                if span := self._locate(missing, folded):
                    first = first or (snippets.around(text, *span), name, offset)
                    missing[:] = [piece for piece in missing if piece not in folded]
                if first and not missing:
                    return _match(entry, *first)
        return None

    def _candidates(
        self, blocks: Iterator[bytes], missing: list[bytes], has_records: bool
    ) -> Iterator[tuple[int, bytes]]:
        """The place and the text of the lines that may hold a piece. The caller shortens `missing`."""
        offset = 0
        for block in blocks:
            lowered = scanning.lower(block)
            for piece in list(missing):
                for needle in self._needles[piece]:
                    end = 0
                    while piece in missing and (found := scanning.find(lowered, needle, end)) >= 0:
                        start, end = block.rfind(b"\n", 0, found) + 1, block.find(b"\n", found) + 1 or len(block)
                        yield offset + start, _text_of(block[start:end], has_records)
            offset += len(block)


def _text_of(line: bytes, has_records: bool) -> bytes:
    if not has_records:
        return searchable(line.decode(errors="replace"))
    return b"\n".join(searchable(text) for record in records_on(line, 0) for text in tool_texts(record))


def _match(entry: IndexedSession, snippet: str, name: str, offset: int) -> Match:
    file = next((file for file in entry.words.files() if file.name == name), None)
    return Match(snippet, message_at(file, offset) if file else 0, True, "tools", name)


def _files(transcript: Transcript, paths: Iterator[str]) -> _Files:
    for path in paths:
        name = "" if path == transcript.file else path[len(os.path.dirname(transcript.file)) + 1 :]
        with open(path, "rb") as file:
            yield name, read_blocks(file, _BLOCK_SIZE)


def _paths(transcript: Transcript) -> Iterator[str]:
    yield transcript.file
    for folder, _, names in os.walk(side_folder(transcript.file)) if transcript.has_side_folder else ():
        yield from filter(holds_text, (os.path.join(folder, name) for name in sorted(names)))
    yield from transcript.set_aside


def _archived_files(path: str) -> _Files:
    with open_archived_bundle(path) as archive:
        own = transcript_in(archive)
        yield "", archive.lines(own)
        folder = own.name.rpartition("/")[0] + "/"
        for file in archive.manifest.files:
            name = file.name.removeprefix(folder)
            if is_set_aside(name) or (file.name.startswith(side_folder(own.name) + "/") and holds_text(name)):
                yield name.replace("/", os.sep), archive.lines(file)


def _needles(piece: str) -> set[bytes]:
    """Lower-case bytes of which a line holds at least one if it holds the piece, however JSON spells that."""
    from unicodedata import normalize

    # JSON may escape a quote, a slash or a backslash, and a space in a phrase stands for any white space.
    plain = max(re.findall(r"[!#-.0-\[\]-~]*", piece), key=len)
    if len(plain) >= 3 or (plain and piece.isascii()):
        return {plain.encode()}
    start = next((index for index, letter in enumerate(piece) if not letter.isascii()), 0)
    cases = [{letter, letter.upper(), letter.upper().lower()} for letter in piece[start : start + 2].split()[0]]
    spellings = {normalize(form, "".join(letters)) for letters in product(*cases) for form in ("NFC", "NFD")}
    return {
        spelled.encode().lower()
        for text in spellings
        for spelled in (text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
    }
