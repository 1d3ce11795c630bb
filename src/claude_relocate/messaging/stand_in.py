"""A process that stands in for one session or program of another machine.

Claude Code lists one name a process, and takes receipts and notices only from the process that holds the socket.
So each end of a bridge starts one of these for each party at the other end. It reports what it hears and posts what
it is told to. When its input closes it tells senders what is still open and leaves, even if the bridge was killed.
"""

import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from contextlib import closing

import msgspec

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.live import registry
from claude_relocate.claude.live.envelope import open_envelope
from claude_relocate.claude.live.frames import (
    ARRIVED,
    Frame,
    Status,
    encode,
    fits,
    message_frame,
    new_id,
    notice_frame,
    receipt_frame,
)
from claude_relocate.claude.live.registry import Registration
from claude_relocate.errors import RelocateError, describe
from claude_relocate.messaging import transport
from claude_relocate.messaging.channel import Channel
from claude_relocate.messaging.consent import reason_to_ask
from claude_relocate.messaging.received import Received
from claude_relocate.messaging.remote import Failure
from claude_relocate.messaging.tracking import Tracker

# How many messages to keep in mind, since a receipt may come long after the first word.
_MEMORY = 2000


class Party(msgspec.Struct, tag=True, frozen=True):
    """What one machine knows of a process on the other. One that is not `listed` can only be answered."""

    key: str
    name: str
    status: str | None
    listed: bool
    notifies: bool


class Post(msgspec.Struct, tag=True):
    receiver: Registration
    frame: Frame


class Word(msgspec.Struct, tag=True):
    """A receipt or a notice. It reaches a sender only through the stand-in that heard what it is about."""

    frame: Frame


class Exited(msgspec.Struct, tag=True):
    """The party itself has left, and not just the link."""


class Heard(msgspec.Struct, tag=True):
    """A frame from a process on this machine."""

    frame: Frame
    writer: Registration
    reason_to_ask: str | None = None


Order = Party | Post | Word | Exited
StandInReport = Heard | Failure


class StandIn:
    """The bridge's handle on one such process."""

    def __init__(self, profile: Profile, hear: Callable[[StandIn, StandInReport | None], object], party: Party) -> None:
        command = [sys.executable, "-m", __name__, str(profile.root)]
        pipe = subprocess.PIPE
        # In its own process group it survives Ctrl-C. In `/`, no file of the user's shadows a module.
        group = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, cwd="/", start_new_session=True, creationflags=group
        )
        assert self._process.stdin and self._process.stdout
        with self._process.stdin as orders, self._process.stdout as reports:
            self._channel: Channel[StandInReport] = Channel(
                reports, orders, StandInReport, lambda report: hear(self, report)
            )
        self.party = party
        self._channel.send(party)

    def show(self, party: Party) -> None:
        if party != self.party:
            self.party = party
            self._channel.send(party)

    def order(self, order: Post | Word | Exited) -> None:
        self._channel.send(order)

    def dismiss(self) -> None:
        self._channel.close()

    def join(self) -> None:
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


class _Sent(msgspec.Struct):
    """A message or a subscription on its way to the party."""

    sender: Registration
    is_subscription: bool
    wants_good_news: bool
    status: Status | None = None


class _Service:
    def __init__(self, profile: Profile, listener: transport.Listener) -> None:
        self._profile, self._listener = profile, listener
        self._record = registry.own_record("", registry.REMOTE, listener.path, [])
        self._orders: deque[Order | None] = deque()
        self._sent: dict[str, _Sent] = {}
        self._trackers: dict[str, Tracker] = {}
        self._has_exited = False
        self._channel: Channel[Order] = Channel(sys.stdin.buffer, sys.stdout.buffer, Order, self._queue)

    def _queue(self, order: Order | None) -> None:
        self._orders.append(order)
        self._listener.wake()

    def run(self) -> None:
        try:
            while self._obey():
                for arrival in self._listener.poll(0.01 if self._trackers else 5):
                    self._report(arrival)
                self._track()
        except OSError as error:
            self._channel.send(Failure(describe(error)))
        finally:
            self._leave()

    def _obey(self) -> bool:
        while self._orders:
            order = self._orders.popleft()
            if order is None:
                return False
            if isinstance(order, Party):
                self._show(order)
            elif isinstance(order, Exited):
                self._has_exited = True
            elif isinstance(order, Word):
                self._pass_on(order.frame)
            elif order.frame.kind == "message":
                self._deliver(order.receiver, order.frame)
            else:
                self._post(order.receiver, order.frame)
        return True

    def _show(self, party: Party) -> None:
        self._record.name, self._record.status = party.name, party.status
        self._record.peer_features = [registry.CONFIRMS, registry.NOTIFIES] if party.notifies else [registry.CONFIRMS]
        if party.listed:
            registry.register(self._profile, self._record)
        else:
            registry.unregister(self._profile, self._record)

    def _post(self, receiver: Registration, frame: Frame) -> None:
        transport.answer(self._profile, receiver, msgspec.structs.replace(frame, sender=self._listener.address))

    def _deliver(self, receiver: Registration, original: Frame) -> None:
        """Only the sender's name and address change. Its class and the hop chain pass as they are."""
        envelope = open_envelope(original.content)
        envelope.name, envelope.reply_to = self._record.name, envelope.reply_to and self._listener.address
        frame = message_frame(envelope.wrap(), self._listener.address, original.msg_id)
        tracker = self._trackers[frame.msg_id] = Tracker(self._profile, receiver, frame)
        try:
            if fits(encode(frame)):
                transport.post(self._profile, receiver, frame)
            else:
                tracker.hear(receipt_frame(frame.msg_id, "dropped", "it is too large"))
        except OSError as error:
            tracker.hear(receipt_frame(frame.msg_id, "dropped", f"it cannot be reached: {describe(error)}"))

    def _report(self, arrival: Received) -> None:
        frame = arrival.frame
        self._remember(arrival)
        # Checked here and now, while the writer is still waiting for its connection to close.
        writer = registry.registration(self._profile, arrival.pid) or arrival.return_address
        if frame.kind == "receipt":
            for subject in frame.subjects:
                self._trackers.pop(subject, None)
            if frame.status == "delivered" and writer.is_session:
                frame.status = "queued"  # a session says no more than that a hold has ended
        self._channel.send(Heard(frame, writer, reason_to_ask(self._profile, arrival.pid)))

    def _remember(self, arrival: Received) -> None:
        frame = arrival.frame
        if frame.kind in ("message", "subscription"):
            frame.msg_id = frame.msg_id or new_id()
            self._sent[frame.msg_id] = _Sent(arrival.return_address, frame.kind == "subscription", frame.confirm)
            if len(self._sent) > _MEMORY:
                del self._sent[next(iter(self._sent))]

    def _pass_on(self, word: Frame) -> None:
        told = set()
        for subject in word.subjects:
            sent = self._sent.get(subject)
            if not sent or sent.is_subscription != (word.kind == "notice"):
                continue
            frame: Frame | None = word
            if sent.is_subscription:
                del self._sent[subject]
            elif word.outcome in (*ARRIVED, "unconfirmed") and not sent.wants_good_news:
                # A session expects good news only at the end of a hold.
                is_released = sent.status == "held" and word.outcome in ARRIVED
                frame = receipt_frame(subject, "delivered") if is_released else None
            sent.status = word.outcome
            if frame and sent.sender.messaging_socket_path not in told:
                told.add(sent.sender.messaging_socket_path)
                self._post(sent.sender, frame)

    def _leave(self) -> None:
        for arrival in self._listener.drain():
            self._remember(arrival)
        for msg_id, sent in self._sent.items():
            if sent.is_subscription:
                self._post(sent.sender, notice_frame(msg_id, "exited" if self._has_exited else "unavailable"))
            elif self._has_exited and sent.status in (None, "held"):
                self._post(sent.sender, receipt_frame(msg_id, "expired" if sent.status else "dropped", "it has ended"))
            elif sent.status is None:
                # It may have arrived, but a session understands no such doubt.
                status: Status = "unconfirmed" if sent.wants_good_news else "dropped"
                self._post(sent.sender, receipt_frame(msg_id, status, "the link broke before it was confirmed"))
        registry.unregister(self._profile, self._record)
        self._channel.close()

    def _track(self) -> None:
        for msg_id, tracker in list(self._trackers.items()):
            tracker.look()
            if tracker.is_settled():
                result = self._trackers.pop(msg_id).result()
                self._channel.send(Heard(receipt_frame(msg_id, result.status, result.reason or ""), tracker.receiver))


def _main(profile: Profile) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        with closing(transport.listen_as_peer(profile)) as listener:
            _Service(profile, listener).run()
    except (OSError, RelocateError) as error:
        sys.stdout.buffer.write(msgspec.json.encode(Failure(str(error))) + b"\n")


if __name__ == "__main__":
    _main(Profile(sys.argv[1]))
