"""One message to a process on this machine: checked, posted and followed, and for a question, up to the answer."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import msgspec

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.live.child import own_token
from claude_relocate.claude.live.envelope import Envelope, open_envelope
from claude_relocate.claude.live.frames import LINE_LIMIT, Frame, encode, fits, message_frame, receipt_frame
from claude_relocate.claude.live.registry import PROGRAM, Registration
from claude_relocate.claude.transcript.activity import is_idle
from claude_relocate.errors import NotYet, Refused, RelocateError, describe
from claude_relocate.messaging import transport
from claude_relocate.messaging.directory import NOT_SENT, WAITS_FOR_USER, require_inbox
from claude_relocate.messaging.pacing import take_slot
from claude_relocate.messaging.tracking import Delivery, Tracker

# As long as the client keeps a subscription.
LONGEST_WAIT = 12 * 3600
# How long a session must rest before its transcript is taken as complete: after the model's last word, and without.
_FLUSH_SECONDS, _INTERRUPT_SECONDS = 0.3, 2


class Answer(Delivery, frozen=True):
    """A question's delivery and, when it arrived, its answer."""

    answer: str | None = None


def too_large() -> Refused:
    return Refused(
        f"the message is too large: Claude Code takes {LINE_LIMIT:,} characters, with the envelope and escapes",
        state=NOT_SENT,
        hint="save the text in a file and send its path",
    )


def deliver(profile: Profile, receiver: Registration, envelope: Envelope, timeout: float | None) -> Delivery:
    with _open(profile, receiver, envelope, timeout, takes_replies=False) as exchange:
        return exchange.follow()


def attempt(profile: Profile, receiver: Registration, envelope: Envelope, timeout: float | None) -> Delivery:
    """Like `deliver`, for a caller that must go on: a message that cannot be sent is `dropped`."""
    try:
        return deliver(profile, receiver, envelope, timeout)
    except RelocateError as error:
        return Delivery("dropped", None, receiver.label, error.message)


def question(profile: Profile, receiver: Registration, envelope: Envelope, timeout: float | None) -> Answer:
    with _open(profile, receiver, envelope, timeout, takes_replies=True) as exchange:
        delivery = exchange.follow()
        answer = exchange.await_answer() if delivery.arrived or exchange.replies else None
        if answer is not None:
            return Answer("delivered", delivery.message_id, delivery.name, None, answer)
        return Answer(*msgspec.structs.astuple(exchange.tracker.result()))


@contextmanager
def _open(
    profile: Profile, receiver: Registration, envelope: Envelope, timeout: float | None, *, takes_replies: bool
) -> Iterator[_Exchange]:
    require_inbox(receiver)
    with ExitStack() as stack:
        try:
            listener = stack.enter_context(closing(transport.listen_beside(profile, receiver)))
            address = listener.address
            # The model replies to the envelope's address, so only a sender that stays puts one there.
            envelope = msgspec.structs.replace(envelope, reply_to=address) if takes_replies else envelope
            frame = message_frame(envelope.wrap(), address)
            if not fits(encode(frame)):
                raise too_large()
            exchange = _Exchange(profile, receiver, frame, listener, timeout, takes_replies)
            exchange.post()
        except OSError as error:
            raise RelocateError(f"{receiver.label} cannot be reached: {describe(error)}", state=NOT_SENT) from None
        yield exchange


class _Exchange:
    def __init__(
        self,
        profile: Profile,
        receiver: Registration,
        frame: Frame,
        listener: transport.Listener,
        timeout: float | None,
        takes_replies: bool,
    ) -> None:
        self._profile, self._frame, self._listener = profile, frame, listener
        self._is_patient, self._takes_replies = timeout is not None, takes_replies
        self._began = time.monotonic()
        self._deadline = self._began + (LONGEST_WAIT if timeout is None else timeout)
        self.tracker = Tracker(profile, receiver, frame)
        self.replies: list[str] = []

    def post(self) -> None:
        receiver = self.tracker.receiver
        is_limited = receiver.pid and receiver.kind != PROGRAM
        if is_limited and (delay := take_slot(self._profile, f"{receiver.pid} {receiver.proc_start}")):
            reason = f"not sent, after too many in a row; there is room for one more in {math.ceil(delay)} s"
            self.tracker.hear(receipt_frame(self._frame.msg_id, "dropped", reason, drop_reason="rate-limited"))
        else:
            transport.post(self._profile, receiver, self._frame, own_token(receiver.messaging_socket_path))

    def follow(self) -> Delivery:
        while not (self.tracker.is_settled(patient=self._is_patient) or self.replies) and self._step():
            pass
        return self.tracker.result()

    def await_answer(self) -> str | None:
        """What the receiver sent back, or else the last thing it said in the turn. None when it lost the message."""
        tracker, resting_since = self.tracker, math.inf
        while not (tracker.has_left or (tracker.turn.is_over if tracker.turn else self.replies)):
            if not tracker.result().arrived:
                return None
            if tracker.turn and is_idle(self._profile, tracker.receiver):
                resting_since = min(resting_since, time.monotonic())
                needed = _FLUSH_SECONDS if tracker.turn.has_last_word else _INTERRUPT_SECONDS
                if time.monotonic() - resting_since > needed:
                    break
            else:
                resting_since = math.inf
            if not self._step():
                if self.replies:
                    break
                raise self._no_answer_yet()
        return self._answer()

    def _no_answer_yet(self) -> NotYet:
        receiver = self.tracker.receiver
        why = f": it {WAITS_FOR_USER}" if receiver.is_at_dialog else ""
        return NotYet(f"{receiver.label} has not answered yet{why}", state=f"The message is {self.tracker.status}.")

    def _answer(self) -> str | None:
        tracker = self.tracker
        if self.replies:
            return "\n\n".join(self.replies)
        if tracker.turn and not tracker.turn.was_cut_short:
            return tracker.turn.text
        if not tracker.result().arrived:
            return None
        said = f": {tracker.turn.text}" if tracker.turn and tracker.turn.text else ""
        raise RelocateError(f"{tracker.receiver.label} stopped without an answer{said}", state="The message arrived.")

    def _step(self) -> bool:
        """Take in what has happened since the last step. False once the time is up."""
        now = time.monotonic()
        # Most messages are confirmed in milliseconds; a long wait should cost next to nothing.
        self._take(min(0.001 + (now - self._began) / 50, 0.1, self._deadline - now))
        self.tracker.look()
        if self.tracker.has_left:
            self._take(0)
        return now < self._deadline

    def _take(self, seconds: float) -> None:
        for arrival in self._listener.poll(seconds):
            self.tracker.hear(arrival.frame)
            if arrival.frame.kind == "message" and self._takes_replies:
                self.replies.append(open_envelope(arrival.frame.content).text)
                if arrival.frame.confirm:
                    receipt = receipt_frame(arrival.frame.msg_id, "delivered")
                    transport.answer(self._profile, arrival.return_address, receipt)
