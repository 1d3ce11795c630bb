"""Options that several commands share, and shell completion of projects and operations."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from claude_relocate.cli.completion import complete_session
from claude_relocate.errors import UsageError
from claude_relocate.safe_text import printable

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


def complete_project(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    """Known project paths, also those that no longer exist; failing those, any folder."""
    import os

    from click.shell_completion import CompletionItem

    from claude_relocate.catalogue.project_list import list_projects

    start = os.path.expanduser(incomplete)
    known = [project.path for project in list_projects(on_error=lambda _: None)]
    fitting = [path for path in known if os.path.normcase(path).startswith(os.path.normcase(start))]
    matches = [incomplete + path[len(start) :] for path in fitting if path.isprintable()]
    return [CompletionItem(match) for match in matches] or [CompletionItem(incomplete, type="dir")]


def complete_operation(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    from click.shell_completion import CompletionItem

    from claude_relocate.changes.log import log

    entries = [entry for entry in log() if entry.can_undo and entry.id.startswith(incomplete)]
    return [CompletionItem(entry.id, help=printable(entry.title).replace("\n", " ")) for entry in entries]


rewrite_paths_option = click.option(
    "--rewrite-paths", is_flag=True, help="Also replace the path in messages, tool calls and memory."
)


def sessions_option[Command: Callable[..., None]](help: str) -> Callable[[Command], Command]:
    return click.option(
        "--session", "sessions", metavar="SESSION", multiple=True, shell_complete=complete_session, help=help
    )


def split_pair(pair: str) -> tuple[str, str]:
    """A path may hold `=` itself, so prefer the one that something path-like follows."""
    import re

    match = re.fullmatch(r"(.+?)=((?:[/~.]|[A-Za-z]:[\\/]).*)", pair, re.S) or re.fullmatch(r"(.+?)=(.+)", pair, re.S)
    if not match:
        raise UsageError(f"--map takes OLD=NEW, not {pair!r}")
    return match[1], match[2]
