"""A three-way merge of lines. Unlike git's, it takes edits of neighbouring lines, and two additions in one place."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher


@dataclass
class _Hunk[Line: Hashable]:
    """One side put `lines` in the place of `base[start:end]`."""

    side: int
    start: int
    end: int
    lines: Sequence[Line]


def merge_lines[Line: Hashable](
    base: Sequence[Line], first: Sequence[Line], second: Sequence[Line], *, as_list: bool = False
) -> list[Line] | None:
    """Both sides' edits, or None if they changed a line in different ways. `as_list` then keeps both lines."""
    merged: list[Line] = []
    position = 0
    for hunks in _overlapping([*_hunks(0, base, first), *_hunks(1, base, second)]):
        start, end = hunks[0].start, max(hunk.end for hunk in hunks)
        versions = [_applied(base, start, end, [hunk for hunk in hunks if hunk.side == side]) for side in (0, 1)]
        settled = _settled(list(base[start:end]), versions[0], versions[1], as_list)
        if settled is None:
            return None
        merged += [*base[position:start], *settled]
        position = end
    merged += base[position:]
    if as_list:
        return _as_list(merged, base, first, second)
    # A line that was moved looks removed and added, so moves on both sides can lose it.
    return merged if set(first) & set(second) <= set(merged) else None


def _as_list[Line: Hashable](
    merged: list[Line], base: Sequence[Line], first: Sequence[Line], second: Sequence[Line]
) -> list[Line]:
    """Wherever a line was moved to, it is there unless one side removed it, and no more often than on either."""
    removed = set(base) - (set(first) & set(second))
    placed = set(merged)
    room, lines = Counter(first) | Counter(second), []
    for line in merged + [line for line in first if line not in placed]:
        room[line] -= 1
        if room[line] >= 0 and line not in removed:
            lines.append(line)
    return lines


def _hunks[Line: Hashable](side: int, base: Sequence[Line], changed: Sequence[Line]) -> Iterator[_Hunk[Line]]:
    """As small as they can be told apart, so that as few as possible overlap."""
    for kind, start, end, new_start, new_end in SequenceMatcher(None, base, changed, autojunk=False).get_opcodes():
        lines = changed[new_start:new_end]
        if kind == "equal":
            continue
        if len(lines) in (0, end - start):
            for offset in range(end - start):
                yield _Hunk(side, start + offset, start + offset + 1, lines[offset : offset + 1])
        else:
            yield _Hunk(side, start, end, lines)


def _overlapping[Line: Hashable](hunks: list[_Hunk[Line]]) -> list[list[_Hunk[Line]]]:
    groups: list[list[_Hunk[Line]]] = []
    end = 0
    for hunk in sorted(hunks, key=lambda hunk: (hunk.start, hunk.end)):
        is_added_in_one_place = bool(groups) and groups[-1][0].start == hunk.end
        if hunk.start < end or is_added_in_one_place:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
        end = max(end, hunk.end)
    return groups


def _applied[Line: Hashable](base: Sequence[Line], start: int, end: int, hunks: list[_Hunk[Line]]) -> list[Line]:
    lines: list[Line] = []
    for hunk in hunks:
        lines += [*base[start : hunk.start], *hunk.lines]
        start = hunk.end
    return [*lines, *base[start:end]]


def _settled[Line: Hashable](
    base: list[Line], first: list[Line], second: list[Line], as_list: bool
) -> list[Line] | None:
    if first in (base, second):
        return second
    if second == base:
        return first
    if as_list:
        known = set(first)
        return first + [line for line in second if line not in known]
    if base:
        return None
    shorter, longer = sorted([first, second], key=len)
    return longer if shorter in (longer[: len(shorter)], longer[-len(shorter) :]) else first + second
