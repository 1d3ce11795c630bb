"""Moves projects: everything that Claude Code keeps about the folders at or below OLD follows to NEW."""

import os
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from claude_relocate.changes import journal
from claude_relocate.changes.apply import Outcome, Progress, perform
from claude_relocate.changes.log import in_force
from claude_relocate.changes.plan import Plan
from claude_relocate.claude import paths
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.projects import KnownPaths, transcripts_in
from claude_relocate.claude.layout.unread_memory import projects_with_unread_memory
from claude_relocate.claude.live.running import Running, refuse_if_any, running, wait_until_none
from claude_relocate.claude.paths.case import refuse_if_ambiguous
from claude_relocate.claude.paths.rebase import Pair
from claude_relocate.claude.paths.rewriter import THINKING_LOST
from claude_relocate.errors import Refused, RelocateError, UsageError
from claude_relocate.files import StrPath
from claude_relocate.files.folders import in_real_folder
from claude_relocate.moving.orchestrator import Strays, plan_scope
from claude_relocate.moving.scope import Move, Scope, rebase_for, scope_of_projects, scope_of_sessions
from claude_relocate.safe_text import counted


def move(
    old: StrPath,
    new: StrPath,
    *,
    force: bool = False,
    rewrite_paths: bool = False,
    folder: bool = False,
    wait: bool = False,
    sessions: Sequence[str] = (),
    dry_run: bool = False,
    progress: Progress | None = None,
    profile: Profile | None = None,
) -> Outcome:
    """Plan and apply a move; see `plan_move`. With `wait`, first wait for the sessions in its way to end."""
    profile = profile or Profile()
    if wait and not dry_run:
        wait_until_none(lambda: blockers(old, new, sessions=sessions, profile=profile))
    make_plan = partial(plan_move, old, new, force=force, rewrite_paths=rewrite_paths, folder=folder, sessions=sessions)
    return perform(profile, partial(make_plan, profile=profile), dry_run=dry_run, progress=progress)


def plan_move(
    old: StrPath,
    new: StrPath,
    *,
    force: bool = False,
    rewrite_paths: bool = False,
    folder: bool = False,
    sessions: Sequence[str] = (),
    profile: Profile | None = None,
) -> Plan:
    """The plan that carries every project at or below `old` to `new`, or only the given sessions.

    `force` goes on despite a running session or a session ID that is already at `new`. `rewrite_paths` also replaces
    the path in messages and memory. `folder` renames the folder itself too.
    """
    profile = profile or Profile()
    known = KnownPaths(profile)
    request = resolve_move(old, new, known, profile)
    if sessions and folder:
        raise UsageError("--folder moves a whole project, so it cannot go with --session")
    counts = dict.fromkeys(["folders", "sessions", "settings entries", "history lines"], 0)
    plan = Plan(profile, "move", f"move {request.old} -> {request.new}", counts=counts)
    renames = [(request.old, request.new)] if folder and _can_rename(request, profile) else []
    if sessions:
        clashes = _plan_sessions(plan, request, known, sessions, force=force, rewrite_paths=rewrite_paths)
    else:
        clashes = _plan_projects(plan, request, known, renames, force=force, rewrite_paths=rewrite_paths)
    if clashes and not force:
        raise Refused(
            f"the new path already has session {', '.join(clashes)}",
            hint="--force keeps everything: it drops an identical copy, joins a continuation, and gives one of two "
            "that diverged a new ID",
        )
    if not renames and not os.path.isdir(request.new):
        plan.notes.append(f"{request.new} does not exist yet. Once the folder is there, run this command again.")
    if rewrite_paths and plan.rewriters:
        plan.notes.append(THINKING_LOST)
    return plan


def _plan_projects(
    plan: Plan, request: Move, known: KnownPaths, renames: list[Pair], *, force: bool, rewrite_paths: bool
) -> list[str]:
    """Returns the sessions that were already at NEW, other than by an earlier run of this move."""
    profile, earlier = plan.profile, _earlier_runs(plan.profile, request)
    plan.moves = [(request.old, request.new)]
    if not paths.same(request.old, request.new):
        refuse_if_ambiguous(request.old)
    # After a move up, a project can lie below OLD again. It has arrived, and must not be lifted a second time.
    arrived = [new for run in earlier for new, _ in run.back]
    is_up = paths.covers(request.new, request.old)
    settled = {os.path.realpath(path) for run in earlier if is_up for path in _written_by(run)}
    is_affected = rebase_for(profile, [request], arrived).moves

    def guard() -> None:
        hint = "a folder is never renamed under a running session" if force else "close it, or add --wait"
        refuse_if_any(running(profile, is_affected) if not force or renames else [], hint)

    guard()
    plan.guard = guard
    scope = scope_of_projects(profile, [request], known, kept=arrived, settled=settled)
    strays = Strays(memories=_unread_since(request, scope) if earlier else ())
    clashes = plan_scope(plan, scope, rewrite_paths=rewrite_paths, renames=renames, strays=strays)
    if len(plan.steps) == len(plan.summary) == len(renames):
        _explain_nothing_to_move(plan, request, was_made_before=bool(earlier), rewrite_paths=rewrite_paths)
    return [session for session in clashes if all(session not in run.sessions for run in earlier)]


def _unread_since(request: Move, scope: Scope) -> list[str]:
    """The projects whose memory an earlier run brought to NEW, and that have turned out to lie in a repository."""
    unread = () if scope.sources else projects_with_unread_memory(scope.profile, scope.known.all)
    return [project for project in unread if paths.covers(request.new, project)]


def _explain_nothing_to_move(plan: Plan, request: Move, *, was_made_before: bool, rewrite_paths: bool) -> None:
    if not was_made_before:
        from claude_relocate.catalogue.project_list import no_such_project

        raise no_such_project(request.old, plan.profile)
    plan.notes.append("This move was made before, and nothing has appeared at the old path since.")
    if rewrite_paths:
        plan.notes.append("To rewrite the messages too, undo that move and make it again with --rewrite-paths.")


def _plan_sessions(
    plan: Plan, request: Move, known: KnownPaths, handles: Sequence[str], *, force: bool, rewrite_paths: bool
) -> list[str]:
    profile = plan.profile
    plan.title += f" ({counted(len(handles), 'session')})"
    transcripts = {path for handle in handles if (path := _transcript_to_move(plan, request, handle))}

    def guard() -> None:
        sessions = {path.stem for path in transcripts}
        refuse_if_any([] if force else running(profile, None, sessions), "close it, or add --wait")

    guard()
    plan.guard = guard
    return plan_scope(plan, scope_of_sessions(profile, request, known, transcripts), rewrite_paths=rewrite_paths)


def _transcript_to_move(plan: Plan, request: Move, handle: str) -> Path | None:
    from claude_relocate.catalogue.lookup import find_session

    # An ID that is at NEW too would be ambiguous, but only the copy at OLD can be meant.
    folder = plan.profile.folder(request.old)
    at_old = [one.path for one in transcripts_in(folder) if one.name.startswith(handle)] if folder.is_dir() else []
    is_id = len(at_old) == 1 and re.fullmatch("[0-9a-f-]{8,}", handle)
    session = find_session(at_old[0] if is_id else handle, profile=plan.profile, write_cache=False)
    project = session.project or request.old
    if rebase_for(plan.profile, [request]).moves(project):
        return Path(session.path)
    if not paths.covers(request.new, project):
        raise RelocateError(
            f"session {session.id} belongs to {project}, not to {request.old}", hint="give that path as OLD"
        )
    plan.notes.append(f"Session {session.id} is already in {project}.")
    return None


def blockers(old: StrPath, new: StrPath, *, sessions: Sequence[str] = (), profile: Profile) -> list[Running]:
    """The running sessions that a move would refuse for."""
    if sessions:
        from claude_relocate.catalogue.lookup import find_session

        return running(profile, None, {find_session(one, profile=profile, write_cache=False).id for one in sessions})
    return running(profile, rebase_for(profile, [resolve_move(old, new, KnownPaths(profile), profile)]).moves)


def resolve_move(old: StrPath, new: StrPath, known: KnownPaths, profile: Profile) -> Move:
    if not os.fspath(old) or not os.fspath(new):
        raise UsageError("a path is empty")
    source, target = paths.resolve(old), paths.resolve(new)
    if source == target and (respelled := _in_another_case(old, new, source)):
        return respelled
    for literal in _literal_readings(old):
        if not paths.same(literal, source) and (source == target or _has_state(literal, known, profile)):
            source = paths.spell(literal)
            break
    if source == target:
        raise UsageError(f"both paths are {source}")
    if len(paths.components(source)) == 1:
        raise UsageError("the root folder cannot move")
    if os.path.exists(target) and not os.path.isdir(target):
        raise UsageError(f"{target} is not a folder")
    return Move(source, target)


def _in_another_case(old: StrPath, new: StrPath, folder: str) -> Move | None:
    """`move app App`, where case does not count: both names lead to the one folder, whichever of them it has."""
    names = (os.path.basename(os.path.abspath(path)) for path in (old, new))
    source, target = (paths.spell(os.path.join(os.path.dirname(folder), name)) for name in names)
    return Move(source, target) if source != target and paths.same(source, target) else None


def _literal_readings(old: StrPath) -> list[str]:
    """People leave a symlink at the old path, and the sessions are then still filed under the link's own name."""
    path = os.path.expanduser(old)
    if paths.is_foreign(path):
        return []
    typed = os.path.abspath(path)
    readings = [in_real_folder(typed), typed]
    # Windows can find a Mac's /Users/jo/app on its own drive.
    return [path.rstrip("/"), *readings] if sys.platform == "win32" and path.startswith("/") else readings


def _has_state(path: str, known: KnownPaths, profile: Profile) -> bool:
    return profile.folder(path).is_dir() or any(paths.covers(path, project) for project in known.all)


def _earlier_runs(profile: Profile, move: Move) -> list[journal.Operation]:
    return [journal.read_operation(profile, one.id) for one in in_force(profile) if (move.old, move.new) in one.moves]


def _written_by(operation: journal.Operation) -> list[str]:
    return [entry.target for entry in operation.entries if entry.target]


def _can_rename(move: Move, profile: Profile) -> bool:
    """False when the folder has moved already."""
    by_hand = "move the folder with `mv`, then run this command without --folder"
    if paths.is_foreign(move.new):
        raise UsageError(f"{move.new} is not a path of this system", hint="leave out --folder, or give the whole path")
    is_respelled = paths.same(move.old, move.new) and paths.resolve(move.old) == move.new
    if not os.path.isdir(move.old) or os.path.islink(move.old) or is_respelled:
        if os.path.isdir(move.new):
            return False
        raise RelocateError(f"there is no folder {move.old} to rename", hint="leave out --folder")
    if os.path.lexists(move.new) and not os.path.samefile(move.old, move.new):
        raise Refused(f"{move.new} already exists", hint="leave out --folder to merge only Claude Code's state")
    if paths.below(move.new, move.old):
        raise Refused("a folder cannot be renamed into itself", hint=by_hand)
    if any(paths.covers(move.old, root) for root in (str(profile.root), os.path.realpath(profile.root))):
        raise Refused(f"{move.old} holds the profile itself", hint=by_hand)
    parent = next(parent for parent in Path(move.new).parents if parent.exists())
    if parent.stat().st_dev != os.stat(move.old).st_dev:
        raise Refused(f"{move.new} is on another file system", hint=by_hand)
    return True
