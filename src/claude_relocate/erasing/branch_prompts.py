"""Whose prompts they are, where a sync has filed turns as a branch. The history has them under the ID of that time."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from glob import escape
from typing import NamedTuple

from claude_relocate.bundle.archived import ArchiveFolder
from claude_relocate.catalogue.index import open_transcript
from claude_relocate.claude.layout.history import Prompt
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.projects import transcripts_by_id
from claude_relocate.claude.transcript.conversation import read_records
from claude_relocate.claude.transcript.numbering import input_blocks, shown_in
from claude_relocate.claude.transcript.overlap import is_branch
from claude_relocate.claude.transcript.summary import moment
from claude_relocate.syncing.families import by_family, family_of


class _Turn(NamedTuple):
    text: str
    time: float
    holders: set[str]


class DeletedPrompts:
    def __init__(self, profile: Profile, deleted: Collection[str]) -> None:
        self._deleted = set(deleted)
        files = {session: str(path) for session, path in transcripts_by_id(profile).items()}
        archive, families = ArchiveFolder(profile), set(map(family_of, deleted))
        files |= {session: archive.path(session) for session in archive.ids - files.keys()}
        forked = [own for family, own in by_family(files).items() if family in families and any(map(is_branch, own))]
        self._turns = {family_of(own[0]): _turns_in({one: files[one] for one in own}) for own in forked}

    def __contains__(self, prompt: Prompt) -> bool:
        """A prompt goes with its turn. If that has never left its session, it goes with the ID that it has."""
        session = prompt.session_id or ""
        turns = self._turns.get(family_of(session), []) if self._turns else []
        pattern = "*".join(escape(_without_space(part)) for part in prompt.typed_parts) if turns else ""
        fitting = (turn for turn in turns if fnmatchcase(turn.text, pattern))
        # Words such as `yes` come again.
        nearest = min(fitting, key=lambda turn: abs(turn.time - prompt.timestamp / 1000), default=None)
        if nearest and session not in nearest.holders:
            return nearest.holders <= self._deleted
        return session in self._deleted


def _without_space(text: str) -> str:
    """The history and the transcript place it differently in a command."""
    return "".join(text.split())


def _turns_in(transcripts: dict[str, str]) -> list[_Turn]:
    turns: dict[str, _Turn] = {}
    for session, file in transcripts.items():
        with suppress(OSError):  # a damaged session can be deleted too
            for record, text, time in _typed_in(file):
                turns.setdefault(record, _Turn(_without_space(text), time, set())).holders.add(session)
    return list(turns.values())


def _typed_in(transcript: str) -> Iterator[tuple[str, str, float]]:
    with open_transcript(transcript) as file:
        for record in read_records(file):
            shown = [] if record.response or record.is_compact_summary else shown_in(input_blocks(record))
            if text := "".join(part.text for part in shown if part.kind in ("prompt", "command")):
                yield record.uuid, text, moment(record.timestamp) or 0
