"""The sessions that one search looks through."""

from collections.abc import Callable, Collection, Iterator
from copy import copy
from itertools import compress

from claude_relocate.catalogue.index import Index
from claude_relocate.catalogue.words import WORDS, IndexedSession, with_side_files
from claude_relocate.files.scanning import count_in_each

# The rows of about 2 GB of transcripts. More than this is read again for each look, and never held at once.
_MOST_HELD = 100 << 20

# A needle for stems that are English, and one for those that may be German.
Needles = tuple[bytes, bytes]
# By transcript, for those that have any.
Counts = dict[str, int]


class Corpus:
    def __init__(self, index: Index, keep: Callable[[IndexedSession], bool] | None = None) -> None:
        self.index, self._keep = index, keep
        self._listings = with_side_files(index, index.everything())
        self._held: list[IndexedSession] | None = None

    def batches(self) -> Iterator[list[IndexedSession]]:
        if self._held is not None:
            yield self._held
            return
        batch: list[IndexedSession] = []
        size, most = 0, _MOST_HELD
        for entry in filter(self._keep, map(IndexedSession._make, self.index.rows(WORDS, self._listings))):
            batch.append(entry)
            words = entry.words
            size += len(words.text) + len(words.stems) + len(words.vocabulary) + len(words.sources)
            if size > most:
                yield batch
                batch, size, most = [], 0, _MOST_HELD // 8
        if most == _MOST_HELD:
            self._held = batch
        yield batch

    def __iter__(self) -> Iterator[IndexedSession]:
        for batch in self.batches():
            yield from batch

    def only(self, files: Collection[str]) -> Iterator[IndexedSession]:
        """The entries of these transcripts."""
        if self._held is None:
            return self.read(files)
        return (entry for entry in self._held if entry.transcript.file in files)

    def read(self, files: Collection[str]) -> Iterator[IndexedSession]:
        """The same from the index, even for those that this search leaves out."""
        if files:
            needed = {key: listing for key, listing in self._listings.items() if any(t.file in files for t in listing)}
            yield from (IndexedSession(*row) for row in self.index.rows(WORDS, needed) if row[0].file in files)

    def narrowed(self, files: Collection[str]) -> Corpus:
        """Of its sessions, only these."""
        part = copy(self)
        part._keep = lambda entry: entry.transcript.file in files
        part._held = None if self._held is None else list(self.only(files))
        return part

    def count(self, wanted: Collection[Needles]) -> dict[Needles, Counts]:
        counts: dict[Needles, Counts] = {needles: {} for needles in wanted}
        for batch in self.batches() if wanted else ():
            count_in(batch, counts)
        return counts


def count_in(batch: list[IndexedSession], counts: dict[Needles, Counts]) -> None:
    """Add how often each session's stems hold each of the needles."""
    for is_german in False, True:
        entries = [entry for entry in batch if entry.words.is_german is is_german]
        files, stems = [entry.transcript.file for entry in entries], [entry.words.stems for entry in entries]
        for needles, found in counts.items():
            times = count_in_each(stems, needles[is_german])
            found.update(compress(zip(files, times, strict=True), times))
