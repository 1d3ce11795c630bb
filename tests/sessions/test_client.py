"""The real Claude Code is the judge: of what a resume loads, of names and branches, and of what is listed."""

import itertools
import json
import os
import re
import time

import pytest

from support.client import READY
from support.model import blocks, call, follow_calls, text, tool_use
from support.samples import records, write
from support.transcripts import Script
from support.world import eventually

MARK = re.compile(r"\b[PA]-\w+")


@pytest.fixture
def app(claude, home):
    """A project whose model numbers its answers, and reads two files at once when a prompt says so."""
    app, numbers = claude.trust(home / "app"), itertools.count(1)
    for name in "ab":
        (app / f"{name}.txt").write_text(f"{name}lpha\n")

    def script(request):
        last = json.dumps(next(message for message in reversed(request["messages"]) if message["role"] == "user"))
        if request.get("tools") and "P-both" in last and "tool_result" not in last:
            reads = [tool_use("Read", {"file_path": str(app / f"{name}.txt")}) for name in "ab"]
            return [text(f"A-reading{next(numbers)}"), *reads]
        answer = follow_calls(request)
        return answer if answer[0]["type"] == "tool_use" else [text(f"ack A-{next(numbers)}")]

    claude.model.script = script
    return app


def sent(claude, folder, session):
    """The prompts, answers and tool calls that the client sends on resuming. A fork leaves the file as it is."""
    claude.ask(folder, "P-probe", "--resume", session, "--fork-session", "--no-session-persistence")
    content = [block for message in claude.model.turns[-1]["messages"] for block in blocks(message)]
    found = []
    for block in content:
        if block["type"] == "tool_use":
            found.append(block["id"])
        elif block["type"] == "text" and not block["text"].startswith("<system-reminder>"):
            found += MARK.findall(block["text"])
    assert found.pop() == "P-probe"
    return found


def marks(messages):
    parts = [part for message in messages for part in message["parts"] if part["type"] in ("text", "tool_call")]
    return [mark for part in parts for mark in ([part["id"]] if "id" in part else MARK.findall(part["text"]))]


def agreed(claude, cli, folder, session):
    shown = marks(cli("show", session, "--json").json["messages"])
    assert shown == sent(claude, folder, session)
    return [mark for mark in shown if mark.startswith("P-")]


def say(terminal, prompt):
    terminal.enter(prompt)
    terminal.wait(rf"❯ {prompt.split()[0]}\b[\s\S]*● ack A-\d+\s+✻")


def rewind(terminal, prompt, choice):
    terminal.enter("/rewind")
    terminal.choose(r"❯ \(current\)")
    for _ in range(12):
        if re.search(rf"Rewind[\s\S]*❯ {prompt}", terminal.screen()):
            break
        terminal.press("Up")
        time.sleep(0.2)
    terminal.press("Enter")
    terminal.choose("Never mind", *["Down"] * (int(terminal.wait(rf"(\d)\. {choice}")[1]) - 1), "Enter")
    terminal.wait(rf"─\n❯.{prompt}" if choice != "Summarize up to here" else "Summarized")


def only_session(cli, folder):
    [session] = cli("sessions", folder, "--json").json
    return session["id"]


def branch_at(cli, session, mark):
    messages = cli("show", session, "--full", "--json").json["messages"]
    [message] = [message for message in messages if mark in marks([message])]
    return cli("branch", session, "--at", message["number"], "--json").json["id"], message["state"]


def test_rewind_parallel_calls_compaction_forks_and_branches(claude, cli, app, profile):
    terminal = claude.open(app)
    for prompt in "P-one", "P-both", "P-wrong":
        say(terminal, prompt)
    rewind(terminal, "P-wrong", "Restore conversation")
    terminal.press("C-u")
    say(terminal, "P-right")
    session = only_session(cli, app)
    assert agreed(claude, cli, app, session) == ["P-one", "P-both", "P-right"]
    before_compaction = sent(claude, app, session)
    assert sum(mark.startswith("toolu_") for mark in before_compaction) == 2
    terminal.enter("/compact")
    terminal.wait("Compacted")
    say(terminal, "P-after")
    terminal.enter("/context")
    terminal.wait("Context usage")
    terminal.leave()
    assert agreed(claude, cli, app, session) == ["P-after"]

    transcript = profile.folder(str(app)) / f"{session}.jsonl"
    original = transcript.read_bytes(), transcript.stat().st_mtime_ns
    branch, _ = branch_at(cli, session, before_compaction[-1])
    assert sent(claude, app, branch) == before_compaction
    branch, state = branch_at(cli, session, "P-wrong")
    assert (state, sent(claude, app, branch)) == ("abandoned", [*before_compaction[:-2], "P-wrong"])
    branch, state = branch_at(cli, session, before_compaction[3])
    assert (state, sent(claude, app, branch)) == ("compacted", before_compaction[:6])
    results = [b for message in claude.model.turns[-1]["messages"] for b in blocks(message) if "tool_use_id" in b]
    assert sorted(re.search(r"\wlpha", str(result))[0] for result in results) == ["alpha", "blpha"]
    whole = cli("branch", session, "--json").json["id"]
    assert sent(claude, app, whole) == sent(claude, app, session)
    assert (transcript.read_bytes(), transcript.stat().st_mtime_ns) == original

    fork = claude.ask(app, "P-forked", "--resume", session, "--fork-session")
    assert agreed(claude, cli, app, fork) == ["P-after", "P-forked"]
    info = cli("info", fork, "--json").json
    assert info["origin"] == session
    assert info["tokens"]["responses"] - info["inherited_tokens"]["responses"] == 1
    assert info["tokens"]["output"] == 5 * info["tokens"]["responses"]
    assert {fork, whole} <= set(cli("info", session, "--json").json["branches"])


@pytest.mark.parametrize(
    ("choice", "expected"),
    [("Summarize from here", ["P-one", "P-last"]), ("Summarize up to here", ["P-two", "P-three", "P-last"])],
)
def test_a_partial_summary(claude, cli, app, choice, expected):
    terminal = claude.open(app)
    for prompt in "P-one", "P-two", "P-three":
        say(terminal, prompt)
    rewind(terminal, "P-two", choice)
    terminal.press("C-u")
    say(terminal, "P-last")
    session = only_session(cli, app)
    assert agreed(claude, cli, app, session) == expected
    assert {message["state"] for message in cli("show", session, "--full", "--json").json["messages"]} == {
        "live",
        "compacted",
    }


def test_a_rewind_to_before_a_compaction(claude, cli, app):
    terminal = claude.open(app)
    for prompt in "P-one", "P-two":
        say(terminal, prompt)
    terminal.enter("/compact")
    terminal.wait("Compacted")
    rewind(terminal, "P-two", "Restore conversation")
    terminal.press("C-u")
    say(terminal, "P-last")
    session = only_session(cli, app)
    assert agreed(claude, cli, app, session) == ["P-one", "P-last"]
    assert sent(claude, app, cli("branch", session, "--json").json["id"]) == sent(claude, app, session)
    assert sent(claude, app, branch_at(cli, session, "P-last")[0]) == ["P-one", "A-1", "P-last"]


def test_hand_made_trees(claude, cli, app, profile):
    def compacted(keep):
        script = Script(profile, app).turn("P-1", "A-1")
        first, _, answer = script.tip, script.user("P-2"), script.assistant("A-2")
        script.compact("A-summary", [answer, *keep])
        return script.turn("P-3", "A-3"), first

    script, first = compacted([])
    old_hint = script.state("last-prompt", leafUuid=first)
    script, first = compacted(["never-written"])
    broken_kept = script.turn("P-4", "A-4")
    script = Script(profile, app).turn("P-1", "A-1")
    first = script.tip
    mid_chain = script.turn("P-2", "A-2").state("last-prompt", leafUuid=first, explicit=True)
    script = Script(profile, app).turn("P-1", "A-1")
    script.chain("progress", data={})
    script.raw(b'not json\n{"type":"from-the-future","message":7}\n').turn("P-2", "A-2")
    stamp = records(Script(profile, app).turn("x").path)[0]["timestamp"]
    bridged = Script(profile, app, timestamp=stamp).turn("P-1", "A-1")
    bridged.user("P-2", parentUuid="never-written", timestamp=stamp[:-4] + "999Z")
    bridged.assistant("A-2")
    for case, prompts in [(old_hint, 1), (broken_kept, 2), (mid_chain, 1), (script, 2), (bridged, 2)]:
        assert len(agreed(claude, cli, app, case.id)) == prompts


def test_two_terminals_and_the_last_to_quit_wins(claude, cli, app):
    first = claude.open(app)
    say(first, "P-shared")
    session = only_session(cli, app)
    second = claude.open(app, "--resume", session)
    say(first, "P-first")
    say(second, "P-second")
    assert cli("sessions", app, "--json").json[0]["live"]
    assert "open in another terminal" in cli("resume", session, code=3).stderr
    second.leave()
    first.leave()
    assert agreed(claude, cli, app, session) == ["P-shared", "P-first"]
    branch, state = branch_at(cli, session, "A-3")
    assert (state, sent(claude, app, branch)) == ("abandoned", ["P-shared", "A-1", "P-second", "A-3"])


def test_it_resumes_by_a_name_and_continue_keeps_its_choice(claude, cli, app):
    older, newer = claude.ask(app, "P-older"), claude.ask(app, "P-newer")
    cli("rename", older[:8], 'Größe "auth" 日本')
    assert claude.ask(app, "next", "--continue") == newer
    assert claude.ask(app, "next", "--resume", 'größe "auth" 日本') == older


def test_a_branch_in_another_project_continues_there_and_rewinds_code(claude, cli, app, home):
    terminal = claude.open(app, "--permission-mode", "acceptEdits")
    say(terminal, "P-one")
    edit = call("Edit", file_path=app / "a.txt", old_string="alpha", new_string="omega")
    say(terminal, f"P-edit\n{call('Read', file_path=app / 'a.txt')}\n{edit}")
    session, other = only_session(cli, app), claude.trust(home / "other place")
    (other / "a.txt").write_text("omega\n")
    cli("branch", session, "--to", other, "--name", "elsewhere")
    terminal = claude.open(other, "--continue", until="P-edit[\\s\\S]*elsewhere")
    rewind(terminal, "P-edit", "Restore code and conversation")
    assert ((other / "a.txt").read_text(), (app / "a.txt").read_text()) == ("alpha\n", "omega\n")


def test_resume_becomes_the_client_in_the_sessions_folder(claude, cli, app, home):
    session = claude.ask(app, "P-one")
    options = ["--", "-p", "P-two", "--output-format", "json"]
    assert cli("resume", session[:6], *options, cwd=home, env=claude.environment).json["session_id"] == session
    assert agreed(claude, cli, app, session) == ["P-one", "P-two"]
    assert json.loads(cli("sessions", app, "--hidden", "--json").stdout)[0]["hidden"] == "started with claude -p"
    assert cli("resume", session, "--fork", *options, env=claude.environment).json["session_id"] != session


def listed_by_client(terminal, count):
    def titles():
        lines = [line.strip(" ❯") for line in terminal.screen().splitlines() if line.strip()]
        return [title for title, facts in itertools.pairwise(lines) if re.search(r"\d( bytes|KB)", facts)]

    terminal.wait("to preview")
    deadline = time.monotonic() + 10
    while len(titles()) != count and time.monotonic() < deadline:
        time.sleep(0.1)
    time.sleep(0.3)
    return titles()


@pytest.mark.parametrize("has_worktrees", [False, True])
def test_its_picker_lists_the_same_sessions(claude, cli, world, home, profile, has_worktrees):
    app = claude.trust(home / "my-app")
    if has_worktrees:
        world.git(app, "init")
        world.git(app, "commit", "--allow-empty", "-m", "start")
        world.git(app, "worktree", "add", home / "beside")
        world.git(app, "worktree", "add", app / ".claude/worktrees/inside")
    for name in "my_app", "my-app/sub", "my-app-2", "added", "foreign":
        (home / name).mkdir()
    for owner in ["my_app", "my.app", "my-app/sub", "my-app-2", "beside", "my-app/.claude/worktrees/inside", "added"]:
        Script(profile, home / owner).turn(f"in {owner}")
    write(profile.folder(str(app)) / ".session-aliases", f"{profile.folder(str(home / 'added'))}\n")
    Script(profile, home / "foreign", folder=app).turn("filed here")
    for fields in (
        {"entrypoint": "sdk-cli"},
        {"entrypoint": "sdk-py"},
        {"entrypoint": "claude-vscode"},
        {"isSidechain": True},
        {"teamName": "team"},
        {"sessionKind": "daemon"},
        {"session": "not-an-id"},
    ):
        Script(profile, app, **fields).turn("hello").name("-".join(map(str, *fields.items(), strict=False)))
    Script(profile, app).turn("<command-message>loop</command-message>\n<command-name>/loop</command-name>")
    skill = "<command-message>review</command-message>\n<command-name>/review</command-name>"
    Script(profile, app).turn(f"{skill}\n<command-args>the code</command-args>").turn("later")
    Script(profile, app).turn("first").state("last-prompt", lastPrompt="the last prompt")
    Script(profile, app).turn("first").state("ai-title", aiTitle="its own title").state("summary", summary="older")
    Script(profile, app).turn("name cleared").name("gone").name("")
    write(Script(profile, app).turn("first").path.with_suffix("") / "custom-title.json", {"customTitle": "sidecar"})
    Script(profile, app).chain("system", subtype="informational")

    terminal = claude.terminal(app, claude.executable, "--resume")
    for keys, options in [((), ()), *[(["C-w"], ["--worktrees"])] * has_worktrees, (["C-a"], ["--all"])]:
        ours = [session["title"] for session in cli("sessions", *options, "--json", cwd=app).json]
        terminal.press(*keys)
        assert len(ours) > 8
        assert listed_by_client(terminal, len(ours)) == ours


def test_a_folder_that_links_to_a_containers_is_listed_as_the_client_lists_it(claude, cli, app, profile):
    inside = Script(profile, "/workspace").turn("in the container")
    profile.folder(str(app)).symlink_to(inside.path.parent)
    newest = Script(profile, app).turn("on the host")
    terminal = claude.terminal(app, claude.executable, "--resume")
    ours = [session["title"] for session in cli("sessions", "--json", cwd=app).json]
    assert listed_by_client(terminal, 2) == ours == ["on the host", "in the container"]
    assert cli("resume", "--continue", "--dry-run", "--json", cwd=app).json["id"] == newest.id
    assert cli("resume", inside.id, "--dry-run", "--json", cwd=app).json["id"] == inside.id


def test_what_the_user_types_into_a_dialog_is_found(claude, cli, app):
    terminal = claude.open(app)
    question = {"question": "Which store?", "header": "Store", "multiSelect": False}
    question["options"] = [{"label": name, "description": name} for name in ("Redis", "Files")]
    terminal.enter(call("AskUserQuestion", questions=[question]))
    terminal.choose("Type something", "Down", "Down")
    terminal.enter("a walrus")
    terminal.wait("● ack")
    terminal.enter(call("Write", file_path=app / "new.txt", content="x"))
    terminal.choose("Do you want to create", "Down", "Down", "Tab")
    terminal.enter("ask a narwhal")
    eventually(lambda: "narwhal" in json.dumps(claude.model.turns[-1]), terminal.screen)
    terminal.leave()
    assert [hit["snippet"] for hit in cli("search", "walrus", "--json").json] == ["Which store? → a walrus"]
    [hit] = cli("search", "narwhal", "--json").json
    assert hit["snippet"] == "ask a narwhal"
    assert "declined\n    > ask a narwhal" in cli("show", hit["id"], "--around", hit["message"]).stdout


def test_continue_picks_what_the_client_picks(claude, cli, app, profile):
    scripts = [Script(profile, app).turn("P-written_last"), Script(profile, app).turn("P-spoke_last")][::-1]
    scripts += [Script(profile, app, entrypoint=name).turn("P-program") for name in ("sdk-cli", "sdk-py")]
    scripts.append(Script(profile, app).turn("<command-name>/loop</command-name>"))
    scripts.append(Script(profile, app / "sub").turn("P-subfolder"))
    scripts.append(Script(profile, app / ".claude/worktrees/w").turn("P-worktree"))
    scripts.append(Script(profile, app).state("mode", mode="normal"))
    for age, script in enumerate(reversed(scripts)):
        os.utime(script.path, (time.time() - 60 * age,) * 2)
    chosen = cli("resume", "--continue", "--dry-run", "--json", cwd=app).json["id"]
    screen = claude.open(app, "--continue", until=READY).screen()
    assert MARK.findall(screen) == marks(cli("show", chosen, "--json").json["messages"]) == ["P-written_last"]
