"""Shell completion of sessions."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# With less typed than this, thousands of IDs would bury the names.
_SHORTEST_PREFIX = 2


def complete_session(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    """The names and IDs that start with what was typed, newest first."""
    from click.shell_completion import CompletionItem

    from claude_relocate.catalogue.index import Index
    from claude_relocate.catalogue.session import newest_first, read_sessions
    from claude_relocate.safe_text import printable

    try:
        index = Index(None, on_error=lambda problem: None)
        sessions = newest_first(read_sessions(index, index.everything()))
    except OSError:
        return []
    typed = incomplete.casefold()
    items: dict[str, CompletionItem] = {}
    for session in sessions:
        if session.name and session.name.casefold().startswith(typed):
            # Bash inserts a completion as it is, so a name that the shell would split or run is offered by its ID.
            is_word = all(character.isalnum() or character in "-_.+@" for character in session.name)
            value = session.name if is_word else session.id
        elif len(typed) >= _SHORTEST_PREFIX and session.id.startswith(typed) and session.id.replace("-", "").isalnum():
            value = session.id
        else:
            continue
        items.setdefault(value, CompletionItem(value, help=printable(session.title[:60])))
    return list(items.values())
