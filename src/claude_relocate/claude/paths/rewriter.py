"""Rewrites the paths in a transcript or in the prompt history by splicing bytes. All other bytes stay.

Nearly every line needs one change, its top-level `cwd`. That is done for a whole block at once, on a proof:
msgspec tells how many records hold each spelling of that field, and if the spelling occurs in them exactly so often,
then every occurrence is one of those fields. The few lines that have another place are left out of that and edited one
by one, as are all lines of a block for which the proof fails. Of a damaged line, only whole records are changed.
"""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import accumulate
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from claude_relocate.claude.paths.editor import Document, Editor, update
from claude_relocate.claude.paths.places import Form
from claude_relocate.claude.paths.rebase import Rebase
from claude_relocate.files import scanning
from claude_relocate.files.blocks import LONG_LINE, Piece
from claude_relocate.files.salvage import whole_objects
from claude_relocate.files.splice import Child, Cut, dump, load, members, pieces, respell, stretches

THINKING_LOST = "--rewrite-paths changes earlier messages, so the model loses its earlier thinking there."

_COMMON_FIELD = {Form.TRANSCRIPT: "cwd", Form.HISTORY: "project"}
_SESSION_FIELD = "sessionId"
# What the user, the model and the tools said. `attachment.snapshot` is not among them: see places.py.
_CONVERSATION_FIELDS = (
    *("message", "wireToolInputs", "toolUseResult", "content", "lastPrompt", "rendered"),
    "attachment.systemPrompt",
)
_SIGNATURES = {"signature", "encrypted_content", "encrypted_index"}
_UNREADABLE = (ValueError, RecursionError)
_ABSENT = msgspec.Raw()
_SHORT_LINE = 200
_MOST_REPEATED = 16
_MOST_SPELLINGS = 256
_read_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_read_value = msgspec.json.decode


class _Swap(NamedTuple):
    field: str
    # Spellings, and how many records have the old one.
    old: bytes
    new: bytes
    records: int


class Rewriter:
    """An edit for one file of JSON lines. `changed` counts the lines that its last run changed."""

    def __init__(
        self,
        editor: Editor,
        form: Form = Form.TRANSCRIPT,
        *,
        conversation: bool = False,
        session_ids: dict[str, str] | None = None,
    ) -> None:
        self.changed = 0
        self._editor, self._form, self._conversation = editor, form, conversation
        self._session_ids = session_ids or {}
        self._swapped: dict[str, Callable[[str], str]] = {_COMMON_FIELD[form]: editor.rebase.path}
        if session_ids:
            self._swapped[_SESSION_FIELD] = self._session_id
        self._repeated: dict[bytes, bytes] = {}
        self._needles = needles(editor.rebase) if conversation else []
        shape = _shape(tuple(self._swapped), tuple(editor.fields(form)), tuple(editor.context()), conversation)
        self._decode, self._structural, self._top_keys = shape

    def __call__(self, blocks: Iterable[bytes]) -> Iterator[Piece]:
        self.changed = 0
        for block in map(self._editor.admit, blocks):
            if len(block) > LONG_LINE:
                yield from self._long_block(block)
            else:
                yield self.block(block)

    def block(self, block: bytes) -> bytes:
        lines = scanning.lines(block)
        records, others = self._sort_out(lines, may_be_mentioned=self._is_mentioned(block))
        runs, other_lines = _cut_out(block, lines, others)
        swaps = self._swaps(records)
        if (swapped := _swap_in(runs, swaps)) is None:
            return b"".join([piece for line in io.BytesIO(block) for piece in self._line(line)])
        self.changed += _count_changed(records, swaps)
        result = swapped[:1]
        for line, run in zip(other_lines, swapped[1:], strict=True):
            result += self._other_line(line), run
        return b"".join(result)

    def _sort_out(self, lines: Sequence[Piece], *, may_be_mentioned: bool) -> tuple[list[Any], list[int]]:
        """The spellings of the swapped fields where swapping is enough, and the numbers of the other lines."""
        records: list[Any] = []
        others: list[int] = []
        decode = self._decode_unless_mentioned if may_be_mentioned else self._decode
        remaining = iter(lines)
        while True:
            try:
                # `decode_lines` would take two records on one line. After an error, those before it stay in the list.
                records += map(decode, remaining)
                return records, others
            except _UNREADABLE:
                others.append(len(records) + len(others))

    def _is_mentioned(self, data: Piece) -> bool:
        return any(scanning.holds(data, needle) for needle in self._needles)

    def _decode_unless_mentioned(self, line: Piece) -> Any:
        if self._is_mentioned(line):
            raise ValueError("the conversation may name a moved path")
        return self._decode(line)

    def _other_line(self, line: bytes) -> bytes:
        """Claude Code repeats some short records every few lines."""
        if (result := self._repeated.get(line)) is None:
            cuts = self._take_apart(line)
            result = b"".join(pieces(line, cuts)) if cuts else line
            if len(line) < _SHORT_LINE and len(self._repeated) < _MOST_REPEATED:
                self._repeated[line] = result
        self.changed += result != line
        return result

    def _long_block(self, block: bytes) -> Iterator[Piece]:
        """Its output is never joined into a second copy."""
        start = 0
        while start < len(block):
            end = block.find(b"\n", start) + 1 or len(block)
            yield from self._line(block[start:end])
            start = end

    def _line(self, line: bytes) -> Iterable[Piece]:
        records, _ = self._sort_out([line], may_be_mentioned=bool(self._needles))
        swaps = self._swaps(records)
        cuts = [Cut(start := line.find(swap.old), start + len(swap.old), swap.new) for swap in swaps]
        if not records or any(line.find(swap.old, cut.start + 1) >= 0 for swap, cut in zip(swaps, cuts, strict=True)):
            cuts = self._take_apart(line)
        self.changed += bool(cuts)
        return pieces(line, cuts) if cuts else (line,)

    def _swaps(self, records: list[Any]) -> list[_Swap]:
        return [
            _Swap(field, old, new, count)
            for field in self._swapped
            for old, count in _tally(list(map(attrgetter(field), records))).items()
            if (new := self._respelled(field, old)) != old
        ]

    def _respelled(self, field: str, spelling: bytes) -> bytes:
        if not spelling.startswith(b'"'):
            return spelling
        return _respell_text(spelling, self._swapped[field](_text_of(spelling)))

    def _take_apart(self, line: bytes) -> list[Cut]:
        with suppress(*_UNREADABLE):
            if len(line) <= LONG_LINE and (cuts := self._cuts_by_spelling(line)) is not None:
                return cuts
        try:
            return self._record_cuts(line, 0, len(line))
        except _UNREADABLE:
            return self._damaged_cuts(line)

    def _cuts_by_spelling(self, line: bytes) -> list[Cut] | None:
        """The quick way, which finds a changed value by its spelling. None if that occurs twice."""
        spellings = {key: value for key, value in _read_members(line).items() if key in self._top_keys}
        old = {key: _read_value(value) for key, value in spellings.items()}
        new, cuts = self._edit(old), []
        for key, value in old.items():
            if new[key] != value:
                start = line.find(spelling := bytes(spellings[key]))
                if line.find(spelling, start + 1) >= 0:
                    return None
                cuts.append(Cut(start, start + len(spelling), _respell_value(spelling, value, new[key])))
        return cuts

    def _damaged_cuts(self, line: bytes) -> list[Cut]:
        cuts, unread, position = [], [], 0
        for start, end in whole_objects(line):
            with suppress(*_UNREADABLE):
                cuts += self._record_cuts(line, start, end)
                unread.append((position, start))
                position = end
        unread.append((position, len(line)))
        for start, end in unread:
            if not self._editor.keeps_unreadable(line[start:end]):
                cuts.append(Cut(start, end, b"\n" if start else b""))
        return cuts

    def _record_cuts(self, line: bytes, first: int, last: int) -> list[Cut]:
        spans = {key: span for key, span in members(line, first, last).items() if key in self._top_keys}
        long = {key for key, span in spans.items() if span.end - span.value_start > LONG_LINE} - self._structural
        old = {key: load(line[span.value_start : span.end]) for key, span in spans.items() if key not in long}
        new = self._edit(old)
        said = long & {*_CONVERSATION_FIELDS} if self._conversation else set()
        cuts = [cut for key in said for cut in self._long_conversation(line, spans[key])]
        for key, (_, _, start, end) in spans.items():
            if key in old and new[key] != old[key]:
                cuts.append(Cut(start, end, respell(line[start:end], old[key], new[key])))
        return cuts

    def _long_conversation(self, line: bytes, span: Child) -> Iterator[Cut]:
        """Parsing it whole would take several times its size."""
        _, _, start, end = span
        if end - start <= LONG_LINE:
            value = load(spelling := line[start:end])
            yield Cut(start, end, respell(spelling, value, self._in_conversation(value)))
        elif line.startswith(b'"', start):
            for first, last in stretches(line, start, end):
                if any(line.find(needle, first, last) >= 0 for needle in self._needles):
                    text = load(spelling := b'"%s"' % line[first:last])
                    yield Cut(first, last, respell(spelling, text, self._editor.rebase.text(text))[1:-1])
        else:
            inner = members(line, start, end)
            kind = line[inner["type"].value_start : inner["type"].end][:32] if "type" in inner else None
            if not (kind and _is_signed(dict.fromkeys(inner) | {"type": kind.strip(b'"').decode("latin-1")})):
                for child in inner.values():
                    yield from self._long_conversation(line, child)

    def _edit(self, record: Document) -> Document:
        if self._conversation:
            for field in _CONVERSATION_FIELDS:
                record = update(record, field.split("."), self._in_conversation)
        if self._session_ids:
            record = update(record, [_SESSION_FIELD], self._session_id)
        return self._editor.edit(self._form, record)

    def _session_id(self, value: Any) -> Any:
        return self._session_ids.get(value, value) if isinstance(value, str) else value

    def _in_conversation(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._editor.rebase.text(value)
        if isinstance(value, list):
            return [self._in_conversation(item) for item in value]
        if isinstance(value, dict) and not _is_signed(value):
            return {key: self._in_conversation(item) for key, item in value.items()}
        return value


def _cut_out(block: bytes, lines: Sequence[Piece], numbers: list[int]) -> tuple[list[Piece], list[bytes]]:
    """The runs before, between and after the lines with these numbers, and those lines."""
    if not numbers:
        return [block], []
    lengths = [0, *accumulate(map(len, lines))]  # without the line ends
    view, position = memoryview(block), 0
    runs: list[Piece] = []
    found = []
    for number in numbers:
        start, end = lengths[number] + number, lengths[number + 1] + number + 1
        runs.append(view[position:start])
        found.append(block[start:end])
        position = end
    return [*runs, view[position:]], found


def _swap_in(runs: list[Piece], swaps: list[_Swap]) -> list[Piece] | None:
    """None if the proof fails."""
    for _, old, new, records in swaps:
        parts = [scanning.split(run, old) for run in runs]
        if sum(map(len, parts)) != records + len(runs):
            return None
        runs = list(map(new.join, parts))
    return runs


def _tally(spellings: list[msgspec.Raw]) -> dict[bytes, int]:
    """Most blocks have one spelling, and records without the field. Counting those takes no copies."""
    absent = spellings.count(_ABSENT)
    first = next(filter(None, spellings), _ABSENT)
    if first and spellings.count(first) + absent == len(spellings):
        return {bytes(first): len(spellings) - absent}
    return Counter(map(bytes, spellings))


def _count_changed(records: list[Any], swaps: list[_Swap]) -> int:
    if len({swap.field for swap in swaps}) < 2:
        return sum(swap.records for swap in swaps)
    if any(swap.records == len(records) for swap in swaps):
        return len(records)
    return sum(any(bytes(getattr(record, swap.field)) == swap.old for swap in swaps) for record in records)


def _is_signed(block: Document) -> bool:
    return "type" in block and (block["type"] == "redacted_thinking" or not _SIGNATURES.isdisjoint(block))


def needles(rebase: Rebase) -> list[bytes]:
    """Bytes of which a file holds at least one if it names a moved path, however JSON or a shell escapes it."""
    found = set()
    for old, new in rebase.pairs:
        if old != new:
            inside_home = old.removeprefix(rebase.home) or old
            found.add(max(re.findall(rb"[\w./-]*", dump(inside_home).replace(b"\\\\", b" ")), key=len))
    return [needle for needle in found if not any(other != needle and other in needle for other in found)]


def changing_id(old: str, new: str) -> Rewriter:
    """The edit that gives a transcript another session's ID, and changes no path."""
    return Rewriter(Editor(Rebase([])), session_ids={old: new})


def rewrite_text(data: bytes, change: Callable[[str], str]) -> bytes:
    return change(data.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")


def in_text(rebase: Rebase) -> Callable[[Iterable[bytes]], Iterable[Piece]]:
    """The edit for a file of plain text."""
    return lambda blocks: (rewrite_text(block, rebase.text) for block in blocks)


def rewrite_lines(form: Form, editor: Editor) -> Callable[[Iterable[bytes]], Iterable[Piece]]:
    """The structural edit for any form that has lines."""
    if form in _COMMON_FIELD:
        return Rewriter(editor, form)
    if form is Form.ALIASES:
        return in_text(editor.rebase)
    return lambda blocks: blocks


_text_of = lru_cache(_MOST_SPELLINGS)(load)


@lru_cache(_MOST_SPELLINGS)
def _respell_text(spelling: bytes, new: str) -> bytes:
    return respell(spelling, _text_of(spelling), new)


def _respell_value(spelling: bytes, old: Any, new: Any) -> bytes:
    """What is spelled the usual way, as nearly all is, has no peculiarity to keep."""
    return msgspec.json.encode(new) if msgspec.json.encode(old) == spelling else respell(spelling, old, new)


class _Shape(NamedTuple):
    # Gives the spelling of each swapped field, and fails on a record that has any other place.
    decode: Callable[[Piece], Any]
    # The top-level keys that hold places, and all those that an edit looks at.
    structural: set[str]
    top_keys: set[str]


@cache
def _shape(swapped: tuple[str, ...], fields: tuple[str, ...], context: tuple[str, ...], conversation: bool) -> _Shape:
    spelled = [(field, msgspec.Raw, _ABSENT) for field in swapped]
    record = msgspec.defstruct(
        "Record", spelled + _forbidden(field for field in fields if field not in swapped), gc=False
    )
    structural = {field.partition(".")[0] for field in ("type", *swapped, *fields)}
    said = {field.partition(".")[0] for field in _CONVERSATION_FIELDS if conversation}
    return _Shape(msgspec.json.Decoder(record).decode, structural, structural | said | {*context})


def _forbidden(fields: Iterable[str]) -> list[tuple[str, Any, Any]]:
    below: dict[str, list[str]] = {}
    for field in fields:
        key, _, rest = field.partition(".")
        below.setdefault(key, []).append(rest)
    return [
        (key, None, None)
        if any(rest[:1] in ("", "*") for rest in rests)
        else (key, msgspec.defstruct(key, _forbidden(rests), gc=False) | str | list[msgspec.Raw] | None, None)
        for key, rests in below.items()
    ]
