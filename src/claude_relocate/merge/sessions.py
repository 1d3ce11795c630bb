"""What happens when a session meets the sessions that are there: it is added, joined, or kept as a branch."""

from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from claude_relocate.changes.plan import MakeFolder
from claude_relocate.claude.layout.listing import list_folder
from claude_relocate.claude.layout.projects import project_folders
from claude_relocate.claude.layout.session import (
    TITLE,
    Area,
    Part,
    Role,
    StoredSession,
    temporary_root,
)
from claude_relocate.claude.paths.places import Form
from claude_relocate.claude.paths.rewriter import changing_id
from claude_relocate.claude.transcript import notice, overlap
from claude_relocate.claude.transcript.naming import Naming
from claude_relocate.claude.transcript.overlap import RecordChain, Relation
from claude_relocate.claude.transcript.references import read_references
from claude_relocate.claude.transcript.schemas.titles import SessionName
from claude_relocate.claude.transcript.settling import Home
from claude_relocate.files.blocks import first_bytes, joined
from claude_relocate.files.folders import files_in
from claude_relocate.merge.arrival import Arrival
from claude_relocate.merge.merger import Merger
from claude_relocate.merge.session_names import MetNames, settle_name


class Filed(NamedTuple):
    """The ID that a session has got, and how it related to what was there; None when nothing was."""

    id: str
    relation: Relation | None = None


class ArrivingSession(Struct, frozen=True):
    id: str
    # Where it goes: its project, that one's folder under `projects/`, and its memory if the model is to be told.
    project: str
    folder: Path
    memory: Path | None
    # Names its side in a branch's title, and in the name of a file that could not be merged.
    origin: str
    # The transcript under any ID. None when only other files arrive.
    transcript: Callable[[str], Arrival] | None
    # Asked for once the transcript is filed.
    other_files: Callable[[Filed], Iterable[tuple[Part, Arrival]]]
    # What a person last called it, if its transcript cannot tell.
    name: SessionName | None = None
    # The names of all its task files, if known.
    tasks: Collection[str] | None = None

    def stored_as(self, name: str) -> StoredSession:
        return StoredSession(name, self.folder, self.project)


class SessionMerger:
    def __init__(self, merger: Merger, taken: Iterable[str] = ()) -> None:
        """`taken` are the IDs of sessions anywhere in the profile that a copy from outside must not get."""
        self._merger, self._plan = merger, merger.plan
        self.taken = set(taken)
        # The transcripts that copies have become. Two sessions of one bundle never become one.
        self._claimed: set[Path] = set()
        self._kin: dict[Path, dict[str, list[str]]] = {}

    def kin(self, folder: Path, session: str) -> list[str]:
        """The sessions in a folder that have this ID, or one derived from the same."""
        if folder not in self._kin:
            self._kin[folder] = sessions_by_kinship(folder)
        return self._kin[folder].setdefault(overlap.kinship(session), [])

    def begin_next_bundle(self) -> None:
        """Its sessions may be further copies of those that have arrived so far."""
        self._claimed.clear()

    def merge(self, session: ArrivingSession, *, as_copy: bool = False) -> Filed:
        """With `as_copy`, it gets an ID of its own and meets no other."""
        met = None
        if session.transcript is None:
            filed = Filed(session.id)
        elif as_copy:
            filed = self._add(session, session.transcript, overlap.derived_id(session.id, session.project))
        else:
            filed, met = self._merge_transcript(session, session.transcript)
        stored = session.stored_as(filed.id)
        if session.transcript:
            self._merger.settle(stored.transcript, Home(filed.id, session.project, session.memory))
        parts = dict(session.other_files(filed))
        if met and filed.relation:
            self._settle_name(session, stored, filed.relation, met, parts.pop(TITLE, None))
            parts = self._settle_tasks(session, stored, filed.relation, met, parts)
        for part, arrival in parts.items():
            self._merge_part(session, filed, part, arrival)
        return filed

    def _merge_transcript(
        self, session: ArrivingSession, arrive_as: Callable[[str], Arrival]
    ) -> tuple[Filed, _Met | None]:
        arrival = arrive_as(session.id)
        others = list(self._other_copies(session, arrival))
        if not others:
            return self._add(session, lambda name: arrival if name == session.id else arrive_as(name), session.id), None
        arriving, diverged = self._merger.read_chain(arrival), None
        for name, target, there in others:
            present = overlap.read_chain(there.content())
            if name != session.id and arriving.parents and arriving.parents.keys().isdisjoint(present.parents):
                continue
            copy, records = _past_lost_notice(arrive_as(name), arriving, present)
            if (relation := self._merger.join(copy, records, target, present)) is not Relation.DIVERGED:
                self._claim(copy, target)
                return Filed(name, relation), _Met(arriving, present)
            diverged = diverged or _Copy(name, there, present)
        if diverged:
            return self._branch(session, arrive_as, arriving, diverged), _Met(arriving, diverged.records)
        return self._add(session, arrive_as, session.id), None

    def _settle_name(
        self, session: ArrivingSession, stored: StoredSession, relation: Relation, met: _Met, sidecar: Arrival | None
    ) -> None:
        arriving = met.arriving.naming if session.name is None else Naming(session.name, session.name.title)
        meeting = MetNames(relation, arriving, met.present.naming, session.id, session.origin)
        settle_name(self._merger, stored, meeting, sidecar)

    def _settle_tasks(
        self,
        session: ArrivingSession,
        stored: StoredSession,
        relation: Relation,
        met: _Met,
        parts: dict[Part, Arrival],
    ) -> dict[Part, Arrival]:
        """The side that is further on says which tasks there are. Returns the parts that are still to be filed."""
        present = dict(files_in(stored.path_of(Part(Role.TASK), self._plan.profile)))
        if relation is Relation.CONTINUES and session.tasks is not None:
            for name in present.keys() - set(session.tasks):
                self._merger.remove(present[name], stored.id)
        is_behind = relation is Relation.CONTAINED and len(met.arriving.parents) < len(met.present.parents)
        return {part: one for part, one in parts.items() if not (is_behind and present and part.role is Role.TASK)}

    def _other_copies(self, session: ArrivingSession, arrival: Arrival) -> Iterator[tuple[str, Path, Arrival]]:
        """A move never folds one session into another. A second import of a copy must find that copy."""
        kin = self.kin(session.folder, session.id)
        for name in sorted(kin, key=lambda name: name != session.id):
            target = session.stored_as(name).transcript
            is_candidate = (name == session.id or not arrival.path) and target not in self._claimed
            if is_candidate and not self._merger.is_itself(arrival, target) and (there := self._merger.present(target)):
                yield name, target, there

    def _branch(
        self, session: ArrivingSession, arrive_as: Callable[[str], Arrival], arriving: RecordChain, other: _Copy
    ) -> Filed:
        """Both went on. A session that was moved while it ran has only its later turns at the old place."""

        def branch_as(name: str) -> Arrival:
            arrival, records = _past_lost_notice(arrive_as(name), arriving, other.records)
            return replace(_with_start_of(other, arrival, records, name), session=name)

        fork = overlap.first_unknown(arriving, other.records)
        return Filed(self._add(session, branch_as, session.id, fork).id, Relation.DIVERGED)

    def _add(
        self, session: ArrivingSession, arrive_as: Callable[[str], Arrival], name: str, reason: str | None = None
    ) -> Filed:
        """Under the first free ID. Derived ones are the same on any machine for the same `reason`."""
        arrival = arrive_as(name)
        while not self._is_free(arrival, name, target := session.stored_as(name).transcript, session.id):
            name = overlap.derived_id(name, reason or session.folder.name)
            arrival = arrive_as(name)
        self._merger.put(arrival, target)
        self._claim(arrival, target)
        self.kin(session.folder, name).append(name)
        return Filed(name)

    def _is_free(self, arrival: Arrival, name: str, target: Path, own_id: str) -> bool:
        # A move knows no taken IDs beforehand, and an import into another project may have made the same branch.
        if name != own_id and not self.taken and self._is_filed_anywhere(name):
            return False
        return name not in self.taken and (not self._merger.present(target) or self._merger.is_itself(arrival, target))

    def _is_filed_anywhere(self, name: str) -> bool:
        folders = map(Path, project_folders(self._plan.profile))
        return any(StoredSession(name, folder).transcript.exists() for folder in folders)

    def _claim(self, arrival: Arrival, target: Path) -> None:
        if not arrival.path:
            self._claimed.add(target)
            self.taken.add(target.stem)

    def _merge_part(self, session: ArrivingSession, filed: Filed, part: Part, arrival: Arrival) -> None:
        merger, stored = self._merger, session.stored_as(filed.id)
        target = stored.path_of(part, self._plan.profile)
        if part.role.area is Area.TEMPORARY:
            self._plan.steps.append(MakeFolder(temporary_root()))  # the client makes it private too
        if arrival.form is Form.TRANSCRIPT or arrival.path:
            merger.merge(arrival, target, session.origin)
        elif part.is_state and (there := merger.present(target)) and not arrival.is_same(there):
            # Only a turn changes a task, so for that no clock is asked.
            is_newer = part.role is Role.TASK or arrival.mtime_ns > there.mtime_ns
            is_later = filed.relation is Relation.CONTINUES and is_newer
            self._merge_state(session, stored, part, arrival, is_later=is_later)
        else:
            merger.keep_both(arrival, target, session.origin)

    def _merge_state(
        self, session: ArrivingSession, stored: StoredSession, part: Part, arrival: Arrival, *, is_later: bool
    ) -> None:
        """The side on which the session went on has its present state. A plan may also be the user's own work."""
        merger, target = self._merger, stored.path_of(part, self._plan.profile)
        if part.role is not Role.PLAN:
            if is_later:
                merger.supersede(arrival, target)
        elif is_later and stored.transcript.exists() and target.stem in read_references(stored.transcript).slugs:
            earlier = Arrival.of(target, copy=True, session=stored.id)
            kept = merger.keep_both(earlier, target.with_stem(f"{target.stem}-earlier"), "here")
            self._plan.notes.append(f"{target} is updated; the one that was here is kept as {kept.name}.")
            merger.supersede(arrival, target)
        else:
            kept = merger.keep_both(arrival, target, session.origin)
            self._plan.notes.append(f"{target} differs on the two sides; {session.origin}'s is kept as {kept.name}.")


class _Met(NamedTuple):
    arriving: RecordChain
    present: RecordChain


class _Copy(NamedTuple):
    """One that is there."""

    id: str
    arrival: Arrival
    records: RecordChain


def sessions_by_kinship(folder: Path) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    if folder.is_dir():
        for session in sorted(list_folder(str(folder)).transcripts):
            found.setdefault(overlap.kinship(session), []).append(session)
    return found


def _past_lost_notice(arrival: Arrival, arriving: RecordChain, present: RecordChain) -> tuple[Arrival, RecordChain]:
    """A running session can go on from a notice that a move has since taken off."""
    first, lost = next(iter(arriving.parents.items()), ("", None))
    if not lost or not notice.is_notice(lost) or not (parent := notice.parent_of(lost, present.parents)):
        return arrival, arriving
    bridged = arrival.then(lambda blocks: (block.replace(lost.encode(), parent.encode()) for block in blocks))
    return bridged, replace(arriving, parents=arriving.parents | {first: parent})


def _with_start_of(other: _Copy, arrival: Arrival, arriving: RecordChain, name: str) -> Arrival:
    """The arrival, after the records of the other copy that lead up to its first one."""
    if arriving.follows not in other.records.parents:
        return arrival
    size = other.records.end_of(arriving.follows)
    rename = changing_id(other.id, name)
    return arrival.then(lambda blocks: joined(rename(first_bytes(other.arrival.content(), size)), blocks))
