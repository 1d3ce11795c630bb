"""Reading a session's files into its row of the `words` table. Only what is new since the earlier row is parsed."""

import os
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import IO, NamedTuple

import msgspec
from isal.isal_zlib import crc32

from claude_relocate.bundle.archived import is_archive, open_archived_bundle, unpacked
from claude_relocate.catalogue.index import Transcript, open_transcript
from claude_relocate.catalogue.session import UNTITLED, name_of, read_summary, title_of
from claude_relocate.catalogue.stems import Chunks, may_be_german
from claude_relocate.catalogue.words import IndexedFile, Voice, Words, searchable, side_transcripts
from claude_relocate.claude.layout.listing import is_set_aside, is_subagent, list_folder, transcript_id
from claude_relocate.claude.transcript.conversation import read_records
from claude_relocate.claude.transcript.digest import Deeds, Digest, Speaker
from claude_relocate.claude.transcript.subagents import describe_subagent
from claude_relocate.files.blocks import BLOCK_SIZE, read_blocks
from claude_relocate.files.change_stamp import stamp_of

_VOICES = {Speaker.USER: Voice.USER, Speaker.OTHER: Voice.OTHER, Speaker.SUBAGENT: Voice.SUBAGENT}
# Nobody types a longer one, so none is offered in place of a misspelt word.
_LONGEST_WORD = 100
_encode = msgspec.msgpack.encode

# Its text, its voice and the number of its message.
_Line = tuple[bytes, int, int]


class _FileLines(NamedTuple):
    file: IndexedFile
    lines: list[_Line]


def read_words(transcript: Transcript, earlier: Words | None) -> Words:
    known = _sources_of(earlier) if earlier else {}
    with open_transcript(transcript.file) as file:
        own, digest = _read_on(file, known.get(""))
    sources = [own]
    with _side_files(transcript) as files:
        for name, path in files.items():
            with suppress(FileNotFoundError):
                sources.append(_read_side_file(name, path, known.get(name), own, digest.deeds))
    lines = [line for source in sources for line in source.lines]
    summary = read_summary(transcript)
    title = searchable(title_of(name_of(transcript, summary), summary))
    # A title that is only the start of a prompt would count that prompt twice.
    if title != UNTITLED.encode() and not any(text.startswith(title.removesuffix("…".encode())) for text, *_ in lines):
        lines.append((title, Voice.TITLE, 0))
    texts = [text for text, _, _ in lines]
    stems, is_german, vocabulary = _stems_of(texts, earlier)
    return Words(
        _encode(summary),
        digest.parent,
        digest.began,
        memoryview(b"\n".join(texts)),
        memoryview(b"\n".join(stems)),
        is_german,
        bytes(voice for _, voice, _ in lines),
        array("I", [number for _, _, number in lines]).tobytes(),
        *_by_length(vocabulary),
        memoryview(_encode([source.file for source in sources])),
    )


def _sources_of(words: Words) -> dict[str, _FileLines]:
    lines = zip(bytes(words.text).split(b"\n"), words.voices, array("I", words.numbers), strict=False)
    return {file.name: _FileLines(file, list(islice(lines, file.lines))) for file in words.files()}


@contextmanager
def _side_files(transcript: Transcript) -> Iterator[dict[str, str]]:
    """Their paths, by their names in the session's folder."""
    if not is_archive(transcript.file):
        yield _by_name(transcript)
    elif _has_archived_side_files(transcript.file):
        with unpacked(transcript.file) as path:
            set_aside = list_folder(os.path.dirname(path)).set_aside.get(transcript_id(path), [])
            yield _by_name(Transcript(transcript.id, path, 0, 0, set_aside=sorted(set_aside)))
    else:
        yield {}


def _by_name(transcript: Transcript) -> dict[str, str]:
    start = len(os.path.dirname(transcript.file)) + 1
    return {path[start:].encode(errors="replace").decode(): path for path in side_transcripts(transcript)}


def _has_archived_side_files(path: str) -> bool:
    with open_archived_bundle(path) as archive:
        names = (os.path.basename(file.name) for file in archive.manifest.files)
        return any(is_subagent(name) or is_set_aside(name) for name in names)


def _read_side_file(name: str, path: str, known: _FileLines | None, own: _FileLines, deeds: Deeds) -> _FileLines:
    stamp = stamp_of(path, os.stat(path))
    if is_set_aside(os.path.basename(path)):
        with open_transcript(path) as file:
            read, _ = _read_on(file, None)
        # Most of it is usually in the session's present transcript too.
        present = {text for text, _, _ in own.lines}
        number, lines = 0, [(text, Voice.SET_ASIDE.value, 0) for text, _, _ in read.lines if text not in present]
    else:
        if known and known.file.stamp == stamp:
            read = known
        else:
            with open_transcript(path) as file:
                read, _ = _read_on(file, known)
        subagent = describe_subagent(Path(path))
        number = deeds.subagents.get(subagent.call or "") or deeds.subagents.get(subagent.id, 0)
        lines = [(text, Voice.SUBAGENT.value, number) for text, _, _ in read.lines]
    changes = {"name": name, "stamp": stamp, "lines": len(lines), "started_at": number}
    return _FileLines(msgspec.structs.replace(read.file, **changes), lines)


def _read_on(file: IO[bytes], known: _FileLines | None) -> tuple[_FileLines, Digest]:
    """A file that only grew is read on from where it was left. A checksum is far quicker than parsing."""
    if known and known.file.covered and _checksum(file, known.file.covered) == known.file.checksum:
        digest = msgspec.msgpack.decode(known.file.digest, type=Digest)
        digest.deeds = known.file.read_deeds()
        lines, offset, checksum = list(known.lines), known.file.covered, known.file.checksum
    else:
        digest, lines, offset, checksum = Digest(), [], 0, 0
    file.seek(offset)
    block = b"\n"
    for block in read_blocks(file):
        for number, speaker, said in digest.take(read_records(BytesIO(block)), offset):
            if text := searchable(said):
                lines.append((text, _VOICES[speaker], number))
        offset, checksum = offset + len(block), crc32(block, checksum)
    deeds, rest = memoryview(_encode(digest.deeds)), memoryview(_encode(msgspec.structs.replace(digest, deeds=Deeds())))
    covered = offset if block.endswith(b"\n") else 0
    return _FileLines(IndexedFile("", b"", len(lines), 0, covered, checksum, deeds, rest), lines), digest


def _checksum(file: IO[bytes], size: int) -> int:
    checksum = 0
    for start in range(0, size, BLOCK_SIZE):
        checksum = crc32(file.read(min(BLOCK_SIZE, size - start)), checksum)
    return checksum


def _stems_of(texts: list[bytes], earlier: Words | None) -> tuple[list[bytes], bool, set[bytes]]:
    """The stems of each line, whether they are German ones, and the vocabulary."""
    stems: dict[bytes, bytes] = {}
    known_words: list[bytes] = []
    if earlier and earlier.text:
        known = dict(zip(bytes(earlier.text).split(b"\n"), bytes(earlier.stems).split(b"\n"), strict=True))
        # No word of a line that has gone may stay.
        if known.keys() <= set(texts):
            stems, known_words = known, bytes(earlier.vocabulary).split()
    new = [text for text in dict.fromkeys(texts) if text not in stems]
    chunks = Chunks(new)
    vocabulary = chunks.vocabulary()
    vocabulary.update(known_words)
    is_german = may_be_german(vocabulary)
    if stems and earlier and is_german != earlier.is_german:
        return _stems_of(texts, None)
    stems.update(zip(new, chunks.stems(german=is_german), strict=False))
    return [stems[text] for text in texts], is_german, vocabulary


def _by_length(vocabulary: set[bytes]) -> tuple[memoryview, bytes]:
    words = sorted(vocabulary, key=len)
    del words[bisect_right(words, _LONGEST_WORD, key=len) :]
    ends = [bisect_right(words, length, key=len) for length in range(-1, len(words[-1]) + 1 if words else 1)]
    sizes = ((end - start) * (length + 1) for length, (start, end) in enumerate(pairwise(ends)))
    return memoryview(b" ".join([b"", *words])), array("I", accumulate(sizes, initial=0)).tobytes()
