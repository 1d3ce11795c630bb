"""A Python program as a peer of Claude Code's sessions: listed under its own name, with the client's inbound rules."""

import atexit
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple, get_args

import msgspec

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.live import addresses, registry
from claude_relocate.claude.live.envelope import (
    BYPASS,
    NAME_LIMIT,
    Envelope,
    add_hop,
    clean_name,
    hop_id,
    is_loop,
    open_envelope,
)
from claude_relocate.claude.live.frames import HOLD_SECONDS, QUEUE_LIMIT, Status, new_id, notice_frame, receipt_frame
from claude_relocate.claude.live.registry import Registration
from claude_relocate.errors import Refused, UsageError
from claude_relocate.messaging import transport
from claude_relocate.messaging.consent import authorise
from claude_relocate.messaging.directory import locate, not_running
from claude_relocate.messaging.exchange import attempt, deliver
from claude_relocate.messaging.held_messages import HeldMessages
from claude_relocate.messaging.received import Received
from claude_relocate.messaging.sending import compose
from claude_relocate.messaging.tracking import Delivery

Inbound = Literal["accept", "hold", "refuse"]

_TICK_SECONDS = 0.25


class InboxMessage(msgspec.Struct, frozen=True):
    """Text from a session or a program. The name and the permission class are the sender's own claims."""

    text: str
    from_name: str | None
    from_address: str | None
    from_mode: str | None
    id: str
    hop_chain: str | None


class _Letter(NamedTuple):
    message: InboxMessage
    arrival: Received


class Inbox:
    """Takes messages from its creation until `close`. A process can have one at a time.

    Without `inbound`, it accepts all but those of a sender that bypasses permissions, which it holds.
    `on_hold` is called in the inbox's own thread for each message that is held, and should return quickly.
    """

    def __init__(
        self,
        name: str,
        *,
        inbound: Inbound | None = None,
        on_hold: Callable[[InboxMessage], object] | None = None,
        hold_seconds: float = HOLD_SECONDS,
        profile: Profile | None = None,
    ) -> None:
        self._profile = profile or Profile()
        _check_name(self._profile, name)
        if inbound is not None and inbound not in get_args(Inbound):
            raise UsageError(f"inbound must be accept, hold or refuse, not {inbound!r}")
        self._inbound, self._on_hold, self._hop = inbound, on_hold, hop_id(new_id())
        self._changed = threading.Condition()
        self._unread: deque[_Letter] = deque()
        self._holds: HeldMessages[_Letter] = HeldMessages(hold_seconds)
        self._subscribers: dict[str | None, Received] = {}
        self._is_working = self._is_closed = False
        self._readers = 0
        self._listener = transport.listen_as_peer(self._profile)
        self.name, self.address = name, self._listener.address
        features = [registry.NOTIFIES, registry.CONFIRMS]
        self._record = registry.own_record(name, registry.PROGRAM, self._listener.path, features)
        try:
            registry.register(self._profile, self._record)
        except OSError:
            self._listener.close()
            raise
        self._thread = threading.Thread(target=self._serve, name=f"inbox {name}", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def __enter__(self) -> Inbox:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[InboxMessage]:
        while message := self.receive():
            yield message

    def receive(self, timeout: float | None = None) -> InboxMessage | None:
        """The next message, or None after `timeout` seconds or once closed. The program is busy until its next call."""
        with self._changed:
            self._is_working = False
            self._publish()
            self._readers += 1
            try:
                if not self._await_message(timeout):
                    return None
            finally:
                self._readers -= 1
            self._is_working = True
            return self._unread.popleft().message

    @property
    def held(self) -> list[InboxMessage]:
        with self._changed:
            return [letter.message for letter in self._holds.items()]

    def approve(self, message: InboxMessage) -> bool:
        """Let a held message through to `receive`. False when it is no longer held."""
        with self._changed:
            if letter := self._holds.take(message.id):
                self._unread.append(letter)
                self._tell(letter, "delivered")
                self._publish()
            return letter is not None

    def deny(self, message: InboxMessage) -> bool:
        """Drop a held message and tell its sender. False when it is no longer held."""
        with self._changed:
            if letter := self._holds.take(message.id):
                self._tell(letter, "denied", f"the user of {self.name} declined it")
                self._publish()
            return letter is not None

    def send(self, target: str, text: str, *, timeout: float | None = None) -> Delivery:
        """Send to a name that `agents` lists, with this inbox as the address for replies."""
        receiver = locate(self._profile, target)
        if not isinstance(receiver, Registration):
            raise not_running(target, registry.registered(self._profile))
        return deliver(self._profile, receiver, self._seal(receiver, text, None, timeout), timeout)

    def reply(self, message: InboxMessage, text: str, *, timeout: float | None = None) -> Delivery:
        """Write back. A sender that has left, as `send` does at once, makes the reply `dropped`."""
        name = message.from_name or "the sender"
        if not (path := addresses.to_path(message.from_address)):
            return Delivery("dropped", None, name, "its message has no address for replies")
        known = (record for record in registry.registered(self._profile) if record.messaging_socket_path == path)
        receiver = next(known, Registration(name=name, messaging_socket_path=path))
        return attempt(self._profile, receiver, self._seal(receiver, text, message.hop_chain, timeout), timeout)

    def close(self) -> None:
        """Leave the list, and tell every sender whose message was not read."""
        if os.getpid() != self._record.pid:
            return  # a forked child must not take its parent's inbox down
        atexit.unregister(self.close)
        with self._changed:
            was_closed, self._is_closed = self._is_closed, True
            self._changed.notify_all()
        if not was_closed:
            self._listener.wake()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _await_message(self, timeout: float | None) -> bool:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while not (self._unread or self._is_closed) and (left := deadline - time.monotonic()) > 0:
            self._changed.wait(min(left, _TICK_SECONDS))  # on Windows, Ctrl-C is noticed only between waits
        return bool(self._unread) and not self._is_closed

    def _seal(self, receiver: Registration, text: str, chain: str | None, timeout: float | None) -> Envelope:
        name = compose(text, self.name, timeout).name
        envelope = Envelope(text, name, self.address, None, add_hop(chain, self._hop))
        return authorise(self._profile, envelope, receiver, None)

    def _serve(self) -> None:
        try:
            while not self._is_closed:
                self._take_in(self._listener.poll(_TICK_SECONDS))
        finally:
            self._leave()

    def _take_in(self, arrivals: list[Received]) -> None:
        with self._changed:
            newly_held = [message for arrival in arrivals if (message := self._sort(arrival))]
            for letter in self._holds.take_expired():
                self._tell(letter, "expired", "nobody approved it in time")
            self._publish()
        if self._on_hold:
            for message in newly_held:
                self._on_hold(message)

    def _sort(self, arrival: Received) -> InboxMessage | None:
        """Apply the inbound rules. Returns the message when it is held."""
        frame = arrival.frame
        if frame.kind == "subscription" and self._inbound != "refuse":
            self._subscribers[frame.sender] = arrival
        if frame.kind != "message":
            return None
        envelope = open_envelope(frame.content)
        address = envelope.reply_to or frame.sender
        # The ID is our own, since a sender may repeat one or give none.
        message = InboxMessage(envelope.text, envelope.name, address, envelope.mode, new_id(), envelope.hop_chain)
        letter = _Letter(message, arrival)
        rule = self._inbound or ("hold" if envelope.mode == BYPASS else "accept")
        if rule == "refuse":
            self._tell(letter, "refused", f"{self.name} takes no messages")
        elif is_loop(envelope.hop_chain, self._hop):
            self._tell(letter, "dropped", "it has gone round in a loop", "hop-loop")
        elif rule == "hold":
            self._holds.add(message.id, letter)
            self._tell(letter, "held", f"it waits for the approval of {self.name}'s user")
            return message
        elif len(self._unread) >= QUEUE_LIMIT:
            self._tell(letter, "dropped", f"{self.name} has {QUEUE_LIMIT} unread messages", "queue-full")
        else:
            if frame.confirm:
                self._tell(letter, "delivered" if self._readers > len(self._unread) else "queued")
            self._unread.append(letter)
        return None

    def _tell(self, letter: _Letter, status: Status, reason: str = "", drop_reason: str | None = None) -> None:
        frame = receipt_frame(letter.arrival.frame.msg_id, status, reason, sender=self.address, drop_reason=drop_reason)
        transport.answer(self._profile, letter.arrival.return_address, frame)

    def _publish(self) -> None:
        """Pass a change on: to the program, to the registry and to those who wait for it to be idle."""
        if self._unread:
            self._changed.notify_all()
        status = registry.BUSY if self._is_working or self._unread else registry.IDLE
        if status != self._record.status and not self._is_closed:
            self._record.status = status
            with suppress(OSError):  # a stale status does less harm than a lost message
                registry.register(self._profile, self._record)
        if status == registry.IDLE and not self._holds:
            self._notify("idle")

    def _notify(self, state: Literal["idle", "exited"]) -> None:
        while self._subscribers:
            _, arrival = self._subscribers.popitem()
            notice = notice_frame(arrival.frame.msg_id, state, self.address)
            transport.answer(self._profile, arrival.return_address, notice)

    def _leave(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            for arrival in self._listener.drain():
                self._sort(arrival)
            for letter in self._holds.take_all():
                self._tell(letter, "expired", f"{self.name} ended")
            while self._unread:
                self._tell(self._unread.popleft(), "dropped", f"{self.name} ended before it read the message")
            self._notify("exited")
            registry.unregister(self._profile, self._record)
            self._listener.close()


def _check_name(profile: Profile, name: str) -> None:
    # SendMessage rejects a name with an @ (2.1.358).
    if not name or name != clean_name(name) or "@" in name:
        raise UsageError(f"{name!r} cannot be a name", hint=f'use up to {NAME_LIMIT} characters, without @ " < or >')
    for record in registry.registered(profile):
        if record.name == name:
            raise Refused(f"the name {name} is in use by pid {record.pid}", hint="choose another name")
