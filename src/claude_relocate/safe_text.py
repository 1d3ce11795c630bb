"""Text that is safe to print. Every command imports this, so it stays light."""

import re

_COLOURS = r"\x1b\[[0-9;?]*[A-Za-z]"
# The controls but tab and newline, the marks that reverse the direction of text, and lone surrogates.
_CONTROLS = "[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
# In UTF-8, each of them has one of these bytes, and most text has none.
_SIGNS_OF_CONTROLS = bytes([*range(9), *range(11, 32), 127, 0xC2, *range(0xAA, 0xAF), 0x81, 0xED])


def printable(text: str) -> str:
    """Text that cannot steer a terminal, with a mark in place of each control."""
    data = text.encode("utf-8", "surrogatepass")
    if len(data.translate(None, _SIGNS_OF_CONTROLS)) == len(data):
        return text
    return re.sub(_CONTROLS, "\ufffd", text.replace("\r\n", "\n"))


def uncoloured(text: str) -> str:
    """The same for a conversation's text. Colour codes, which programs' output is full of, just go."""
    return printable(re.sub(_COLOURS, "", text) if "\x1b" in text else text)


def as_meant(typed: str) -> str:
    """An argument with the UTF-8 that an ASCII locale left undecoded. Transcripts are UTF-8 in every locale."""
    return re.sub(
        "[\udc80-\udcff]+", lambda run: run[0].encode(errors="surrogateescape").decode(errors="replace"), typed
    )


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Such as `1 session` or `1,200 sessions`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def tallied(counts: dict[str, int]) -> str:
    """Such as `1 archived copy, 2 files restored`, from counts whose keys each have one regular plural. Zeros go."""
    return ", ".join(counted(number, _singular(plural), plural) for plural, number in counts.items() if number)


def _singular(phrase: str) -> str:
    return re.sub(r"(ie)?s\b", lambda ending: "y" if ending[1] else "", phrase, count=1)
