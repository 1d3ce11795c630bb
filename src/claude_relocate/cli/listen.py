import sys
import threading
from queue import SimpleQueue
from typing import TYPE_CHECKING

import click

from claude_relocate.cli import messaging
from claude_relocate.cli.output import example, note

if TYPE_CHECKING:
    from claude_relocate.messaging.inbox import Inbound, Inbox, InboxMessage


@click.command("listen", epilog=example("listen --name ci", "listen --name desk --inbound accept | jq -r .text"))
@click.option(
    "--name", required=True, metavar="NAME", type=messaging.utf8, help="The name under which sessions see it."
)
@click.option(
    "--inbound",
    type=click.Choice(["accept", "hold", "refuse"]),
    help="What to do with messages. [default: hold a sender that bypasses permissions, accept the rest]",
)
@click.option("--json", is_flag=True, expose_value=False, help="Print JSON lines, as without it.")
def command(name: str, inbound: Inbound | None) -> None:
    """Take messages from sessions and print each as a JSON line.

    Each line has the keys from, from_name and text. A held message is shown on the terminal for your approval.
    """
    import json

    from claude_relocate.messaging.inbox import Inbox

    held: SimpleQueue[InboxMessage] = SimpleQueue()
    with Inbox(name, inbound=inbound, on_hold=held.put) as inbox:
        threading.Thread(target=_review, args=(inbox, held), daemon=True).start()
        note(f"Listening as {name}.")
        for message in inbox:
            # In ASCII, the line is the same in any locale and holds no control code for a terminal.
            print(json.dumps({"from": message.from_address, "from_name": message.from_name, "text": message.text}))
            sys.stdout.flush()


def _review(inbox: Inbox, held: SimpleQueue[InboxMessage]) -> None:
    while True:
        _decide(inbox, held.get())


def _decide(inbox: Inbox, message: InboxMessage) -> None:
    heading = f"Held a message from {message.from_name or 'an unnamed sender'}"
    heading += ", which bypasses permissions" if message.from_mode == "bypass" else ""
    if not messaging.can_ask():
        note(f"{heading}. With no terminal on which to ask, it will expire; --inbound accept takes all.")
    elif message in inbox.held:
        is_approved = messaging.ask_about(f"{heading}:", message.text, "Deliver it?", lambda: message in inbox.held)
        (inbox.approve if is_approved else inbox.deny)(message)
