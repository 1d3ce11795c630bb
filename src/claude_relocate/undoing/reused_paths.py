"""Files that go back to a place which has been used again. They arrive there like any other, so both are kept."""

from pathlib import Path

from msgspec.structs import replace

from claude_relocate.changes.plan import Change, Plan
from claude_relocate.claude.paths.places import Form
from claude_relocate.claude.paths.rewriter import changing_id
from claude_relocate.claude.transcript import overlap
from claude_relocate.claude.transcript.overlap import Relation
from claude_relocate.claude.transcript.ownership import first_folder, read_owner
from claude_relocate.files.blocks import first_bytes, joined
from claude_relocate.merge.arrival import Arrival
from claude_relocate.merge.merger import Merger
from claude_relocate.merge.sessions import ArrivingSession, SessionMerger
from claude_relocate.undoing.refusals import is_main_transcript

# Names the returning side where the two cannot be merged.
_SIDE = "undo"


class ReusedPaths:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._merger = plan, Merger(plan)
        self._sessions = SessionMerger(self._merger)
        self._locks: dict[Path, Path | None] = {}

    def add(self, arrival: Arrival, place: Path, lock: Path | None) -> None:
        self._locks[place] = lock
        if is_main_transcript(place, self._plan.profile) and place.is_file():
            self._add_session(arrival, place)
        elif (kept := self._merger.merge(arrival, place, _SIDE)) != place:
            self._plan.notes.append(f"{place} exists again, so the earlier one is put back as {kept.name}.")

    def finish(self) -> None:
        first = len(self._plan.steps)
        self._merger.finish()
        for step in self._plan.steps[first:]:
            if isinstance(step, Change):
                step.lock = self._locks.get(step.target)

    def _add_session(self, arrival: Arrival, place: Path) -> None:
        def arrive_as(name: str) -> Arrival:
            renaming = changing_id(place.stem, name)
            return replace(arrival, form=Form.TRANSCRIPT) if name == place.stem else arrival.then(renaming)

        project = read_owner(place) or first_folder(arrival.content()) or ""
        session = ArrivingSession(place.stem, project, place.parent, None, _SIDE, arrive_as, lambda filed: [])
        filed = self._sessions.merge(session)
        if filed.relation is Relation.DIVERGED:
            self._give_start(place, arrival)
            self._plan.notes.append(f"Session {place.stem} went on in both places; the one that returns is {filed.id}.")

    def _give_start(self, place: Path, arrival: Arrival) -> None:
        """A session that was open during a move has written only its later turns to the old place."""
        whole, rest = overlap.read_chain(arrival.content()), self._merger.read_chain(Arrival.of(place))
        if rest.follows in whole.parents:
            size = whole.end_of(rest.follows)
            self._merger.edit(
                place, Form.TRANSCRIPT, lambda blocks: joined(first_bytes(arrival.content(), size), blocks)
            )
