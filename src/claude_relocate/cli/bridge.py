import time
from typing import TYPE_CHECKING

import click

from claude_relocate.cli import messaging
from claude_relocate.cli.output import example, note

if TYPE_CHECKING:
    from claude_relocate.messaging.relay import Departure


@click.command("bridge", epilog=example("bridge devbox", "bridge devbox --expose api"))
@click.argument("host")
@click.option(
    "--expose",
    metavar="NAME",
    multiple=True,
    type=messaging.utf8,
    shell_complete=messaging.complete_names,
    help="Let HOST write first to this session of yours; '*' for all.",
)
def command(host: str, expose: tuple[str, ...]) -> None:
    """Let Claude message the sessions of another machine, over ssh.

    They appear here as HOST:NAME until you end this command. HOST reaches only the sessions here that wrote to it
    first or that --expose names. A broken connection is tried again.
    """
    from claude_relocate.messaging.bridging import bridge

    bridge(host, expose=expose, approve=_approve if messaging.can_ask() else None, report=note)


def _approve(departure: Departure, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    heading = f"{departure.sender} writes to {departure.receiver}, and {departure.reason}:"
    question = "Let it leave its machine?"
    return messaging.can_ask() and messaging.ask_about(
        heading, departure.text, question, lambda: time.monotonic() < deadline
    )
