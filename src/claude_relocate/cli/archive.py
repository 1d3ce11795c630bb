from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING

import click

from claude_relocate.cli.output import dry_run_option, example, json_option, note, note_no_profile, say, say_json, size
from claude_relocate.cli.parameters import complete_project
from claude_relocate.cli.times import parse_since
from claude_relocate.errors import RelocateError, UsageError
from claude_relocate.safe_text import counted

if TYPE_CHECKING:
    from claude_relocate.archive.update import Archived
    from claude_relocate.changes.apply import Outcome

PURGE_NOTE = "note: `claude purge` does not erase archived sessions; `claude-relocate forget` does."


@click.command("archive", epilog=example("archive", "archive --all", "archive --all --remove --older-than 2w"))
@click.argument("path", required=False, shell_complete=complete_project)
@click.option("--all", "everything", is_flag=True, help="Take every project.")
@click.option("--remove", is_flag=True, help="Then remove Claude Code's copies of old sessions, to free space.")
@click.option("--older-than", metavar="TIME", callback=parse_since, help="What --remove takes: 2w, 3mo or a date.")
@dry_run_option
@json_option
@click.pass_context
def command(
    ctx: click.Context,
    path: str | None,
    everything: bool,
    remove: bool,
    older_than: datetime | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Keep sessions beyond Claude Code's 30-day clean-up.

    It takes the projects at or below PATH, by default the current folder, and writes only the sessions that changed.
    `sessions`, `search`, `show` and `resume` go on finding them.
    """
    from claude_relocate.claude.layout.profile import Profile
    from claude_relocate.claude.paths import resolve

    if everything and path is not None:
        raise UsageError("--all takes every project, so it cannot go with a path")
    if remove != (older_than is not None):
        raise UsageError("--remove and --older-than go together", hint="for example: --remove --older-than 2w")
    profile, root = Profile(), None if everything else resolve(path or ".")
    done, removal = _run(root, older_than, dry_run)
    if root and not (done.written or done.unchanged or done.failures or done.notes):
        raise RelocateError(f"Claude Code has no session at or below {root}", hint="--all takes every project")
    if removal:
        done.notes += [*removal.recovered, *removal.notes]
    if as_json:
        say_json(asdict(done) | (_removal_fields(removal) if removal else {}))
    else:
        _print(done, removal)
    for line in [*(f"note: {line}" for line in done.notes), *(f"error: {line}" for line in done.failures)]:
        note(line)
    if not profile.exists():
        note_no_profile(profile.root)
    elif dry_run:
        note("This was a dry run; nothing was changed.")
    elif done.written:
        note(PURGE_NOTE)
    ctx.exit(1 if done.failures else 0)


def _run(root: str | None, older_than: datetime | None, dry_run: bool) -> tuple[Archived, Outcome | None]:
    from claude_relocate.archive.update import archive_sessions
    from claude_relocate.cli.progress import progress_bar

    with progress_bar("Archiving") as progress:
        if older_than is None:
            return archive_sessions(root, dry_run=dry_run, progress=progress), None
        from claude_relocate.erasing.freeing import archive_and_remove

        return archive_and_remove(root, older_than=older_than, dry_run=dry_run, progress=progress)


def _removal_fields(removal: Outcome) -> dict[str, object]:
    removed = {"removed": sorted(removal.plan.sessions), "removed_bytes": removal.totals["bytes"]}
    return removed | {"operation": removal.operation, "backup": removal.backup}


def _print(done: Archived, removal: Outcome | None) -> None:
    for session in done.written if done.dry_run else ():
        say(session)
    verb = "Would archive" if done.dry_run else "Archived"
    say(f"{verb} {counted(len(done.written), 'session')}, {size(done.bytes)}; {done.unchanged} unchanged.")
    if removal is None:
        return
    for session in sorted(removal.plan.sessions) if done.dry_run else ():
        say(session)
    what = f"{counted(len(removal.plan.sessions), 'session')} from Claude Code, {size(removal.totals['bytes'])}"
    say(f"{'Would remove' if done.dry_run else 'Removed'} {what}.")
    if removal.backup:
        say(f"Backup: {removal.backup}, {size(removal.backup.stat().st_size)}; only `undo` needs it.")
