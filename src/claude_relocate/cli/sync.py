from typing import TYPE_CHECKING

import click

from claude_relocate.cli.output import (
    age,
    dry_run_option,
    example,
    is_interactive,
    json_option,
    note,
    say,
    say_json,
    say_rows,
    size,
)
from claude_relocate.safe_text import counted

if TYPE_CHECKING:
    from claude_relocate.syncing.outcome import Synced

_MOST_LISTED = 10


@click.group("sync", invoke_without_command=True, epilog=example("sync init ~/Dropbox/claude", "sync", "sync status"))
@dry_run_option
@json_option
@click.option("--by-hook", is_flag=True, hidden=True)
@click.option("--at-once", is_flag=True, hidden=True)
@click.option("--after-end", hidden=True)
@click.pass_context
def command(
    context: click.Context, dry_run: bool, as_json: bool, by_hook: bool, at_once: bool, after_end: str | None
) -> None:
    """Keep sessions and memory the same on all your machines.

    This takes what is new in the store and sends what is new here, for all projects. After `hooks install` it happens
    by itself.
    """
    if context.invoked_subcommand:
        if dry_run or as_json:
            raise click.UsageError("--dry-run and --json, where a command has them, go after its name")
        return
    from claude_relocate.claude.layout.profile import Profile
    from claude_relocate.cli.progress import progress_bar
    from claude_relocate.erasing.syncing import sync, sync_for_hook

    if by_hook:
        return sync_for_hook(Profile(), at_once=at_once, after_end_of=after_end)
    with progress_bar("Syncing") as progress:
        synced = sync(dry_run=dry_run, progress=progress)
    if as_json:
        return say_json(synced)
    say_rows(_rows(synced) or [["Everything is in sync."]])
    for line in synced.notes:
        note(f"note: {line}")
    if synced.withheld:
        note("Left out, since `sync init` was run without --trust:")
        for line in _first(synced.withheld):
            note("  " + line.replace("\n", " "))
    if dry_run:
        note("This was a dry run; nothing was changed.")


@command.command("init", epilog=example("sync init ~/Dropbox/claude", "sync init s3://bucket/claude --exclude ~/work"))
@click.argument("store", type=click.Path(readable=False))
@click.option("--map", "pairs", metavar="OLD=NEW", multiple=True, help="What is at OLD on another machine is at NEW.")
@click.option("--exclude", metavar="PATH", multiple=True, help="Neither send nor take the projects at or below PATH.")
@click.option("--include", metavar="PATH", multiple=True, help="End an earlier --exclude, which otherwise stays.")
@click.option("--trust", is_flag=True, help="Also apply the other machines' trust, allowed tools and saved modes.")
@json_option
def init(
    store: str, pairs: tuple[str, ...], exclude: tuple[str, ...], include: tuple[str, ...], trust: bool, as_json: bool
) -> None:
    """Set up sync on this machine, or change its options.

    STORE is a folder, or s3://, gs:// or az:// with the provider's usual variables. A new store gets a new key. For one
    that exists, the key is taken from CLAUDE_RELOCATE_KEY, or asked for.
    """
    from claude_relocate.claude.layout.profile import Profile
    from claude_relocate.cli.parameters import split_pair
    from claude_relocate.hooks.install import update_hooks
    from claude_relocate.syncing.on_and_off import init_sync

    def ask() -> str:
        return str(click.prompt("The key (`claude-relocate sync key` prints it)", hide_input=True, err=True))

    mapping = dict(map(split_pair, pairs))
    started = init_sync(
        store, key=ask if is_interactive() else None, mapping=mapping, exclude=exclude, include=include, trust=trust
    )
    has_hooks = update_hooks(Profile())
    if as_json:
        return say_json(started)
    amount = f"{counted(started.sessions, 'session')} of {counted(len(started.projects), 'project')}"
    rows = [("store", f"{started.store} ({'new' if started.is_new_store else 'joined'})")]
    rows += _option_rows(started.mapping, started.excluded, started.trust)
    unless = "" if started.is_new_store else ", unless the store has them"
    to_send = f"{amount} ({size(started.bytes)}), with their memory{unless}"
    rows.append(("to send", to_send if started.projects else "nothing"))
    say_rows(rows + [("project", project) for project in _first(started.projects)])
    if started.is_new_key:
        note(
            "A key was made. Keep what `claude-relocate sync key` prints in a safe place: nothing else opens the store."
        )
    later = (
        "From then on the hooks do it" if has_hooks else "After `claude-relocate hooks install` it happens by itself"
    )
    note(f"Next, run `claude-relocate sync`. {later}.")


@command.command("status", epilog=example("sync status"))
@json_option
def status(as_json: bool) -> None:
    """Show the store, the machines, what waits, and the last error."""
    from claude_relocate.syncing.status import sync_status

    found = sync_status()
    if as_json:
        return say_json(found)
    rows = [("store", found.store), *_option_rows(found.mapping, found.excluded, found.trust)]
    for machine in found.machines:
        last = f"synced {age(machine.last_sync.timestamp())}" if machine.last_sync else "never synced"
        has_open = f", with {counted(len(machine.open_sessions), 'session')} open" if machine.open_sessions else ""
        rows.append(
            ("machine", f"{machine.host} ({'this one' if machine.is_this else machine.profile}): {last}{has_open}")
        )
    if found.pending:
        rows += _rows(found.pending) or [("waiting", "nothing")]
    if found.error:
        since = f" (first {age(found.failing_since.timestamp())})" if found.failing_since else ""
        rows.append(("error", found.error + since))
    say_rows(rows)


@command.command("key", epilog=example("sync key"))
def key() -> None:
    """Print the key, which opens the store."""
    from claude_relocate.syncing.on_and_off import sync_key

    say(sync_key())


@command.command("stop", epilog=example("sync stop"))
def stop() -> None:
    """Turn sync off on this machine, leaving all data and the key."""
    from claude_relocate.syncing.on_and_off import stop_sync

    say("Sync is off here. All data stays, here and in the store." if stop_sync() else "Sync is not on here.")


def _option_rows(mapping: dict[str, str], excluded: list[str], trust: bool) -> list[tuple[str, str]]:
    rows = [("map", f"{old} -> {new}") for old, new in mapping.items()] + [("excluded", path) for path in excluded]
    return [*rows, ("trust", "the other machines' permissions apply here")] if trust else rows


def _rows(synced: Synced) -> list[tuple[str, str]]:
    def sessions(done: str, to_do: str, found: list[str], rest: str = "") -> list[tuple[str, str]]:
        return [(to_do if synced.dry_run else done, counted(len(found), "session") + rest)] if found else []

    rows = sessions("taken", "to take", synced.taken)
    why = " (too old for Claude Code, or the folder is not here), which `search` finds and `resume` restores"
    rows += sessions("archived", "to archive", synced.archived, why)
    for branch, session in synced.branched.items():
        rows.append(("branch", f"{session} went on on two machines; the turns of one are in {branch}"))
    rows += sessions("erased", "to erase", synced.erased_here, " here, as on another machine")
    rows += synced.summary
    rows += sessions("sent", "to send", synced.sent, f" ({size(synced.bytes_sent)})" if synced.bytes_sent else "")
    if synced.projects_sent:
        amount = f"the memory or settings of {counted(len(synced.projects_sent), 'project')}"
        rows.append(("to send" if synced.dry_run else "sent", amount))
    rows += sessions("erased", "to erase", synced.erased_there, " from the store")
    return rows + [("waiting", line) for line in _first(synced.waiting)]


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LISTED
    return [*lines[:_MOST_LISTED], f"and {more} more (see --json)"] if more > 1 else lines
