"""A transcript is a tree of records. This finds the path through it that Claude Code 2.1.361 resumes.

Rewinding, or opening a session in two terminals, leaves unmarked dead branches. A compaction starts a new root and
names some older records to keep. Parallel tool calls fork the tree too, but those forks belong to the conversation.

A crash can leave a gap, or a record that damage hides from the client. `Tree.mended` has neither.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise

from claude_relocate.claude.transcript.gaps import find_stand_ins
from claude_relocate.claude.transcript.node import Node, time_of
from claude_relocate.claude.transcript.schemas.record import Record

_CHAIN_TYPES = {"user", "assistant", "attachment", "system"}
_BRIDGE_SECONDS = 5


class Tree[R: (Record, Node)]:
    def __init__(self, records: Iterable[R], *, mending: bool = False) -> None:
        self._records: list[R] = [record for record in records if record.uuid or record.type == "last-prompt"]
        self._is_mending = mending
        # In the order of the file. Of two records with one UUID, the later counts.
        self.nodes: dict[str, R] = {}
        self._newest: str | None = None
        # What the last `last-prompt` says the leaf is, and whether no message has come after an explicit one.
        self._hint: str | None = None
        self._is_explicit = False
        for record in self._records:
            self._add(record)
        # What the client can read, and what of that it loads.
        self._readable: dict[str, R] = self._without_hidden()
        self._loaded: dict[str, R] = self._readable
        # For each record whose parent was never written, what takes its place. Only a mended tree has any.
        self._stand_ins = self._gaps if mending else {}
        self._new_parents: dict[str, str] = {}
        self._kept_tails: dict[str | None, str] = {}
        boundaries = [record for record in self._readable.values() if record.is_boundary]
        # For each compaction: None if it keeps no records, and an empty list if those that it names are missing.
        self.kept: dict[str, list[str] | None] = {boundary.uuid: self._splice_kept(boundary) for boundary in boundaries}
        if any(kept is not None for kept in self.kept.values()) and self.kept[boundaries[-1].uuid] != []:
            self._drop_before(boundaries[-1], self.kept[boundaries[-1].uuid] or [])

    def _add(self, record: R) -> None:
        if record.is_hidden and not self._is_mending:
            if record.uuid:
                self.nodes.setdefault(record.uuid, record)
        elif record.uuid:
            # A record of another type, such as `progress` in older clients, can be a parent but never the leaf.
            self.nodes[record.uuid] = record
            if record.type in _CHAIN_TYPES:
                self._newest, self._is_explicit = record.uuid, False
                self._hint = None if record.is_boundary else self._hint
        elif record.leaf_uuid or record.explicit:
            self._is_explicit = bool(record.explicit) or (self._is_explicit and record.leaf_uuid == self._hint)
            self._hint = record.leaf_uuid

    def _without_hidden(self) -> dict[str, R]:
        if self._is_mending or not any(record.is_hidden for record in self._records):
            return self.nodes
        return {uuid: record for uuid, record in self.nodes.items() if not record.is_hidden}

    @cached_property
    def _gaps(self) -> dict[str, str]:
        return find_stand_ins(self.nodes)

    @property
    def mended(self) -> Tree[R]:
        """The tree with its gaps bridged and its hidden records loaded. An undamaged one is its own."""
        return self._mended or self

    @cached_property
    def _mended(self) -> Tree[R] | None:
        is_damaged = self._readable is not self.nodes or self._gaps or [] in self.kept.values()
        return Tree(self._records, mending=True) if is_damaged and not self._is_mending else None

    def lost(self) -> list[R]:
        """The records of the conversation that a resume does not load, because the transcript is damaged."""
        if self.mended is self:
            return []
        whole = self.mended.history(self.mended.leaf)
        loaded = {record.uuid for record in self.history(self.leaf)}
        return [record for record in whole if record.uuid not in loaded]

    def written_parent(self, record: Record | Node) -> str | None:
        """The parent that a record names, or in a mended tree what takes its place.

        What follows a compaction is not joined to what came before: that would undo the compaction.
        """
        if not record.parent_uuid or record.is_compact_summary or record.parent_uuid in self._kept_tails:
            return record.parent_uuid
        return self._stand_ins.get(record.uuid, record.parent_uuid)

    def before_compaction(self, boundary: Record | Node) -> str | None:
        return self._stand_ins.get(boundary.uuid, boundary.logical_parent_uuid)

    def _splice_kept(self, boundary: R) -> list[str] | None:
        """Put the records that a compaction kept right after its anchor. If one is missing, none is kept."""
        kept: list[str]
        metadata = boundary.compact_metadata
        if metadata and metadata.preserved_messages:
            anchor, kept = metadata.preserved_messages.anchor_uuid, metadata.preserved_messages.uuids
        elif metadata and (segment := metadata.preserved_segment):
            tail = segment.tail_uuid if segment.tail_uuid in self.nodes else self._stand_ins.get(boundary.uuid)
            path = [record.uuid for record in self._walk(tail, self._parent, self._readable)]
            anchor = segment.anchor_uuid
            kept = path[path.index(segment.head_uuid) :] if segment.head_uuid in path else []
        else:
            return None
        if self._is_mending:
            kept = [uuid for uuid in kept if uuid in self._readable]
        if not kept or not all(uuid in self._readable for uuid in kept):
            return []
        self._new_parents.update(zip(kept, [anchor, *kept], strict=False))
        self._kept_tails[anchor] = kept[-1]
        return kept

    def _drop_before(self, boundary: R, kept: list[str]) -> None:
        """Once compactions keep records, the client loads no others from before the last one.

        So after a rewind to before that compaction, a resume has its summary again and not the older messages.
        """
        uuids: list[str] = list(self._readable)
        self._loaded = {uuid: self.nodes[uuid] for uuid in [*kept, *uuids[uuids.index(boundary.uuid) :]]}
        for record in self._loaded.values() if kept else ():
            parent = self._parent(record)
            if record.message and parent in self._readable and parent not in self._loaded:
                self._new_parents[record.uuid] = kept[-1]

    def _parent(self, record: R) -> str | None:
        parent = self.written_parent(record) if self._stand_ins else record.parent_uuid
        return self._new_parents.get(record.uuid) or self._kept_tails.get(parent, parent)

    @cached_property
    def leaf(self) -> str | None:
        """The record that a resume continues from. With two terminals, the last one to quit has left the hint."""
        if self._is_explicit and (self._hint is None or self._hint in self._loaded):
            return self._hint
        newest = self._kept_tails.get(self._newest, self._newest)
        if self._hint in self._loaded and self._hint not in {record.uuid for record in self._path(newest)}:
            return self._hint
        return newest

    def _path(self, leaf: str | None) -> list[R]:
        return self._walk(leaf, self._parent, self._loaded)

    def history(self, leaf: str | None) -> list[R]:
        """The records that the model is sent when the conversation goes on from `leaf`."""
        return [record for record in self._with_parallel_calls(self._path(leaf)) if record.uuid in self._loaded]

    def ancestry(self, leaf: str | None) -> set[str]:
        """All that led to `leaf`, with what compactions have taken out."""

        def earlier(record: R) -> str | None:
            if not record.is_boundary:
                return self._stand_ins.get(record.uuid, record.parent_uuid)
            # "Summarize from here" keeps the start, and names its end rather than the end of what it dropped.
            is_anchor = record.uuid in self._kept_tails
            return self._previous.get(record.uuid) if is_anchor else self.before_compaction(record)

        records: list[R] = self._with_parallel_calls(self._walk(leaf, earlier, self.nodes))
        uuids = {record.uuid for record in records}
        uuids.update(*[kept for boundary, kept in self.kept.items() if kept and boundary in uuids])
        return uuids

    def _walk(self, leaf: str | None, parent_of: Callable[[R], str | None], among: dict[str, R]) -> list[R]:
        path: dict[str, R] = {}
        record = among.get(leaf or "")
        while record:
            path[record.uuid] = record
            parent = parent_of(record)
            is_gap = parent and (parent in path or not (parent in among or parent in self._readable))
            record = self._bridge(record, path, among) if is_gap else among.get(parent or "")
        return list(reversed(path.values()))

    def _bridge(self, orphan: R, path: dict[str, R], among: dict[str, R]) -> R | None:
        """For a parent that was never written: the nearest record of the few seconds before, or the one above it."""
        return next(
            (
                record
                for record in chain(self._just_before(orphan), self._above(orphan))
                if record.type in _CHAIN_TYPES and record.uuid in among and record.uuid not in path
            ),
            None,
        )

    def _just_before(self, record: R) -> Iterator[R]:
        if (time := time_of(record)) is not None:
            start = bisect_left(self._by_time, time - _BRIDGE_SECONDS, key=_time)
            end = self._by_time.index(record, bisect_left(self._by_time, time, key=_time))
            yield from (self._by_time[place] for place in reversed(range(start, end)))

    def _above(self, record: R) -> Iterator[R]:
        while above := self._previous.get(record.uuid):
            yield (record := self.nodes[above])

    @cached_property
    def _by_time(self) -> list[R]:
        return sorted(self.nodes.values(), key=_time)

    @cached_property
    def _previous(self) -> dict[str, str]:
        return {uuid: previous for previous, uuid in pairwise(self.nodes)}

    def _beside(self, path: Sequence[R]) -> dict[object, list[R]]:
        """For each response, the records of its blocks and of their results that are not on the path."""
        on_path = {record.uuid for record in path}
        responses: dict[object, list[R]] = defaultdict(list)
        for uuid, record in self._readable.items():
            if uuid not in on_path:
                call = self._readable.get(self.written_parent(record) or "") if record.answered_calls else record
                if call and call.response:
                    responses[call.response].append(record)
        return responses

    def _with_parallel_calls(self, path: Sequence[R]) -> list[R]:
        beside = self._beside(path)
        if not beside:
            return list(path)
        doubtful = {call for others in beside.values() for other in others for call in other.answered_calls}
        answered = {call for record in path for call in record.answered_calls if call in doubtful}
        last_blocks: dict[object, R] = {record.response: record for record in path if record.response in beside}
        after = {last_blocks[response].uuid: others for response, others in beside.items() if response in last_blocks}
        history = []
        for record in path:
            history.append(record)
            for other in after.get(record.uuid, ()):
                if answered.isdisjoint(other.answered_calls):
                    history.append(other)
                    answered.update(other.answered_calls)
        return history


def _time(record: Record | Node) -> float:
    return time_of(record) or 0
