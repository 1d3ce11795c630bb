"""A conversation as one web page. It has no script, and its policy lets it load nothing."""

import html
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

from claude_relocate.claude.transcript.summary import one_line
from claude_relocate.files.workers import share_out
from claude_relocate.safe_text import counted, uncoloured
from claude_relocate.sessions import captions
from claude_relocate.sessions.messages import Image, Message, MessagePart, Output, Text, Thinking, ToolCall
from claude_relocate.sessions.read import Reading, Subagent, Turn

_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="referrer" content="no-referrer">
<meta http-equiv="x-dns-prefetch-control" content="off"><link rel="icon" href="data:,">
"""
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_DIFF_TAGS = {"+": "ins", "-": "del", "@": "i"}
# A run of calls is held in memory until its caption is known.
_LONGEST_RUN = 200
# Rendering a byte of a transcript takes as long as searching this many.
_RENDERING_COST = 16
# Without link definitions, a line such as `[note]: text` stays on the page.
_markdown = MarkdownIt("commonmark", {"html": False, "breaks": True})
_markdown.enable(["table", "strikethrough"]).disable(["image", "reference"])


def _safe(text: str) -> str:
    return html.escape(uncoloured(text), quote=False)


class _Section(NamedTuple):
    """A message, or the calls at its end."""

    message: Message
    parts: list[MessagePart]
    is_start: bool
    # Whether the message before it is the model's too.
    goes_on: bool

    @property
    def is_routine(self) -> bool:
        return self.message.role == "assistant" and all(map(_is_routine, self.parts))


def _is_routine(part: MessagePart) -> bool:
    """Whether a reader can pass over it."""
    if isinstance(part, ToolCall):
        return not (part.images or part.declined or part.reply)
    return isinstance(part, Thinking)


def _sections(messages: Iterable[Message]) -> Iterator[_Section]:
    previous = None
    for message in messages:
        goes_on = previous == ("assistant", message.state) and message.role == "assistant"
        previous = message.role, message.state
        end = max((place for place, part in enumerate(message.parts, 1) if not _is_routine(part)), default=0)
        if 0 < end < len(message.parts):
            yield _Section(message, message.parts[:end], True, goes_on)
            yield _Section(message, message.parts[end:], False, True)
        else:
            yield _Section(message, message.parts, True, goes_on)


def _runs(sections: Iterable[_Section]) -> Iterator[list[_Section]]:
    """Routine sections that follow each other come together, and the others alone."""
    run: list[_Section] = []
    for section in sections:
        if run and not (section.goes_on and section.is_routine and run[-1].is_routine and len(run) < _LONGEST_RUN):
            yield run
            run = []
        run.append(section)
    if run:
        yield run


class Page:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._project = reading, reading.head.project
        self._unplaced = {subagent.id: subagent for subagent in reading.head.subagents}

    def pieces(self) -> Iterator[str]:
        head, style = self._reading.head, Path(__file__).with_name("page.css").read_text("utf-8")
        yield f"{_HEAD}<title>{_safe(head.title)}</title>\n<style>\n{style}</style></head>\n<body>"
        facts = "".join(f"<span>{_safe(fact)}</span>" for fact in captions.facts(head))
        yield f'<header><h1>{_safe(head.title)}</h1><p class="facts">{facts}</p></header>\n'
        links = "".join(
            f'<li class="{message.state}"><a href="#m{message.number}">'
            f"{_safe(one_line(message.text, 90)) or 'Image'}</a>"
            for message in self._reading.prompts()
            if message.role == "user"
        )
        yield f'<nav aria-label="Prompts"><h2>Prompts</h2><ol>{links}</ol></nav>\n<main>\n' if links else "<main>\n"
        if turns := self._reading.turns():
            yield from share_out(self._turn, turns, [turn.size * _RENDERING_COST for turn in turns])
        else:
            yield from self._messages(self._reading.messages(), is_numbered=True)
        while self._unplaced:
            yield from self._subagent(self._unplaced.pop(next(iter(self._unplaced))))
        yield "</main></body></html>\n"

    def _turn(self, turn: Turn) -> str:
        return "".join(self._messages(turn.messages(), is_numbered=True))

    def _messages(self, messages: Iterable[Message], is_numbered: bool) -> Iterator[str]:
        for run in _runs(_sections(messages)):
            calls = [part for section in run for part in section.parts if isinstance(part, ToolCall)]
            if len(calls) < 2 or not run[0].is_routine:
                for section in run:
                    yield from self._section(section, is_numbered)
                continue
            yield _opening(run[0]._replace(is_start=False), is_numbered=False)
            yield f'<details class="run"><summary>{_run_caption(calls)}</summary>'
            for section in run:
                yield from self._section(section._replace(goes_on=True), is_numbered)
            yield "</details></article>\n"

    def _section(self, section: _Section, is_numbered: bool) -> Iterator[str]:
        yield _opening(section, is_numbered)
        for part in section.parts:
            yield from self._part(part, section.message)
        yield "</article>\n"

    def _part(self, part: MessagePart, message: Message) -> Iterator[str]:
        if isinstance(part, ToolCall):
            yield from self._call(part)
        elif isinstance(part, Image):
            yield _image(part)
        elif isinstance(part, Output):
            yield f"<pre>{_safe(part.text)}</pre>"
        elif isinstance(part, Text) and message.role == "assistant":
            yield f'<div class="prose">{_markdown.render(uncoloured(part.text))}</div>'
        elif isinstance(part, Thinking) or message.role == "summary":
            caption = "Thinking" if isinstance(part, Thinking) else "What the model kept of the conversation"
            yield f"<details><summary><span>{caption}</span></summary>"
            yield f'<div class="typed">{_safe(part.text)}</div></details>'
        else:
            yield f'<div class="typed">{_safe(part.text.strip(chr(10)))}</div>'

    def _call(self, call: ToolCall) -> Iterator[str]:
        lines = captions.diff(call)
        outcome = captions.outcome(call)
        outcome = outcome and f'<em class="{outcome}">{outcome.capitalize()}</em>'
        if lines and not outcome:
            signs = [line[:1] for line in lines]
            outcome = f"<small><ins>+{signs.count('+')}</ins> <del>−{signs.count('-')}</del></small>"
        subject = captions.subject(call, self._project)
        yield f'<details class="call"><summary><b>{_safe(call.name)}</b>'
        yield f"<code>{_safe(subject)}</code>{outcome}</summary>"
        if lines:
            safe = _safe("\n".join([*lines, ""])).split("\n")[:-1]
            tagged = ((_DIFF_TAGS.get(line[:1], "span"), line or " ") for line in safe)
            yield '<pre class="diff">' + "".join(f"<{tag}>{line}</{tag}>" for tag, line in tagged) + "</pre>"
        elif call.input:
            yield f'<pre class="input">{_safe(captions.arguments(call))}</pre>'
        if call.result and not call.declined and (call.is_error or not lines):
            yield f"<pre>\n{_safe(call.result)}</pre>"
        yield "</details>"
        if reply := call.reply:
            yield f'<div class="typed reply">{_safe(reply)}</div>'
        yield from map(_image, call.images)
        if subagent := self._unplaced.pop(call.subagent or "", None):
            yield from self._subagent(subagent)

    def _subagent(self, subagent: Subagent) -> Iterator[str]:
        yield f'<details class="subagent"><summary><span>{_safe(captions.subagent_caption(subagent))}</span></summary>'
        yield from self._messages(self._reading.messages_of(subagent), is_numbered=False)
        yield "</details>"


def _opening(section: _Section, is_numbered: bool) -> str:
    message, state = section.message, captions.STATES[section.message.state]
    tag = f'<article class="{message.role} {message.state}{" more" if section.goes_on else ""}"'
    number = message.number
    tag += (
        f' id="m{number}"><a class="number" href="#m{number}">{number}</a>' if is_numbered and section.is_start else ">"
    )
    if section.goes_on:
        return tag
    mark = f" <mark>{state}</mark>" if state else ""
    return f"{tag}<h2>{captions.SPEAKERS[message.role]} <time>{captions.when(message)}</time>{mark}</h2>"


def _run_caption(calls: list[ToolCall]) -> str:
    tools = Counter(call.name for call in calls).most_common()
    names = ", ".join(f"{name} ×{count}" if count > 1 else name for name, count in tools)
    failed = sum(call.is_error for call in calls)
    outcome = f"<em>{failed} failed</em>" if failed else ""
    return f"<b>{counted(len(calls), 'tool call')}</b><code>{_safe(names)}</code>{outcome}"


def _image(image: Image) -> str:
    if image.media_type not in _IMAGE_TYPES or not image.data:
        return '<p class="facts">[image]</p>'
    return f'<img alt="An image in the conversation" src="data:{image.media_type};base64,{html.escape(image.data)}">'
