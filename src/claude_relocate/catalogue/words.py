"""The index table of what was said in each session, a line for each message.

That is about 2% of a transcript, so a search just looks through it all. An inverted index would spare that, but could
find no part of a word, and would keep traces of a deleted session.
"""

import os
from array import array
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import normalize

import msgspec

from claude_relocate.catalogue.index import Index, Table, Transcript
from claude_relocate.claude.layout.listing import subagent_transcripts, title_file
from claude_relocate.claude.transcript.summary import Summary
from claude_relocate.files.change_stamp import stamp_of

if TYPE_CHECKING:
    from claude_relocate.claude.transcript.digest import Deeds


class Voice(IntEnum):
    """Where a line comes from. Lines stand in this order, but the first two take turns."""

    USER = 0
    OTHER = 1
    SUBAGENT = 2
    SET_ASIDE = 3
    TITLE = 4


class IndexedFile(msgspec.Struct, array_like=True, gc=False):
    """What has been read of one of a session's files."""

    # Relative to the session's folder; empty for its own transcript.
    name: str
    stamp: bytes
    # How many lines it gave.
    lines: int
    # The message that started it, if it is a subagent's.
    started_at: int
    # How much of the file this covers, and the checksum of that. Zero when the last line was unfinished.
    covered: int
    checksum: int
    # Encoded, as few searches need them: its `Deeds`, and the rest of its `Digest`.
    deeds: memoryview
    digest: memoryview

    def read_deeds(self) -> Deeds:
        from claude_relocate.claude.transcript.digest import Deeds

        return msgspec.msgpack.decode(self.deeds, type=Deeds)


class Words(msgspec.Struct, array_like=True, gc=False):
    """A search decodes every row, so what it seldom needs stays encoded, and what is short is no `memoryview`."""

    encoded_summary: bytes
    # For an old client's subagent, whose transcript lies among the sessions', its session.
    parent: str | None
    # The time of its first record.
    began: float | None
    # UTF-8, and the same line by line as `stems.py` makes it.
    text: memoryview
    stems: memoryview
    is_german: bool
    # For each line a `Voice`, and as an unsigned int the number of its message, or 0.
    voices: bytes
    numbers: bytes
    # The distinct words, the shortest first and with a space before each; and as unsigned ints, where those of each
    # length in bytes start, and where the last ends.
    vocabulary: memoryview
    vocabulary_starts: bytes
    # An encoded list of `IndexedFile`.
    sources: memoryview

    @property
    def summary(self) -> Summary:
        return _decode_summary(self.encoded_summary)

    def files(self) -> list[IndexedFile]:
        """The session's own transcript first."""
        return _decode_files(self.sources)

    def spellings(self, shortest: int, longest: int) -> memoryview:
        """The part of the vocabulary with words of these lengths."""
        starts = array("I", self.vocabulary_starts)[shortest : longest + 2]
        return self.vocabulary[starts[0] : starts[-1]] if starts else self.vocabulary[:0]

    def number(self, line: int) -> int:
        return memoryview(self.numbers).cast("I")[line]


class IndexedSession(NamedTuple):
    transcript: Transcript
    words: Words


_decode_summary = msgspec.msgpack.Decoder(Summary).decode
_decode_files = msgspec.msgpack.Decoder(list[IndexedFile]).decode


def searchable(text: str) -> bytes:
    """Text on one line and in one Unicode form, as a query is too."""
    return normalize("NFC", " ".join(text.split())).encode("utf-8", "replace")


def side_transcripts(transcript: Transcript) -> list[str]:
    subagents = subagent_transcripts(transcript.file) if transcript.has_side_folder else []
    return [*subagents, *transcript.set_aside]


def with_side_files(index: Index, listings: dict[str, list[Transcript]]) -> dict[str, list[Transcript]]:
    """The listings as this table needs them: a session also counts as changed when another file of it has."""
    return {folder: _with_side_files(index, listing) for folder, listing in listings.items()}


def _with_side_files(index: Index, listing: list[Transcript]) -> list[Transcript]:
    parts = {file for transcript in listing for file in transcript.set_aside}
    return [
        _stamped(index, transcript) if transcript.has_side_folder or transcript.set_aside else transcript
        for transcript in listing
        if transcript.file not in parts
    ]


def _stamped(index: Index, transcript: Transcript) -> Transcript:
    stamps = [transcript.stamp]
    for file in [title_file(transcript.file), *side_transcripts(transcript)]:
        try:
            stamps.append(stamp_of(file, os.stat(file)))
        except NotADirectoryError:
            pass
        except OSError as error:
            index.pass_over(error)
    return msgspec.structs.replace(transcript, stamp=b",".join(stamps))


def _read(transcript: Transcript, earlier: Words | None) -> Words:
    from claude_relocate.catalogue.word_extraction import read_words

    return read_words(transcript, earlier)


WORDS = Table("words", Words, _read)
