"""From text to the stems that are counted: without case, punctuation, endings and words that say nothing.

A line of stems has a space before and after each, so that ` stem ` finds whole ones and ` two stems ` neighbours.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import filterfalse

_LINE_END = b"\x01"
_MOST_REMEMBERED = 200_000
# Lower case, and a space for all of ASCII that is no letter or digit.
_WORDS_ONLY = bytes(
    byte if byte > 127 or byte == _LINE_END[0] else ord(chr(byte).lower() if chr(byte).isalnum() else " ")
    for byte in range(256)
)
# Japanese, Chinese and Thai put no space between words.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"

_STOP_WORDS = """
a about above after again all also am an and any are as at be because been before being between both but by can could
d did didn do does doesn doing don done for from had has have having he her here hers him his how i if in into is isn
it its just ll m many me might more most much my no nor not now of on once only or other our own re s same shall she
should so some such t than that the their them then there these they this those through to too until us ve very was we
were what when where which while who whom whose why will with would you your
"""
# None of these is also an English word.
_GERMAN_SIGNS = """
aber als auch auf aus bei beim bitte dann dass dem der diese diesem diesen dieser dieses doch durch ein eine einem
einen einer eines für habe haben hast hatte hatten ich ihr ist kann kannst können mein meine mich mir nach nicht noch
oder sich sie sind soll sollte über und uns unser unsere vom von wann waren warum welche welchem welchen welcher
welches wenn werden wie wir wird wurde wurden zu zum zur
"""
_OTHER_GERMAN = "bin da das den des die du er es hat im man mit um vor war wer wo"
_IRREGULAR = """
began:begin begun:begin bought:buy broke:break broken:break brought:bring built:build came:come caught:catch
children:child chose:choose chosen:choose drawn:draw drew:draw felt:feel found:find froze:freeze frozen:freeze
gave:give given:give gone:go got:get gotten:get grew:grow held:hold hid:hide hidden:hide indices:index kept:keep
knew:know known:know led:lead lost:lose made:make met:meet paid:pay ran:run rebuilt:rebuild rewritten:rewrite
rewrote:rewrite said:say saw:see seen:see sent:send shown:show spent:spend taken:take taught:teach thought:think
threw:throw thrown:throw told:tell took:take went:go won:win written:write wrote:write
"""

STOP_WORDS = frozenset(_STOP_WORDS.split())
GERMAN_SIGNS = frozenset(_GERMAN_SIGNS.split())
GERMAN_STOP_WORDS = GERMAN_SIGNS | frozenset(_OTHER_GERMAN.split())
_ENCODED_STOP_WORDS = frozenset(_STOP_WORDS.encode().split())
_ENCODED_GERMAN_SIGNS = frozenset(_GERMAN_SIGNS.encode().split())
_BASE_FORMS = dict(pair.split(":") for pair in _IRREGULAR.split())


def words_in(text: str) -> list[str]:
    """In lower case. A script without spaces gives each pair of neighbouring characters."""
    if text.isascii():
        return re.findall("[a-z0-9]+", text.lower())
    words = []
    for unspaced, word in _word_pattern().findall(text.casefold().replace("i\u0307", "i")):
        words += [word] if word else [unspaced[start : start + 2] for start in range(max(1, len(unspaced) - 1))]
    return words


@cache
def _word_pattern() -> re.Pattern[str]:
    # Indian scripts write vowels as marks, which are no letters to `\w`.
    return re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)")


def stem(word: str, *, german: bool) -> bytes:
    """With `german`, the forms of a German word come together too, and a few English words that should not."""
    word = _BASE_FORMS.get(word, word)
    if not german:
        return _stemmer("english")(word).encode()
    # German talk about code is full of English words, so both kinds of ending go.
    return _stemmer("german")(_stemmer("english")(_stemmer("german")(word))).encode()


@cache
def _stemmer(language: str) -> Callable[[str], str]:
    import Stemmer

    stem_word: Callable[[str], str] = Stemmer.Stemmer(language, 0).stemWord
    return stem_word


def may_be_german(vocabulary: set[bytes]) -> bool:
    """Also for a text that is too short to tell."""
    return len(_ENCODED_GERMAN_SIGNS & vocabulary) >= 2 or len(_ENCODED_STOP_WORDS & vocabulary) < 3


class _Stems(dict[bytes, bytes]):
    """The stems in each chunk, with a space after each. Looking them up runs at the speed of C."""

    def __init__(self, *, german: bool) -> None:
        self._german = german

    def __missing__(self, chunk: bytes) -> bytes:
        if chunk == _LINE_END:
            stems = b"\n "
        else:
            words = filterfalse(STOP_WORDS.__contains__, words_in(chunk.decode()))
            stems = b"".join(stem(word, german=self._german) + b" " for word in words)
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        self[chunk] = stems
        return stems


_STEMS = {german: _Stems(german=german) for german in (False, True)}


@lru_cache(_MOST_REMEMBERED // 10)
def _words_beyond_ascii(chunk: bytes) -> list[bytes]:
    return [word.encode() for word in words_in(chunk.decode()) if word.isalpha()]


class Chunks:
    """Some lines of text, cut at ASCII's spaces and punctuation."""

    def __init__(self, lines: Iterable[bytes]) -> None:
        text = b"\n".join(lines).replace(_LINE_END, b" ").replace(b"\n", b" %s " % _LINE_END)
        self._chunks = text.translate(_WORDS_ONLY).split()

    def vocabulary(self) -> set[bytes]:
        """The words that consist of letters."""
        words = set(self._chunks)
        others = list(filterfalse(bytes.isalpha, words))
        words.difference_update(others)
        words.update(*map(_words_beyond_ascii, filterfalse(bytes.isascii, others)))
        return words

    def stems(self, *, german: bool) -> list[bytes]:
        """A line of stems for each line."""
        return (b" " + b"".join(map(_STEMS[german].__getitem__, self._chunks))).split(b"\n")
