"""Damaged transcripts, a sync tool's second versions of them, and a config that a full disk has emptied."""

import json
import re

import pytest

from claude_relocate import (
    branch_session,
    diagnose,
    export,
    import_archive,
    list_sessions,
    read_conversation,
    repair,
    search_sessions,
    session_info,
    undo,
)
from claude_relocate.errors import Refused
from claude_relocate.moving.move import move

from support.damage import DAMAGE, WHOLE, damaged, sent, shown
from support.model import tool_use
from support.samples import write
from support.transcripts import Script


@pytest.fixture
def app(home):
    (home / "app").mkdir()
    return home / "app"


@pytest.mark.parametrize("case", DAMAGE)
def test_a_session_is_broken_until_it_is_mended_and_what_it_loses_is_no_dead_branch(profile, app, case):
    change, loaded = DAMAGE[case]
    script, lost = damaged(profile, app, change), len(WHOLE) - len(loaded)
    states = [message.state for message in read_conversation(script.id, full=True).messages]
    assert states == ["live" if mark in loaded else "lost" for mark in WHOLE]
    assert session_info(script.id).messages["abandoned"] == 0
    assert [hit.id for hit in search_sessions("word2")] == [script.id]
    if lost:
        (finding,) = diagnose()
        assert (finding.kind.value, finding.path, finding.automatic) == ("broken", str(script.path), False)
        assert f"would lose {lost} message" in finding.message and finding.fix.endswith(f"branch {script.id} --mend")
        branch_session(script.id)
        assert diagnose() == [finding]
        branch_session(script.id, mend=True)
    assert diagnose() == []


def test_show_and_doctor_lead_to_the_mend(profile, app, cli):
    script = damaged(profile, app, DAMAGE["a torn record before a whole one"][0])
    assert f"branch {script.id} --mend" in cli("doctor", code=1).stdout
    printed = cli("show", script.id)
    assert "--mend" in printed.stdout + printed.stderr and "dead" not in printed.stdout + printed.stderr
    assert "1 message" in cli("branch", script.id, "--mend").stdout


def test_damage_that_costs_a_resume_nothing_is_no_finding(profile, app):
    script = Script(profile, app)
    script.tip = "in-an-earlier-session"
    fork = script.turn("P1", "A1").tip
    script.turn("P7", "A7")
    script.tip = "never-written"
    script.turn("P8", "A8")
    script.tip = fork
    script.turn("P2", "A2").raw(b'\n{"type":"user","mess')
    assert diagnose() == []


def test_a_compaction_that_has_lost_a_kept_message_is_broken(profile, app):
    script = Script(profile, app).turn("P1", "A1")
    script.compact("P8", keep=[script.user("P2"), script.assistant("A2"), "never-written"])
    script.turn("P3", "A3")
    assert ["would lose 2 messages" in finding.message for finding in diagnose()] == [True]


@pytest.mark.slow
def test_no_real_transcript_is_called_broken(profile, public, recent):
    for folder in public, recent:
        for path in folder.rglob("*.jsonl"):
            write(profile.root / path.relative_to(folder), path.read_bytes())
    assert len(list_sessions(None, hidden=True)) > 40
    assert [finding for finding in diagnose() if finding.kind.value == "broken"] == []


CONFLICTS = {
    "claude-sync": ".jsonl.conflict.20270103-101500",
    "Syncthing": ".sync-conflict-20270103-101500-ABCDEFG.jsonl",
    "Dropbox": " (Kim's conflicted copy 2027-01-03).jsonl",
    "Dropbox in German": " (In Konflikt stehende Kopie von Kim 2027-01-03).jsonl",
    "Nextcloud": " (conflicted copy 2027-01-03 101500).jsonl",
    "ownCloud": "_conflict-20270103-101500.jsonl",
    "iCloud": " 2.jsonl",
    "Google Drive": " (1).jsonl",
    "OneDrive": "-LAPTOP-7Q.jsonl",
    "rclone": ".jsonl.conflict1",
    "an older rclone": ".jsonl..path2",
    "Resilio": ".jsonl.Conflict",
}


def with_longer_copy(profile, project, ending):
    script = Script(profile, project).turn("P1", "A1")
    shorter = script.path.read_bytes()
    script.turn("P2", "A2").path.rename(script.path.with_name(script.id + ending))
    write(script.path, shorter)
    return script


def test_a_sync_tools_longer_copy_is_joined_whatever_its_name(world, profile, app):
    scripts = [with_longer_copy(profile, app, ending) for ending in CONFLICTS.values()]
    before = world.snapshot()
    assert [finding.kind.value for finding in diagnose()] == ["duplicate"] * len(CONFLICTS)
    repair()
    assert [shown(script.id) for script in scripts] == [WHOLE[:4]] * len(CONFLICTS)
    assert sorted(scripts[0].path.parent.iterdir()) == sorted(script.path for script in scripts) and diagnose() == []
    undo()
    assert world.snapshot() == before


def test_the_client_resumes_the_joined_session(claude, profile, app):
    script = with_longer_copy(profile, claude.trust(app), CONFLICTS["claude-sync"])
    repair()
    assert sent(claude, app, script.id) == WHOLE[:4]


def test_a_copy_that_went_another_way_becomes_a_session_of_its_own(profile, app):
    script = with_longer_copy(profile, app, CONFLICTS["Syncthing"])
    script.tip = json.loads(script.path.read_bytes().splitlines()[-1])["uuid"]
    script.turn("P3", "A3")
    repair()
    assert sorted(map(shown, list_sessions(app))) == [WHOLE[:4], [*WHOLE[:2], *WHOLE[4:]]]


def test_two_renamed_versions_make_the_session_again(profile, app):
    script = with_longer_copy(profile, app, ".jsonl.conflict2")
    script.path.rename(f"{script.path}.conflict1")
    repair()
    assert shown(script.id) == WHOLE[:4] and list(script.path.parent.iterdir()) == [script.path]


@pytest.mark.needs("symlinks")
def test_a_copy_follows_its_project_in_the_same_operation(profile, home, app):
    script = with_longer_copy(profile, home / "old", CONFLICTS["Dropbox"])
    (home / "old").symlink_to(app)
    assert repair().later == []
    assert [session.id for session in list_sessions(app, hidden=True)] == [script.id] and shown(script.id) == WHOLE[:4]


@pytest.mark.parametrize("ending", [".jsonl.bak", ".backup.jsonl", ".jsonl.superseded-1", ".orphaned-1-ab.jsonl"])
def test_what_was_put_aside_on_purpose_is_left(profile, app, ending):
    with_longer_copy(profile, app, ending)
    assert diagnose() == []


@pytest.mark.parametrize("content", [b"", b"\0" * 200, b'{"projects": {"/a'])
def test_a_damaged_config_stops_a_move_and_the_newest_good_backup_is_named(world, profile, home, app, content):
    Script(profile, app).turn("hello")
    export(world.temp / "app.tar.gz", [app])
    for time, text in (900, b'{"n": 1}'), (1000, b'{"n": 2}'), (1100, b""), (1200, b'{"n'):
        write(profile.backups / f".claude.json.backup.{time}", text)
    write(profile.config, content)
    before, good = world.snapshot(), str(profile.backups / ".claude.json.backup.1000")

    for change in lambda: move(app, home / "new", folder=True), lambda: import_archive(world.temp / "app.tar.gz"):
        with pytest.raises(Refused) as refusal:
            change()
        assert good in refusal.value.hint
    assert world.snapshot() == before
    (finding,) = diagnose()
    assert (finding.kind.value, finding.path) == ("unreadable", str(profile.config)) and good in finding.message


def test_the_backup_that_is_named_is_the_one_that_the_client_offers(claude, profile, app):
    claude.ask(claude.trust(app), "hello")
    profile.config.write_bytes(b"")
    offered = re.search(r"backup file exists at: (.*)", claude.run(app, "-p", "hi", check=False).stderr)[1]
    assert diagnose()[0].fix == f"cp {offered} {profile.config}"


def test_nothing_that_the_client_itself_does_to_a_session_is_called_broken(claude, home, app):
    names = [write(claude.trust(app) / name, "text") for name in "ab"]
    both = [tool_use("Read", {"file_path": str(name)}) for name in names]
    claude.model.script = lambda request: both if len(claude.model.turns) == 1 and request.get("tools") else None
    terminal = claude.open(app)
    for prompt in "one", "two", "three":
        terminal.turn(prompt)
    terminal.enter("/compact")
    terminal.wait("Compacted")
    terminal.enter("/branch")
    terminal.wait("Branched")
    terminal.leave()
    for session in list_sessions(app):
        claude.ask(app, "go on", "--resume", session.id)
        claude.ask(app, "/compact", "--resume", claude.ask(app, "fork", "--resume", session.id, "--fork-session"))
        branch_session(session.id, at=2)
    move(app, home / "new", folder=True)
    assert len(list_sessions(home / "new", hidden=True)) == 6
    assert [finding for finding in diagnose() if finding.kind.value == "broken"] == []
