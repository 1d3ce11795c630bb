"""Tokens. Each block of a response repeats its usage, a fork repeats whole responses, and zeroes some of them."""

from collections.abc import Iterator, Sequence, Set
from typing import IO

import msgspec

from claude_relocate.claude.transcript.node import Node
from claude_relocate.claude.transcript.outline import read_nodes
from claude_relocate.claude.transcript.schemas.record import Pass, Record, Usage
from claude_relocate.files.scanning import digest

Counts = tuple[int, ...]

_OWN_PASS = "message"
_KINDS = 4


class Tokens(msgspec.Struct):
    responses: int = 0
    input: int = 0
    cache_creation: int = 0
    cache_read: int = 0
    output: int = 0


class Usages:
    """The highest counts that any record gives for each response: the first ones are written while it streams."""

    def __init__(self) -> None:
        # By the digest of the response's ID.
        self._counts: dict[int, Counts] = {}

    def add(self, record: Record) -> None:
        if (response := record.response) and (counts := _counts(record)):
            self._raise(digest(response), counts)

    def merge(self, other: Usages, only: Set[int] | None = None) -> None:
        for response, counts in other._counts.items():
            if only is None or (response in only and response in self._counts):
                self._raise(response, counts)

    def _raise(self, response: int, counts: Counts) -> None:
        known = self._counts.get(response)
        self._counts[response] = (
            counts if known in (None, counts) else tuple(map(max, counts, known or (), strict=False))
        )

    def total(self, only: Set[int] | None = None) -> Tokens:
        counted = [counts for response, counts in self._counts.items() if only is None or response in only]
        return Tokens(len(counted), *(sum(counts[kind] for counts in counted) for kind in range(_KINDS)))


def latest_responses(file: IO[bytes], history: Sequence[Node]) -> Iterator[Record]:
    """The model's own in a history from this file, the newest first."""
    records = (record for node in reversed(history) if node.response for record in read_nodes(file, [node]))
    return (record for record in records if not record.is_synthetic)


def context_size(file: IO[bytes], history: Sequence[Node]) -> int | None:
    """The tokens that the next message sends again, as of the latest response or compaction."""
    boundary = next((node for node in reversed(history) if node.compact_metadata), None)
    # The usage of a response that a compaction kept counts all that it dropped.
    since = [node for node in history if node.start > boundary.start] if boundary else history
    if size := next(filter(None, map(_sent_last, latest_responses(file, since))), None):
        return size
    after = boundary.compact_metadata.post_tokens if boundary and boundary.compact_metadata else None
    return None if after is None else int(after)


def _counts(record: Record) -> Counts:
    """Of all passes. The top level has the sum of the model's own, but not an advisor's."""
    if not (usage := _usage(record)):
        return ()
    others = [_numbers(one) for one in _passes(usage) if one.type not in (_OWN_PASS, None)]
    return tuple(map(sum, zip(_numbers(usage), *others, strict=True))) if others else _numbers(usage)


def _sent_last(record: Record) -> int:
    """Each pass is sent the whole context, so only the last one tells its size. 2.1.358's `/context` agrees."""
    if not (usage := _usage(record)) or not any(_numbers(usage)):
        return 0
    own = [one for one in _passes(usage) if one.type == _OWN_PASS]
    return sum(_numbers(own[-1] if own else usage)[:3])


def _usage(record: Record) -> Usage | None:
    return record.message.usage if record.message and record.response and not record.is_synthetic else None


def _passes(usage: Usage) -> list[Pass]:
    return usage.iterations if isinstance(usage.iterations, list) else []


def _numbers(one: Pass) -> Counts:
    counts = one.input_tokens, one.cache_creation_input_tokens, one.cache_read_input_tokens, one.output_tokens
    return tuple(int(count or 0) if isinstance(count, float) or str(count).isdecimal() else 0 for count in counts)
