"""Works out where each lost project went. It decides only where one folder fits and no other could."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import msgspec

from claude_relocate.claude import paths
from claude_relocate.claude.paths.rebase import Pair, Rebase
from claude_relocate.doctor.disk_search import Sightings, Wanted, look_for, nearest_existing, search_roots
from claude_relocate.doctor.drives import absent_drive
from claude_relocate.doctor.evidence import FolderMatch, Strength, Weigher
from claude_relocate.doctor.file_evidence import tally_files
from claude_relocate.doctor.lost_projects import LostProject, find_lost
from claude_relocate.doctor.repository import Repository
from claude_relocate.doctor.survey import Survey
from claude_relocate.files.git import repository_root

# Of the folders that only share files or the name with a project, this many are weighed.
_MOST_WEIGHED = 12
# And in this many, the files are compared.
_MOST_COMPARED = 2000
_DEEPEST_SUBFOLDER = 4


@dataclass
class Trace:
    lost: LostProject
    matches: dict[str, FolderMatch] = field(default_factory=dict)
    # Where it went, if that is beyond doubt.
    placed: FolderMatch | None = None
    # The lost project around it, whose move carries it along.
    carrier: Trace | None = None
    # The mount point or drive that it lies on, if that is not there.
    drive: str | None = None

    @property
    def candidates(self) -> list[FolderMatch]:
        """The folders worth the user's look, the best first."""
        worthy = [
            match
            for match in self.matches.values()
            if match.is_namesake or match.strength >= (Strength.FAIR if match.differences else Strength.WEAK)
        ]
        return sorted(worthy, key=lambda m: (bool(m.differences), -m.strength, len(m.doubts), -m.files_found, m.path))


def trace(survey: Survey, roots: Iterable[str] = (), *, among: Sequence[str] | None = None) -> list[Trace]:
    """Outermost first. With `among`, only those folders are weighed and the disk is not searched."""
    traces = [Trace(lost) for lost in find_lost(survey)]
    sought = [one for one in traces if not one.lost.is_own_worktree]
    is_open = [one.lost for one in sought if not any(pointer.is_certain for pointer in one.lost.pointers)]
    sightings = _search(survey, is_open, roots) if is_open and among is None else Sightings()
    tracer = _Tracer(survey, sightings)
    for one in sought:
        tracer.weigh(one, among or ())
    tracer.add_repository_roots(sought)
    _add_parent_moves(sought, tracer)
    for one in sought:
        one.drive = absent_drive(one.lost.path, [one.lost.note.mount] if one.lost.note else [])
        one.placed = _decide(one)
    _follow_earlier_moves(traces, tracer)
    _find_carriers(traces, tracer)
    _settle_rival_claims(traces)
    return traces


def _search(survey: Survey, lost: list[LostProject], extra: Iterable[str]) -> Sightings:
    wanted = Wanted(
        {file for one in lost for file in one.clues.files},
        {one.name for one in lost},
        {one.note.inode for one in lost if one.note},
    )
    hidden = {part for project in survey.projects for part in paths.components(project) if part.startswith(".")}
    roots = search_roots(survey.home, survey.projects, extra)
    return look_for(wanted, roots, hidden, os.path.realpath(survey.profile.root))


class _Tracer:
    def __init__(self, survey: Survey, sightings: Sightings) -> None:
        self._survey, self._sightings = survey, sightings
        self._open, self._root = cache(Repository), cache(repository_root)
        self._weigher = Weigher(self.repository, self._holders, self._first_use)
        self._lost_entries = {paths.identity(path) for path in survey.entries if not survey.is_in_place(path)}

    def repository(self, folder: str) -> Repository | None:
        root = self._root(folder)
        # A repository of dotfiles in the home folder is not that of every project below it.
        return self._open(root) if root and (root == folder or root != self._survey.home) else None

    def _holders(self, file: str) -> int:
        return len(self._sightings.files.get(file, ()))

    def _first_use(self, folder: str) -> float | None:
        # Sessions that were moved there ran somewhere else.
        own = [filed.fields for filed in self._survey.by_project.get(folder, [])]
        return min((one.started for one in own if one.started and not one.origin and not one.folders), default=None)

    def match(self, one: Trace, folder: str) -> FolderMatch:
        if folder not in one.matches:
            lost, name = one.lost, paths.identity(one.lost.path)
            was_root = lost.has_entry or self._lost_entries.isdisjoint(name[:depth] for depth in range(1, len(name)))
            one.matches[folder] = self._weigher.weigh(lost, folder, was_root=was_root)
        return one.matches[folder]

    def weigh(self, one: Trace, among: Sequence[str]) -> None:
        lost = one.lost
        around = self.repository(nearest_existing(lost.path)) if os.path.isabs(lost.path) else None
        if around and (around.commits_among(lost.clues.commits) or around.remotes.intersection(lost.clues.remotes)):
            # It was a part of a repository that is still there, so that history leads nowhere new.
            lost.clues = msgspec.structs.replace(lost.clues, commits=[], made=[], remotes=[], branches=[])
        for folder in dict.fromkeys([*among, *self._folders(lost)]):
            if self._survey.is_in_place(folder):
                self.match(one, paths.spell(folder))
        self._keep_best_in_each_repository(one)

    def _folders(self, lost: LostProject) -> Iterator[str]:
        seen, clues = self._sightings, lost.clues
        yield from (pointer.path for pointer in lost.pointers)
        yield from [lost.note.path, *seen.inodes.get(lost.note.inode, ())] if lost.note else []
        votes: dict[str, float] = defaultdict(float)
        for folders in [seen.names.get(lost.name, []), *(seen.files.get(file, []) for file in clues.files)]:
            for folder in folders:
                votes[folder] += 1 / len(folders)
        ranked = sorted(votes, key=lambda folder: (-votes[folder], folder))
        # A copy has the same votes as its original, and must never fall just below the cut.
        least = votes[ranked[:_MOST_WEIGHED][-1]] if ranked else 0
        yield from (folder for folder in ranked[: 10 * _MOST_WEIGHED] if votes[folder] >= least)
        for folder in ranked[10 * _MOST_WEIGHED : _MOST_COMPARED]:
            if votes[folder] >= least and tally_files(clues.files, folder, self._holders).is_line_for_line:
                yield folder
        parts = paths.components(lost.path)
        for repository in map(self._open, seen.repositories if clues.commits or clues.remotes else ()):
            if not repository.remotes.isdisjoint(clues.remotes) or repository.commits_among(clues.commits):
                yield from (paths.join(repository.root, parts[len(parts) - n :]) for n in range(_DEEPEST_SUBFOLDER + 1))

    def _keep_best_in_each_repository(self, one: Trace) -> None:
        """A repository and its subfolders share their commits, but they are not two clones."""

        def rank(match: FolderMatch) -> tuple[bool, int, bool]:
            is_root = match.path == self._root(match.path)
            was_root = one.lost.has_entry or os.path.basename(self._root(match.path) or "") == one.lost.name
            return match.strength is Strength.CERTAIN, match.files_found, is_root == was_root

        groups = defaultdict(list)
        for match in one.matches.values():
            if match.strength >= Strength.STRONG and (repository := self.repository(match.path)):
                groups[repository.root].append(match)
        for group in groups.values():
            best = max(map(rank, group))
            for match in group:
                if rank(match) < best:
                    del one.matches[match.path]

    def add_repository_roots(self, traces: list[Trace]) -> None:
        """A repository whose sessions all ran in subfolders still has memory and settings under its own path."""
        by_path = {one.lost.path: one for one in traces}
        for inner in traces:
            for match in list(inner.matches.values()):
                for old, new in _parents(inner.lost.path, match.path) if match.is_contender else ():
                    if old in by_path and new == self._root(match.path):
                        outer = self.match(by_path[old], new)
                        outer.support(min(match.strength, Strength.STRONG), f"holds what was {inner.lost.path}")
                        outer.signs_of_copy += [sign for sign in match.doubts if sign not in outer.signs_of_copy]


def _parents(old: str, new: str) -> Iterator[Pair]:
    """The parents that may have moved, if the rest of the path has stayed the same."""
    before, after = paths.components(old), paths.components(new)
    while len(before) > 2 and len(after) > 2 and before.pop() == after.pop():
        yield paths.join(before[0] or "/", before[1:]), paths.join(after[0] or "/", after[1:])


class _ParentMove(NamedTuple):
    old: str
    new: str
    witnesses: int
    # A parent that is still there may have lost its projects one by one, to different places.
    is_gone: bool


def _add_parent_moves(traces: list[Trace], tracer: _Tracer) -> None:
    """Several projects that keep their places under a new parent vouch for each other."""
    innermost_first = sorted(_likely_parent_moves(_witnesses(traces)), reverse=True)
    for one in traces:
        for old, new, count, is_gone in innermost_first:
            if paths.covers(old, one.lost.path) and os.path.isdir(folder := Rebase([(old, new)]).path(one.lost.path)):
                match = tracer.match(one, folder)
                match.support(Strength.FAIR, f"{count} projects moved from {old} to {new}")
                match.moved_with_parent = is_gone
                break


def _witnesses(traces: list[Trace]) -> dict[Pair, dict[str, bool]]:
    """For each move of a parent: the projects that it would explain, and whether each is placed there on its own."""
    found: dict[Pair, dict[str, bool]] = defaultdict(dict)
    for one in traces:
        placed = _decide(one)
        possible = [match for match in one.matches.values() if match.strength and not match.differences]
        for match in [placed] if placed else possible:
            for pair in _parents(one.lost.path, match.path):
                # A project and its own subfolders are one witness, not several.
                if not any(paths.covers(other, one.lost.path) for other in found[pair]):
                    found[pair][one.lost.path] = match is placed
    return {pair: group for pair, group in found.items() if len(group) > 1}


def _likely_parent_moves(witnesses: dict[Pair, dict[str, bool]]) -> Iterator[_ParentMove]:
    for (old, new), group in witnesses.items():
        rivals = [len(others) for (same, elsewhere), others in witnesses.items() if same == old and elsewhere != new]
        is_gone, is_namesake = not os.path.isdir(old), paths.components(old)[-1] == paths.components(new)[-1]
        is_backed = sum(group.values()) >= (1 if is_gone else 2) or (is_gone and is_namesake and len(group) > 2)
        if is_backed and all(2 * rival < len(group) for rival in rivals):
            yield _ParentMove(old, new, len(group), is_gone)


def _decide(one: Trace) -> FolderMatch | None:
    matches = list(one.matches.values())
    if certain := [match for match in matches if match.strength is Strength.CERTAIN]:
        return certain[0] if len(certain) == 1 else None
    if one.drive:
        return None
    contenders = [match for match in matches if match.is_contender]
    for match in contenders:
        if match.moved_with_parent and not match.doubts:
            is_outdone = any(other.strength > match.strength and not other.doubts for other in contenders)
            return None if is_outdone else match
    if any(match.is_line_for_line and match.is_older for match in contenders):
        # It is no later copy, so a folder with some of the names or lines is no rival to it.
        contenders = [match for match in contenders if match.is_line_for_line or match.strength > Strength.FAIR]
    is_clear = len(contenders) == 1 and contenders[0].strength is Strength.STRONG and not contenders[0].doubts
    return contenders[0] if is_clear else None


def _follow_earlier_moves(traces: list[Trace], tracer: _Tracer) -> None:
    """What was left behind by a move follows the project, even if that has moved on."""
    placed = {one.lost.path: one.placed.path for one in traces if one.placed}
    for one in traces:
        for pointer in one.lost.pointers:
            if pointer.is_certain and pointer.path in placed:
                one.placed = tracer.match(one, placed[pointer.path])
                one.placed.support(Strength.CERTAIN, f"it had moved to {pointer.path}, which has moved here")


def _find_carriers(traces: list[Trace], tracer: _Tracer) -> None:
    by_name = {paths.identity(one.lost.path): one for one in traces}
    for one in traces:
        name = paths.identity(one.lost.path)
        outer = [other for depth in range(1, len(name)) if (other := by_name.get(name[:depth])) and other.placed]
        if not outer or not (parent := outer[-1].placed):
            continue
        folder = Rebase([(outer[-1].lost.path, parent.path)]).path(one.lost.path)
        is_there = os.path.isdir(folder)
        if one.placed and one.placed.strength is Strength.CERTAIN and one.placed.path != folder:
            continue
        if is_there and os.path.isdir(os.path.join(folder, ".git")):  # a project in its own right
            match = tracer.match(one, folder)
            match.support(Strength.FAIR, f"lies in {parent.path}, where {outer[-1].lost.path} went")
            match.moved_with_parent = True
            one.placed = _decide(one)
        elif is_there or not any(m.is_contender and not paths.covers(m.path, folder) for m in one.matches.values()):
            one.placed, one.carrier = None, outer[-1]


def _settle_rival_claims(traces: list[Trace]) -> None:
    """One folder can have had two paths in turn, but not at the same time."""
    counts = Counter(one.placed.path for one in traces if one.placed)
    for folder in [folder for folder, count in counts.items() if count > 1]:
        claims = [(one, one.placed) for one in traces if one.placed and one.placed.path == folder]
        for one, match in claims:
            for other, theirs in claims:
                is_better = match.strength is Strength.CERTAIN or match.moved_with_parent > theirs.moved_with_parent
                if other is not one and not is_better and not _in_turn(one.lost, other.lost):
                    match.signs_of_copy.append(f"fits {other.lost.path} as well")
                    one.placed = None
    for one in traces:
        if one.carrier and not one.carrier.placed:
            one.carrier = None


def _in_turn(first: LostProject, second: LostProject) -> bool:
    if not (first.started and first.ended and second.started and second.ended):
        return not (first.sessions and second.sessions) and bool(first.sessions or first.pointers)
    return first.ended < second.started or second.ended < first.started
