"""Finding sessions by what they did: to a file, or in git."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple
from unicodedata import normalize

from claude_relocate.catalogue import snippets
from claude_relocate.catalogue.corpus import Corpus
from claude_relocate.catalogue.hit import Match, Reason, on_line
from claude_relocate.catalogue.query import Query
from claude_relocate.catalogue.tool_search import ToolSearch
from claude_relocate.catalogue.touched_files import TouchedFiles, logged_moves
from claude_relocate.catalogue.words import IndexedSession, Words
from claude_relocate.claude import paths
from claude_relocate.errors import UsageError
from claude_relocate.files import StrPath, scanning
from claude_relocate.safe_text import as_meant

# By transcript.
Traces = dict[str, Match]

# What git prints of a hash, at the least.
_SHORT_HASH = 7


class Deed(NamedTuple):
    reason: Reason
    # A file's path as it was recorded, or a commit's hash.
    what: str
    message: int
    # The name of the subagent's or set-aside transcript that has it.
    source: str
    subject: str = ""


def deeds_in(words: Words) -> Iterator[Deed]:
    """What a session and its subagents did."""
    for file in words.files():
        deeds = file.read_deeds()
        done = [Deed("changed", path, number, file.name) for path, number in deeds.changed.items()]
        done += [Deed("read", path, number, file.name) for path, number in deeds.read.items()]
        done += [
            Deed("made", commit, number, file.name, subject) for commit, (number, subject) in deeds.commits.items()
        ]
        yield from (deed._replace(message=file.started_at) for deed in done) if file.name else done


def traces_of_file(corpus: Corpus, typed: StrPath) -> Traces:
    """The sessions that changed a file with one of the client's tools, or else read it."""
    wanted = _WantedFile(as_meant(os.fspath(typed)))
    moves = logged_moves(corpus.index.profile)
    found = ((entry.transcript.file, _touch(entry, wanted, moves)) for entry in corpus if wanted.may_be_in(entry.words))
    return {file: match for file, match in found if match}


def _touch(entry: IndexedSession, wanted: _WantedFile, moves: list[tuple[str, str]]) -> Match | None:
    deeds = [deed for deed in deeds_in(entry.words) if deed.reason != "made"]
    first_uses = {deed.what: deed.message for deed in sorted(deeds, key=lambda deed: -deed.message)}
    touched = TouchedFiles(entry.transcript.archived_in or entry.words.summary.project, first_uses, moves)
    named = [deed for deed in deeds if wanted.has_name_of(deed.what)]
    for deed in sorted(named, key=lambda deed: deed.reason != "changed"):
        if wanted.is_at(now := touched.now(deed.what)) or wanted.is_at(deed.what):
            return Match(f"{deed.reason} {now}", deed.message, True, deed.reason, deed.source)
    return None


class _WantedFile:
    """A whole path, or the end of one."""

    def __init__(self, typed: str) -> None:
        self._end = [part for part in re.split(r"[\\/]", typed) if part]
        if not self._end:
            raise UsageError("the path of the file is empty")
        is_whole = paths.is_absolute(typed) or self._end[0] in ("~", ".") or ".." in self._end
        self._whole = {typed, paths.resolve(typed), os.path.abspath(os.path.expanduser(typed))} if is_whole else set()
        self._names = tuple({_folded(re.split(r"[\\/]", path)[-1]) for path in self._whole or self._end[-1:]})

    def may_be_in(self, words: Words) -> bool:
        folded = scanning.lower(words.sources)
        return any(not name.isascii() or scanning.holds(folded, name.encode()) for name in self._names)

    def has_name_of(self, path: str) -> bool:
        return _folded(path).endswith(self._names)

    def is_at(self, path: str) -> bool:
        if self._whole:
            return any(paths.same(path, whole) for whole in self._whole)
        # Each system has its own rule for case, so the end is compared as part of this very path.
        length = len(self._end)
        return paths.identity(paths.join(path, self._end))[-length:] == paths.identity(path)[-length:]


def _folded(name: str) -> str:
    return normalize("NFC", name).lower()


def traces_of_commit(corpus: Corpus, typed: str) -> Traces:
    """The sessions that made a commit, or in which it was said or seen in a tool's input or output."""
    commit = typed.strip().lower()
    if not re.fullmatch("[0-9a-f]{4,64}", commit):
        raise UsageError(f"{typed!r} is not the hash of a commit", hint="`git rev-parse` gives that of a branch or tag")
    mention, start = _any_length(commit), commit[:_SHORT_HASH].encode()

    def locate(_: list[bytes], folded: bytes) -> tuple[int, int] | None:
        match = mention.search(folded) if scanning.holds(folded, start) else None
        return match.span() if match else None

    found: Traces = {}
    for batch in corpus.batches():
        for entry in batch:
            if match := _making(entry.words, mention, start):
                found[entry.transcript.file] = match
            elif span := locate([], scanning.lower(entry.words.text)):
                text = bytes(entry.words.text)
                found[entry.transcript.file] = on_line(
                    entry, text.count(b"\n", 0, span[0]), snippets.around(text, *span)
                )
        jobs = [(entry, [start]) for entry in batch if entry.transcript.file not in found]
        found |= ToolSearch(Query(start.decode()), locate).run(jobs, corpus.index)
    for match in found.values():
        match.reason = "made" if match.reason == "made" else "mentioned"
    return found


def _making(words: Words, mention: re.Pattern[bytes], start: bytes) -> Match | None:
    for deed in deeds_in(words) if scanning.holds(words.sources, start) else ():
        if deed.reason == "made" and mention.fullmatch(deed.what.encode()):
            return Match(f"made {deed.what} {deed.subject}".rstrip(), deed.message, True, "made", deed.source)
    return None


def _any_length(commit: str) -> re.Pattern[bytes]:
    """The hash, as a word that is shorter or longer than what was typed."""
    shorter = [commit[:length] for length in range(_SHORT_HASH, len(commit))]
    longer = f"{commit}[0-9a-f]{{{max(_SHORT_HASH - len(commit), 0)},}}"
    return re.compile(rf"(?<![0-9a-z])(?:{'|'.join([longer, *shorter])})(?![0-9a-z]|-[0-9a-f]{{4}}-)".encode())
