"""A transcript's messages by number: their order, their states and their places in the file, but not their content."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property
from sys import intern
from typing import IO, Literal

from claude_relocate.claude.transcript.conversation import records_on
from claude_relocate.claude.transcript.node import Node
from claude_relocate.claude.transcript.numbering import Numbering, input_blocks, shown_in
from claude_relocate.claude.transcript.schemas.record import Record
from claude_relocate.claude.transcript.summary import moment
from claude_relocate.claude.transcript.tools import is_call
from claude_relocate.claude.transcript.tree import Tree
from claude_relocate.errors import RelocateError, UsageError
from claude_relocate.files.scanning import digest

MessageState = Literal["live", "compacted", "abandoned", "lost"]


class Outline:
    """Of one conversation: a session's own, or a subagent's."""

    def __init__(self, nodes: list[Node], count: int, calls: dict[int, int]) -> None:
        # In the order of the file, with the records that are no part of the tree but that a branch takes along.
        self.nodes = nodes
        self.count = count
        # The number of the message that made each call.
        self._calls = calls
        self.tree = Tree(nodes)
        # What a resume loads.
        self.history = self.tree.history(self.tree.leaf)

    @cached_property
    def live(self) -> list[int]:
        """The messages that a resume loads, in its order."""
        return list(dict.fromkeys(node.number for node in self.history if node.number))

    def lost(self) -> set[int]:
        """The messages of which a resume would lose all or a part, because the transcript is damaged."""
        return {node.number for node in self.tree.lost() if node.number}

    @cached_property
    def states(self) -> dict[int, MessageState]:
        """Of the messages that are not live."""
        if len(self.live) == self.count:
            return {}
        others: set[int] = set(range(1, self.count + 1)).difference(self.live)
        lost, states = self.lost(), dict[int, MessageState]()
        for node in self.tree.nodes.values():
            if node.number in others and node.number not in states:
                is_earlier = node.uuid in self._ancestry
                states[node.number] = "lost" if node.number in lost else "compacted" if is_earlier else "abandoned"
        return states

    @cached_property
    def _ancestry(self) -> set[str]:
        mended = self.tree.mended
        ancestry = mended.ancestry(mended.leaf)
        ancestry.update(node.uuid for node in self.history)
        return ancestry

    def everything(self) -> list[int]:
        """All the messages. A dead branch stays in one piece, where it began."""
        # For the records on dead branches, and for each message.
        branches: dict[str | None, int] = {}
        places: dict[int, int] = {}
        for place, node in enumerate(self.tree.nodes.values()):
            if node.uuid not in self._ancestry:
                place = branches[node.uuid] = branches.get(node.parent_uuid, place)
            if node.number:
                places.setdefault(node.number, place)
        return sorted(places, key=places.__getitem__)

    def members(self, numbers: Iterable[int]) -> dict[int, list[Node]]:
        """The records of each of these messages, with those that answer its calls."""
        found: dict[int, list[Node]] = {number: [] for number in numbers}
        for node in self.tree.nodes.values():
            if node.number in found:
                found[node.number].append(node)
            for number in set(map(self._calls.get, node.answered_calls)) if node.answered_calls else ():
                if number in found and number != node.number:
                    found[number].append(node)
        return {number: self._answered_once(nodes) for number, nodes in found.items()}

    def _answered_once(self, nodes: list[Node]) -> list[Node]:
        """A call can have a result on each of two branches. The live one counts, or else the first."""
        calls = [call for node in nodes for call in node.answered_calls]
        if len(calls) == len(set(calls)):
            return nodes
        answered: set[int] = set()
        kept = set()
        for node in sorted(nodes, key=lambda node: node.start not in self._live_starts):
            if not node.answered_calls or not answered.issuperset(node.answered_calls):
                kept.add(node.start)
                answered.update(node.answered_calls)
        return [node for node in nodes if node.start in kept]

    @cached_property
    def _live_starts(self) -> set[int]:
        return {node.start for node in self.history if node.answered_calls}

    def find(self, typed: int | str) -> Node:
        """The record with this UUID or start of one, or the first of the message with this number."""
        wanted, nodes = str(typed).strip().lower().strip("[#]"), self.tree.nodes
        if not wanted:
            raise UsageError("the message is empty", hint="give the number that `show` prints, or a UUID")
        number = int(wanted) if re.fullmatch(r"[0-9]{1,7}", wanted) else 0
        if number and (first := next((node for node in nodes.values() if node.number == number), None)):
            return first
        # A few digits are a mistyped number rather than the start of a UUID.
        is_number = wanted.isdecimal() and len(wanted) < 4
        matches = [] if is_number else [name for name in nodes if name.lower().startswith(wanted)]
        if len(matches) == 1:
            return nodes[matches[0]]
        if matches:
            raise RelocateError(f"{len(matches)} messages start with {wanted}: {', '.join(matches[:5])}")
        hint = f"its messages are numbered 1 to {self.count}; `claude-relocate show --full` lists them all"
        raise RelocateError(f"the session has no message {wanted}", hint=hint)


class _Outliner:
    """Takes the records of one conversation in the order of their file."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._numbering = Numbering()
        self._calls: dict[int, int] = {}
        self._last_uuid = ""

    def add(self, record: Record) -> None:
        response, answered = record.response, tuple(map(digest, record.answered_calls))
        number = self._number(record, response, answered) if record.uuid else 0
        # The parent is nearly always the record before, and then one string serves both.
        parent = self._last_uuid if record.parent_uuid == self._last_uuid else record.parent_uuid
        self._last_uuid = record.uuid or self._last_uuid
        node = Node(
            intern(record.type),
            record.uuid,
            parent if record.uuid else record.message_id,
            record.start,
            record.length,
            moment(record.timestamp),
            number,
            (number or -digest(response)) if response else 0,
            answered,
            record.message is not None,
            record.is_hidden,
            record.is_boundary,
            record.is_compact_summary,
            record.logical_parent_uuid,
            record.compact_metadata,
            record.leaf_uuid,
            record.explicit,
        )
        self.nodes.append(node)

    def _number(self, record: Record, response: str | None, answered: tuple[int, ...]) -> int:
        if response:
            number = self._numbering.of_response(record, response)
            for block in record.blocks:
                if block.id and is_call(block):
                    self._calls[digest(block.id)] = number
            return number
        if parts := shown_in(input_blocks(record)):
            return self._numbering.of_input(record, parts)
        return next(filter(None, map(self._calls.get, answered)), 0)

    def finish(self) -> Outline:
        count, self._numbering = self._numbering.count, Numbering()
        return Outline(self.nodes, count, self._calls)


def outline_of(records: Iterable[Record]) -> tuple[Outline, list[Outline]]:
    """The file's own conversation, and those of the subagents that old clients wrote among its records.

    A record without a UUID has the message that it belongs to as its parent.
    """
    own, aside = _Outliner(), _Outliner()
    chains: list[_Outliner] = []
    chain_of: dict[str | None, _Outliner] = {}
    has_own = False
    for record in records:
        if record.is_sidechain and record.uuid:
            if record.parent_uuid not in chain_of:
                chains.append(_Outliner())
            chain = chain_of[record.uuid] = chain_of.get(record.parent_uuid) or chains[-1]
            chain.add(record)
            if not has_own:
                aside.add(record)
        elif record.uuid or _matters(record):
            own.add(record)
            has_own = has_own or bool(record.uuid)
    if chains and not has_own:  # the file is a subagent's
        return aside.finish(), []
    return own.finish(), [chain.finish() for chain in chains]


def _matters(record: Record) -> bool:
    return record.type in ("last-prompt", "content-replacement") or record.type.startswith("file-history-")


def read_nodes(file: IO[bytes], nodes: Collection[Node]) -> list[Record]:
    """These records in full, from the file that was outlined."""
    records = []
    for node in nodes:
        file.seek(node.start)
        found = records_on(file.read(node.length), node.start)
        if not found or found[0].uuid != node.uuid:
            raise RelocateError("the transcript was rewritten while it was being read", hint="try again")
        records += found
    return records
