"""A *family* is a session with the branches that syncs have filed from it. Turns can change their ID within one.

A copy that somebody asked for, as an import makes them, shares the family's turns and is no part of it.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from claude_relocate.bundle.archived import ArchiveFolder, open_archived_bundle, transcript_in
from claude_relocate.claude.layout.stamps import Stamps
from claude_relocate.claude.transcript import overlap
from claude_relocate.files.blocks import blocks_of


class Line(NamedTuple):
    """One way that a session went: Claude Code's copy of it, or a state in the archive."""

    session: str
    # Empty for Claude Code's.
    archive_path: str
    records: list[str]
    # Where the records start that are its own: a branch shares those before with the session that it parted from.
    own_from: int

    @property
    def last(self) -> str:
        return self.records[-1]

    def has_all_of(self, other: Line) -> bool:
        return set(other.records).issubset(self.records)


def family_of(session: str) -> str:
    return overlap.kinship(session) if overlap.is_branch(session) or not overlap.is_derived(session) else session


def by_family(sessions: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for session in sorted(sessions):
        found.setdefault(family_of(session), []).append(session)
    return found


def lines_of(session: str, stamps: Stamps, archive: ArchiveFolder) -> Iterator[Line]:
    """The one that is listed comes first. Raises OSError if one cannot be read."""
    if found := stamps.sessions.get(session):
        yield from _line(session, "", blocks_of(found.transcript(session)))
    for path in reversed(archive.parts(session)):
        with open_archived_bundle(path) as bundle:
            yield from _line(session, path, bundle.lines(transcript_in(bundle)))


def _line(session: str, archive_path: str, blocks: Iterable[bytes]) -> list[Line]:
    records = list(overlap.read_chain(blocks).parents)
    candidates = enumerate(records if overlap.is_branch(session) else [])
    own_from = next((count for count, record in candidates if overlap.branch_id(session, record) == session), 0)
    return [Line(session, archive_path, records, own_from)] if records else []
