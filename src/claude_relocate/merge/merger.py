"""The one planner for all that arrives anywhere, by a move, an import, a restore, a repair or an undo.

It overwrites nothing. It collects what each file will hold, so that several arrivals can meet in one, and adds the
steps to the plan at the end. Files are told apart by where their names really lead, since links give one two names.
"""

import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from claude_relocate.changes.plan import Change, Create, Delete, Drop, Edit, Plan
from claude_relocate.claude.paths.editor import edit_document, merge
from claude_relocate.claude.paths.places import Form
from claude_relocate.claude.transcript import overlap
from claude_relocate.claude.transcript.overlap import RecordChain, Relation
from claude_relocate.claude.transcript.settling import Home, settled, unsettled
from claude_relocate.files.blocks import joined, missing_lines, union
from claude_relocate.files.decoding import parse_document
from claude_relocate.merge.arrival import Arrival
from claude_relocate.merge.variants import label_of, numbered


class Merger:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        # These go by `_key`.
        self._slots: dict[str, tuple[Path, Arrival]] = {}
        self._vacated: set[str] = set()
        self._homes: dict[str, Home] = {}
        self._removals: list[Drop | Delete] = []
        self._deletions: dict[str, Delete] = {}
        self._real_folder: Callable[[str], str] = cache(lambda folder: os.path.join(os.path.realpath(folder), ""))

    def present(self, target: Path) -> Arrival | None:
        """What the file will hold, as far as the plan goes."""
        if (key := self._key(target)) in self._slots:
            return self._slots[key][1]
        if key in self._vacated or not os.path.lexists(key):
            return None
        self.plan.rely_on(target)
        return Arrival.of(target)

    def is_itself(self, arrival: Arrival, target: Path) -> bool:
        """Whether the target is the arriving file under another name, or a link to it."""
        if arrival.path is None:
            return False
        own, other = self._key(arrival.path), self._key(target)
        return own == other or (os.path.islink(other) and os.path.realpath(other) == own)

    def put(self, arrival: Arrival, target: Path) -> None:
        """File it where nothing is, or where it already is."""
        key = self._key(target)
        if key in self._slots and self.is_itself(arrival, target):
            arrival = self._with_what_has_joined(arrival, self._slots[key][1])
        if arrival.path:
            self._vacated.add(own := self._key(arrival.path))
            if key != own and self.is_itself(arrival, target):
                self.discard(Arrival.of(target))  # the file takes the place of the link to it
            elif target != arrival.path and self.is_itself(arrival, target):
                self.plan.notes.append(f"{arrival.path} stays where it is, since {target} leads to it.")
                target, key = arrival.path, own
        elif deletion := self._deletions.pop(key, None):  # an earlier arrival in this plan deleted it
            self._removals.remove(deletion)
            self._vacated.remove(key)
            return self.supersede(arrival, target)
        self._slots[key] = target, arrival

    def edit(self, target: Path, form: Form, edit: Edit, *, session: str = "") -> None:
        """Change a file that stays, on top of what the plan already does to it."""
        there = self.present(target)
        assert there
        self._hold(target, replace(there.then(edit), form=form, session=there.session or session))

    def settle(self, transcript: Path, home: Home) -> None:
        """If the plan writes this transcript, it ends with the records that its home calls for."""
        self._homes[self._key(transcript)] = home

    def drop(self, arrival: Arrival, target: Path) -> None:
        """Its content is at the target, or will be."""
        if arrival.path and arrival.path.is_symlink():
            self.discard(arrival)  # only the link goes
        elif arrival.path:
            self._vacated.add(self._key(arrival.path))
            self._removals.append(Drop(arrival.path, target, arrival.session, arrival.form))

    def discard(self, arrival: Arrival) -> None:
        """It is not wanted where it would go."""
        if arrival.path:
            self._vacated.add(key := self._key(arrival.path))
            self._removals.append(deletion := Delete(arrival.path, arrival.session, arrival.form))
            self._deletions[key] = deletion

    def remove(self, target: Path, session: str) -> None:
        """Let nothing be there, whatever the plan has put or done there so far."""
        self._slots.pop(key := self._key(target), None)
        if key not in self._vacated and os.path.lexists(key):
            self.discard(Arrival.of(target, session=session))

    def supersede(self, arrival: Arrival, target: Path) -> None:
        """Let a later state of a file take the place of an earlier one."""
        self._amend(target, arrival, lambda _: arrival.content())

    def merge(self, arrival: Arrival, target: Path, origin: str) -> Path:
        """If it cannot be merged with what is there, it gets a name with its `origin`. Returns where it is."""
        return self._place(arrival, target, origin, self._merge_into)

    def keep_both(self, arrival: Arrival, target: Path, origin: str) -> Path:
        """Like `merge`, but what is there stays exactly as it is."""
        return self._place(arrival, target, origin, self._drop_if_same)

    def read_chain(self, arrival: Arrival) -> RecordChain:
        if arrival.path:
            self.plan.rely_on(arrival.path)
        return overlap.read_chain(arrival.read())

    def join(self, arrival: Arrival, arriving: RecordChain, target: Path, present: RecordChain) -> Relation:
        """Merge two copies of a transcript, unless they have diverged."""
        relation = overlap.relate(arriving, present)
        arrival = replace(arrival, session=arrival.session or target.stem)
        if relation is Relation.CONTINUES:
            self._amend(
                target, arrival, lambda blocks: joined(unsettled(blocks), overlap.new_lines(arrival.content(), present))
            )
        elif relation is Relation.PRECEDES:
            self._amend(target, arrival, lambda blocks: joined(unsettled(arrival.content()), blocks))
        elif relation is Relation.CONTAINED:
            if labels := overlap.new_labels(arriving, present):
                added = b"".join(arrival.edit(iter(labels)) if arrival.edit else labels)
                self._amend(target, replace(arrival, mtime_ns=0), lambda blocks: joined(blocks, [added]))
            else:
                self.drop(arrival, target)
        return relation

    def finish(self) -> None:
        self.plan.steps += self._removals
        for key, (target, arrival) in self._slots.items():
            self.plan.steps += _steps(_at_home(arrival, self._homes[key]) if key in self._homes else arrival, target)

    def _with_what_has_joined(self, arrival: Arrival, held: Arrival) -> Arrival:
        """Others can be merged into a file before its own turn comes."""
        if not held.edit:
            return arrival
        if arrival.path and self._key(arrival.path) in self._vacated:  # it has come by another name already
            return held
        return replace(arrival.then(held.edit), session=held.session, mtime_ns=held.mtime_ns)

    def _key(self, path: Path) -> str:
        folder, separator, name = str(path).rpartition(os.sep)
        return self._real_folder(folder + separator) + name

    def _hold(self, target: Path, arrival: Arrival) -> None:
        key = self._key(target)
        self._slots[key] = self._slots[key][0] if key in self._slots else target, arrival

    def _place(
        self, arrival: Arrival, target: Path, origin: str, meet: Callable[[Arrival, Path, Arrival], bool]
    ) -> Path:
        for place in _names_for(target, origin):
            if self.is_itself(arrival, place) or not (there := self.present(place)):
                self.put(arrival, place)
                break
            if arrival.path:
                self.plan.rely_on(arrival.path)
            if not _is_odd_link(arrival) and not _is_odd_link(there) and meet(arrival, place, there):
                break
        return place

    def _drop_if_same(self, arrival: Arrival, target: Path, there: Arrival) -> bool:
        if is_same := arrival.is_same(there):
            self.drop(arrival, target)
        return is_same

    def _merge_into(self, arrival: Arrival, target: Path, there: Arrival) -> bool:
        if arrival.form is Form.TRANSCRIPT:
            present = overlap.read_chain(there.content())
            return self.join(arrival, self.read_chain(arrival), target, present) is not Relation.DIVERGED
        if there.starts_with(arrival):
            self.drop(arrival, target)
        elif arrival.form.has_lines:
            if list(missing_lines(arrival.content(), there.content())):
                self._amend(target, arrival, lambda blocks: union(blocks, arrival.content()))
            else:
                self.drop(arrival, target)
        elif arrival.form.is_document:
            other = parse_document(b"".join(arrival.content()), arrival.path or target)
            self._amend(target, arrival, lambda b: [edit_document(b"".join(b), target, lambda d: merge(d, other))])
        elif arrival.starts_with(there):
            self.supersede(arrival, target)
        else:
            return False
        return True

    def _amend(self, target: Path, arrival: Arrival, edit: Edit) -> None:
        there = self.present(target)
        assert there
        mtime_ns = max(there.mtime_ns, arrival.mtime_ns)
        self._hold(target, replace(there.then(edit), form=arrival.form, session=arrival.session, mtime_ns=mtime_ns))
        self.drop(arrival, target)


def _names_for(target: Path, origin: str) -> Iterator[Path]:
    yield target
    yield from map(target.with_name, numbered(target.name, label_of(origin)))


def _is_odd_link(arrival: Arrival) -> bool:
    """One to a folder or to nothing has no content to compare."""
    return arrival.path is not None and arrival.path.is_symlink() and not arrival.path.is_file()


def _at_home(arrival: Arrival, home: Home) -> Arrival:
    edit = arrival.edit
    return replace(arrival, edit=lambda blocks: settled(edit(blocks) if edit else blocks, home, arrival.content))


def _steps(arrival: Arrival, target: Path) -> Iterator[Create | Change]:
    source, edit = arrival.path, arrival.edit
    if source is None:
        yield Create(
            target, arrival.pieces, arrival.mode, arrival.mtime_ns, arrival.session, arrival.form, arrival.size
        )
        return
    if edit or source != target:
        newer = arrival.mtime_ns if edit and arrival.mtime_ns != source.stat().st_mtime_ns else None
        yield Change(source, target, edit, arrival.session, arrival.form, newer)
