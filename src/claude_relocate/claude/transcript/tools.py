"""What the client's own tools are given and give back, in clients 1.0 to 2.1.358."""

import re
from collections.abc import Iterator
from typing import Any

from claude_relocate.claude.transcript.numbering import input_blocks
from claude_relocate.claude.transcript.schemas.record import Block, Record, ToolDetails, as_blocks
from claude_relocate.claude.transcript.wrappers import unwrap

CHANGE_FILES = ("Edit", "MultiEdit", "Write", "NotebookEdit")
READ_FILES = ("Read", "NotebookRead")
RUN_COMMANDS = ("Bash", "PowerShell")
START_SUBAGENTS = ("Agent", "Task")
ASK_THE_USER = "AskUserQuestion"

# The input that says most about a call, best first.
_SUBJECTS = ("command", "file_path", "notebook_path", "pattern", "url", "query", "description", "skill", "path")
_REFUSALS = ("The user doesn't want to ", "Permission for this tool use was denied. The tool use was rejected")
# The client words these itself, though it says that the user did.
_NOT_TYPED = ("The user wants to clarify these questions.", "The user has indicated they have provided enough answers")


def is_call(block: Block) -> bool:
    return block.type.endswith("tool_use")


def result_text(block: Block) -> str:
    if isinstance(block.content, str):
        return block.content
    return "\n".join(part.text for part in as_blocks(block.content) if part.text)


def subject_of(given: Any) -> str:
    """The file, command or query of a call."""
    arguments = given if isinstance(given, dict) else {}
    values = [*map(arguments.get, _SUBJECTS), *arguments.values()]
    return next((value for value in values if isinstance(value, str)), "")


def file_of(given: Any) -> str:
    return _text_argument(given, "file_path") or _text_argument(given, "notebook_path")


def command_of(given: Any) -> str:
    return _text_argument(given, "command")


def _text_argument(given: Any, name: str) -> str:
    value = given.get(name) if isinstance(given, dict) else None
    return value if isinstance(value, str) else ""


def written_by(tool: str, given: Any) -> str:
    """The whole file that a call writes, if it does."""
    return _text_argument(given, "content") if tool == "Write" else ""


def replacements_by(tool: str, given: Any) -> Iterator[tuple[str, str]]:
    """The old and the new text of each edit in a call."""
    edits = given.get("edits") if tool == "MultiEdit" and isinstance(given, dict) else [given]
    for edit in edits if tool in ("Edit", "MultiEdit") and isinstance(edits, list) else ():
        if isinstance(edit, dict):
            yield str(edit.get("old_string", "")), str(edit.get("new_string", ""))


def recorded_patch(record: Record) -> list[str]:
    """The lines of a unified diff, where the client recorded one beside a result."""
    hunks = record.tool_use_result.structured_patch if isinstance(record.tool_use_result, ToolDetails) else None
    try:
        return [
            str(line)
            for hunk in hunks or ()
            for line in ["@@ -{oldStart},{oldLines} +{newStart},{newLines} @@".format_map(hunk), *hunk["lines"]]
        ]
    except KeyError, TypeError:
        return []


def started_subagent(record: Record) -> str | None:
    details = record.tool_use_result
    return details.agent_id if isinstance(details, ToolDetails) and isinstance(details.agent_id, str) else None


def is_refusal(error: str) -> bool:
    return error.startswith(_REFUSALS)


def users_reply(tool: str, result: str, *, is_error: bool) -> str:
    """What the user typed when refusing a call, or the questions that it asked with their answers, one a line."""
    if is_error and is_refusal(result):
        typed = result.partition(", the user said:\n")[2].partition("\n\nNote: The user's next message")[0]
        return "" if typed.startswith(_NOT_TYPED) else typed.strip()
    if tool != ASK_THE_USER or is_error:
        return ""
    pairs, ending, rest = result.partition('"')[2].rpartition('"')
    if not ending or '"=' not in pairs:
        return ""
    # Notes that the user added to the last answer stand between it and the client's closing words.
    notes = re.split(r"\. (?:You can now continue|Read the answers)", rest)[0].rstrip(".")
    return (pairs + notes).replace('"="', " → ").replace('", "', "\n")


def tool_texts(record: Record) -> Iterator[str]:
    """The text that nobody said: what tools were given and gave back, commands' output, and the client's notices."""
    for block in input_blocks(record):
        yield from _values(block.input)
        yield from (part.text for part in as_blocks(block.content) if part.text)
        if block.text and not record.is_synthetic:
            kind, text = unwrap(block.text)
            if kind in ("output", "notice"):
                yield text


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
