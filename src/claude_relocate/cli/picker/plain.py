"""The model's Markdown as a terminal shows it: styled, without its marks."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from rich.text import Text

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}
_CODE = "blue"


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("reference")


def styled(markdown: str) -> Text:
    return Text("\n").join(_lines(_parser().parse(markdown)))


def _lines(tokens: list[Token]) -> Iterator[Text]:
    depth, marker = 0, ""
    cells: list[Text] = []
    for place, token in enumerate(tokens):
        if place and token.level == 0 and token.nesting >= 0:
            yield Text()
        if token.tag == "li":
            depth += token.nesting
            marker = f"{token.info}. " if token.info else "• "
        elif token.type in ("fence", "code_block"):
            yield Text(token.content.rstrip("\n"), _CODE)
        elif token.type == "tr_close":
            yield Text(" │ ").join(cells)
            cells = []
        elif token.type == "inline":
            parent = tokens[place - 1]
            text = _inline(token, "bold" if parent.type in ("heading_open", "th_open") else "")
            if parent.tag in ("td", "th"):
                cells.append(text)
            else:
                yield Text.assemble("  " * (depth - 1) + marker if depth else "", text)
                marker = "  "


def _inline(token: Token, style: str) -> Text:
    text, styles = Text(), [style]
    for child in token.children or ():
        if child.nesting > 0:
            styles.append(_STYLES.get(child.type.removesuffix("_open"), ""))
        elif child.nesting < 0:
            styles.pop()
        else:
            own = _CODE if child.type == "code_inline" else ""
            text.append("\n" if child.type.endswith("break") else child.content, " ".join([*styles, own]).strip())
    return text
