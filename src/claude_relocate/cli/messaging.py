"""What the commands for running sessions share: their options, their input, and asking about a message."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import click

from claude_relocate.cli.output import is_interactive, note
from claude_relocate.errors import NotYet, Refused, UsageError

if TYPE_CHECKING:
    from claude_relocate.messaging.tracking import Delivery

_INPUT_LIMIT = 16 << 20
_PREVIEW_LINES, _PREVIEW_CHARACTERS = 40, 4000


def utf8(argument: str) -> str:
    """The type of a text argument. In an ASCII locale, Python keeps an argument's other bytes as surrogates."""
    return _decode(argument.encode(errors="surrogateescape"), "an argument")


def _decode(data: bytes, what: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(f"{what} is not UTF-8 at byte {error.start}", hint="convert it with iconv") from None


sender_option = click.option("--from", "sender", metavar="NAME", type=utf8, help='Sign the message "script NAME".')


def complete_names(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from claude_relocate.messaging.agents import agents

    at = "@" if typed.startswith("@") else ""
    try:
        return sorted({at + agent.name for agent in agents() if agent.name and (at + agent.name).startswith(typed)})
    except OSError:
        return []


def read_input(what: str) -> bytes:
    if sys.stdin is None:
        raise UsageError(f"{what} is missing")
    if sys.stdin.isatty():
        note(f"Type {what}, then {'Ctrl-Z and Enter' if sys.platform == 'win32' else 'Ctrl-D'}.")
    data = sys.stdin.buffer.read(_INPUT_LIMIT + 1)
    if len(data) > _INPUT_LIMIT:
        raise Refused(f"{what} is too large", state="Nothing was sent.", hint="save it in a file and send its path")
    return data


def message_text(argument: str | None) -> str:
    """The argument, or else stdin as a file of any system holds it."""
    if argument is not None:
        return argument
    return _decode(read_input("the message"), "the message").replace("\r\n", "\n").rstrip("\n")


def describe(delivery: Delivery) -> str:
    return f"{delivery.status}  {delivery.name}" + (f"  {delivery.reason}" if delivery.reason else "")


def exit_by(deliveries: Sequence[Delivery]) -> None:
    from claude_relocate.claude.live.frames import FAILED

    if not all(delivery.arrived for delivery in deliveries):
        has_failed = any(delivery.status in FAILED for delivery in deliveries)
        click.get_current_context().exit(Refused.exit_code if has_failed else NotYet.exit_code)


def can_ask() -> bool:
    """Whether there is a terminal, and this job is in its foreground: reading in the background would stop it."""
    if sys.platform == "win32":
        return is_interactive()
    try:
        return is_interactive() and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def ask_about(heading: str, text: str, question: str, is_open: Callable[[], bool]) -> bool:
    """Show a message and wait for y or n while `is_open()`. It leaves stdout alone and can run in a thread."""
    shown = "\n".join(text[:_PREVIEW_CHARACTERS].split("\n")[:_PREVIEW_LINES])
    note(" ".join(heading.split()))
    note("\n".join(f"  | {line}" for line in shown.split("\n")))
    if len(shown) < len(text):
        note(f"  and {len(text) - len(shown):,} more characters")
    _forget_typing()  # what was typed earlier is no answer to this
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    while is_open():
        if (answer := _typed_within(0.25)) is not None:
            return answer.strip().lower() in ("y", "yes")
    note("\nIt has expired.")
    return False


if sys.platform == "win32":

    def _forget_typing() -> None:
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()

    def _typed_within(seconds: float) -> str | None:
        import msvcrt
        import time

        time.sleep(seconds)
        return sys.stdin.readline() if msvcrt.kbhit() else None

else:

    def _forget_typing() -> None:
        import termios

        termios.tcflush(0, termios.TCIFLUSH)

    def _typed_within(seconds: float) -> str | None:
        import select

        return os.read(0, 4096).decode(errors="replace") if select.select([0], [], [], seconds)[0] else None
