"""Makes a session whole again that went on while it was erased, which took its first parcels out of the store.

Its start is then in the backup of the `delete` on each machine that carried that out, and in any archive of it.
A machine that has neither archives the later turns alone, and tells nobody, since another may still have the start.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from msgspec.structs import replace

from claude_relocate.bundle.archived import ArchiveFolder, is_archive, open_archived_bundle, transcript_in
from claude_relocate.bundle.format import part_of
from claude_relocate.bundle.reading import Bundle
from claude_relocate.changes import journal
from claude_relocate.changes.journal import LoggedStep, Operation
from claude_relocate.changes.reversal import Reversal
from claude_relocate.claude.layout.history import paste_name
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.session import TITLE, TRANSCRIPT, Area, Part, Role, part_at
from claude_relocate.claude.paths.places import Form, form_in_folder
from claude_relocate.claude.transcript.ends import find_end
from claude_relocate.claude.transcript.overlap import read_chain
from claude_relocate.errors import Refused
from claude_relocate.files.blocks import first_bytes
from claude_relocate.merge.arrival import Arrival
from claude_relocate.syncing.copies import Copier, SessionCopy, renamed
from claude_relocate.syncing.families import family_of
from claude_relocate.syncing.ledger import Parcel, StoredVersion, includes
from claude_relocate.syncing.prompts import session_prompts
from claude_relocate.syncing.work import Work


@dataclass
class _Earlier:
    session: str
    files: dict[Part, Arrival]
    prompts: list[bytes] = field(default_factory=list)
    pastes: dict[str, Arrival] = field(default_factory=dict)


def completed(work: Work, copier: Copier, version: StoredVersion, project: str) -> SessionCopy | None:
    """The parcels that are left of a version, after the start that they follow. None if that is not here either."""
    parcels, first = _readable_end(work, version)
    is_only_late = first > work.ledger.count_given_up(version) and version not in work.ledger.undermined(
        version.subject
    )
    if first == len(parcels) or is_only_late:
        return None
    for earlier in _earlier_copies(work.profile, version.subject):
        transcript = renamed(earlier.files[TRANSCRIPT], earlier.session, version.subject)
        with suppress(OSError, Refused):  # it is damaged, and another may do
            if (end := find_end(transcript.content(), parcels[first].after)) is not None:
                start = replace(transcript, size=end).then(partial(first_bytes, size=end))
                copy = copier.copy(version, parcels[first:], project, start)
                return _with_files(copy, earlier, is_all=read_chain(transcript.content()).last == parcels[first].after)
    return None


def later_turns(work: Work, version: StoredVersion) -> list[Parcel]:
    """Of a version that went on while it was erased, the parcels after all that the erasure took. Else none."""
    if version not in work.ledger.undermined(version.subject):
        return []
    parcels, first = _readable_end(work, version)
    erased = work.ledger.with_erasures(version.subject, {})
    return parcels[first:] if all(includes(erased, parcel.step) for parcel in parcels[:first]) else []


def _readable_end(work: Work, version: StoredVersion) -> tuple[list[Parcel], int]:
    """Its parcels, and from which one on all can be read."""
    parcels = [work.ledger.resolve(parcel) for parcel in version.parcels]
    readable = work.readable([parcel.path for parcel in parcels])
    return parcels, max((count for count, parcel in enumerate(parcels, 1) if parcel.path not in readable), default=0)


def _with_files(copy: SessionCopy, earlier: _Earlier, *, is_all: bool) -> SessionCopy:
    """Unless `is_all` of the earlier copy is the start, some of its prompts belong to turns that stay deleted."""

    def is_wanted(part: Part) -> bool:
        is_own = not (part.role.stays_here or part.role.is_unknown or part.role is Role.JOB)
        return is_own and part not in (TRANSCRIPT, TITLE) and (part.role is not Role.TASK or part.name in copy.tasks)

    def others(name: str) -> dict[Part, Arrival]:
        files = {part: renamed(one, earlier.session, name) for part, one in earlier.files.items() if is_wanted(part)}
        return files | copy.others(name)

    if not is_all:
        return replace(copy, others=others)
    return replace(copy, others=others, prompts=earlier.prompts + copy.prompts, pastes=earlier.pastes | copy.pastes)


def _earlier_copies(profile: Profile, session: str) -> Iterator[_Earlier]:
    """Under any ID of its family."""
    family, archive = family_of(session), ArchiveFolder(profile)
    for heading in reversed(journal.read_headings(profile)):
        if heading.command == "delete" and journal.backup_path(profile, heading.id).exists():
            operation = journal.read_operation(profile, heading.id)
            for name in (name for name in operation.sessions if family_of(name) == family):
                with suppress(OSError, Refused):
                    yield from _backed_up(profile, operation, name)
    for name in sorted(name for name in archive.ids if family_of(name) == family):
        for path in reversed(archive.parts(name)):
            with suppress(OSError):
                yield _archived(partial(open_archived_bundle, path), name)


def _backed_up(profile: Profile, operation: Operation, session: str) -> Iterator[_Earlier]:
    def stored(entry: LoggedStep, form: Form = Form.OTHER) -> Arrival:
        assert entry.before
        read = partial(_original, profile, operation, entry)
        return Arrival(read, entry.before.size, entry.before.mode, entry.before.mtime_ns, form)

    entries = {Path(one.source): one for one in operation.entries if one.source and one.before and one.link is None}
    own = {path: entry for path, entry in entries.items() if entry.session == session}
    archived = [entry for path, entry in own.items() if is_archive(path.name) and path.name.startswith(f"{session}.")]
    parts = ((_part_at(profile, path, session), entry) for path, entry in own.items() if entry not in archived)
    earlier = _Earlier(session, {part: stored(entry, _form(part, session)) for part, entry in parts if part})
    history = (block for entry in entries.values() if entry.form is Form.HISTORY for block in stored(entry).read())
    for prompt in (one for one in session_prompts(history) if one.session == session):
        earlier.prompts.append(prompt.line.rstrip() + b"\n")
        pastes = ((digest, entries.get(profile.root / paste_name(digest))) for digest in prompt.pastes)
        earlier.pastes |= {digest: stored(entry) for digest, entry in pastes if entry}
    if TRANSCRIPT in earlier.files:
        yield earlier
    for entry in archived:
        yield _archived(partial(_opened, stored(entry)), session)


def _original(profile: Profile, operation: Operation, entry: LoggedStep) -> Iterator[bytes]:
    with closing(Reversal(profile, operation)) as reversal:
        yield from reversal.original(entry)


def _part_at(profile: Profile, path: Path, session: str) -> Part | None:
    if path.is_relative_to(profile.projects):
        return part_at(Area.FOLDER, "/".join(path.relative_to(profile.projects).parts[1:]), session)
    if path.is_relative_to(profile.root):
        return part_at(Area.PROFILE, path.relative_to(profile.root).as_posix(), session)
    return None


def _form(part: Part, session: str) -> Form:
    return form_in_folder(part.path_in_area(session)) if part.role.area is Area.FOLDER else Form.OTHER


@contextmanager
def _opened(packed: Arrival) -> Iterator[Bundle]:
    with TemporaryFile() as spool:
        spool.writelines(packed.read())
        spool.seek(0)
        with Bundle(spool, "an archived session in a backup") as bundle:
            yield bundle


def _archived(open_bundle: Callable[[], AbstractContextManager[Bundle]], session: str) -> _Earlier:
    """Opening a bundle checks all of it, so the side files are read at once."""

    def transcript() -> Iterator[bytes]:
        with open_bundle() as bundle:
            yield from bundle.lines(transcript_in(bundle))

    files = {}
    with open_bundle() as bundle:
        main = transcript_in(bundle)
        for file in bundle.manifest.files:
            if isinstance(part := part_of(file), Part):
                read = transcript if file is main else partial(iter, list(bundle.lines(file)))
                files[part] = Arrival(read, file.size, file.mode, file.mtime_ns, _form(part, session))
    return _Earlier(session, files)
