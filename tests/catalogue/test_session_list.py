"""`sessions`, the handles that name a session, and their completion."""

import json
import os
import shutil
import time
from datetime import datetime, timedelta

import pytest

from claude_relocate.catalogue.lookup import find_session
from claude_relocate.catalogue.search import search_sessions
from claude_relocate.catalogue.session_list import list_sessions
from claude_relocate.errors import RelocateError
from claude_relocate.sessions.info import session_info
from claude_relocate.sessions.read import read_conversation
from claude_relocate.sessions.redact import redact_conversation
from claude_relocate.sessions.render import render_conversation

from support.needs import has
from support.samples import write
from support.transcripts import Script, mark_live


def titles(*arguments, **options):
    return [session.title for session in list_sessions(*arguments, **options)]


def test_json_has_the_documented_keys(cli, profile, home):
    script = Script(profile, home / "app").turn("first words").name("auth")
    Script(profile, home / "other").turn("elsewhere")
    mark_live(profile, script.id)
    [session] = cli("sessions", "app/", "--json").json
    expected = {"id": script.id, "title": "auth", "name": "auth", "project": str(home / "app"), "git_branch": "main"}
    assert session.items() >= (expected | {"bytes": script.path.stat().st_size, "hidden": None, "live": True}).items()
    assert datetime.fromisoformat(session["last_active"]).timestamp() < time.time() - 3600
    assert [line.split()[-2:] for line in cli("sessions", "--all").stdout.splitlines()] == [
        ["~/other", "elsewhere"],
        ["[live]", "auth"],
    ]


def test_without_a_profile_the_listing_commands_say_so_and_make_none(cli, profile):
    for command in ["sessions"], ["search", "word"]:
        result = cli(*command, "--json")
        assert (result.json, "no Claude Code profile" in result.stderr) == ([], True)
    assert "no Claude Code profile" in cli("show", "x", code=1).stderr
    assert not profile.root.exists()


def test_filters(cli, profile, home):
    Script(profile, home, gitBranch="fix").turn("on fix")
    linked = Script(profile, home).turn("linked").state("pr-link", prUrl="https://github.com/acme/app/pull/7")
    linked.tool("Read", {}, "x" * 200_000)
    linked.turn("later").state("pr-link", prUrl="https://github.com/acme/app/pull/70")
    Script(profile, home).turn("namesake").state("pr-link", prUrl="https://gitlab.com/acme/web/-/merge_requests/7")
    Script(profile, home, timestamp="2020-01-01T00:00:00Z").turn("ancient")
    assert titles(git_branch="fix") == ["on fix"]
    assert titles(pull_request=7) == ["namesake", "linked"]
    assert titles(pull_request="https://github.com/Acme/app/pull/7/files#diff") == ["linked"]
    assert titles(since=datetime.now() - timedelta(days=5)) == ["namesake", "linked", "on fix"]
    for typed, count in [("1w", 3), ("2 hours", 0), ("30min", 0), ("2019-12-31", 4), ("yesterday", 0)]:
        assert len(cli("sessions", "--since", typed, "--json").json) == count, typed
    assert "not a span" in cli("sessions", "--since", "01/02/2024", code=2).stderr
    assert "pull request" in cli("sessions", "--pr", "seven", code=2).stderr


def test_a_session_missing_from_the_picker_is_explained(cli, profile, home):
    script = Script(profile, home, entrypoint="sdk-cli").turn("x" * 100_000).name("batch")
    assert cli("sessions", "--json").json == []
    assert "[hidden: started with claude -p] batch" in cli("sessions", "--hidden").stdout
    assert "hidden: started with claude -p" in cli("info", script.id).stdout
    assert "missing" in cli("info", Script(profile, home / "gone").turn("hello").id).stdout


def test_names_come_from_the_tail_the_sidecar_and_the_head_in_that_order(profile, home):
    script = Script(profile, home).name("head").turn("prompt")
    script.tool("Bash", {"customTitle": "a tool's input"}, "x" * 200_000)
    script.tool("Bash", {"customTitle": "a tool's input"}, "")
    assert titles() == ["head"]
    write(script.path.with_suffix("") / "custom-title.json", {"customTitle": "sidecar"})
    assert titles() == ["sidecar"]
    script.name("tail")
    assert titles() == ["tail"]
    script.name("")
    assert titles() == ["prompt"]


def test_handles(profile, home):
    named = Script(profile, home, session="abcd1234-0000-4000-8000-000000000001").turn("hi").name("Straße Café")
    named.state("ai-title", aiTitle="Fix the login")
    other = Script(profile, home / "far", session="abcd9999-0000-4000-8000-000000000002", entrypoint="sdk-py")
    other.turn("hidden too")
    write(named.path.with_name(f"{named.id}.sync-conflict-20270101.jsonl"), named.path.read_bytes())
    for handle in named.id.upper(), "abcd1", " STRASSE  cafe\u0301", "fix the login", str(named.path):
        assert find_session(handle).path == named.path
    assert find_session("hidden too").id == other.id
    with pytest.raises(RelocateError, match=f"(?s)matches 2 sessions.*{other.id}.*{named.id}"):
        find_session("abcd")
    with pytest.raises(RelocateError, match=f"(?s)come close.*{other.id}"):
        find_session("hidden")


def test_one_id_in_two_folders_is_the_current_projects_or_ambiguous(profile, home, monkeypatch):
    (home / "a").mkdir()
    first = Script(profile, home / "a").turn("one")
    Script(profile, home / "b", session=first.id).turn("two")
    with pytest.raises(RelocateError, match="is in 2 folders"):
        find_session(first.id)
    monkeypatch.chdir(home / "a")
    assert find_session(first.id).path == first.path


def test_completion_offers_only_words_that_are_safe_to_insert(cli, profile, home):
    Script(profile, home).turn("hi").name("auth")
    risky = Script(profile, home).turn("hi").name("auth $(reboot)")
    Script(profile, home).turn("hi").name("billing")
    environment = {"_CLAUDE_RELOCATE_COMPLETE": "bash_complete", "COMP_CWORD": "2"}
    offered = cli(env=environment | {"COMP_WORDS": "claude-relocate resume au"}).stdout.split()
    assert offered == [f"plain,{risky.id}", "plain,auth"]


@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\n\n").rstrip(),
        lambda data: b"".join(json.dumps(json.loads(x), sort_keys=True).encode() + b"\n" for x in data.splitlines()),
        lambda data: data + '{"type":"user","message":{"content":"torn é'.encode()[:-1],
    ],
    ids=["byte-order mark", "CRLF", "blank lines", "spaces and escapes", "torn last line"],
)
def test_a_transcript_as_other_tools_save_it_reads_the_same(cli, profile, home, save):
    script = Script(profile, home).turn("Größe 日本語\u2028prüfen", "fertig")
    script.tool("Bash", {"command": "cat 数据库"}, "Привет")
    script.assistant("done")
    script.name("größe")

    def results():
        found = [
            cli("search", *query, "--json").json[0]["snippet"] for query in (["GRÖ"], ["пРИВЕТ", "数据", "--tools"])
        ]
        branch = cli("branch", script.id, "--json").json["id"]
        shown = [cli("show", session, "--json").json["messages"] for session in (script.id, branch)]
        script.path.with_stem(branch).unlink()
        return found, shown, titles()

    clean = results()
    script.path.write_bytes(save(script.path.read_bytes()))
    assert results() == clean
    cli("rename", "größe", "renamed")
    assert titles() == ["renamed"]


def test_an_indented_transcript_is_refused_by_name(cli, profile, home):
    script = Script(profile, home).turn("hello")
    script.path.write_text("".join(json.dumps(json.loads(x), indent=2) + "\n" for x in script.path.open()))
    assert f"{script.path} holds no records" in cli("show", script.id, code=1).stderr


def test_clutter_and_a_symlinked_projects_folder(cli, profile, home):
    script = Script(profile, home).turn("hello")
    for path in profile.projects / ".DS_Store", script.path.with_name(f"._{script.path.name}"):
        write(path, b"\0\1binary")
    script.path.with_name("folder.jsonl").mkdir()
    script.path.with_name("dangling.jsonl").symlink_to("nowhere")
    profile.projects.rename(home / "disk")
    profile.projects.symlink_to(home / "disk")
    assert titles(hidden=True) == ["hello"]
    assert [hit["id"] for hit in cli("search", "hello", "--json").json] == [script.id]


def test_a_locale_without_utf8_and_text_that_is_not_unicode(cli, profile, home):
    script = Script(profile, home).turn("日本語 LONE BAD")
    script.path.write_bytes(script.path.read_bytes().replace(b"LONE", rb"\ud83d").replace(b"BAD", b"\xff"))
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert cli("sessions", "--json", env=ascii_only).json[0]["title"] == "日本語 \ufffd \ufffd"
    assert "日本語 \ufffd \ufffd" in cli("show", "日本語 \ufffd \ufffd", env=ascii_only).stdout
    assert "日本語" in cli("show", script.id, "--format", "html", env=ascii_only).stdout
    assert len(cli("search", "日本", "--json", env=ascii_only).json) == 1
    if has("any-name"):
        os.rename(script.path, os.fsencode(script.path.parent) + b"/\xff.jsonl")
    for command in ["sessions", "--hidden"], ["search", "日本", "--json"], ["show", "日本語 \ufffd \ufffd", "--json"]:
        assert "本" in (output := cli(*command).stdout) or r"\u672c" in output


@pytest.mark.slow
def test_every_public_transcript_is_listed_searched_and_shown(cli, public, profile):
    shutil.copytree(public / "projects", profile.projects)
    listed = cli("sessions", "--all", "--hidden", "--json")
    assert {session["transcript"] for session in listed.json} == set(map(str, profile.projects.glob("*/*.jsonl")))
    assert listed.stderr == ""
    searched = 0
    for path in profile.projects.rglob("*.jsonl"):
        conversation = read_conversation(str(path), full=True)
        assert bool(conversation.messages) == (b'"message"' in path.read_bytes())
        assert session_info(str(path)).bytes == path.stat().st_size
        said = [message.text for message in conversation.messages if message.role in ("user", "assistant")]
        if path.parent.parent == profile.projects and (words := " ".join(said).replace('"', " ").split()[-8:]):
            hits = search_sessions(" ".join(words), exact=True)
            session = json.loads(path.read_bytes().split(b"\n")[0])["sessionId"] if "agent-" in path.name else None
            assert {path.stem, session} & {hit.id for hit in hits}
            searched += 1
        redact_conversation(conversation)
        assert all(path.stem in render_conversation(conversation, form) for form in ("text", "md", "html", "json"))
    assert searched > 20


def test_real_sessions_come_first_under_their_first_real_prompt(profile, home):
    shell = Script(profile, home)
    shell.user("<bash-input>uv run ty check</bash-input>")
    shell.turn("fix these errors")
    init = Script(profile, home).turn("<command-message>init</command-message>\n<command-name>/init</command-name>")
    init.tool("Read", {}, "x" * 100_000)
    init.turn("now add tests").state("last-prompt", lastPrompt="/review")
    Script(profile, home).turn("<command-name>/init</command-name>")
    Script(profile, home)
    titles = [session.title for session in list_sessions(None)]
    assert titles == ["/init", "now add tests", "fix these errors", "(no prompt)"]


def test_an_empty_list_names_hidden_sessions_as_its_cause(cli, profile, home):
    Script(profile, home / "app", entrypoint="sdk-cli").turn("hello")
    note = cli("sessions", home / "app").stderr
    assert "hides 1 session here (started with claude -p)" in note and "--hidden" in note and "--all" not in note
    assert "--all" in cli("sessions", home / "other").stderr
