from typing import TYPE_CHECKING

import click

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.cli.completion import complete_session
from claude_relocate.cli.output import (
    confirm,
    dry_run_option,
    example,
    is_interactive,
    json_option,
    note,
    say_json,
    say_rows,
)
from claude_relocate.cli.parameters import complete_project
from claude_relocate.erasing.forget import forget
from claude_relocate.errors import Refused, RelocateError
from claude_relocate.safe_text import counted
from claude_relocate.syncing.setup import is_set_up

if TYPE_CHECKING:
    from pathlib import Path

    from click.shell_completion import CompletionItem


def _complete(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    is_path = incomplete.startswith(("/", "~", "."))
    return (complete_project if is_path else complete_session)(ctx, param, incomplete)


@click.command("forget", epilog=example("forget auth-work", "forget ~/code/app --backups"))
@click.argument("target", metavar="SESSION|PATH", shell_complete=_complete)
@click.option("--backups", is_flag=True, help="Also delete our backups that hold it, without asking.")
@dry_run_option
@json_option
def command(target: str, backups: bool, dry_run: bool, as_json: bool) -> None:
    """Erase a session or project from our archive and index.

    This cannot be undone. PATH stands for every project at or below it. Claude Code's own files stay; `delete`
    removes those. With sync, it is erased from the store and the other machines too.
    """
    if is_interactive() and not dry_run:
        _confirm_many(target)
    done = forget(target, backups=backups or _ask, dry_run=dry_run)
    if as_json:
        say_json(done)
    else:
        fate = "deleted" if done.backups_deleted or (backups and dry_run) else "kept"
        rows = [["erased", f"session {session}"] for session in done.erased]
        say_rows([*rows, ["erased", "the index"], *([fate, str(path)] for path in done.backups)])
    if done.backups and not (done.backups_deleted or backups):
        kept = counted(len(done.backups), "backup still holds", "backups still hold")
        note(f"note: {kept} it. --backups deletes those, after which their operations cannot be undone.")
    if done.remaining:
        which = done.remaining[0] if len(done.remaining) == 1 else "SESSION..."
        note(
            f"note: Claude Code still has its own copy of {counted(len(done.remaining), 'session')}. "
            f"To erase that too, run `claude-relocate delete {which}`, then this command again."
        )
    if is_set_up(Profile()) and (done.erased or done.remaining):
        note("note: The next `claude-relocate sync` passes this on to the store and the other machines.")
    if dry_run:
        note("This was a dry run; nothing was changed.")


def _confirm_many(target: str) -> None:
    """A path such as `~` covers far more than one project."""
    try:
        planned = forget(target, dry_run=True)
    except RelocateError:  # the real run says why
        return
    if len(planned.erased) > 1 and not confirm(f"Erase {len(planned.erased)} archived sessions for good?"):
        raise Refused("you said no")


def _ask(backups: list[Path]) -> bool:
    listed = "".join(f"  {path}\n" for path in backups)
    return confirm(f"These backups hold it too:\n{listed}Delete them? Their operations can then not be undone.")
