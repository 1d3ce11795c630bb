"""Sends what no session owns in a project's folder, above all its memory, to the merge planner."""

import os
from pathlib import Path

from claude_relocate.claude import paths
from claude_relocate.claude.layout.memory import MARKERS, MEMORY
from claude_relocate.claude.paths.editor import Editor
from claude_relocate.files.folders import files_in
from claude_relocate.merge.arrival import Arrival
from claude_relocate.merge.memory_past import carry_past, past_path
from claude_relocate.merge.memory_without_past import merge_memory
from claude_relocate.merge.merger import Merger
from claude_relocate.moving.leaving_files import LeavingFiles, is_in_memory
from claude_relocate.moving.memory import MovingMemory, copies_of, folder_behind
from claude_relocate.moving.scope import LeftFolder
from claude_relocate.safe_text import counted


class LooseMover:
    def __init__(self, leaving: LeavingFiles, merger: Merger, memory: MovingMemory) -> None:
        self._plan, self._scope = leaving.plan, leaving.scope
        self._leaving, self._merger, self._memory = leaving, merger, memory

    def plan_loose(self, source: LeftFolder, targets: dict[str, Path]) -> None:
        """Memory, and whatever else no session owns. Each project that shared the folder gets a copy of the memory."""
        entries = list(self._leaving.untaken(source.path, source.loose))
        takers = {target: project for project, target in targets.items()}
        for number, (target, project) in enumerate(takers.items(), 1):
            is_last_taker = not source.staying and source.path not in takers and number == len(takers)
            is_copy = target != source.path and not is_last_taker
            editor = self._leaving.editor(source.path, project)
            for name, path in entries:
                if (
                    not is_copy
                    and not is_in_memory(name)
                    and (arrival := self._leaving.arrival(name, path, target / name, editor))
                ):
                    self._merger.merge(arrival, target / name, paths.components(project)[-1])
            memory = self._memory.destination(project)
            if memory == self._scope.target(project) / MEMORY:
                memory = target / MEMORY
            count = self._plan_memory(
                [one for one in entries if is_in_memory(one[0])], memory, project, editor, is_copy
            )
            self._carry_past(source.path / MEMORY, memory, is_copy)
            if count and memory != source.path / MEMORY:
                others = ", ".join(source.staying or source.leaving)
                how = f"copied, since {others} shares the folder" if is_copy else "moved"
                where = "" if memory == target / MEMORY else f" to {memory}, which is read there"
                self._plan.summary.append(("memory", f"{counted(count, 'file')} {how}{where}"))

    def _plan_memory(
        self, entries: list[tuple[str, Path]], folder: Path, project: str, editor: Editor, is_copy: bool
    ) -> int:
        origin = paths.components(project)[-1]
        files: dict[str, Arrival] = {}
        for name, path in entries:
            inner = name.removeprefix(MEMORY).removeprefix("/")
            is_blocked = not inner and path != folder and (is_copy or os.path.lexists(folder))
            # A link into the project has dangled since that was moved by hand.
            if is_blocked and path.is_symlink() and (behind := folder_behind(path, self._scope.rebase)):
                files |= self._linked_memory(path, behind, folder)
                continue
            if arrival := self._leaving.arrival(name, path, folder / inner, editor, copy=is_copy):
                if inner:
                    files[inner] = arrival
                else:
                    self._merger.merge(arrival, folder, origin)
        merge_memory(self._merger, files, folder, origin)
        return len(files.keys() - MARKERS)

    def _carry_past(self, source: Path, target: Path, is_copy: bool) -> None:
        is_link = source.is_symlink()
        link_moves = is_link and not is_copy and not os.path.lexists(target)
        if (
            not link_moves
            and any(files_in(source))
            and str(past_path(self._plan.profile, source)) not in self._leaving.taken
        ):
            carry_past(self._merger, source, target, copy=is_copy or is_link)

    def _linked_memory(self, link: Path, behind: Path, target: Path) -> dict[str, Arrival]:
        """Where the link itself cannot go along, what it leads to is copied."""
        if target.exists() and target.samefile(behind):
            return {}
        self._plan.notes.append(f"{link} is a link and stays; {target} gets a copy of the files behind it.")
        return copies_of(dict(files_in(behind)))
