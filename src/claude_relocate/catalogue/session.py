"""A session as the listing commands describe it."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from claude_relocate.catalogue.index import Index, Table, Transcript, open_transcript
from claude_relocate.claude.layout.listing import side_folder
from claude_relocate.claude.live.registry import live_sessions
from claude_relocate.claude.transcript import END_SIZE
from claude_relocate.claude.transcript.summary import Summary, continuation, one_line, read_name, summarise, why_hidden
from claude_relocate.errors import Refused

UNTITLED = "(no prompt)"


class Session(msgspec.Struct, gc=False):
    id: str
    # As in Claude Code's picker: the name, else its own title, else a prompt. A command only if there is no prompt.
    title: str
    name: str | None
    # The folder that owns the session. None when no record names one.
    project: str | None
    git_branch: str | None
    last_active: datetime
    bytes: int
    # Why Claude Code's picker leaves it out.
    hidden: str | None
    live: bool
    background: bool
    # The session that it was branched or forked from, where the ends of the transcript say so.
    origin: str | None
    # The UUID of the first message. Sessions with the same one share their beginning.
    root: str | None
    # Claude Code has deleted it, and only our archive has it. `transcript` is then that file.
    archived: bool
    transcript: str
    # The session under whose ID it went on in the background. The picker shows only that one.
    continued_in: str | None

    @property
    def path(self) -> Path:
        """Claude Code's own file. Whatever needs that is refused for an archived session."""
        if self.archived:
            raise Refused(f"session {self.id} is archived", hint=f"run `claude-relocate restore {self.id}` first")
        return Path(self.transcript)


def read_summary(transcript: Transcript, earlier: Summary | None = None) -> Summary:
    with open_transcript(transcript.file) as file:
        return summarise(file, transcript.size)


SUMMARIES = Table("summaries", Summary, read_summary, most=2 * END_SIZE)


def name_of(transcript: Transcript, summary: Summary) -> str | None:
    return read_name(summary, side_folder(transcript.file) if transcript.has_side_folder else None)


def title_of(name: str | None, summary: Summary) -> str:
    return one_line(name) if name else summary.label or UNTITLED


def last_active(transcript: Transcript, summary: Summary) -> float:
    # The picker of 2.1.358 goes by the older of the two, so renaming a session does not bring it to the top.
    return max(min(transcript.modified, summary.last_message or transcript.modified), 0)


def make_session(transcript: Transcript, summary: Summary, live: set[str]) -> Session:
    name = name_of(transcript, summary)
    continued_in = continuation(transcript.file, summary)
    return Session(
        transcript.id,
        title_of(name, summary),
        name,
        transcript.archived_in or summary.project,
        summary.git_branch,
        datetime.fromtimestamp(last_active(transcript, summary), UTC),
        transcript.size,
        f"it went on as {continued_in}" if continued_in else why_hidden(transcript.id, name, summary),
        transcript.id in live,
        summary.background,
        summary.origin if summary.origin != transcript.id else None,
        summary.root,
        transcript.archived_in is not None,
        transcript.file,
        continued_in,
    )


def read_sessions(index: Index, listings: dict[str, list[Transcript]]) -> Iterator[Session]:
    live = live_sessions(index.profile)
    return (make_session(transcript, summary, live) for transcript, summary in index.rows(SUMMARIES, listings))


def newest_first(sessions: Iterable[Session]) -> list[Session]:
    """But those in which nothing was said come last. Their time is only that of their file."""

    def rank(session: Session) -> tuple[bool, datetime, str]:
        return session.root is not None and session.title != UNTITLED, session.last_active, session.transcript

    return sorted(sessions, key=rank, reverse=True)
