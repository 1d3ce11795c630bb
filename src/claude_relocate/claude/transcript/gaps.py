"""Where a transcript names a record that it lacks, and which one takes its place."""

from collections.abc import Sequence

from claude_relocate.claude.transcript.node import Node
from claude_relocate.claude.transcript.schemas.record import Record

# How many records before a gap are looked at.
_REACH = 200


def find_stand_ins[R: (Record, Node)](nodes: dict[str, R]) -> dict[str, str]:
    """For each record whose parent is missing, the one that it most likely followed. `nodes` are in file order."""
    records = list(nodes.values())
    gaps = [
        (place, parent)
        for place, record in enumerate(records)
        if (parent := record.parent_uuid or record.logical_parent_uuid) and parent not in nodes
    ]
    if not gaps:
        return {}
    last_turn = _last_turns(records, {near for place, _ in gaps for near in range(place - _REACH, place + _REACH)})
    stand_ins: dict[str, str] = {}
    by_missing: dict[str, str] = {}
    for place, missing in gaps:
        orphan = records[place]
        # Children of one record are branches, and stay so. Only a tool's result goes on after its siblings.
        if missing in by_missing and not orphan.answered_calls:
            stand_ins[orphan.uuid] = by_missing[missing]
            continue
        end = _place_in_effect(place, records)
        if earlier := _unrelated(records[max(0, place - _REACH) : end], orphan):
            # What goes on after the gap is another terminal's branch.
            ended = [record for record in earlier if last_turn[record.uuid] < end]
            stand_ins[orphan.uuid] = _end_of(ended or earlier)
            by_missing.setdefault(missing, stand_ins[orphan.uuid])
    return stand_ins


def _place_in_effect[R: (Record, Node)](place: int, records: Sequence[R]) -> int:
    """An attachment can be written some records before its parent. The message that follows it tells its place."""
    family = {records[place].uuid}
    for later, record in enumerate(records[place : place + _REACH], place):
        if record.uuid in family or record.parent_uuid in family:
            if record.message or record.is_boundary:
                return later
            family.add(record.uuid)
    return place


def _unrelated[R: (Record, Node)](records: Sequence[R], orphan: R) -> list[R]:
    """Without the orphan and what descends from it, which would lead back to the gap."""
    family = {orphan.uuid}
    for record in records:
        if record.parent_uuid in family:
            family.add(record.uuid)
    return [record for record in records if record.uuid not in family]


def _last_turns[R: (Record, Node)](records: Sequence[R], wanted: set[int]) -> dict[str, int]:
    """For the records at the wanted places, the place of the last prompt or response that descends from each, or -1."""
    found: dict[str, int] = {}
    from_children: dict[str | None, int] = {}
    for place in reversed(range(len(records))):
        record = records[place]
        own = place if record.message and not record.answered_calls else -1
        last = max(from_children.pop(record.uuid, -1), own)
        from_children[record.parent_uuid] = max(last, from_children.get(record.parent_uuid, -1))
        if place in wanted:
            found[record.uuid] = last
    return found


def _end_of[R: (Record, Node)](records: Sequence[R]) -> str:
    """The last message, or what was attached to it. A later record may hang off an earlier message."""
    start = max((place for place, record in enumerate(records) if record.message or record.is_boundary), default=0)
    following = {records[start].uuid: None}
    for record in records[start + 1 :]:
        if record.parent_uuid in following:
            following[record.uuid] = None
    return next(reversed(following))
