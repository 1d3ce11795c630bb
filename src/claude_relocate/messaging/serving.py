"""The far end of ssh: answers one request, or carries one end of a bridge."""

import _thread
from contextlib import suppress
from queue import Empty, SimpleQueue

import msgspec

from claude_relocate import ssh
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.live.registry import Registration, registered
from claude_relocate.errors import RelocateError, describe
from claude_relocate.messaging.channel import Channel
from claude_relocate.messaging.consent import require_plain_shell
from claude_relocate.messaging.directory import local_agents, locate, not_running
from claude_relocate.messaging.exchange import Answer, deliver, question
from claude_relocate.messaging.remote import Ask, Failure, ListAgents, Request, Response, Wait
from claude_relocate.messaging.waiting import watch

_GUARDED = "serving another machine"


def serve_request(profile: Profile) -> None:
    requests: SimpleQueue[Request] = SimpleQueue()
    is_answered = False

    def hear(request: Request | None) -> None:
        if request:
            requests.put(request)
        elif not is_answered:
            _thread.interrupt_main()  # the caller has gone, and a wait could last for hours

    link = ssh.accept()
    channel: Channel[Request] = Channel(link.reader, link.writer, Request, hear)
    response: Response | Failure
    try:
        response = _answer(profile, _next(requests))
    except RelocateError as error:
        response = Failure(error.message, error.exit_code, error.state, error.hint)
    except OSError as error:
        response = Failure(describe(error))
    is_answered = True
    channel.send(response)
    channel.close()


def _next(requests: SimpleQueue[Request]) -> Request:
    while True:
        with suppress(Empty):  # an interruption is noticed only between waits
            return requests.get(timeout=0.5)


def _answer(profile: Profile, request: Request) -> Response:
    if isinstance(request, ListAgents):
        return Response(agents=local_agents(profile))
    # A request states its sender's class, so a session must not write one for itself.
    require_plain_shell(profile, _GUARDED)
    receiver = locate(profile, request.target)
    if not isinstance(receiver, Registration):
        raise not_running(request.target, registered(profile))
    if isinstance(request, Wait):
        return Response(ending=watch(profile, receiver, request.timeout))
    carry_out = question if isinstance(request, Ask) else deliver
    outcome = carry_out(profile, receiver, request.envelope, request.timeout)
    return Response(answer=Answer(*msgspec.structs.astuple(outcome)))


def serve_bridge(profile: Profile) -> None:
    from claude_relocate.messaging.relay import Reach, Relay

    require_plain_shell(profile, _GUARDED)
    with suppress(EOFError):
        Relay(profile, ssh.accept(), Reach(["*"])).run()
