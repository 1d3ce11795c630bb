"""Reading a session's conversation."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import msgspec

from claude_relocate.bundle.archived import unpacked
from claude_relocate.catalogue.index import Index, open_transcript
from claude_relocate.catalogue.lookup import find_session
from claude_relocate.catalogue.session import Session, read_sessions
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.session import is_session_id
from claude_relocate.claude.transcript.conversation import read_records
from claude_relocate.claude.transcript.node import Node
from claude_relocate.claude.transcript.outline import MessageState, Outline, outline_of
from claude_relocate.claude.transcript.subagents import subagent_files
from claude_relocate.errors import Refused, RelocateError, UsageError
from claude_relocate.sessions.messages import Message, read_members, read_messages

# How many messages on each side of one are shown with it.
CONTEXT = 5
# The page of a smaller transcript is made on several cores, and so held in memory.
_MOST_HELD = 32 << 20


class Subagent(msgspec.Struct):
    id: str
    description: str | None
    messages: list[Message]


class Conversation(msgspec.Struct):
    id: str
    title: str
    project: str | None
    git_branch: str | None
    messages: list[Message]
    subagents: list[Subagent] = []
    # How many messages were compacted, lie on dead branches or are lost, and so are not in `messages`.
    omitted: int = 0
    archived: bool = False
    # How many messages a resume would lose, because the transcript is damaged.
    lost: int = 0
    # If this is only a part of the conversation, how many messages come before it and after it.
    before: int = 0
    after: int = 0


class Turn(msgspec.Struct, frozen=True):
    """The messages from one that is not the model's up to the next such. Any process can read them."""

    size: int
    messages: Callable[[], Iterable[Message]]


class Reading(msgspec.Struct, frozen=True):
    """A conversation whose messages are read from the file as they are taken, so it need not fit into memory."""

    # Without any messages, also in its subagents.
    head: Conversation
    messages: Callable[[], Iterable[Message]]
    # At least the user's messages.
    prompts: Callable[[], Iterable[Message]]
    messages_of: Callable[[Subagent], Iterable[Message]]
    # The same as `messages`, if they have no subagents and are few enough to be held at once. Else none.
    turns: Callable[[], list[Turn]] = list

    @staticmethod
    def of(conversation: Conversation) -> Reading:
        messages = conversation.messages
        return Reading(conversation, lambda: messages, lambda: messages, lambda subagent: subagent.messages)

    def whole(self) -> Conversation:
        subagents = [Subagent(one.id, one.description, list(self.messages_of(one))) for one in self.head.subagents]
        return msgspec.structs.replace(self.head, messages=list(self.messages()), subagents=subagents)


class Selection(msgspec.Struct, frozen=True):
    """Which messages to read; see `read_conversation`."""

    full: bool = False
    around: int | str | None = None
    context: int = CONTEXT
    last: int | None = None

    def __post_init__(self) -> None:
        if self.around is not None and self.last is not None:
            raise UsageError("give a message to show around, or how many from the end, not both")
        if self.context < 0 or (self.last is not None and self.last < 1):
            raise UsageError("the number of messages is too small")

    def window(self, numbers: list[int], middle: int | None) -> tuple[int, int]:
        if middle is None:
            return max(len(numbers) - self.last, 0) if self.last else 0, len(numbers)
        place = numbers.index(middle)
        return max(place - self.context, 0), min(place + self.context + 1, len(numbers))


def read_conversation(
    session: Session | str,
    *,
    full: bool = False,
    around: int | str | None = None,
    context: int = CONTEXT,
    last: int | None = None,
    profile: Profile | None = None,
) -> Conversation:
    """The conversation as a resume loads it. `full` adds what was compacted, dead branches and subagents.

    `around` gives only the message with this number or UUID, even one that is not live, and `context` more on each
    side. `last` gives only so many from the end.
    """
    selection = Selection(full, around, context, last)
    with open_conversation(as_session(session, profile), selection) as reading:
        return reading.whole()


@contextmanager
def open_conversation(session: Session, selection: Selection) -> Iterator[Reading]:
    """Like `read_conversation`, for a conversation of any length."""
    full, around = selection.full, selection.around
    with ExitStack() as stack:
        file = stack.enter_context(open_transcript(session.transcript))
        outline, inline = read_outline(session, file)
        middle = None if around is None else _number_of(around, outline)
        has_all = full or (middle is not None and middle not in outline.live)
        numbers, states = (outline.everything(), outline.states) if has_all else (outline.live, {})
        start, end = selection.window(numbers, middle)
        head = Conversation(session.id, session.title, session.project, session.git_branch, [])
        head.omitted, head.archived, head.lost = outline.count - len(numbers), session.archived, len(outline.lost())
        head.before, head.after = start, len(numbers) - end
        subagents = _Subagents(stack.enter_context(unpacked(session.transcript)) if full else None, file, inline)

        def read(wanted: Sequence[int]) -> Iterator[Message]:
            return subagents.linked(read_messages(file, outline, wanted, states))

        def prompts() -> Iterator[Message]:
            responses = {node.number for node in outline.nodes if node.response}
            return read([number for number in numbers[start:end] if number not in responses])

        head.subagents = subagents.started_in(read(numbers[start:end])) if head.before or head.after else subagents.all
        is_plain = session.bytes < _MOST_HELD and not session.archived and not subagents.all
        turns = partial(_turns, session, outline, numbers[start:end] if is_plain else [], states)
        yield Reading(head, partial(read, numbers[start:end]), prompts, subagents.messages_of, turns)


def _turns(session: Session, outline: Outline, numbers: list[int], states: Mapping[int, MessageState]) -> list[Turn]:
    def read(members: dict[int, list[Node]]) -> Iterator[Message]:
        with open_transcript(session.transcript) as file:  # forks would share the position in one that is open
            yield from read_members(file, members, states)

    turns: list[dict[int, list[Node]]] = []
    for number, nodes in outline.members(numbers).items() if numbers else ():
        if not turns or not nodes[0].response:
            turns.append({})
        turns[-1][number] = nodes
    return [Turn(sum(node.length for nodes in turn.values() for node in nodes), partial(read, turn)) for turn in turns]


def _number_of(typed: int | str, outline: Outline) -> int:
    if number := outline.find(typed).number:
        return number
    raise RelocateError(f"the record {typed} is no message", hint="give the number that `show` or `search` prints")


class _Subagents:
    """Those of the transcript at this path. With None, none are wanted."""

    def __init__(self, transcript: str | None, file: IO[bytes], inline: list[Outline]) -> None:
        files = subagent_files(Path(transcript)) if transcript else []
        self._file, self._paths = file, {one.id: str(one.path) for one in files}
        self._inline = {outline.nodes[0].uuid[:8]: outline for outline in inline} if transcript else {}
        self._started_by = {one.call: one.id for one in files}
        self.all = [Subagent(one.id, one.description, []) for one in files]
        self.all += [Subagent(name, None, []) for name in self._inline]

    def messages_of(self, subagent: Subagent) -> Iterator[Message]:
        if outline := self._inline.get(subagent.id):
            yield from read_messages(self._file, outline, outline.everything(), outline.states)
            return
        with open_transcript(self._paths[subagent.id]) as file:
            outline, _ = outline_of(read_records(file))
            yield from self.linked(read_messages(file, outline, outline.everything(), outline.states))

    def linked(self, messages: Iterable[Message]) -> Iterator[Message]:
        for message in messages:
            for call in message.calls if self._started_by else ():
                call.subagent = self._started_by.get(call.id, call.subagent)
            yield message

    def started_in(self, messages: Iterable[Message]) -> list[Subagent]:
        started = {call.subagent for message in messages for call in message.calls} if self.all else set()
        return [subagent for subagent in self.all if subagent.id in started]


def as_session(session: Session | str, profile: Profile | None, *, write_cache: bool = True) -> Session:
    return find_session(session, profile=profile, write_cache=write_cache) if isinstance(session, str) else session


def other_sessions(session: Session, profile: Profile) -> list[Session]:
    """The others in its folder. Plans ask this, so it leaves the index as it is."""
    index = Index(profile, write=False, on_error=lambda problem: None)
    listings = index.listings([folder for folder in index.folders if folder == str(session.path.parent)])
    return [other for other in read_sessions(index, listings) if other.id != session.id]


def require_resumable(session: Session) -> None:
    if not is_session_id(session.id):
        raise Refused(
            f"Claude Code does not resume {session.transcript}: {session.hidden}",
            hint="`claude-relocate show` prints it",
        )


def read_outline(session: Session, file: IO[bytes]) -> tuple[Outline, list[Outline]]:
    """Of its open transcript: its own, and those of the subagents that old clients wrote into it."""
    outline, inline = outline_of(read_records(file))
    file.seek(0)
    if not outline.nodes and session.bytes > 4 and not any(record.type for record in read_records(file)):
        raise RelocateError(
            f"{session.transcript} holds no records: Claude Code reads one JSON object a line, in UTF-8",
            hint="if another tool indented it, `jq -c .` turns it back",
        )
    return outline, inline


def all_messages(conversation: Conversation) -> Iterator[Message]:
    yield from conversation.messages
    for subagent in conversation.subagents:
        yield from subagent.messages
