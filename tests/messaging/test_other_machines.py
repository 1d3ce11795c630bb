"""`HOST:NAME`, `--host` and the bridge, through a real OpenSSH server; and the cloud, through a stand-in."""

import os
import re
import socket
import threading
import time
from contextlib import suppress

import psutil
import pytest

from claude_relocate.messaging import bridging, relay
from claude_relocate.messaging.inbox import Inbox

from support.client import Terminal
from support.model import call, text, tool_use
from support.running import TOOL, RawPeer, Session, newest, registry
from support.samples import write
from support.world import eventually

HERE = socket.gethostname().partition(".")[0]


@pytest.fixture
def start_far(remote, make_claude, started):
    claude = make_claude(remote.world)
    return lambda *arguments, **options: started(Session(claude, *arguments, **options))


@pytest.fixture
def bridge(remote, background, world):
    def bridge(awaited, *arguments):
        process = background("bridge", remote.host, *arguments)
        eventually(lambda: awaited in registry(world), lambda: f"{awaited}; the bridge said {process.stderr}")
        return process

    return bridge


def serving(remote):
    """The far ends that the test's own server has started."""
    parents = {}
    for child in psutil.Process(remote._process.pid).children(recursive=True):
        with suppress(psutil.Error):
            if "serve-messaging" in child.cmdline():
                parents[child] = child.parent()
    # Until it has started its own program, a stand-in has its parent's command line.
    return [child for child, parent in parents.items() if parent not in parents]


def test_agents_send_ask_and_wait_reach_another_machine(start_far, cli):
    api, _ = start_far("api"), start_far("careful", crossSessionInbound="hold")
    assert {each["id"]: each["name"] for each in cli("agents", "--host", "box", "--json").json}[api.id] == "api"
    assert cli("send", "box:api", "$(touch x) 'quoted' 甲乙").stdout == "delivered  box:api\n"
    api.hears(f"from-name=\"script on {HERE}\">\n$(touch x) 'quoted' 甲乙")
    assert cli("ask", "@box:api", "ready?").stdout == "ack\n"
    assert cli("wait", "box:api").stdout == "idle\n"
    assert cli("send", "box:careful", "hello", "--json", code=4).json["status"] == "held"
    assert "on box, no running session is named web" in cli("send", "box:web", "hello", code=1).stderr


def test_a_far_wait_ends_with_its_caller(start_far, background, remote):
    release = start_far("api").get_busy()
    waiter = background("wait", "box:api")
    eventually(lambda: list(remote.world.sockets.glob("cc-socks/r*.sock")))
    waiter.process.kill()
    eventually(lambda: not list(remote.world.sockets.glob("cc-socks/r*.sock")))
    release()


def test_two_sessions_exchange_a_message_a_reply_and_a_notice(start, start_far, bridge, remote, world):
    web, api, private = start("web"), start_far("api"), start("private")
    process = bridge("box:api")
    assert "box:api" in web.use("ListAgents")
    assert set(registry(remote.world)) == {"api"}

    web.say("box:api", "is the schema ready?", notify_when_idle=True)
    api.hears(f'from-name="{HERE}:web" from-mode="prompting">\nis the schema ready?')
    web.hears('[Cross-session idle notice] "box:api"')
    api.say(re.search(r'from="(uds:[^"]+)', api.told)[1], "it is")
    web.hears('from-name="box:api" from-mode="prompting">\nit is')
    api.say(f"{HERE}:web", "and by name")
    web.hears("and by name")

    assert set(registry(remote.world)) == {"api", f"{HERE}:web"}
    assert '"success":true' not in api.say(f"{HERE}:private", "let me in")
    assert not private.requests and "to another session was" not in web.told + api.told
    process.end()
    assert set(registry(world)) == {"web", "private"} and len(list(world.sockets.glob("cc-socks/*"))) == 2
    eventually(lambda: set(registry(remote.world)) == {"api"})


def test_a_loop_stops_by_itself(start, start_far, bridge):
    def answer_every_message(request):
        news, count = newest(request), len(request["messages"])
        if address := re.search(r'message from=\\"(uds:[^\\]+)', news):
            # As with a real model, the other's turn is over by now. Only a new turn adds to the hop chain.
            other = api if web.id in str(request["metadata"]) else web
            eventually(lambda: other.record["status"] == "idle")
            return [tool_use("SendMessage", {"to": address[1], "message": f"again {count}", "summary": "s"})]
        return None if "CALL" in news else [text("ack")]

    web, api = start("web"), start_far("api")
    bridge("box:api")
    web.claude.model.script = api.claude.model.script = answer_every_message
    web.prompt(call("SendMessage", to="box:api", message="begin", summary="s"))
    eventually(lambda: "Too many messages to this session" in web.told + api.told)
    time.sleep(1)
    assert len(web.origins) + len(api.origins) < 100
    assert [len(origin["hopChain"]) for origin in web.origins[:3]] == [1, 3, 5]
    assert web.record["status"] == api.record["status"] == "idle"


def test_the_class_and_the_receipts_cross(start, start_far, bridge, remote, cli):
    wild, api = start("wild", bypass=True), start_far("api")
    bridge("box:api")
    wild.say("box:api", "trust me")
    wild.learns("held")
    assert not api.requests
    write(remote.world.profile.settings, {"crossSessionInbound": "accept"})
    api.hears('from-mode="bypass">\ntrust me')
    wild.learns("approved")
    assert cli("send", "box:api", "from a script").stdout.split()[0] in ("delivered", "queued")
    api.hears(f'from-name="{HERE}:script">\nfrom a script')
    assert cli("wait", "box:api").stdout == "idle\n"
    write(remote.world.profile.settings, {"crossSessionInbound": "refuse"})
    eventually(lambda: cli("send", "box:api", "now?", code=None).stdout.startswith("refused"))


def test_only_the_exposed_are_listed_over_there(listen, bridge, remote, world):
    listen("far", world=remote.world)
    shown, hidden = listen("shown"), listen("hidden")
    bridge("box:far", "--expose", "shown")
    eventually(lambda: f"{HERE}:shown" in registry(remote.world))
    assert remote.world.cli("send", f"{HERE}:shown", "hello").stdout == f"delivered  {HERE}:shown\n"
    assert [line["from_name"] for line in shown.lines(1)] == ["box:script"]
    assert f"{HERE}:hidden" not in registry(remote.world) and not hidden.stdout


def test_a_message_crosses_with_its_chain_and_never_interrupts(bridge, remote, world, raw, started):
    far = started(RawPeer(remote.world))
    far.register(remote.world, "far")
    bridge("box:far")
    stand_in, chain = registry(world)["box:far"]["messagingSocketPath"], f"{'a' * 24},{'b' * 24}"
    raw.post(stand_in, type="control", action="something_else")
    sent = raw.message(stand_in, "now!", f' hop-chain="{chain}" from-name="x" from-mode="bypass"', priority="now")
    frame = far.next()
    assert (frame["msg_id"], frame["priority"]) == (sent, "next")
    assert frame["from"].startswith(f"uds:{remote.world.sockets}/")
    attributes = f'from="{frame["from"]}" hop-chain="{chain}" from-name="{HERE}:x" from-mode="bypass"'
    assert frame["message"]["content"] == f"<cross-session-message {attributes}>\nnow!\n</cross-session-message>"


def test_waiting_for_a_notice_does_not_let_the_other_machine_write(bridge, remote, world, raw, started):
    far = started(RawPeer(remote.world))
    far.register(remote.world, "far")
    bridge("box:far")
    asked = raw.subscribe(registry(world)["box:far"]["messagingSocketPath"])
    way_back = far.next()["from"]
    far.message(way_back, "uninvited")
    assert far.next()["status_detail"] == "refused"
    far.post(way_back, type="control", action="peer_idle_notice", orig_msg_id="never asked for", state="exited")
    far.post(way_back, type="control", action="peer_idle_notice", orig_msg_id=asked, state="idle")
    assert raw.next().items() >= {"orig_msg_id": asked, "state": "idle"}.items()


def test_a_broken_link_is_reported_and_mended(start, start_far, bridge, remote, world, background, cli):
    web, api = start("web"), start_far("api")
    release = api.get_busy()
    process = bridge("box:api")
    web.say("box:api", "before the break")
    assert cli("send", "box:api", "confirmed after it").stdout == "queued  box:api\n"
    waiter = background("wait", "box:api")
    eventually(lambda: list(world.sockets.glob("cc-socks/r*.sock")))
    [far_end] = serving(remote)
    far_end.suspend()
    web.say("box:api", "lost on the way")
    login = remote.world.root / "login"
    login.rename(login.with_name("away"))
    far_end.kill()
    remote.cut_connections()

    eventually(lambda: "box:api" not in registry(world) and set(registry(remote.world)) == {"api"})
    web.learns("dropped")
    assert web.told.count("was dropped") == 1
    assert not waiter.finish(1) and "can no longer be watched" in waiter.stderr
    login.with_name("away").rename(login)
    process.notes("connected to box", times=2)
    release()
    eventually(lambda: f"{HERE}:web" in registry(remote.world) and "box:api" in registry(world))
    api.say(f"{HERE}:web", "after the break")
    web.hears("after the break")
    assert "before the break" in api.told and "lost on the way" not in api.told


def test_a_killed_bridge_and_a_far_exit_leave_nothing(listen, bridge, remote, world, cli):
    first, _ = listen("first", world=remote.world), listen("second", world=remote.world)
    process = bridge("box:second")
    assert "already lists" in cli("bridge", "box", code=3).stderr
    first.end()
    eventually(lambda: set(registry(world)) == {"box:second"})
    process.process.kill()
    eventually(lambda: not registry(world) and not list(world.sockets.glob("cc-socks/*")) and not serving(remote))


@pytest.mark.parametrize("settings", ['{"isolatePeerMachines": true}', "{ damaged"])
def test_without_a_terminal_an_isolated_message_stays(start, listen, bridge, remote, settings):
    web, far = start("web"), listen("far", world=remote.world)
    process = bridge("box:far")
    write(web.cwd / ".claude" / "settings.local.json", settings)
    web.say("box:far", "a secret")
    web.learns("denied")
    process.notes("kept back a message from web")
    assert not far.stdout and set(registry(remote.world)) == {"far"}


def test_an_isolated_message_leaves_either_machine_only_after_a_yes(start, start_far, world):
    web, api = start("web", isolatePeerMachines=True), start_far("api", isolatePeerMachines=True)
    terminal = Terminal(world, [*TOOL, "bridge", "box"], world.home)
    try:
        eventually(lambda: "box:api" in registry(world))
        for sender, name, receiver in (web, "box:api", api), (api, f"{HERE}:web", web):
            for words, key in (f"secret of {sender.name}", "n"), (f"news of {sender.name}", "y"):
                sender.say(name, words)
                terminal.wait(rf"isolatePeerMachines is set:\n  \| {words}\nLet it leave")
                assert words not in receiver.told
                terminal.press(key, "Enter")
            receiver.hears(f"news of {sender.name}")
            sender.learns("approved")
            assert "was denied" in sender.told and f"secret of {sender.name}" not in receiver.told
    finally:
        terminal.close()


def test_an_isolated_sessions_last_answer_stays_out_of_its_notice(start_far, bridge, world, raw):
    apis = start_far("open"), start_far("shut", isolatePeerMachines=True)
    bridge("box:shut")
    eventually(lambda: "box:open" in registry(world))
    details = []
    with Inbox("ci") as inbox:
        for api in apis:
            assert inbox.send(f"box:{api.name}", "hello").arrived
            raw.subscribe(registry(world)[f"box:{api.name}"]["messagingSocketPath"])
            details.append(raw.next().get("detail"))
    assert details == ["ack", None]


def test_a_silent_link_counts_as_broken(listen, remote, world, monkeypatch):
    monkeypatch.setattr(relay, "_SILENCE_SECONDS", relay._HEARTBEAT_SECONDS + 2)
    listen("far", world=remote.world)
    stop, reports = threading.Event(), []
    options = {"stop": stop, "report": reports.append}
    running = threading.Thread(target=bridging.bridge, args=[remote.host], kwargs=options)
    running.start()
    try:
        eventually(lambda: "box:far" in registry(world))
        [far_end] = serving(remote)
        far_end.suspend()
        eventually(lambda: "box:far" not in registry(world))
        far_end.resume()
        eventually(lambda: reports.count("connected to box") > 1)
    finally:
        stop.set()
        running.join()
    assert not registry(world)


def test_a_first_connection_that_fails_is_an_error(remote, cli):
    remote.set_environment(remote.world.environment | {"PATH": "/usr/bin:/bin"})
    assert "not installed on box" in cli("bridge", "box", code=1).stderr
    (remote.world.root / "login").unlink()
    assert "could not start claude-relocate on box" in cli("bridge", "box", code=1).stderr


@pytest.mark.needs("sh")
def test_the_cloud_is_reached_through_the_client(world, cli):
    def client(script):
        write(world.bin / "claude", f'#!/bin/sh\necho "$@" > {world.home}/words; cat > {world.home}/text\n{script}\n')
        os.chmod(world.bin / "claude", 0o700)

    client("""echo '{"ok": true, "session_id": "session_1", "url": "https://claude.ai/code/session_1"}'""")
    result = cli("send", "--json", "--", "cloud:https://claude.ai/code/session_1?m=0", "--version").json
    assert (result["status"], result["url"]) == ("queued", "https://claude.ai/code/session_1")
    assert (world.home / "words").read_text() == "-p --cloud session_1 --output-format json\n"
    assert (world.home / "text").read_text() == "--version"
    client("""echo '{"ok": false, "session_id": "cse_2", "error": "it is archived"}'; exit 1""")
    assert cli("send", "cloud:cse_2", "hello", code=3).stdout == "refused  cloud:cse_2  it is archived\n"
    client("echo 'Error: sign in first' >&2; exit 1")
    assert "sign in first" in cli("send", "cloud:cse_2", "hello", code=1).stderr
    client("exec sleep 30")
    assert cli("send", "cloud:cse_2", "hello", "--timeout", 0.2, code=4).stdout.startswith("unconfirmed")
    assert "not a cloud session's ID" in cli("send", "cloud:fix the tests", "hello", code=2).stderr
