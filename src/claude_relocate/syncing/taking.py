"""Takes the sessions that are new in the store or have gone on, all in one operation."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import msgspec
from msgspec.structs import replace

from claude_relocate.bundle.format import member_name
from claude_relocate.changes.plan import Plan
from claude_relocate.claude.layout.history import paste_name
from claude_relocate.claude.layout.session import Part, StoredSession
from claude_relocate.claude.layout.stamps import file_stamp, read_stamps
from claude_relocate.claude.live.running import refuse_if_any, running
from claude_relocate.claude.transcript.ends import find_end, read_ending
from claude_relocate.claude.transcript.overlap import read_chain
from claude_relocate.files.blocks import blocks_of, first_bytes
from claude_relocate.merge.arrival import Arrival
from claude_relocate.merge.prompts import plan_prompts
from claude_relocate.syncing.archiving import archive_versions
from claude_relocate.syncing.copies import Copier, ParcelShelf, SessionCopy
from claude_relocate.syncing.earlier_copies import completed, later_turns
from claude_relocate.syncing.holdings import UNSENT, Held
from claude_relocate.syncing.ledger import Parcel, StoredVersion, includes, seen_by_either, surviving
from claude_relocate.syncing.meeting import IsOpen, Meetings, Met
from claude_relocate.syncing.noticing import likely_needed
from claude_relocate.syncing.operations import run_plan
from claude_relocate.syncing.work import Work


def take_sessions(work: Work, sessions: list[str]) -> None:
    shelf, takers = ParcelShelf(work), []
    shelf.read_ahead(work.readable(likely_needed(work)))

    def make_plan() -> Plan:
        takers.append(_Taker(work, shelf))
        return takers[-1].make_plan(sessions)

    outcome = run_plan(work, make_plan)
    takers[-1].finish(outcome.plan)


class _Taker:
    """A plan may be made several times, so the holdings change only in `finish`."""

    def __init__(self, work: Work, shelf: ParcelShelf) -> None:
        self._work, self._plan = work, Plan(work.profile, "sync", "sync: sessions from other machines")
        self._copier, self._meetings = Copier(work, shelf, self._plan), Meetings(work, self._plan)
        self._held: dict[str, Held] = {}
        # By session: its side files that are now as the store has them.
        self._agreed: dict[str, set[Part]] = {}
        self._prompts: list[tuple[str, list[bytes]]] = []
        self._for_archive: dict[str, str] = {}
        self._waiting: list[str] = []

    def make_plan(self, sessions: list[str]) -> Plan:
        for session in sessions:
            stored = self._meetings.stored(session) or self._destination(session)
            if stored and stored.owner and not self._work.locator.is_excluded(stored.owner):
                self._take_all(stored)
        self._meetings.merger.finish()
        plan_prompts(self._plan, self._prompts, {project for project, _ in self._prompts})
        changed = self._plan.sessions - self._work.open
        self._plan.guard = lambda: refuse_if_any(running(self._work.profile, None, changed))
        return self._plan

    def _destination(self, session: str) -> StoredSession | None:
        """Of a session that Claude Code does not have. None if it goes into the archive."""
        work, versions = self._work, self._work.ledger.standing(session)
        assert versions[-1].place
        project = work.locator.locate(versions[-1].place)
        cleaned = work.holdings.sessions.get(session, Held()).cleaned
        is_current = any(one.mtime_ns > work.swept_before and not includes(cleaned, one.grew) for one in versions)
        if is_current and work.locator.is_here(project):
            return StoredSession(session, work.profile.folder(project), project)
        if not work.locator.is_excluded(project):
            self._for_archive[session] = project
        return None

    def _take_all(self, stored: StoredSession) -> None:
        """One version may bring what another one follows, so they are tried until none gets further."""
        work, session = self._work, stored.id
        found, before = work.stamps.sessions.get(session), work.holdings.sessions.get(session)
        held = msgspec.structs.replace(before) if found and before else Held()
        if found and held.stamp != found.stamp:
            held.stamp = ""
        pending = work.unseen(session) if found else work.ledger.standing(session)
        try:
            while taken := next((one for one in pending if self._take(stored, held, one)), None):
                self._held[session] = held
                pending = [one for one in pending if one is not taken]
        except IsOpen as error:
            self._waiting.append(f"session {error} has news from another machine, and is open here")
        else:
            if pending and not self._meetings.transcript(stored) and any(later_turns(work, one) for one in pending):
                assert stored.owner
                self._for_archive[session] = stored.owner
            elif pending:
                self._waiting.append(f"session {session} has not arrived whole")

    def _take(self, stored: StoredSession, held: Held, version: StoredVersion) -> bool:
        assert stored.owner
        there = self._meetings.transcript(stored)
        knows_ours = all(includes(version.seen, step) for step in held.seen.items())
        is_clean = there is None or (bool(held.stamp) and knows_ours)
        if not (copy := self._copy(stored, held, version, there, is_clean=is_clean)):
            return False
        unchanged = {name: stamp for name, (stamp, _) in held.carried.items()} if knows_ours else {}
        met = self._meetings.meet(copy, stored, unchanged)
        self._plan_prompts(stored.owner, copy)
        if is_clean and met.has_other_name:
            # The other machine has seen that name and lost it to a branch. It may be anywhere in the transcript.
            held.keep_parcels([])
        elif met.has_kept_id and _follows_copy(held, met, is_clean=is_clean, knows_ours=knows_ours):
            self._adopt(stored.id, held, version, copy, met, is_clean=is_clean, knows_ours=knows_ours)
        else:
            must_send = not (met.has_kept_id and held.stamp)
            held.keep_parcels(surviving(held.parcels, version.seen, version.parcels))
            held.size = UNSENT if must_send else held.size
        held.seen, held.is_kept_out = seen_by_either(held.seen, version.seen), False
        if version in self._work.ledger.undermined(stored.id):  # its first parcels are gone, or soon will be
            held.seen = self._work.ledger.with_erasures(stored.id, held.seen)
            held.keep_parcels([])
        return True

    def _copy(
        self, stored: StoredSession, held: Held, version: StoredVersion, there: Arrival | None, *, is_clean: bool
    ) -> SessionCopy | None:
        """None while it has not arrived whole."""
        assert stored.owner
        whole = [self._work.ledger.resolve(one) for one in version.parcels]
        branches = partial(self._meetings.branches_of, stored.id)
        known = next((count for count, one in enumerate(whole) if not includes(held.seen, one.step)), len(whole))
        given_up = self._work.ledger.count_given_up(version)
        if given_up > known and not self._are_readable(whole[known:given_up]):  # what they held is in another version
            known = given_up
        parcels, start = _needed(whole, known, there, branches)
        if not self._are_readable(parcels):
            later = later_turns(self._work, version) if there else []
            if there and later and read_chain(there.content()).follows == later[0].after:  # restored without its start
                return self._copier.copy(version, later, stored.owner)
            return completed(self._work, self._copier, version, stored.owner)
        copy = self._copier.copy(version, parcels, stored.owner, start)
        if not there or not start:
            return copy
        if is_clean:
            is_parting = (
                parcels[0].after != held.last and find_end(copy.transcript(stored.id).content(), held.last) is None
            )
        else:
            is_parting = _has_records_after(there, start.size)
        # Where both may have gone on, the names in the start that they share can differ too.
        return self._copier.copy(version, whole, stored.owner) if is_parting and self._are_readable(whole) else copy

    def _are_readable(self, parcels: list[Parcel]) -> bool:
        return len(self._work.readable([parcel.path for parcel in parcels])) == len(parcels)

    def _adopt(
        self,
        session: str,
        held: Held,
        version: StoredVersion,
        copy: SessionCopy,
        met: Met,
        *,
        is_clean: bool,
        knows_ours: bool,
    ) -> None:
        """From now on this machine's parcels follow the version's."""
        parcels = version.parcels if knows_ours else surviving(version.parcels, held.seen, held.parcels)
        is_all_sent = len(parcels) == len(version.parcels) and (is_clean or not met.has_more)
        held.parcels, held.last, held.grew = parcels, version.last, version.grew
        held.size = 0 if is_all_sent else UNSENT
        held.stamp = _IN_STEP if is_all_sent and is_clean else ""
        held.carried = held.carried | {name: ("", step) for name, step in copy.carried.items()}
        self._agreed.setdefault(session, set()).update(met.agreed)

    def _plan_prompts(self, project: str, copy: SessionCopy) -> None:
        if copy.prompts:
            self._prompts.append((project, copy.prompts))
        for digest, paste in copy.pastes.items():
            target = self._work.profile.root / paste_name(digest)
            if paste.mtime_ns > self._work.swept_before and not self._meetings.merger.present(target):
                self._meetings.merger.put(paste, target)

    def finish(self, plan: Plan) -> None:
        work, result = self._work, self._work.result
        changed = {getattr(step, "session", "") for step in plan.steps}
        result.taken += [session for session in self._held if session in changed]
        result.branched |= self._meetings.branched
        result.waiting += self._waiting
        stored = {session: self._meetings.stored(session) for session in self._held}
        if plan.steps and not work.options.dry_run:
            work.stamps = read_stamps(work.profile)
        for session, held in self._held.items():
            work.holdings.sessions[session] = held
            if (place := stored[session]) and not work.options.dry_run:
                self._measure(place, held)
            elif held.size != UNSENT and session in work.stamps.sessions and held.stamp:
                held.stamp = work.stamps.sessions[session].stamp
        archive_versions(work, self._copier, self._for_archive)
        result.withheld += self._copier.withheld

    def _measure(self, stored: StoredSession, held: Held) -> None:
        """Note where things are here, now that the plan has run."""
        with open(stored.transcript, "rb") as file:
            ending = read_ending(file)
        is_at_end = ending.last == held.last
        held.end = ending.end if is_at_end else find_end(blocks_of(stored.transcript), held.last) or 0
        is_unsent = held.size == UNSENT or stored.id in self._meetings.given_branches
        held.size = UNSENT if is_unsent else ending.size
        for part in self._agreed.get(stored.id, ()):
            name, path = member_name(part, 0, stored.id), stored.path_of(part, self._work.profile)
            if name in held.carried and path.is_file():
                held.carried[name] = file_stamp(path.stat()), held.carried[name][1]
        is_plain = held.stamp == _IN_STEP and is_at_end and not self._meetings.has_met_twice(stored.id)
        held.stamp = self._work.stamps.sessions[stored.id].stamp if is_plain else ""


# As a stamp, while the plan has not run: the session will be just as the store has it.
_IN_STEP = "in step"


def _follows_copy(held: Held, met: Met, *, is_clean: bool, knows_ours: bool) -> bool:
    """Whether the version's parcels can take the place of this machine's, with nothing of those lost."""
    if is_clean:
        return True
    return not met.has_more_within and (met.has_new_records or knows_ours or not held.parcels)


def _needed(
    parcels: list[Parcel], known: int, there: Arrival | None, branches: Callable[[], Iterator[Arrival]]
) -> tuple[list[Parcel], Arrival | None]:
    """The parcels to read, and the start that the first of them follows: of the session here, or of a branch of it."""
    if there is None:
        return parcels, None
    for count in range(min(known, len(parcels) - 1), 0, -1):
        for transcript in chain([there], branches()):
            if (end := find_end(transcript.content(), parcels[count].after)) is not None:
                return parcels[count:], _start_of(transcript, end)
    return parcels, None


def _has_records_after(transcript: Arrival, offset: int) -> bool:
    return any(end > offset for end in read_chain(transcript.content()).ends[-1:])


def _start_of(transcript: Arrival, size: int) -> Arrival:
    return replace(transcript, size=size).then(lambda blocks: first_bytes(blocks, size))
