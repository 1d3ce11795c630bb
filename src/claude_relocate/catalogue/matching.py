"""Matching a query with what was said."""

import math
import time
from collections.abc import Iterator
from heapq import nlargest

from claude_relocate.catalogue import snippets
from claude_relocate.catalogue.corpus import Corpus, Counts, Needles, count_in
from claude_relocate.catalogue.hit import Match, on_line
from claude_relocate.catalogue.query import Query, Term
from claude_relocate.catalogue.ranking import Placed, Ranking
from claude_relocate.catalogue.words import IndexedSession
from claude_relocate.files.scanning import find, holds

# So many sessions are read closely, and no more are close matches.
_READ_CLOSELY = 30
# Nothing is close unless a session has more than this share of the query. Then those with this share of its score are.
_LEAST_COVERAGE, _LEAST_SCORE = 0.25, 0.35
# The most that being recent adds to a score. It only decides between near equals.
_RECENT = 0.01
# What holding several words side by side, as typed, adds.
_SIDE_BY_SIDE = 0.4
_MONTH = 30 * 86400


class Matching:
    """Looks through the corpus once, for the query as typed and for its terms."""

    def __init__(self, corpus: Corpus, query: Query) -> None:
        self._corpus, self.query = corpus, query
        # The sessions that hold the quoted pieces.
        self._allowed: set[str] = set()
        self._side_by_side: set[str] = set()
        # Where in its text each exact one first has the whole query, or else its longest piece.
        self._spans: dict[str, tuple[int, int]] = {}
        # The sessions that hold every piece.
        self.exact = self._spans.keys()
        self._counts: dict[Needles, Counts] = {term.needles: {} for term in query.terms}
        self._lengths: dict[str, int] = {}
        self._modified: dict[str, float] = {}
        self._terms = query.terms
        self.corrections: dict[str, str] = {}
        for batch in corpus.batches():
            count_in(batch, self._counts)
            self._look_at(batch)

    def _look_at(self, batch: list[IndexedSession]) -> None:
        fold, pieces, whole, required = self.query.fold, self.query.pieces, self.query.whole, self.query.required
        longest, *others = pieces
        for transcript, words in batch:
            file, folded = transcript.file, fold(words.text)
            self._lengths[file], self._modified[file] = len(words.stems), transcript.modified
            if (start := find(folded, longest)) >= 0 and (not others or all(holds(folded, one) for one in others)):
                self._spans[file] = start, start + len(longest)
                if whole != longest and (start := find(folded, whole)) >= 0:
                    self._spans[file] = start, start + len(whole)
                    self._side_by_side.add(file)
            if not required or all(holds(folded, phrase) for phrase in required):
                self._allowed.add(file)

    def correct_spelling(self) -> None:
        """Put other words in place of those that no session holds."""
        unknown = [term for term in dict.fromkeys(self._terms) if not self._counts[term.needles]]
        if not unknown or not self._allowed:
            return
        from claude_relocate.catalogue.spelling import rescue

        # A session that holds the query as typed shows that nothing in it is a slip.
        replacements, counts = rescue(self._corpus, unknown, respell=not self.exact)
        self._counts |= counts
        terms: list[Term | None] = [replacements.get(term.word, term) for term in self._terms]
        self._terms = [term for term in terms if term]
        self.corrections = {typed: term.word for typed, term in replacements.items() if term and term.word != typed}

    def matches(self, *, close: bool) -> Iterator[tuple[tuple[bool, float, str], IndexedSession, Match]]:
        """The sessions that hold the query, with `close` also those that come close. The highest key is the best."""
        ranking = Ranking(self._terms, self._counts, self._lengths)
        now = time.time()

        highest = max(ranking.scores.values(), default=1)

        def bonus(file: str) -> float:
            recency = _RECENT / math.sqrt(1 + max(0, now - self._modified[file]) / _MONTH)
            return recency + _SIDE_BY_SIDE if file in self._side_by_side else recency

        near = self._allowed.intersection(ranking.scores) if close and self._is_any_close(ranking) else set()
        rough = {file: ranking.scores.get(file, 0) / highest + bonus(file) for file in self.exact | near}
        best = set(nlargest(_READ_CLOSELY, rough, key=lambda file: (rough[file], file)))
        entries = {entry.transcript.file: entry for entry in self._corpus.only(best)}
        placed = ranking.place({file: entry.words for file, entry in entries.items()})
        least = _LEAST_SCORE * max((place.score for place in placed.values()), default=0)
        marked = self.query.corrected(self.corrections)
        for file, entry in entries.items():
            if file in self.exact or placed[file].score >= least:
                match = self._best_match(entry, placed[file], marked, ranking)
                yield (True, placed[file].score + bonus(file), file), entry, match
        for entry in self._corpus.only(self.exact - best):
            yield (False, rough[entry.transcript.file], entry.transcript.file), entry, self._first_match(entry)

    def _is_any_close(self, ranking: Ranking) -> bool:
        # A part of a number is nothing like it.
        has_word = any(self._counts[term.needles] for term in self._terms if not term.word.isdecimal())
        return has_word and any(ranking.coverage.get(file, 0) > _LEAST_COVERAGE for file in self._allowed)

    def _best_match(self, entry: IndexedSession, placed: Placed, marked: Query, ranking: Ranking) -> Match:
        is_exact, query = entry.transcript.file in self.exact, self.query
        if placed.line is None:
            return self._first_match(entry)
        line = bytes(entry.words.text).split(b"\n", placed.line + 1)[placed.line]
        # Words that were found as typed are shown as typed, though another form may have scored more.
        if is_exact and query.is_short and not holds(folded := query.fold(line), query.whole):
            is_elsewhere = holds(query.fold(entry.words.text), query.whole)
            if is_elsewhere or not any(holds(folded, piece) for piece in query.pieces):
                return self._first_match(entry)
        return on_line(entry, placed.line, snippets.best_part(line, marked, ranking.weights), exact=is_exact)

    def _first_match(self, entry: IndexedSession) -> Match:
        start, end = self._spans.get(entry.transcript.file, (0, 0))
        text = bytes(entry.words.text[: end + snippets.REACH])
        return on_line(entry, text.count(b"\n", 0, start), snippets.around(text, start, end))
