"""Sends the archived sessions that the store lacks: they were never synced, or went on while they were erased."""

from functools import reduce

import msgspec

from claude_relocate.bundle.archived import ArchiveFolder, open_archived_bundle, open_archived_transcript, transcript_in
from claude_relocate.bundle.format import part_of
from claude_relocate.bundle.writing import Contents
from claude_relocate.claude.layout.session import Part
from claude_relocate.claude.transcript.ends import read_ending
from claude_relocate.claude.transcript.overlap import read_chain
from claude_relocate.errors import describe
from claude_relocate.files.blocks import read_blocks
from claude_relocate.files.workers import WRITE_COST, share_out
from claude_relocate.syncing.holdings import Held
from claude_relocate.syncing.ledger import Parcel, Seen, StoredVersion, seen_by_either
from claude_relocate.syncing.work import Work


def send_archived(work: Work, archive: ArchiveFolder, sessions: list[str], *, have_gone_on: bool = False) -> None:
    """Those that `have_gone_on` have all that this machine knew of them when the clean-up took them, and more."""

    def send(session: str) -> tuple[str, Parcel, int] | str | None:
        """A text says why it cannot be sent."""
        try:
            project = archive.describe(session)[0]
            if work.locator.is_excluded(project) or not (have_gone_on or _is_lacking(work, archive, session)):
                return None
            return project, *_write(work, archive, session)
        except OSError as error:
            if error.errno:  # not the archive's own damage
                raise
            return f"The archived session {session} is not sent: {describe(error)}"

    costs = [WRITE_COST + (state.size if (state := archive.register.sessions.get(one)) else 0) for one in sessions]
    for session, sent in zip(sessions, share_out(send, sessions, costs, work.options.progress), strict=True):
        if isinstance(sent, str):
            work.result.notes.append(sent)
        elif sent:
            _record(work, session, *sent, _past(work, session, sent[1].last) if have_gone_on else {})


def _past(work: Work, session: str, last: str) -> Seen:
    """The turns that are sent now were taken by the clean-up too, so they do not make the session live again."""
    seen = seen_by_either(work.holdings.sessions[session].cleaned, dict([work.step]))
    work.holdings.sessions[session] = Held(seen, "archived", last=last, grew=work.step, cleaned=seen)
    return seen


def _is_lacking(work: Work, archive: ArchiveFolder, session: str) -> bool:
    """Only a copy with all of a version's turns can take its place."""
    if session not in work.ledger.versions:
        return True
    with open_archived_transcript(archive.path(session)) as transcript:
        records = read_chain(read_blocks(transcript))
    last, undermined = records.last or "", work.ledger.undermined(session)
    if any(parcel.after == records.follows for version in undermined for parcel in version.parcels):
        return False  # it lacks its start
    # Whatever this machine sends replaces its own earlier version.
    own = [version for version in work.ledger.standing(session) if version.step[0] == work.step[0]]
    return any(one.last == last for one in undermined) and all(one.last == last for one in own)


def _record(work: Work, session: str, project: str, parcel: Parcel, mtime_ns: int, past: Seen) -> None:
    known = work.ledger.versions.get(session, [])
    replaced = [version for version in known if version.erased or version.last == parcel.last]
    seen = reduce(seen_by_either, (version.seen for version in replaced), past | dict([work.step]))
    grew = next((version.grew for version in replaced if not version.erased), work.step)
    first = Held(seen, "archived", last=parcel.last, grew=grew, cleaned=seen)
    held = work.holdings.sessions.get(session, first) if known else first
    work.holdings.sessions[session] = msgspec.structs.replace(held, seen=seen_by_either(held.seen, seen))
    work.result.sent.append(session)
    place = work.locator.describe(project)
    work.deliver(StoredVersion(session, work.step, seen, place, [parcel], parcel.last, grew, mtime_ns))


def _write(work: Work, archive: ArchiveFolder, session: str) -> tuple[Parcel, int]:
    with open_archived_transcript(archive.path(session)) as transcript:
        ending = read_ending(transcript)
        trailing = transcript.seek(0, 2) - ending.end
    with open_archived_bundle(archive.path(session)) as bundle:
        parts = ((file, part_of(file)) for file in bundle.manifest.files)
        files = [file for file, part in parts if isinstance(part, Part) and not part.role.is_unknown]
        contents = Contents.from_reader(msgspec.structs.replace(bundle.manifest, files=files), bundle.lines)
        path = work.write(session, contents)
        size = sum(file.size for file in files)
        return Parcel(path, work.step, "", ending.last, size, trailing), transcript_in(bundle).mtime_ns
