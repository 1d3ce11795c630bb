"""The facts about one session: its model, lineage, tokens and fate."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from claude_relocate.bundle.archived import unpacked
from claude_relocate.catalogue.index import Index, open_transcript
from claude_relocate.catalogue.session import SUMMARIES, Session, last_active
from claude_relocate.catalogue.touched_files import TouchedFiles, logged_moves
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.retention import lifetime
from claude_relocate.claude.transcript.conversation import read_records
from claude_relocate.claude.transcript.digest import Deeds, Digest
from claude_relocate.claude.transcript.facts import Facts
from claude_relocate.claude.transcript.schemas.record import Record
from claude_relocate.claude.transcript.subagents import subagent_files
from claude_relocate.claude.transcript.usage import Tokens, context_size, latest_responses
from claude_relocate.sessions.read import as_session, read_outline

_LAST_DATE = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


class Commit(msgspec.Struct):
    # As git printed it, usually shortened.
    sha: str
    subject: str


class SessionInfo(Session, kw_only=True):
    model: str | None
    permission_mode: str | None
    client_version: str | None
    tag: str | None
    pull_requests: list[str]
    # The sessions in its project that were branched or forked from it, and the others that share messages with it.
    branches: list[str]
    related: list[str]
    # How many messages are live, compacted and abandoned, and lost if any are.
    messages: dict[str, int]
    subagents: int
    # Each response once, with dead branches and subagents.
    tokens: Tokens
    # The part of `tokens` that was spent in the session's origin. Leave it out when adding sessions up.
    inherited_tokens: Tokens
    # What the next message sends again.
    context_tokens: int | None
    # As Claude Code recorded it when the session was last left; never an estimate.
    cost_usd: float | None
    # When the clean-up may delete it, unless it is used before. None once it is only in our archive.
    expires: datetime | None
    not_restored: list[str]
    # What it or its subagents changed with the client's own tools, under today's paths.
    files_changed: list[str]
    commits: list[Commit]


def session_info(session: Session | str, *, profile: Profile | None = None) -> SessionInfo:
    """All that is known about a session. This reads its whole transcript."""
    profile = profile or Profile()
    session = as_session(session, profile)
    others = _others(session, profile)
    shape = _shape(session, {other.root for other in others if other.root})
    facts, deeds = _read(session.id, session.transcript)
    with unpacked(session.transcript) as transcript:
        subagents = [_read(session.id, str(file.path)) for file in subagent_files(Path(transcript))]
    for its_facts, _ in subagents:
        facts.usages.merge(its_facts.usages)
    branches, related = _family(
        session, facts, (one for one in others if one.id == facts.origin or one.root in shape.roots)
    )
    all_deeds = [deeds, *(its_deeds for _, its_deeds in subagents)]
    return SessionInfo(
        **msgspec.structs.asdict(msgspec.structs.replace(session, origin=facts.origin)),
        model=shape.model,
        permission_mode=facts.permission_mode,
        client_version=facts.version,
        tag=facts.tag,
        pull_requests=deeds.pull_requests,
        branches=branches,
        related=related,
        messages=shape.messages,
        subagents=len(subagents),
        tokens=facts.usages.total(),
        inherited_tokens=facts.usages.total(facts.inherited),
        context_tokens=shape.context_tokens,
        cost_usd=facts.cost,
        expires=_expiry(session, profile),
        not_restored=list(facts.not_restored()),
        files_changed=_files_changed(session, all_deeds, profile),
        commits=[Commit(sha, subject) for one in all_deeds for sha, (_, subject) in one.commits.items()],
    )


class _Other(NamedTuple):
    id: str
    transcript: str
    root: str | None


def _others(session: Session, profile: Profile) -> list[_Other]:
    """Newest first, and from every project: a branch can be filed in any."""
    index = Index(profile, on_error=lambda problem: None)
    rows = sorted(index.rows(SUMMARIES, index.everything()), key=lambda row: -last_active(*row))
    return [_Other(one.id, one.file, summary.root) for one, summary in rows if one.id != session.id]


class _Shape(NamedTuple):
    messages: dict[str, int]
    model: str | None
    context_tokens: int | None
    # The first messages of other sessions that this one has too.
    roots: set[str]


def _shape(session: Session, roots: set[str]) -> _Shape:
    """What takes the whole tree, which is let go before the rest is read."""
    with open_transcript(session.transcript) as file:
        outline, _ = read_outline(session, file)
        models = (record.message.model for record in latest_responses(file, outline.history) if record.message)
        messages = {"live": len(outline.live), "compacted": 0, "abandoned": 0} | Counter[str](outline.states.values())
        return _Shape(
            messages, next(models, None), context_size(file, outline.history), outline.tree.nodes.keys() & roots
        )


def _read(session: str, transcript: str) -> tuple[Facts, Deeds]:
    digest = Digest()

    def digested(records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            digest.take([record], 0)
            yield record

    with open_transcript(transcript) as file:
        return Facts(session, digested(read_records(file))), digest.deeds


def _family(session: Session, facts: Facts, relatives: Iterable[_Other]) -> tuple[list[str], list[str]]:
    """The session's branches, and the others that share messages with it."""
    branches, related = [], []
    for other in relatives:
        with open_transcript(other.transcript) as file:
            its_facts = Facts(other.id, read_records(file))
        # A fork zeroes the usage of the responses that a compaction kept, so their origin has the true counts.
        facts.usages.merge(its_facts.usages, only=facts.inherited)
        if its_facts.origin == session.id:
            branches.append(other.id)
        elif other.id != facts.origin:
            related.append(other.id)
    return list(dict.fromkeys(branches)), list(dict.fromkeys(related))


def _files_changed(session: Session, deeds: list[Deeds], profile: Profile) -> list[str]:
    touched: dict[str, int] = {}
    for one in reversed(deeds):
        touched |= one.read | one.changed
    files = TouchedFiles(session.project, touched, logged_moves(profile))
    return list(dict.fromkeys(files.now(path) for one in deeds for path in one.changed))


def _expiry(session: Session, profile: Profile) -> datetime | None:
    if session.archived:
        return None
    expires = session.path.stat().st_mtime + lifetime(profile)
    return datetime.fromtimestamp(min(max(expires, 0), _LAST_DATE), UTC)
