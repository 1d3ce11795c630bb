"""How two copies of a session relate. They are compared by their records' UUIDs, since paths in them may differ."""

import hashlib
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import lru_cache

from msgspec import Struct, field

from claude_relocate.claude.transcript.naming import Naming
from claude_relocate.claude.transcript.notice import is_notice
from claude_relocate.claude.transcript.schemas.headers import Identity
from claude_relocate.files.decoding import Reader
from claude_relocate.files.salvage import whole_objects

_KIN = 12


_read = Reader(Identity)


def _links(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, Identity]]:
    """Every byte, a line at a time. A damaged line is cut after each record on it but the last."""
    unreadable = Identity()
    for block in blocks:
        for line in io.BytesIO(block):
            try:
                yield line, _read.whole(line) or unreadable
            except ValueError:
                yield from _damaged_links(line)


def _damaged_links(line: bytes) -> Iterator[tuple[bytes, Identity]]:
    position, spans = 0, list(whole_objects(line))
    for start, end in spans[:-1]:
        yield line[position:end], _read(line[start:end]) or Identity()
        position = end
    start, end = spans[-1] if spans else (0, 0)
    yield line[position:], _read(line[start:end]) or Identity()


class RecordChain(Struct):
    """What is needed to compare a transcript: a small part of its size."""

    # Each record's parent, in file order.
    parents: dict[str, str | None] = field(default_factory=dict)
    # The lines that describe the session or link a pull request, by what they say.
    labels: dict[str, bytes] = field(default_factory=dict)
    naming: Naming = field(default_factory=Naming)
    # The lines after the last record, by hash.
    trailing: Counter[int] = field(default_factory=Counter)
    # For each record, the offset at which its line ends.
    ends: list[int] = field(default_factory=list)

    def end_of(self, record: str) -> int:
        """The offset at which this record's line ends."""
        return self.ends[list(self.parents).index(record)]

    @property
    def follows(self) -> str | None:
        """The parent of the first record. Only the later part of a session has one."""
        return next(iter(self.parents.values()), None)

    @property
    def last(self) -> str | None:
        return next(reversed(self.parents), None)

    def digest(self, count: int | None = None) -> str:
        """Stands for the first `count` records."""
        return _hash("\n".join(list(self.parents)[:count]))


def read_chain(blocks: Iterable[bytes]) -> RecordChain:
    found, offset = RecordChain(), 0
    # A notice is no turn, so what follows one counts as following its parent.
    notices: dict[str | None, str | None] = {}
    for line, link in _links(blocks):
        offset += len(line)
        if is_notice(link.uuid):
            notices[link.uuid] = link.parent_uuid
            continue
        if link.uuid:
            if link.uuid not in found.parents:
                parent = link.parent_uuid or link.logical_parent_uuid
                found.parents[link.uuid] = notices.get(parent, parent)
                found.ends.append(offset)
            found.trailing.clear()
            continue
        found.trailing[hash(line.rstrip())] += 1
        if label := link.label:
            found.labels[label] = line
        elif link.custom_title is not None:
            found.naming.read(line)
    return found


class Relation(Enum):
    """Of an arriving copy to the present one."""

    CONTAINED = "has nothing new"
    CONTINUES = "goes on where the present one ends"
    PRECEDES = "ends where the present one begins"
    DIVERGED = "went another way"


def relate(arriving: RecordChain, present: RecordChain) -> Relation:
    if not present.parents:
        return Relation.CONTINUES if arriving.parents or arriving.trailing - present.trailing else Relation.CONTAINED
    unknown = first_unknown(arriving, present)
    if unknown is None:
        return Relation.CONTAINED
    if present.parents.keys() <= arriving.parents.keys() or arriving.parents[unknown] == present.last:
        return Relation.CONTINUES
    if present.follows == arriving.last:
        return Relation.PRECEDES
    return Relation.DIVERGED


def first_unknown(arriving: RecordChain, present: RecordChain) -> str | None:
    return next((name for name in arriving.parents if name not in present.parents), None)


def new_labels(arriving: RecordChain, present: RecordChain) -> list[bytes]:
    """What a copy without new turns says, but for its name. If it is behind, only what contradicts nothing."""
    is_behind = len(arriving.parents) not in (0, len(present.parents))
    settled = {label.partition(":")[0] for label in present.labels if is_behind} - {"pr-link"}
    fresh = (label for label in arriving.labels if label not in present.labels)
    lines = [arriving.labels[label] for label in fresh if label.partition(":")[0] not in settled]
    return [line.rstrip() + b"\n" for line in lines]


def new_lines(blocks: Iterable[bytes], present: RecordChain) -> Iterator[bytes]:
    """The lines of an arriving copy that the present one lacks."""
    waiting: list[bytes] | None = []
    for line, link in _links(blocks):
        if link.uuid in present.parents:
            waiting = None if waiting is None else []
        elif waiting is None:
            yield line
        elif link.uuid and not is_notice(link.uuid):
            yield from _not_trailing(waiting, present)
            waiting = None
            yield line
        else:
            waiting.append(line)
    yield from _not_trailing(waiting or [], present)


def _not_trailing(lines: list[bytes], present: RecordChain) -> Iterator[bytes]:
    left = present.trailing.copy()
    for line in lines:
        left[code := hash(line.rstrip())] -= 1
        if left[code] < 0:
            yield line


def derived_id(session: str, reason: str) -> str:
    """A new ID, the same for the same reason: a UUID of version 8 that ends in the old one's `kinship`."""
    digits = _hash(f"{session} {reason}")
    return f"{digits[:8]}-{digits[8:12]}-8{digits[12:15]}-8{digits[15:18]}-{kinship(session)}"


def branch_id(session: str, first: str) -> str:
    """For the branch that starts with this record. It is the same from whichever of its kin it is seen to part."""
    digits = _hash(f"{kinship(session)} {first}")
    return f"{digits[:8]}-{digits[8:12]}-8{digits[12:15]}-9{digits[15:18]}-{kinship(session)}"


def is_branch(session: str) -> bool:
    """Whether `branch_id` gave this ID. Any other derived one may be a copy that somebody asked for."""
    return is_derived(session) and session[19] == "9"


@lru_cache(8)
def kinship(session: str) -> str:
    """Equal for an ID and all those derived from it, so that copies find each other on any machine."""
    return session[-_KIN:] if is_derived(session) else _hash(session)[:_KIN]


def is_derived(session: str) -> bool:
    return len(session) == 36 and session[14] == "8"


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:32]
