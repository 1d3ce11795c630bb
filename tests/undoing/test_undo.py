import os
import shutil

import pytest

from claude_relocate.changes.log import log
from claude_relocate.claude.layout.projects import project_folders, read_folder
from claude_relocate.moving.move import move
from claude_relocate.state import state_folder
from claude_relocate.undoing.undo import undo

from support import oracle
from support.samples import add_prompt, add_session, add_turn, read, records, set_entry, write
from support.world import in_json


def owners(profile):
    return {one.id: one.owner for folder in project_folders(profile) for one in read_folder(folder).sessions}


def test_all_later_work_survives(profile, cli):
    transcript, other = add_session(profile, "/w/old", "one"), add_session(profile, "/w/other", "elsewhere")
    memory = write(transcript.parent / "memory/MEMORY.md", "- before\n")
    original = transcript.read_bytes()
    cli("move", "/w/old", "/w/new")
    moved = profile.folder("/w/new")
    add_turn(moved / transcript.name, "/w/new", "two")
    write(moved / transcript.stem / "subagents/agent-1.jsonl", '{"cwd":"/w/new"}\n')
    write(moved / "memory/MEMORY.md", "- after\n- before\n")
    write(moved / "memory/later.md", "later")
    fresh, below = add_session(profile, "/w/new", "fresh"), add_session(profile, "/w/new/sub", "below")
    set_entry(profile, "/w/new", allowedTools=["Bash(ls)"])
    set_entry(profile, "/w/other", colour="red")
    add_prompt(profile, "/w/other", "more")

    assert "move /w/old -> /w/new" in cli("undo").stdout
    assert transcript.read_bytes().startswith(original)
    assert [record["cwd"] for record in records(transcript)] == ["/w/old"] * 4
    assert (transcript.with_suffix("") / "subagents/agent-1.jsonl").read_text() == '{"cwd":"/w/old"}\n'
    assert (memory.read_text(), memory.with_name("later.md").read_text()) == ("- after\n- before\n", "later")
    expected = {transcript.stem: "/w/old", fresh.stem: "/w/old", below.stem: "/w/old/sub", other.stem: "/w/other"}
    assert owners(profile) == expected
    assert sorted(os.listdir(profile.projects)) == ["-w-old", "-w-old-sub", "-w-other"]
    trusted = {"hasTrustDialogAccepted": True}
    assert read(profile.config)["projects"] == {
        "/w/old": trusted | {"allowedTools": ["Bash(ls)"]},
        "/w/other": trusted | {"colour": "red"},
        "/w/old/sub": trusted,
    }
    projects = [entry["project"] for entry in records(profile.history)]
    assert projects == ["/w/old", "/w/other", "/w/old", "/w/old/sub", "/w/other"]


def test_after_a_merge_what_new_had_and_gained_stays_there(profile):
    mover, native = add_session(profile, "/w/old", "mover"), add_session(profile, "/w/new", "native")
    set_entry(profile, "/w/old", allowedTools=["Old"])
    set_entry(profile, "/w/new", allowedTools=["New"])
    for transcript in mover, native:
        write(transcript.parent / "memory/MEMORY.md", f"- {transcript.parent.name}\n")
    move("/w/old", "/w/new")
    later = add_session(profile, "/w/new", "later")
    write(native.parent / mover.stem / "tool-results/x.txt", "later output")
    write(native.parent / "memory/MEMORY.md", "- later\n- -w-new\n- -w-old\n")
    set_entry(profile, "/w/new", allowedTools=["New", "Old", "Later"])
    write(profile.history, profile.history.read_bytes().replace(b'"native"', b'"edited"'))

    undo()
    assert owners(profile) == {mover.stem: "/w/old", native.stem: "/w/new", later.stem: "/w/new"}
    assert (mover.with_suffix("") / "tool-results/x.txt").exists()
    assert (native.parent / "memory/MEMORY.md").read_text() == "- later\n- -w-new\n"
    assert (mover.parent / "memory/MEMORY.md").read_text() == "- -w-old\n"
    tools = {path: entry["allowedTools"] for path, entry in read(profile.config)["projects"].items()}
    assert tools == {"/w/old": ["Old"], "/w/new": ["New", "Later"]}
    prompts = [(entry["display"], entry["project"]) for entry in records(profile.history)]
    assert prompts == [("mover", "/w/old"), ("edited", "/w/new"), ("later", "/w/new")]


def test_an_earlier_operation_is_taken_back_alone(profile, cli):
    first, second = add_session(profile, "/w/a"), add_session(profile, "/w/b")
    earlier = move("/w/a", "/w/x").operation
    move("/w/b", "/w/y")
    cli("undo", earlier)
    assert owners(profile) == {first.stem: "/w/a", second.stem: "/w/y"}
    assert sorted(read(profile.config)["projects"]) == [entry["project"] for entry in records(profile.history)]
    assert "already taken back" in cli("undo", earlier, code=3).stderr


def test_chained_moves_are_taken_back_in_order(profile, cli, world):
    add_session(profile, "/w/a")
    before = world.snapshot()
    first, second = move("/w/a", "/w/b").operation, move("/w/b", "/w/c").operation
    assert f"undo {second} first" in cli("undo", first, code=3).stderr
    cli("undo")
    cli("undo")
    assert world.snapshot() == before
    assert "nothing to undo" in cli("undo", code=1).stderr


def test_an_undo_can_be_undone(profile, world):
    add_session(profile, "/w/a")
    moved = move("/w/a", "/w/b").operation
    after = world.snapshot()
    undo(undo().operation)
    assert world.snapshot() == after
    assert [entry.can_undo for entry in log() if entry.id == moved] == [True]


def test_an_expired_or_damaged_backup_is_refused(profile, cli, world):
    add_session(profile, "/w/a")
    backup = move("/w/a", "/w/b").backup
    after = world.snapshot()
    assert "can undo" in cli("log").stdout
    write(backup, backup.read_bytes()[:100])
    assert "cannot be used" in cli("undo", code=3).stderr
    backup.unlink()
    assert "expired" in cli("undo", code=3).stderr
    assert cli("log", "--json").json[0]["can_undo"] is False
    assert world.snapshot() == after


@pytest.mark.parametrize("moves", [[("/w/a", "/w/n"), ("/w/b", "/w/n")], [("/w/a_a", "/w/a-a"), ("/w/a-a", "/w/a.a")]])
def test_a_move_that_a_later_one_builds_on_is_not_taken_back_first(profile, cli, moves):
    for project in "/w/a", "/w/b", "/w/a_a":
        add_session(profile, project)
    first, second = (move(*pair).operation for pair in moves)
    assert f"undo {second} first" in cli("undo", first, code=3).stderr


def test_an_old_place_that_is_in_use_again_keeps_both(profile):
    memory = add_session(profile, "/w/a").parent / "memory"
    for moment in "before", "after":
        write(memory / "MEMORY.md", f"- {moment}\n")
        write(memory / "notes.md", moment)
        if moment == "before":
            move("/w/a", "/w/b")
    undo()
    assert sorted(path.read_text() for path in memory.iterdir()) == ["- after\n- before\n", "after", "before"]
    assert os.listdir(profile.projects) == ["-w-a"]


def test_settings_edited_after_a_merge_stay_whole(profile):
    def settings(root, port, **hook):
        server = {"command": "node", "args": [f"{root}/s.js", "--port", port]}
        return {"mcpServers": {"db": server}}, {"hooks": {"Stop": [{"hooks": [{"command": f"{root}/x.sh", **hook}]}]}}

    def save(config, user):
        write(profile.config, read(profile.config) | config)
        write(profile.settings, user)

    mover, _ = add_session(profile, "/w/a"), add_session(profile, "/w/b")
    set_entry(profile, "/w/a", mcpServers={"own": {"command": "run", "env": {"TOKEN": "old"}}})
    save(*settings("/w/a", "1"))
    move("/w/a", "/w/b")
    save(*settings("/w/b", "2", timeout=5))
    set_entry(profile, "/w/b", mcpServers=(renewed := {"own": {"command": "run", "env": {"TOKEN": "new"}}}))
    add_prompt(profile, "/w/b", "later", mover.stem)
    undo()
    config = read(profile.config)
    assert ({"mcpServers": config["mcpServers"]}, read(profile.settings)) == settings("/w/a", "2", timeout=5)
    assert config["projects"]["/w/b"]["mcpServers"] == renewed
    assert records(profile.history)[-1]["project"] == "/w/a"


def test_a_branch_from_a_merge_that_went_on_stays_whole(profile):
    old = add_session(profile, "/w/a")
    new = write(profile.folder("/w/b") / old.name, old.read_bytes().replace(b"/w/a", b"/w/b"))
    write(profile.root / "file-history" / old.stem / "h@v1", "checkpoint")
    for transcript, project in (old, "/w/a"), (new, "/w/b"):
        add_turn(transcript, project, "own way")
    move("/w/a", "/w/b", force=True)
    (branch,) = set(new.parent.glob("*.jsonl")) - {new}
    add_turn(branch, "/w/b", "later")
    content = branch.read_bytes()
    assert f"{branch.stem} has later work" in undo().notes[0]
    assert branch.read_bytes() == content
    assert (profile.root / "file-history" / branch.stem / "h@v1").exists()


def test_copied_memory_that_grew_keeps_its_index_and_files_together(profile):
    shared = add_session(profile, "/w/a-b").parent
    add_session(profile, "/w/a/b")
    write(shared / "memory/MEMORY.md", "- [one](one.md)\n")
    write(shared / "memory/one.md", "1")
    move("/w/a-b", "/w/new")
    memory = profile.folder("/w/new") / "memory"
    write(memory / "MEMORY.md", "- [one](one.md)\n- [two](two.md)\n")
    write(memory / "two.md", "2")
    undo()
    assert sorted(os.listdir(memory)) == ["MEMORY.md", "one.md", "two.md"]


def test_a_log_of_format_1_is_undone(profile, home):
    """The log is stored data. This is the record that format 1 gives for a created file."""
    created = write(profile.folder("/w/a") / "x.jsonl", "hello\n")
    write(profile.backups / "claude-relocate-20270102-101500.tar.gz", b"")
    heading = '{"format":1,"id":"20270102-101500","time":1798884900.0,"command":"import","title":"t",'
    heading += '"undoes":null,"moves":[]}'
    target = in_json(created)
    entry = f'{{"number":0,"source":null,"target":"{target}","form":"transcript","after":[6,1,384,909783072,null]}}'
    rest = f'"made_folders":[["{in_json(created.parent)}",448,null]],"dropped_folders":[],"renames":[]'
    body = f'{{"sessions":["x"],"back":[],"back_for_later_work":[],"entries":[{entry}],{rest}}}'
    write(state_folder(profile) / "log/20270102-101500.json", f"{heading}\n{body}\n")
    undo()
    assert not created.parent.exists()


@pytest.mark.parametrize("old", ["/Users/dain/workspace", "/src", "/home/user/project"])
def test_real_transcripts_change_only_structurally_and_come_back(public, profile, world, old):
    shutil.copytree(public / "projects", profile.projects)
    for number, path in enumerate([profile.projects, *sorted(profile.projects.rglob("*"))]):
        os.chmod(path, 0o750 if path.is_dir() else (0o600, 0o644, 0o400)[number % 3])
    before, originals = world.snapshot(), {path.name: path.read_bytes() for path in profile.projects.rglob("*.jsonl")}
    times = {path: path.stat().st_mtime_ns for path in profile.projects.glob("*")}
    outcome = move(old, "/home/b/cöde")
    moved = {path.name: path.read_bytes() for path in profile.projects.rglob("*.jsonl")}
    assert moved.keys() == originals.keys()
    changed = sum(oracle.check(originals[name], moved[name], [(old, "/home/b/cöde")]) for name in moved)
    assert changed == outcome.totals["session lines"] > 0
    assert not [owner for owner in owners(profile).values() if owner and owner.startswith(old)]
    assert not [name for name in os.listdir(profile.projects) if name.startswith(old.replace("/", "-"))]
    undo()
    assert world.snapshot() == before
    assert {path: path.stat().st_mtime_ns for path in times} == times
