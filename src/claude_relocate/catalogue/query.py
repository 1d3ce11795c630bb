"""A query: words and "quoted phrases". Nothing else is syntax.

It is matched in two ways. Its pieces are found as typed, anywhere in the text and in any case. Its terms are the words
that say something, in any form. Text stays UTF-8, since lowering and finding bytes is several times faster than a
pattern.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from claude_relocate.catalogue.stems import GERMAN_SIGNS, GERMAN_STOP_WORDS, STOP_WORDS, stem, words_in
from claude_relocate.catalogue.words import searchable
from claude_relocate.errors import UsageError
from claude_relocate.files import scanning
from claude_relocate.safe_text import as_meant

_MOST_PIECES = 200
# Up to this many pieces are words to be found, and more are a question.
_SHORT = 3
# How a question about the past begins, which says nothing of its subject.
_RECALLING = (
    r"(?i)^(?:(?:do you )?remember|remind me|that (?:one )?time|the (?:time|session) (?:when|where|we|i))\b(?= .)"
)


class Term(NamedTuple):
    word: str
    # What stands for it in a session's stems, if those are English and if they may be German.
    needles: tuple[bytes, bytes]

    @staticmethod
    def of(word: str) -> Term:
        return Term(word, _needles(word))

    def followed_by(self, other: Term) -> Term:
        english, german = (own + its[1:] for own, its in zip(self.needles, other.needles, strict=True))
        return Term(f"{self.word} {other.word}", (english, german))


def _needles(word: str) -> tuple[bytes, bytes]:
    return b" %s " % stem(word, german=False), b" %s " % stem(word, german=True)


class Query:
    def __init__(self, text: str) -> None:
        typed = self._typed = searchable(as_meant(text)).decode()
        # Only the query's own letters need folding beyond ASCII. One of equal length keeps every offset.
        self._letters = {
            (other.encode(), lower.encode())
            for letter in set(typed)
            if not letter.isascii()
            for lower in [letter.upper().lower() if len(letter.upper()) == 1 else letter]
            for other in (letter, letter.upper(), lower.replace("σ", "ς"))
            if other != lower and len(other.encode()) == len(lower.encode())
        }
        parts = re.findall(r'"([^"]+)"(?=[?!.,;:]*(?!\S))[?!.,;:]*|(\S+)', typed)
        pieces = [quoted.strip() or word.strip('"') or word for quoted, word in parts]
        # The longest first: it is the most likely to be missing, and the most telling.
        distinct = dict.fromkeys(self.fold(piece.encode()) for piece in pieces if piece)
        self.pieces = sorted(distinct, key=len, reverse=True)
        if not self.pieces:
            raise UsageError("the query is empty")
        if len(self.pieces) > _MOST_PIECES:
            raise UsageError(f"the query has more than {_MOST_PIECES} words", hint='put a long passage in "quotes"')
        self.required = [self.fold(quoted.strip().encode()) for quoted, _ in parts if quoted.strip()]
        self.is_short = len(self.pieces) <= _SHORT
        self.whole = self.fold(searchable(" ".join(pieces)))
        self.terms = [Term.of(word) for word in _telling(words_in(re.sub(_RECALLING, " ", typed)))[:_MOST_PIECES]]

    def corrected(self, corrections: Mapping[str, str]) -> Query:
        """The query with the corrections that a search has made, so that the right words are marked."""
        if not corrections:
            return self
        return Query(re.sub(r"[^\W_]+", lambda word: corrections.get(word[0].casefold(), word[0]), self._typed))

    def missing_in(self, text: bytes | memoryview) -> list[bytes]:
        folded = self.fold(text)
        return [piece for piece in self.pieces if not scanning.holds(folded, piece)]

    def fold(self, data: bytes | memoryview) -> bytes:
        folded = scanning.lower(data)
        for other, lower in self._letters:
            folded = folded.replace(other, lower)
        return folded

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where a text matches, in characters and in order."""
        spans: list[tuple[int, int]] = []
        for start, end, _ in sorted(self.matches(text)):
            if spans and start <= spans[-1][1]:
                start, end = spans[-1][0], max(end, spans.pop()[1])
            spans.append((start, end))
        return spans

    def matches(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, the end and the query's word, for the pieces as typed and for the other forms of the terms."""
        folded = self.fold(text.encode("utf-8", "replace")).decode()
        for piece in map(bytes.decode, self.pieces if self.is_short else self.required):
            yield from ((*match.span(), piece) for match in re.finditer(re.escape(piece), folded))
        for match in self._candidates.finditer(text) if self.terms else ():
            if word := self._word_for(match[0].casefold()):
                yield *match.span(), word

    @cached_property
    def _candidates(self) -> re.Pattern[str]:
        """The words that start like a term, and the terms themselves in a script that has no spaces."""
        unspaced = [term.word for term in self.terms if len(term.word) <= 2 and not term.word.isascii()]
        starts = {word[:2] for term in self.terms for word in (term.word, term.needles[True].decode().strip())}
        return re.compile("|".join([*unspaced, rf"(?<![^\W_])(?:{'|'.join(sorted(starts))})[^\W_]*"]), re.I)

    @cached_property
    def _word_for(self) -> Callable[[str], str | None]:
        by_needle = {needle: term.word for term in self.terms for needle in term.needles}
        is_german = any(term.needles[False] != term.needles[True] for term in self.terms)

        @cache
        def word_for(word: str) -> str | None:
            english, german = _needles(word)
            if word in STOP_WORDS:
                return None
            return by_needle.get(english) or (by_needle.get(german) if is_german or not word.isascii() else None)

        return word_for


def _telling(words: list[str]) -> list[str]:
    is_german = not GERMAN_SIGNS.isdisjoint(words)
    return [word for word in words if word not in STOP_WORDS and not (is_german and word in GERMAN_STOP_WORDS)]
