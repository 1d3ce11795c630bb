"""What `import`, `push` and `pull` share: their options, the question of trust, and the report."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from claude_relocate.cli.output import confirm, dry_run_option, is_interactive, json_option, note, say, size
from claude_relocate.cli.parameters import complete_project, rewrite_paths_option

if TYPE_CHECKING:
    from claude_relocate.transfer.importing import Imported
    from claude_relocate.transfer.push_pull import Transferred

_GRANTS_SHOWN = 30

trust_option = click.option(
    "--trust", is_flag=True, help="Also apply trust, allowed tools, MCP servers, jobs, saved modes and scheduled tasks."
)
with_mcp_option = click.option(
    "--with-mcp", is_flag=True, help="Include MCP server definitions, which can hold tokens."
)


def transfer_options[Command: Callable[..., None]](command: Command) -> Command:
    project = click.option(
        "--project", default=".", shell_complete=complete_project, help="The project here, if not this folder."
    )
    remote = click.argument("remote", metavar="HOST[:PATH]")
    everything = click.option("--all", "everything", is_flag=True, help="Take every project.")
    profile = click.option("--remote-profile", metavar="DIR", help="Use this Claude Code profile on HOST.")
    shared = (json_option, dry_run_option, rewrite_paths_option, trust_option, with_mcp_option)
    for decorate in *shared, profile, everything, project, remote:
        command = decorate(command)
    return command


def consent(trust: bool) -> bool | Callable[[list[str], list[str]], bool]:
    return trust or (is_interactive() and _ask)


def _ask(destinations: list[str], grants: list[str]) -> bool:
    note(f"Importing into {', '.join(destinations)}.")
    _list("These can make Claude Code run commands or write outside the project:", grants)
    return confirm("Apply them too? Say yes only if you trust where this came from.")


def _list(heading: str, grants: list[str]) -> None:
    note(heading)
    for grant in grants:
        note("  " + grant.replace("\n", " "))


def report_import(imported: Imported, as_json: bool, **extra: object) -> None:
    from claude_relocate.cli.planning import report

    details = {"projects": imported.projects, "sessions": imported.sessions}
    report(imported, as_json=as_json, **details, grants=imported.grants, trusted=imported.trusted, **extra)
    if not (as_json or imported.operation or imported.dry_run):
        say("Nothing was changed.")
    if imported.grants and not as_json:
        shown = imported.grants[:_GRANTS_SHOWN]
        more = (
            [f"and {len(imported.grants) - len(shown)} more (see --json)"] if len(imported.grants) > len(shown) else []
        )
        _list("Applied on your word:" if imported.trusted else "Not applied without --trust:", shown + more)
        if imported.operation and not imported.trusted:
            note("To have these too, undo this on the receiving side and repeat it with --trust.")


def report_transfer(done: Transferred, remote: str, as_json: bool) -> None:
    from claude_relocate.transfer.push_pull import split_target

    if not as_json:
        say(f"Profile on {split_target(remote)[0]}: {done.remote_profile}")
    traffic = {"bytes_sent": done.bytes_sent, "bytes_received": done.bytes_received}
    report_import(done.report, as_json, remote_profile=done.remote_profile, **traffic)
    if not as_json:
        note(f"Sent {size(done.bytes_sent)}, received {size(done.bytes_received)}.")
