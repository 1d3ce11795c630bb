"""What happens when a copy from the store meets the session here. Every machine decides alike, so all end up equal.

Where two copies went different ways, the one whose first own record has the lower UUID keeps the session's ID. The
other becomes a branch whose ID follows from its own first record, also if that is the copy which was here.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from claude_relocate.bundle.format import member_name
from claude_relocate.changes.plan import Plan
from claude_relocate.claude.layout.memory import memory_folder
from claude_relocate.claude.layout.projects import read_session
from claude_relocate.claude.layout.session import TITLE, TRANSCRIPT, Part, Role, StoredSession
from claude_relocate.claude.layout.session_files import SessionFiles
from claude_relocate.claude.layout.stamps import file_stamp
from claude_relocate.claude.paths.places import Form, form_in_folder
from claude_relocate.claude.transcript import naming, overlap
from claude_relocate.claude.transcript.overlap import RecordChain, Relation
from claude_relocate.files.blocks import first_bytes
from claude_relocate.merge.arrival import Arrival
from claude_relocate.merge.merger import Merger
from claude_relocate.merge.sessions import ArrivingSession, SessionMerger
from claude_relocate.state import session_files
from claude_relocate.syncing.copies import SessionCopy, renamed
from claude_relocate.syncing.deleted_turns import deletions_of
from claude_relocate.syncing.work import Work


class Met(NamedTuple):
    # False if it went into a branch.
    has_kept_id: bool = True
    has_new_records: bool = True
    # Whether the session here has records or labels that the copy lacks: at all, and before the copy's last record.
    has_more: bool = False
    has_more_within: bool = False
    # Whether it has a name that the copy does not know.
    has_other_name: bool = False
    # The side files that are now here as the copy has them.
    agreed: frozenset[Part] = frozenset()


class IsOpen(Exception):
    """A session that would have to change is open."""


class _SameIds(SessionMerger):
    def kin(self, folder: Path, session: str) -> list[str]:
        return [session]


class Meetings:
    def __init__(self, work: Work, plan: Plan) -> None:
        self._work, self._plan, self.merger = work, plan, Merger(plan)
        self._sessions = _SameIds(self.merger)
        self._memories: dict[str, Path] = {}
        # The sessions that the plan adds, and the side files that it gives any.
        self._added: dict[str, StoredSession] = {}
        self._parts: dict[str, set[Part]] = {}
        self._meetings: Counter[str] = Counter()
        # The new branches, each with its origin, and all the sessions that have got turns which parted from another.
        self.branched: dict[str, str] = {}
        self.given_branches: set[str] = set()

    def stored(self, session: str) -> StoredSession | None:
        """Where it is, or will be."""
        if session not in self._added and (found := self._work.stamps.sessions.get(session)):
            return StoredSession(session, Path(found.folder), self._work.locator.owner_of(found.transcript(session)))
        return self._added.get(session)

    def transcript(self, stored: StoredSession) -> Arrival | None:
        is_here = stored.id in self._work.stamps.sessions or stored.id in self._added
        there = self.merger.present(stored.transcript) if is_here else None
        return there and replace(there, form=Form.TRANSCRIPT)

    def branches_of(self, session: str) -> Iterator[Arrival]:
        """Their transcripts, as they would be under this ID."""
        kinship = overlap.kinship(session)
        for name in sorted({*self._work.stamps.sessions, *self._added} - {session}):
            if name.endswith(kinship) and (stored := self.stored(name)) and (there := self.transcript(stored)):
                yield renamed(there, name, session)

    def has_met_twice(self, session: str) -> bool:
        return self._meetings[session] > 1

    def meet(self, copy: SessionCopy, stored: StoredSession, unchanged: dict[str, str]) -> Met:
        """`unchanged` has the stamps of the side files that the copy's machine knew, as they were here then."""
        if not (there := self.transcript(stored)):
            return Met(agreed=self.merge(copy, stored, leads=True))
        arriving, present = overlap.read_chain(copy.transcript(stored.id).read()), overlap.read_chain(there.content())
        is_new = overlap.first_unknown(arriving, present) is not None
        if stored.id in self._work.open and _has_more(arriving, present):
            raise IsOpen(stored.id)
        if overlap.relate(arriving, present) is Relation.DIVERGED:
            theirs = overlap.first_unknown(arriving, present) or ""
            ours = overlap.first_unknown(present, arriving) or ""
            if ours < theirs:
                self._branch(self._with_files_here(copy, stored), stored, theirs, arriving, present)
                return Met(has_kept_id=False)
            there = self._give_way(stored, there, ours, present, arriving)
            present = overlap.read_chain(there.content())
        has_more = has_more_within = _has_more(present, arriving)
        if has_more and not is_new and arriving.last:
            end = present.end_of(arriving.last)
            has_more_within = _has_more(overlap.read_chain(first_bytes(there.content(), end)), arriving)
        if stored.id in self._work.open:
            return Met(True, is_new, has_more, has_more_within, _has_other_name(present, arriving))
        agreed = self.merge(copy, stored, is_new, unchanged)
        if arriving.naming.shown != present.naming.shown:
            self._show_title(stored, arriving)
        return Met(True, is_new, has_more, has_more_within, _has_other_name(present, arriving), agreed)

    def _show_title(self, stored: StoredSession, arriving: RecordChain) -> None:
        """The merge settles the name, which may have just arrived, but not the title that was made up from it."""
        merged = self.transcript(stored)
        assert merged
        present = overlap.read_chain(merged.content())
        if _shows_more(arriving, present):
            ending = partial(
                naming.ending_with, session=stored.id, name=present.naming.name, shown=arriving.naming.shown
            )
            self.merger.edit(stored.transcript, Form.TRANSCRIPT, ending, session=stored.id)

    def merge(
        self, copy: SessionCopy, stored: StoredSession, leads: bool, unchanged: dict[str, str] | None = None
    ) -> frozenset[Part]:
        """A copy that `leads` has gone on further, so its side files are the later ones."""
        assert stored.owner
        is_here, passed, agreed = self.transcript(stored) is not None, [], set()
        for part, arrival in copy.others(stored.id).items():
            target = stored.path_of(part, self._plan.profile)
            there = self.merger.present(target)
            stamp = (unchanged or {}).get(member_name(part, 0, stored.id))
            is_untouched = bool(there and there.path and file_stamp(there.path.stat()) == stamp)
            if there is None:
                if not is_here or arrival.mtime_ns > self._work.swept_before:  # else the clean-up has taken it here
                    passed.append((part, arrival))
                    agreed.add(part)
            elif arrival.is_same(there):
                agreed.add(part)
            elif part == TITLE or arrival.form is Form.TRANSCRIPT or (part.role is Role.PLAN and not is_untouched):
                passed.append((part, arrival))
                if is_untouched:
                    agreed.add(part)
            elif leads or is_untouched:
                self.merger.supersede(arrival, target)
                agreed.add(part)
        self._sessions.begin_next_bundle()
        memory = self._memory(stored.owner)
        self._sessions.merge(
            ArrivingSession(
                stored.id,
                stored.owner,
                stored.folder,
                memory,
                copy.origin,
                copy.transcript,
                lambda _: passed,
                tasks=copy.tasks,
            )
        )
        self._plan.sessions.add(stored.id)
        self._meetings[stored.id] += 1
        self._parts.setdefault(stored.id, set()).update(part for part, _ in passed)
        if not is_here:
            self._added[stored.id] = stored
        return frozenset(agreed)

    def _give_way(
        self, stored: StoredSession, there: Arrival, first: str, present: RecordChain, arriving: RecordChain
    ) -> Arrival:
        """The turns that only this machine has go into a branch. Returns what is left."""
        own = SessionCopy(self._work.locator.host, lambda name: renamed(there, stored.id, name), lambda _: {})
        self._branch(self._with_files_here(own, stored), stored, first, present, arriving)
        shared = list(present.parents).index(first)
        end = present.ends[shared - 1] if shared else 0
        self.merger.edit(stored.transcript, Form.TRANSCRIPT, lambda blocks: first_bytes(blocks, end))
        left = self.transcript(stored)
        assert left
        if overlap.read_chain(left.content()).naming.name.id != present.naming.name.id:
            self.merger.remove(stored.path_of(TITLE, self._plan.profile), stored.id)  # it has gone with the branch
        return left

    def _branch(
        self, copy: SessionCopy, origin: StoredSession, first: str, records: RecordChain, other: RecordChain
    ) -> None:
        name = overlap.branch_id(origin.id, first)
        if deletions_of(self._work.ledger, name, records.last or ""):
            return  # the user has deleted these very turns, on a machine where they had another ID
        shown, whole = naming.branch_title(records.naming, other.naming, origin.id, copy.origin), copy.transcript

        def titled(name: str) -> Arrival:
            return whole(name).then(partial(naming.ending_with, session=name, name=records.naming.name, shown=shown))

        self.given_branches.add(name)
        if existing := self.stored(name):
            self.meet(replace(copy, transcript=titled), existing, {})
        else:
            self.merge(replace(copy, transcript=titled), origin._replace(id=name), leads=True)
            self.branched[name] = origin.id

    def _with_files_here(self, copy: SessionCopy, stored: StoredSession) -> SessionCopy:
        """A branch needs the checkpoints and tasks from before it parted too, and has a name of its own."""
        files = dict(self._files_here(stored))

        def others(name: str) -> dict[Part, Arrival]:
            found = {part: renamed(arrival, stored.id, name) for part, arrival in files.items()} | copy.others(name)
            return {
                part: arrival for part, arrival in found.items() if part != TITLE and part.role is not Role.OLD_SUBAGENT
            }

        return replace(copy, others=others)

    def _files_here(self, stored: StoredSession) -> Iterator[tuple[Part, Arrival]]:
        parts = set(self._parts.get(stored.id, ()))
        if stored.id in self._work.stamps.sessions:
            parts.update(self._session_files.of(read_session(stored.transcript)))
        for part in sorted(parts - {TRANSCRIPT}, key=lambda part: part.path_in_area(stored.id)):
            role = part.role
            is_own = not (role.stays_here or role.is_unknown or role.is_shared or role is Role.JOB)
            if is_own and (there := self.merger.present(stored.path_of(part, self._plan.profile))):
                form = form_in_folder(part.path_in_area(stored.id)) if role is Role.SIDE_FILE else there.form
                yield part, replace(there, form=form)

    def _memory(self, project: str) -> Path:
        if project not in self._memories:
            self._memories[project] = memory_folder(self._plan.profile, project)
        return self._memories[project]

    @cached_property
    def _session_files(self) -> SessionFiles:
        return session_files(self._plan.profile)


def _has_more(one: RecordChain, other: RecordChain) -> bool:
    is_within = one.parents.keys() <= other.parents.keys() and one.labels.keys() <= other.labels.keys()
    return not is_within or _has_other_name(one, other)


def _has_other_name(one: RecordChain, other: RecordChain) -> bool:
    return not other.naming.name.has_seen(one.naming.name) or _shows_more(one, other)


def _shows_more(one: RecordChain, other: RecordChain) -> bool:
    """Two machines can make up different titles for one branch. All keep the one that sorts last."""
    return one.naming.name.id == other.naming.name.id and one.naming.shown > other.naming.shown
