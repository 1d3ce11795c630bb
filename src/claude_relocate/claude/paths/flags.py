"""The flags with which Claude Code starts a background session again, as of 2.1.358."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from claude_relocate.files.splice import dump, load

SETTINGS = ("--settings", "--managed-settings")
SERVERS = ("--mcp-config",)
ALLOWED = ("--allowedTools", "--allowed-tools")
ADDED_FOLDERS = ("--add-dir",)
DENIED = ("--disallowedTools", "--disallowed-tools")
# Their values are said to the model or shown, and nothing acts on them.
TEXT = ("-n", "--name")

# One word may hold several rules, with commas or spaces between them.
RULE = re.compile(r"[^\s,(]+(?:\(.*?\)(?=$|[\s,]+[A-Z][\w*]*(?:$|[\s,(])|[\s,]+mcp__))?", re.S)

Change = Callable[[str], str]


def change_values(words: list[Any], changes: Mapping[tuple[str, ...], Change], otherwise: Change) -> list[Any]:
    """The words, with each flag's values changed by the function for that flag."""
    by_flag = {flag: change for flags, change in changes.items() for flag in flags}
    result, change = [], otherwise
    for word in words:
        if isinstance(word, str) and word.startswith("-"):
            flag, equals, value = word.partition("=")
            change = by_flag.get(flag, otherwise)
            word = flag + equals + change(value) if equals else word
        elif isinstance(word, str):
            word = change(word)
        result.append(word)
    return result


def in_json(change: Callable[[dict[str, Any]], dict[str, Any]], otherwise: Change) -> Change:
    """For a value that is either a JSON object or the path of a file."""

    def changed(value: str) -> str:
        try:
            document = load(value.encode("utf-8", "surrogateescape"))
        except ValueError, RecursionError:
            return otherwise(value)
        if not isinstance(document, dict) or (new := change(document)) == document:
            return value
        return dump(new).decode("utf-8", "surrogateescape")

    return changed
