"""Sends sessions, with all their files, to the merge planner."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from claude_relocate.claude import paths
from claude_relocate.claude.layout.projects import may_hold_worktrees
from claude_relocate.claude.layout.session import Area, Part, Role, StoredSession, part_at
from claude_relocate.claude.paths.editor import Editor
from claude_relocate.claude.paths.places import Form
from claude_relocate.claude.transcript.new_records import leaving_worktree
from claude_relocate.claude.transcript.overlap import Relation
from claude_relocate.claude.transcript.ownership import read_worktree
from claude_relocate.files.blocks import joined
from claude_relocate.merge.arrival import Arrival
from claude_relocate.merge.merger import Merger
from claude_relocate.merge.sessions import ArrivingSession, Filed, SessionMerger
from claude_relocate.moving.leaving_files import LeavingFiles
from claude_relocate.moving.memory import MovingMemory
from claude_relocate.state import session_files

_OUTCOMES = {
    Relation.CONTAINED: "is already there whole, so this copy is dropped",
    Relation.CONTINUES: "is joined to the part that is already there",
    Relation.PRECEDES: "is joined to the part that is already there",
    Relation.DIVERGED: "differs from the one that is there, and gets the ID {id}",
}


class SessionMover:
    def __init__(self, leaving: LeavingFiles, merger: Merger, memory: MovingMemory) -> None:
        self._plan, self._scope = leaving.plan, leaving.scope
        self._leaving, self._memory = leaving, memory
        self._sessions = SessionMerger(merger)
        self._files = session_files(self._plan.profile)
        self._may_leave_worktree = self._scope.only is not None or any(
            paths.covers(move.new, move.old) or may_hold_worktrees(move.old) for move in self._scope.moves
        )
        # The sessions whose ID was already at the target.
        self.clashes: list[str] = []

    def plan_session(
        self, session: StoredSession, project: str, target: Path, editor: Editor, *, as_copy: bool = False
    ) -> None:
        """Send a session of `project` to the folder `target`. With `as_copy` it gets an ID of its own."""
        path, new = session.transcript, self._scope.rebase.path(project)
        has_transcript = path.name in session.entries and str(path) not in self._leaving.taken
        self._leaving.taken.add(str(path))
        if has_transcript and session.folder == target and self._is_link_at_target(path, target):
            return
        arriving = ArrivingSession(
            session.id,
            new,
            target,
            self._memory.after(project) if new != project or session.folder != self._scope.target(project) else None,
            paths.components(project)[-1],
            partial(self._transcript, session.id, path, editor) if has_transcript else None,
            partial(self._other_files, session, target, editor),
        )
        filed = self._sessions.merge(arriving, as_copy=as_copy)
        self._plan.sessions |= {session.id, filed.id}
        self._plan.count("sessions", has_transcript)
        if as_copy:
            self._plan.summary.append(("copy", f"session {session.id} of {project} gets the ID {filed.id}"))
        elif filed.relation:
            self.clashes.append(session.id)
            self._plan.summary.append(
                ("merge", f"session {session.id} {_OUTCOMES[filed.relation].format(id=filed.id)}")
            )

    def plan_copy(self, path: Path, session: str, project: str, target: Path) -> None:
        """Join a version of a transcript that lies under another name to its session, in the folder `target`."""
        editor, new = self._leaving.editor(path.parent, project), self._scope.rebase.path(project)

        def transcript(name: str) -> Arrival:
            return Arrival.of(path, Form.TRANSCRIPT, self._leaving.rewriter(editor, {session: name}))

        memory = self._memory.after(project) if new != project else None
        arriving = ArrivingSession(session, new, target, memory, "a sync conflict", transcript, lambda filed: ())
        filed = self._sessions.merge(arriving)
        self._plan.sessions |= {session, filed.id}
        outcome = _OUTCOMES[filed.relation].format(id=filed.id) if filed.relation else f"becomes session {filed.id}"
        self._plan.summary.append(("merge", f"{path.name} {outcome}"))

    def _is_link_at_target(self, transcript: Path, target: Path) -> bool:
        """People link old transcripts into the new path's folder. Such a link is no second session."""
        if not transcript.is_symlink():
            return False
        real = transcript.resolve()
        others = (source.path for source in self._scope.sources if source.path != target)
        return real.name == transcript.name and any(folder.resolve() == real.parent for folder in others)

    def _transcript(self, session: str, path: Path, editor: Editor, name: str) -> Arrival:
        arrival = Arrival.of(path, Form.TRANSCRIPT, self._leaving.rewriter(editor, {session: name}))
        if self._may_leave_worktree and self._leaves_worktree(path):
            return arrival.then(lambda blocks: joined(blocks, [leaving_worktree(name)]))
        return arrival

    def _leaves_worktree(self, transcript: Path) -> bool:
        """A session must not come to take an ordinary folder for its worktree: on exit it offers to delete that."""
        if not (bound := read_worktree(transcript)):
            return False
        repository, worktree = map(self._scope.rebase.path, bound)
        is_moved_alone = self._scope.only is not None or repository == bound[0]
        return worktree != bound[1] and is_moved_alone and not os.path.isfile(os.path.join(worktree, ".git"))

    def _other_files(
        self, session: StoredSession, target: Path, editor: Editor, filed: Filed
    ) -> Iterator[tuple[Part, Arrival]]:
        group = filed.id if filed.relation else ""
        for name, path in self._leaving.untaken(session.folder, session.entries):
            part = part_at(Area.FOLDER, name, session.id) or Part(Role.OLD_SUBAGENT, name)
            place = target / part.path_in_area(filed.id)
            if arrival := self._leaving.arrival(name, path, place, editor, {session.id: filed.id}):
                yield part, replace(arrival, session=group)
        for part, path in self._files.temporary(session).items():
            if not part.role.stays_here:
                yield part, Arrival.of(path, session=group)
        # The session that keeps the ID keeps these too.
        for part, path in self._files.in_profile(session).items() if filed.id != session.id else ():
            if not (part.role.stays_here or part.role.is_unknown or part.role is Role.JOB):
                yield part, Arrival.of(path, copy=True, session=filed.id)
