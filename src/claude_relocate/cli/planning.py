"""Runs and prints a plan, the same way for every command that changes the profile."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from claude_relocate.changes.apply import Outcome, perform
from claude_relocate.changes.plan import Plan
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.cli.output import note, say, say_json, say_rows
from claude_relocate.cli.progress import progress_bar
from claude_relocate.safe_text import tallied

if TYPE_CHECKING:
    from claude_relocate.transfer.importing import Imported

# Programs rely on the keys of `totals`, so those that a newcomer would not know are put in other words here.
_IN_WORDS = {
    "folders": "projects",
    "settings entries": "entries in the settings",
    "history lines": "prompts",
    "session lines": "transcript lines updated",
}


def run(profile: Profile, make_plan: Callable[[], Plan], *, dry_run: bool, as_json: bool) -> Outcome:
    with progress_bar("Working") as progress:
        outcome = perform(profile, make_plan, dry_run=dry_run, progress=progress)
    report(outcome, as_json=as_json)
    return outcome


def report(outcome: Outcome | Imported, *, as_json: bool, **extra: object) -> None:
    """Print an outcome. `extra` adds keys to the JSON form."""
    for line in outcome.recovered:
        note(line)
    if as_json:
        fields = {"operation": outcome.operation, "dry_run": outcome.dry_run, "backup": outcome.backup}
        changes = [{"kind": kind, "text": text} for kind, text in outcome.summary]
        totals = {noun.replace(" ", "_"): number for noun, number in outcome.totals.items()}
        return say_json(fields | {"changes": changes, "totals": totals, "notes": outcome.notes} | extra)
    say_rows(outcome.summary)
    if any(outcome.totals.values()):
        say("Total: " + tallied({_IN_WORDS.get(key, key): number for key, number in outcome.totals.items()}))
    if outcome.backup:
        say(f"Backup: {outcome.backup}")
    for line in outcome.notes:
        note(f"note: {line}")
    if outcome.dry_run:
        note("This was a dry run; nothing was changed.")
