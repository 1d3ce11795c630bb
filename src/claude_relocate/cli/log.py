from typing import TYPE_CHECKING

import click

from claude_relocate.cli.output import example, json_option, note, note_no_profile, say_json, say_rows

if TYPE_CHECKING:
    from claude_relocate.changes.log import LogEntry


@click.command("log", epilog=example("log"))
@json_option
def command(as_json: bool) -> None:
    """List the operations made, and which can be undone."""
    from claude_relocate.changes.log import log
    from claude_relocate.claude.layout.profile import Profile

    profile = Profile()
    entries = log(profile=profile)
    if as_json:
        say_json(entries)
    else:
        say_rows(
            [entry.id, _state(entry), entry.title + (" (by a hook)" if entry.by_hook else "")] for entry in entries
        )
    if not profile.exists():
        note_no_profile(profile.root)
    elif not entries:
        note("No operation has been made yet.")


def _state(entry: LogEntry) -> str:
    if entry.undone_by:
        return "undone"
    if entry.scrubbed:
        return "cannot undo: scrubbed"
    if entry.blocked_by:
        return f"first undo {entry.blocked_by}"
    return "can undo" if entry.can_undo else "expired"
