import re
import sys
from typing import TYPE_CHECKING

import click

from claude_relocate.cli.output import (
    confirm,
    dry_run_option,
    example,
    is_interactive,
    json_option,
    note,
    say,
    say_json,
    say_rows,
)
from claude_relocate.errors import Refused, RelocateError, UsageError
from claude_relocate.safe_text import counted

if TYPE_CHECKING:
    from claude_relocate.erasing.scan import LikelySecret
    from claude_relocate.erasing.scrub import Scrubbed

_SESSIONS_SHOWN = 3
_ROTATE = "Rotate the secret: it was sent to the model, and may be in exports and other backups of this machine."


# Arguments are taken so that they can be refused: click's own error would print them.
@click.command(
    "scrub",
    epilog=example("scrub --scan", "scrub", "scrub --yes < leaked.txt"),
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)
@click.option("--scan", is_flag=True, help="Only list likely secrets, masked, with their sessions.")
@click.option("--doubtful", is_flag=True, help="Also list plain words, and values that look made up.")
@click.option("--yes", "-y", is_flag=True, help="Erase without asking.")
@dry_run_option
@json_option
@click.pass_context
def command(ctx: click.Context, scan: bool, doubtful: bool, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Erase a secret from all sessions and every copy of ours.

    It takes the values on standard input, one a line. On a terminal, it lets you choose from a scan or type them.
    This cannot be undone. The sessions still resume.
    """
    if ctx.args:
        raise UsageError(
            "scrub takes no argument and no such option, since a value there would stay in your shell's history",
            hint="run `claude-relocate scrub` and type the value, or give it on standard input; see --help",
        )
    if scan:
        ctx.exit(0 if _scan(doubtful, as_json) else 1)
    from claude_relocate.cli.progress import progress_bar
    from claude_relocate.erasing.scrub import scrub

    values = _choose(doubtful) if is_interactive() else [_piped()]
    with progress_bar("Scrubbing") as progress:
        done = scrub(values, dry_run=dry_run, confirm=None if yes else _ask, progress=progress)
    if not (done.masked or done.removed or done.reported or done.failures or done.recovered or done.awaits_sync):
        raise RelocateError("no file holds any of these values", hint="`claude-relocate scrub --scan` lists secrets")
    _report(done, as_json)
    ctx.exit(1 if done.failures else 0)


def _scan(doubtful: bool, as_json: bool) -> list[LikelySecret]:
    from claude_relocate.erasing.scan import scan_for_secrets

    found = scan_for_secrets(doubtful=doubtful, on_error=lambda problem: note(f"warning: {problem}"))
    if as_json:
        say_json([{name: value for name, value in vars(one).items() if name != "values"} for one in found])
    else:
        say_rows([str(number), one.kind, one.label, one.masked, _where(one)] for number, one in enumerate(found, 1))
    sys.stdout.flush()
    if not found:
        note("No likely secret was found." + ("" if doubtful else " --doubtful lists less likely ones."))
    return found


def _piped() -> str:
    """Windows PowerShell's `>` saves a file as UTF-16, which `json` can tell."""
    import json

    data = sys.stdin.buffer.read()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise UsageError("the values are not UTF-8 text", state="Nothing was changed.") from None


def _where(secret: LikelySecret) -> str:
    if not secret.sessions:
        return secret.files[0]
    more = len(secret.sessions) - _SESSIONS_SHOWN
    return " ".join(session[:8] for session in secret.sessions[:_SESSIONS_SHOWN]) + (f" +{more}" if more > 0 else "")


def _choose(doubtful: bool) -> list[str]:
    found = _scan(doubtful, as_json=False)
    while True:
        # Nothing is shown as it is typed, since it may be a secret.
        question = "Numbers from the list, `all`, or a value" if found else "Value"
        answer = click.prompt(f"{question} (hidden)", hide_input=True, err=True).strip()
        if answer == "all" and found:
            return [value for one in found for value in one.values]
        if not found or not re.fullmatch(r"\d{1,4}([ ,]+\d{1,4})*", answer):
            return [answer]
        numbers = list(map(int, re.findall(r"\d+", answer)))
        if all(1 <= number <= len(found) for number in numbers):
            note(f"Chosen: {', '.join(found[number - 1].masked for number in numbers)}")
            return [value for number in numbers for value in found[number - 1].values]
        note(f"The list has the numbers 1 to {len(found)}.")


def _ask(planned: Scrubbed) -> bool:
    if not (planned.masked or planned.removed or planned.awaits_sync):
        return True
    extent = _extent(planned) + (" here, and whatever holds it on the other machines," if planned.awaits_sync else "")
    if not is_interactive():
        raise Refused(f"this would change {extent} for good", hint="add --yes, or --dry-run to list them")
    return confirm(f"Change {extent} for good?")


def _extent(done: Scrubbed) -> str:
    return f"{counted(len(done.masked) + len(done.removed), 'file')} of {counted(len(done.sessions), 'session')}"


def _report(done: Scrubbed, as_json: bool) -> None:
    for line in done.recovered:
        note(line)
    if as_json:
        say_json(done)
    else:
        groups = ("masked", done.masked), ("removed", done.removed), ("not edited", done.reported)
        say_rows([label, path] for label, paths in groups for path in paths)
        say(f"{'Would scrub' if done.dry_run else 'Scrubbed'} {_extent(done)}.")
    sys.stdout.flush()
    for line in _notes(done):
        note(f"note: {line}")
    for line in done.failures:
        note(f"error: {line}")
    note("This was a dry run; nothing was changed." if done.dry_run else _ROTATE)


def _notes(done: Scrubbed) -> list[str]:
    notes = [f"No file held the value on line {number}." for number in done.not_found]
    if done.removed:
        notes.append("`/rewind` cannot bring back the states of files that the removed checkpoints held.")
    if done.reported:
        notes.append("Settings, logins and unknown files are not edited. Take the value out of those yourself.")
    notes += [f"Operation {one} can no longer be undone: its backup has such a file." for one in done.cannot_undo]
    if done.awaits_sync:
        notes.append("The next `claude-relocate sync` erases it from the store, and each machine at its own next one.")
    return notes
