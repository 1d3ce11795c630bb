"""From what the user typed to one session."""

import os
import re
from unicodedata import normalize

from claude_relocate.catalogue.index import Index, Transcript
from claude_relocate.catalogue.session import (
    SUMMARIES,
    UNTITLED,
    Session,
    make_session,
    name_of,
    newest_first,
    read_summary,
)
from claude_relocate.claude.layout.listing import is_transcript, transcript_id, transcript_path
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.session import is_session_id
from claude_relocate.claude.live.registry import live_sessions
from claude_relocate.claude.paths import names_folder, resolve
from claude_relocate.claude.transcript.summary import Summary
from claude_relocate.errors import RelocateError, UsageError
from claude_relocate.safe_text import as_meant

_CANDIDATES_SHOWN = 10


def find_session(handle: str, *, profile: Profile | None = None, write_cache: bool = True) -> Session:
    """The session with this ID, name, title, unique ID prefix or transcript path, hidden or not."""
    wanted = _fold(as_meant(handle))
    if not wanted:
        raise UsageError("the session is empty", hint="give an ID, the start of one, a name or a title")
    unreadable: list[str] = []
    index = Index(profile, write=write_cache, on_error=unreadable.append)
    if is_transcript(handle) and os.path.isfile(file := os.path.abspath(os.path.expanduser(handle))):
        return _read_session(file, index.profile)
    if is_session_id(wanted) and (matches := _with_id(wanted, index)):
        return _only(handle, matches)
    matches, similar = _called(wanted, index)
    if matches:
        return _only(handle, matches)
    index.profile.must_exist()
    raise RelocateError(
        f"no session has the ID, name or title {handle!r}"
        + (". These come close:" + list_candidates(similar) if similar else ""),
        state="\n".join(unreadable),
        hint="`claude-relocate search` finds a session by what was said in it",
    )


def _with_id(wanted: str, index: Index) -> list[Session]:
    files = [file for folder in index.folders if os.path.isfile(file := transcript_path(folder, wanted))]
    if files:
        return [_read_session(file, index.profile) for file in files]
    archived = (one for listing in index.archived.values() for one in listing if one.id == wanted)
    return [make_session(transcript, read_summary(transcript), set()) for transcript in archived]


def _called(wanted: str, index: Index) -> tuple[list[Session], list[Session]]:
    """The sessions with this name, else with this title, else whose ID starts so; and those whose title holds it."""
    live = live_sessions(index.profile)
    # What any spelling of it must hold. That rules nearly all sessions out at little cost.
    probe = max(re.findall("[!-~]*", wanted), key=len)

    def may_be_meant(transcript: Transcript, summary: Summary) -> bool:
        return probe in f"{transcript.id} {name_of(transcript, summary)} {summary.label or UNTITLED}".casefold()

    listings = index.listings(index.folders_that_may_have(SUMMARIES, may_be_meant)) | index.archived
    by_name, by_title, by_prefix, similar = [], [], [], []
    for transcript, summary in index.rows(SUMMARIES, listings):
        if not may_be_meant(transcript, summary):
            continue
        session = make_session(transcript, summary, live)
        if wanted in (session.id.lower(), _fold(session.name or "")):
            by_name.append(session)
        elif wanted in (title := _fold(session.title), _fold(summary.label)):
            by_title.append(session)
        elif session.id.lower().startswith(wanted):
            by_prefix.append(session)
        elif wanted in title:
            similar.append(session)
    return by_name or by_title or by_prefix, similar


def _read_session(file: str, profile: Profile) -> Session:
    """The session in one transcript, without the index."""
    status = os.stat(file)
    transcript = Transcript(transcript_id(file), file, status.st_size, status.st_mtime)
    return make_session(transcript, read_summary(transcript), live_sessions(profile))


def _only(handle: str, matches: list[Session]) -> Session:
    # A sync conflict's copy has the name of its original, but Claude Code never opens it.
    matches = [session for session in matches if is_session_id(session.id)] or matches
    # A session that was sent to the background leaves its name on the part from before.
    matches = [session for session in matches if not session.continued_in] or matches
    if len(matches) == 1:
        return matches[0]
    if len({session.id for session in matches}) > 1:
        message = f"{handle!r} matches {len(matches)} sessions:{list_candidates(matches)}"
        raise RelocateError(message, hint="give the start of an ID instead")
    # With one ID in two folders, 2.1.358 takes the current project's.
    here = resolve(".")
    for session in matches:
        if names_folder(here, session.path.parent.name):
            return session
    raise RelocateError(
        f"session {matches[0].id} is in {len(matches)} folders:" + "".join(f"\n  {s.transcript}" for s in matches),
        hint="give one of these paths instead, or run `claude-relocate doctor --fix`",
    )


def list_candidates(sessions: list[Session]) -> str:
    lines = [
        f"{session.id}  {session.last_active:%Y-%m-%d}  {session.project or '?'}  {session.title[:60]}"
        for session in newest_first(sessions)[:_CANDIDATES_SHOWN]
    ]
    if len(sessions) > len(lines):
        lines.append(f"and {len(sessions) - len(lines)} more")
    return "".join(f"\n  {line}" for line in lines)


def _fold(text: str) -> str:
    return " ".join(normalize("NFC", text).casefold().split())
