"""Takes an operation back. After a move, the sessions and memory that NEW has gained since go back to OLD too."""

import os
from contextlib import ExitStack, closing

from claude_relocate.changes.apply import Outcome, Progress, perform
from claude_relocate.changes.journal import Operation
from claude_relocate.changes.log import choose_operation
from claude_relocate.changes.plan import Change, Drop, FileStep, Plan, Relink, RenameFolder, Step, source_of
from claude_relocate.changes.reversal import Reversal
from claude_relocate.claude import paths
from claude_relocate.claude.layout.memory import memory_files
from claude_relocate.claude.layout.memory_text import linked_files
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.projects import KnownPaths
from claude_relocate.claude.live.running import refuse_if_any, running
from claude_relocate.claude.paths.places import Form
from claude_relocate.claude.paths.rebase import Pair, Rebase
from claude_relocate.files.folders import files_in, walk
from claude_relocate.merge.arrival import Arrival
from claude_relocate.merge.merger import Merger
from claude_relocate.moving.orchestrator import plan_files_only
from claude_relocate.moving.scope import Move, Scope, scope_of_projects
from claude_relocate.undoing.refusals import refuse_links_to_original, refuse_second_homes
from claude_relocate.undoing.report import rows_for
from claude_relocate.undoing.steps import plan_reversal


def undo(
    operation: str | None = None,
    *,
    dry_run: bool = False,
    progress: Progress | None = None,
    profile: Profile | None = None,
) -> Outcome:
    """Take back the operation with this ID, or the last one. All work done since is kept."""
    chosen = profile or Profile()
    with ExitStack() as backups:

        def make_plan() -> Plan:
            target = choose_operation(chosen, operation)
            return _plan_undo(chosen, target, backups.enter_context(closing(Reversal(chosen, target))))

        return perform(chosen, make_plan, dry_run=dry_run, progress=progress)


def _plan_undo(profile: Profile, operation: Operation, reversal: Reversal) -> Plan:
    leaving = Rebase([*operation.back_for_later_work, *((new, old) for old, new in operation.renames)])

    def guard() -> None:
        refuse_if_any(running(profile, leaving.moves if leaving else None, operation.sessions))

    guard()
    plan = plan_reversal(profile, operation, reversal)
    plan.guard = guard
    # Memory that stays keeps its new files too, since its index names them.
    staying = {str(path) for group in reversal.kept if os.path.isabs(group) for _, path in files_in(group)}
    if wholly := _project_moves(profile, operation.back_for_later_work):
        _plan_later_files(plan, wholly, None, staying)
    # After a merge, only the new side files of the sessions that go back.
    if partly := [move for move in _project_moves(profile, operation.back) if move not in wholly]:
        _plan_later_files(plan, partly, reversal.returning, staying)
    _plan_indexed_memory(plan)
    refuse_links_to_original(plan, operation)
    refuse_second_homes(plan, operation)
    plan.summary += rows_for(plan)
    return plan


def _plan_indexed_memory(plan: Plan) -> None:
    """An index that goes back from a repository's memory takes the files along that it has gained."""
    planned = {source_of(step) for step in plan.steps if isinstance(step, FileStep)}
    indexes = [step for step in plan.steps if isinstance(step, Change) and step.form is Form.MEMORY_INDEX]
    merger = Merger(plan)
    for step in indexes:
        here, there = step.source.parent, step.target.parent
        if os.path.realpath(here) == os.path.realpath(there) or not step.source.is_file():
            continue
        index = step.source.read_bytes()
        linked = linked_files(index)
        for name, path in memory_files(plan.profile, here):
            if path not in planned and (name in linked or os.fsencode(name) in index):
                merger.merge(Arrival.of(path), there / name, "undo")
                plan.count("later files carried back")
    merger.finish()


def _project_moves(profile: Profile, pairs: list[Pair]) -> list[Move]:
    return [Move(new, old) for new, old in pairs if new != old and not paths.covers(str(profile.projects), new)]


def _is_settled(step: Step, planned: set[str]) -> bool:
    """Folders and links that the operation changed go back by its own steps."""
    return isinstance(step, RenameFolder) or (isinstance(step, Relink) and str(step.source) in planned)


def _other_names(planned: set[str], scope: Scope) -> set[str]:
    """The paths in the scope that lead to these files through a link."""
    found = {entry.path for source in scope.sources for _, entry in walk(source.path) if os.path.isfile(entry)}
    found |= {file.path for file in scope.mentions.of_sessions}
    if not (others := found - planned):
        return set()
    real = set(map(os.path.realpath, planned))
    return {path for path in others if os.path.realpath(path) in real}


def _plan_later_files(plan: Plan, moves: list[Move], only: set[str] | None, staying: set[str]) -> None:
    scope = scope_of_projects(plan.profile, moves, KnownPaths(plan.profile), only=only)
    later = Plan(plan.profile, plan.command, plan.title)
    planned = staying | {str(source_of(step)) for step in plan.steps if isinstance(step, FileStep)}
    planned |= {str(step.source) for step in plan.steps if isinstance(step, RenameFolder)}
    plan_files_only(later, scope, taken=planned | _other_names(planned, scope))
    if count := sum(isinstance(step, Change | Drop) for step in later.steps):
        plan.steps[:0] = [step for step in later.steps if not _is_settled(step, planned)]
        plan.sessions |= later.sessions
        plan.relied_on |= later.relied_on
        plan.count("later files carried back", count)
