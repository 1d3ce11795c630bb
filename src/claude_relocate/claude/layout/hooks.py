"""Claude Code's hooks as of 2.1.358: how settings list them, and what they may answer.

The start hook imports this module, so it imports next to nothing.
"""

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    Document = dict[str, Any]

START = "SessionStart"
END = "SessionEnd"
TURN_END = "Stop"
SWITCH_OFF = "disableAllHooks"


class Event:
    """What a hook is told on stdin."""

    def __init__(self, data: bytes) -> None:
        fields = json.loads(data)
        self.name: str = fields["hook_event_name"]
        self.session: str | None = fields.get("session_id")
        self.folder: str = fields.get("cwd", "")
        self.transcript: str = fields["transcript_path"]
        # <profile>/projects/<folder>/<session>.jsonl
        self.projects = os.path.dirname(os.path.dirname(self.transcript))
        self.profile_root = os.path.dirname(self.projects)
        # After a compaction the start hook runs again, but the session goes on, and its shell may be anywhere.
        self.is_start = self.name == START and fields.get("source") != "compact"


def project_folder() -> str:
    """Where the session started, in a hook's own process."""
    return os.environ.get("CLAUDE_PROJECT_DIR", "")


def answer(lines: list[str]) -> str:
    """What a start hook prints to show lines to the user. They never reach the model."""
    return json.dumps({"systemMessage": "\n".join(lines)}) if lines else ""


def commands(settings: Document) -> Iterator[tuple[str, str]]:
    """The event and the command of each command hook, as a POSIX shell would take it."""
    events = settings.get("hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for group in groups if isinstance(groups, list) else ():
            yield from ((event, command) for hook in _hooks_in(group) if (command := _command_of(hook)))


def adding(settings: Document, event: str, words: list[str], timeout: int) -> Document:
    """With a hook in the exec form, which runs the same whether the shell is sh, Git Bash or PowerShell.

    Raises TypeError if the settings' hooks are not laid out as Claude Code wants them.
    """
    events = settings.get("hooks") or {}
    if not isinstance(events, dict) or not isinstance(groups := events.get(event) or [], list):
        raise TypeError(f"`hooks.{event}` is not a list in an object")
    group = {"hooks": [{"type": "command", "command": words[0], "args": words[1:], "timeout": timeout}]}
    return settings | {"hooks": events | {event: [*groups, group]}}


def removing(settings: Document, is_unwanted: Callable[[str], bool]) -> Document:
    """Without those hooks, and without the groups, events and `hooks` key that only they filled."""
    affected = {event for event, command in commands(settings) if is_unwanted(command)}
    if not affected:
        return settings
    events = dict(settings["hooks"])
    for event in affected:
        groups = []
        for group in events[event]:
            kept = [hook for hook in _hooks_in(group) if not is_unwanted(_command_of(hook))]
            if len(kept) == len(_hooks_in(group)):
                groups.append(group)
            elif kept:
                groups.append(group | {"hooks": kept})
        events[event] = groups
    events = {event: groups for event, groups in events.items() if groups or event not in affected}
    return {key: events if key == "hooks" else value for key, value in settings.items() if events or key != "hooks"}


def _hooks_in(group: object) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _command_of(hook: object) -> str:
    import shlex

    if not isinstance(hook, dict) or not isinstance(command := hook.get("command"), str):
        return ""
    arguments = hook.get("args")
    return shlex.join([command, *map(str, arguments)]) if isinstance(arguments, list) else command
