"""A conversation as text, Markdown, a web page or JSON."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Literal

import msgspec

from claude_relocate.errors import UsageError
from claude_relocate.safe_text import uncoloured
from claude_relocate.sessions import captions
from claude_relocate.sessions.messages import Image, Message, MessagePart, Output, Text, Thinking, ToolCall
from claude_relocate.sessions.read import Conversation, Reading

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

Format = Literal["text", "md", "html", "json"]

_RESULT_LINES = 3
_DIFF_LINES = 20
_LINE_WIDTH = 160


def render_conversation(conversation: Conversation, format: Format = "text") -> str:
    """The whole document. Whatever was said in the conversation stays text in it."""
    return "".join(render_in_pieces(Reading.of(conversation), format))


def render_in_pieces(reading: Reading, format: Format) -> Iterable[str]:
    if format == "json":
        return _json(reading)
    if format == "html":
        from claude_relocate.sessions.page import Page

        return Page(reading).pieces()
    if format not in ("text", "md"):
        raise UsageError(f"{format!r} is not one of the formats text, md, html and json")
    return (uncoloured(part) + "\n" for part in (_text if format == "text" else _markdown)(reading))


def _json(reading: Reading) -> Iterator[str]:
    # The ID is a file's name, which need not be valid Unicode.
    head = msgspec.structs.asdict(reading.head) | {"id": uncoloured(reading.head.id)}
    yield _opened({key: value for key, value in head.items() if key not in ("messages", "subagents")})
    yield from _json_messages(reading.messages())
    yield ',"subagents":['
    for place, subagent in enumerate(reading.head.subagents):
        yield ("," if place else "") + _opened({"id": uncoloured(subagent.id), "description": subagent.description})
        yield from _json_messages(reading.messages_of(subagent))
        yield "}"
    yield "]}\n"


def _opened(members: dict[str, object]) -> str:
    return msgspec.json.encode(members).decode().removesuffix("}")


def _json_messages(messages: Iterable[Message]) -> Iterator[str]:
    yield ',"messages":['
    for place, message in enumerate(messages):
        yield ("," if place else "") + msgspec.json.encode(message).decode()
    yield "]"


def heading(message: Message, is_numbered: bool = True) -> str:
    speaker = captions.SPEAKERS[message.role]
    name = f"[{message.number}] {speaker}" if is_numbered else speaker
    details = [captions.when(message) if message.role != "assistant" else "", captions.STATES[message.state]]
    return f"{name} ({', '.join(filter(None, details))})" if any(details) else name


def _threads(reading: Reading) -> Iterator[tuple[str | None, Iterable[Message]]]:
    yield None, reading.messages()
    yield from ((captions.subagent_caption(one), reading.messages_of(one)) for one in reading.head.subagents)


def _text(reading: Reading) -> Iterator[str]:
    yield reading.head.title
    yield "  ".join(captions.facts(reading.head))
    for caption, messages in _threads(reading):
        if caption:
            yield f"\n=== {caption} ==="
        for message in messages:
            yield "\n" + heading(message, is_numbered=not caption)
            # The indent keeps a message from passing for a heading.
            if body := message_text(message, reading.head.project):
                yield "  " + body.replace("\n", "\n  ")


def message_text(message: Message, project: str | None) -> str:
    """One message as Claude Code's screen has it: tool calls folded, and no thinking."""
    lines = []
    for part in message.parts:
        if isinstance(part, Text):
            lines.append(part.text.strip("\n"))
        elif isinstance(part, Output):
            lines += _folded(part.text, _DIFF_LINES)
        elif isinstance(part, Image):
            lines.append("[image]")
        elif isinstance(part, ToolCall):
            lines += _call_lines(part, project)
    return "\n".join(lines)


def _call_lines(call: ToolCall, project: str | None) -> list[str]:
    first = f"* {call.name}({captions.subject(call, project)}) {captions.outcome(call)}".rstrip()
    if (reply := call.reply) or call.declined:
        return [first, *(f"  > {line}" for line in reply.split("\n") if line)]
    changes = "" if call.is_error else "\n".join(captions.diff(call))
    output = _folded(changes, _DIFF_LINES) or _folded(call.result or "", _RESULT_LINES)
    return [first, *output, *("  | [image]" for _ in call.images)]


def _folded(text: str, most: int) -> list[str]:
    lines = text.strip("\n").split("\n", most) if text.strip() else []
    if len(lines) > most and (rest := lines[most].count("\n")):
        lines[most] = f"... {rest + 1} more lines"
    return [f"  | {line[:_LINE_WIDTH]}..." if len(line) > _LINE_WIDTH else f"  | {line}" for line in lines]


def _markdown(reading: Reading) -> Iterator[str]:
    yield f"# {_escaped(reading.head.title)}\n"
    yield " · ".join(map(_escaped, captions.facts(reading.head))) + "\n"
    for caption, messages in _threads(reading):
        if caption:
            yield f"# {_escaped(caption)}\n"
        for message in messages:
            yield f"## {heading(message, is_numbered=not caption)}\n"
            for part in message.parts:
                yield from _markdown_part(part, reading.head.project)


def _markdown_part(part: MessagePart, project: str | None) -> Iterator[str]:
    from html import escape

    if isinstance(part, Text):
        # Cleaned first, since taking a colour code out could put a tag together.
        text = uncoloured(part.text)
        yield text + "\n" if _is_contained(text) else _fenced(text)
    elif isinstance(part, Output):
        yield _fenced(part.text)
    elif isinstance(part, Image):
        yield "*[image]*\n"
    elif isinstance(part, Thinking):
        yield f"<details><summary>Thinking</summary>\n\n{_fenced(part.text)}\n</details>\n"
    else:
        summary = " ".join(f"{part.name} {captions.subject(part, project)} {captions.outcome(part)}".split())
        yield f"<details><summary>{escape(summary)}</summary>\n"
        changes = "\n".join(captions.diff(part))
        yield _fenced(changes, "diff") if changes else _fenced(captions.arguments(part))
        yield f"{_fenced(part.result)}\n</details>\n" if part.result else "</details>\n"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_<>\[\]&#~|]", r"\\\g<0>", " ".join(uncoloured(text).split()))


def _fenced(text: str, language: str = "") -> str:
    text = uncoloured(text).rstrip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", text))])
    return f"{fence}{language}\n{text}\n{fence}\n"


def _is_contained(text: str) -> bool:
    """Whether Markdown has no HTML, loads no image and leaves no code block open to swallow what follows."""
    if not any(mark in text for mark in ("<", "![", "```", "~~~", "]:")):
        return True
    found: dict[str, object] = {}
    tokens = _parser().parse(text + "\n\nend", found)
    kinds = {token.type for block in tokens for token in [block, *(block.children or ())]}
    is_closed = tokens[-1].type == "paragraph_close"
    return is_closed and not found.get("references") and kinds.isdisjoint({"html_block", "html_inline", "image"})


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table")
