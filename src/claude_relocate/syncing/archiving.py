"""Takes into the archive what cannot be live here: its folder is missing, or the clean-up would take it, or has."""

from functools import reduce

from claude_relocate.archive.states import keep
from claude_relocate.bundle.archived import ArchivedState, ArchiveFolder
from claude_relocate.bundle.format import File, member_name
from claude_relocate.bundle.writing import Contents
from claude_relocate.claude.layout.session import TRANSCRIPT
from claude_relocate.claude.transcript.settling import Home, settled
from claude_relocate.files.workers import WRITE_COST, share_out
from claude_relocate.syncing.copies import Copier, SessionCopy
from claude_relocate.syncing.earlier_copies import completed, later_turns
from claude_relocate.syncing.holdings import Held
from claude_relocate.syncing.ledger import StoredVersion, seen_by_either
from claude_relocate.syncing.work import Work
from claude_relocate.transfer.members import empty_manifest

# A larger file is rewritten twice: first to learn its size.
_MOST_IN_MEMORY = 4 << 20


def archive_versions(work: Work, copier: Copier, projects: dict[str, str]) -> None:
    """`projects` has each session's path here."""
    archive, copies = ArchiveFolder(work.profile), {}
    for session, project in projects.items():
        unseen = work.unseen(session)
        if whole := [(one, copy) for one in unseen if (copy := _copy(work, copier, one, project))]:
            copies[session] = whole
        if len(whole) < len(unseen):
            work.result.waiting.append(f"session {session} has not arrived whole")
    work.result.archived += copies
    if not copies or work.options.dry_run:
        return

    def write(session: str) -> ArchivedState:
        return [_write(work, archive, session, projects[session], copy) for _, copy in copies[session]][-1]

    archive.make_folder()
    costs = [WRITE_COST + sum(parcel.size for parcel in versions[0][0].parcels) for versions in copies.values()]
    for session, state in zip(copies, share_out(write, list(copies), costs, work.options.progress), strict=True):
        archive.register.projects[session], archive.register.sessions[session] = projects[session], state
        before, versions = work.holdings.sessions.get(session, Held()), [version for version, _ in copies[session]]
        work.holdings.sessions[session] = Held(
            reduce(seen_by_either, (version.seen for version in versions), before.seen),
            "archived" if work.locator.is_here(projects[session]) else "away",
            last=versions[-1].last,
            grew=versions[-1].grew,
            place=versions[-1].place,
            cleaned=before.cleaned,
        )
    archive.save()


def _copy(work: Work, copier: Copier, version: StoredVersion, project: str) -> SessionCopy | None:
    parcels = [work.ledger.resolve(parcel) for parcel in version.parcels]
    if len(work.readable([parcel.path for parcel in parcels])) == len(parcels):
        return copier.copy(version, parcels, project)
    copy = completed(work, copier, version, project)
    return copier.copy(version, later, project) if not copy and (later := later_turns(work, version)) else copy


def _write(work: Work, archive: ArchiveFolder, session: str, project: str, copy: SessionCopy) -> ArchivedState:
    """A restore trusts the archive, so what goes in has been screened like an import."""
    transcript, home = copy.transcript(session), Home(session, project, None)
    at_home = transcript.then(lambda blocks: settled(blocks, home, transcript.content))
    parts = {TRANSCRIPT: at_home} | copy.others(session)
    arrivals = {member_name(part, 0, session): arrival for part, arrival in parts.items()}
    contents = Contents(empty_manifest(work.profile, project), {name: one.content for name, one in arrivals.items()})
    for name, arrival in arrivals.items():
        size = arrival.size
        if arrival.edit and size < _MOST_IN_MEMORY:
            size = len(data := b"".join(arrival.pieces()))
            contents.sources[name] = data
        elif arrival.edit:
            size = sum(map(len, arrival.pieces()))
        contents.manifest.files.append(File(name, size, arrival.mode, arrival.mtime_ns, 0, session))
    keep(archive, session, contents)
    return ArchivedState(contents.manifest.files[0].size, transcript.mtime_ns / 1e9)
