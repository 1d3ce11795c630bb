"""Situations from users' reports, each with its right result."""

import os
import re

import pytest

from support.moved import at, folders, history, prompts
from support.samples import add_session, add_turn, entries, line, read, records, set_entry, turn, write


def test_subfolders_follow_and_look_alikes_stay(profile, cli):
    others = ["/srv/application", "/srv/app-2", "/srv/app copy", "/other"]
    app, sub = add_session(profile, "/srv/app"), add_session(profile, "/srv/app/sub")
    untouched = {path: path.read_bytes() for path in (add_session(profile, other) for other in others)}
    for other in others:
        add_turn(app, other, f"in {other} and /srv/app")
    cli("move", "/srv/app", "/srv/shop")
    assert folders(at(profile, "/srv/shop", app)) == {"/srv/shop", *others}
    assert prompts(at(profile, "/srv/shop", app))[1:] == [f"in {other} and /srv/app" for other in others]
    assert folders(at(profile, "/srv/shop/sub", sub)) == {"/srv/shop/sub"}
    assert {path: path.read_bytes() for path in untouched} == untouched
    assert list(read(profile.config)["projects"]) == ["/srv/shop", "/srv/shop/sub", *others]
    assert [project for _, project in history(profile)] == ["/srv/shop", "/srv/shop/sub", *others]
    assert not app.parent.exists()


def test_rewriting_the_conversation_reaches_the_copy_of_a_call_that_the_api_is_sent(profile, cli):
    app = add_session(profile, "/srv/app")
    with app.open("ab") as file:
        file.write(b'{"type":"assistant","wireToolInputs":{"toolu_1":{"command":"ls /srv/app/src"}}}\n')
    cli("move", "/srv/app", "/srv/shop", "--rewrite-paths")
    assert b'"ls /srv/shop/src"' in at(profile, "/srv/shop", app).read_bytes()


def test_rewriting_the_conversation_leaves_look_alikes(profile, cli):
    add_session(profile, "/srv/app copy")
    app = add_session(profile, "/srv/app", "cd /srv/app && ls /srv/app copy/x /srv/application")
    write(app.parent / "memory/MEMORY.md", f"- /srv/app/src, notes in {app.parent}/memory\n")
    assert "loses its earlier thinking" in cli("move", "/srv/app", "/srv/shop", "--rewrite-paths").stderr
    moved = at(profile, "/srv/shop", app)
    assert prompts(moved) == ["cd /srv/shop && ls /srv/app copy/x /srv/application"]
    assert (moved.parent / "memory/MEMORY.md").read_text() == f"- /srv/shop/src, notes in {moved.parent}/memory\n"


def test_a_parent_that_was_never_a_project_takes_all_below_it(profile, cli):
    for name in "a", "b", "deep/c":
        add_session(profile, f"/work/{name}")
    cli("move", "/work/", "/code")
    assert sorted(project["path"] for project in cli("list", "--json").json) == ["/code/a", "/code/b", "/code/deep/c"]


@pytest.mark.parametrize(("moving", "staying"), [("/w/a-b", "/w/a/b"), ("/w/甲乙", "/w/丙丁")])
def test_a_shared_folder_is_split_and_its_memory_copied(profile, cli, moving, staying):
    mover, stayer = add_session(profile, moving), add_session(profile, staying)
    assert mover.parent == stayer.parent
    memory = write(mover.parent / "memory/MEMORY.md", "- shared\n")
    write(mover.with_suffix("") / "tool-results/x.txt", "output")
    before = stayer.read_bytes()
    assert f"copied, since {staying} shares" in cli("move", moving, "/w/new").stdout
    new = profile.folder("/w/new")
    assert sorted(os.listdir(new)) == sorted([mover.name, mover.stem, "memory"])
    assert sorted(os.listdir(stayer.parent)) == sorted([stayer.name, "memory"])
    assert stayer.read_bytes() == before
    assert (new / "memory/MEMORY.md").read_text() == memory.read_text() == "- shared\n"


def test_a_move_that_keeps_the_folders_name(profile, cli, world):
    transcript = add_session(profile, "/w/my_app")
    memory = write(transcript.parent / "memory/MEMORY.md", "- kept\n")
    before = world.snapshot()
    cli("move", "/w/my_app", "/w/my-app")
    assert folders(transcript) == {"/w/my-app"}
    assert list(read(profile.config)["projects"]) == ["/w/my-app"]
    assert history(profile) == [("hello", "/w/my-app")]
    assert memory.read_text() == "- kept\n"
    cli("undo")
    assert world.snapshot() == before


def test_moving_into_a_subfolder_twice_nests_once(profile, cli, world):
    transcript = add_session(profile, "/w/app")
    cli("move", "/w/app", "/w/app/api")
    once = world.snapshot()
    assert "made before" in cli("move", "/w/app", "/w/app/api").stderr
    assert world.snapshot() == once
    assert folders(at(profile, "/w/app/api", transcript)) == {"/w/app/api"}


def test_moving_up_twice_lifts_once(profile, cli, world):
    outer, inner = add_session(profile, "/w/app/api"), add_session(profile, "/w/app/api/api/api")
    middle = add_session(profile, "/w/app/api/api/x")
    before = world.snapshot()
    cli("move", "/w/app/api", "/w/app")
    once = world.snapshot()
    cli("move", "/w/app/api", "/w/app")
    assert world.snapshot() == once
    for transcript, project in (outer, "/w/app"), (inner, "/w/app/api/api"), (middle, "/w/app/api/x"):
        assert folders(at(profile, project, transcript)) == {project}
    cli("undo")
    assert world.snapshot() == before


def test_merging_keeps_both_sides(profile, cli, world):
    for side in "old", "new":
        memory = add_session(profile, f"/w/{side}").parent / "memory"
        write(memory / "MEMORY.md", f"# Index\n- [Style](style.md) of {side}\n- [Own]({side}.md)\n- [Same](same.md)")
        for name, content in ("style.md", side), (f"{side}.md", side), ("same.md", "same"):
            write(memory / name, content)
        servers = {side: {"command": f"/w/{side}/run"}, "db": {"command": side, "env": {"TOKEN": f"secret-{side}"}}}
        set_entry(profile, f"/w/{side}", allowedTools=["Read", f"Bash({side})"], mcpServers=servers, colour=side)
    before = world.snapshot()
    done = cli("move", "/w/old", "/w/new")
    index = (memory / "MEMORY.md").read_text()
    assert index.count("# Index") == index.count("same.md") == 1
    links = {title: (memory / name).read_text() for name, title in re.findall(r"\[Style\]\((.*?)\) of (\w+)", index)}
    assert links == {"old": "old", "new": "new"}
    assert all((memory / name).exists() for name in re.findall(r"\((.*?)\)", index))
    ((path, entry),) = read(profile.config)["projects"].items()
    assert (path, entry["allowedTools"]) == ("/w/new", ["Read", "Bash(new)", "Bash(old)"])
    commands = {name: server["command"] for name, server in entry["mcpServers"].items()}
    assert commands == {"new": "/w/new/run", "db": "new", "old": "/w/new/run"}
    assert "MCP server 'db'" in done.stderr
    assert "colour = 'old'" in done.stderr
    assert "secret" not in done.stdout + done.stderr
    cli("undo")
    assert world.snapshot() == before


@pytest.mark.parametrize("kept_lines", [0, 2, 4])
@pytest.mark.parametrize("longer", ["old", "new"])
def test_the_same_id_is_refused_and_force_never_shortens(profile, cli, world, kept_lines, longer):
    whole = add_session(profile, f"/w/{longer}", "one", "two")
    shorter = "new" if longer == "old" else "old"
    start = b"".join(whole.read_bytes().splitlines(keepends=True)[:kept_lines])
    write(at(profile, f"/w/{shorter}", whole), start.replace(f"/w/{longer}".encode(), f"/w/{shorter}".encode()))
    set_entry(profile, "/w/old")
    expected, before = whole.read_bytes().replace(b"/w/old", b"/w/new"), world.snapshot()
    assert whole.stem in cli("move", "/w/old", "/w/new", code=3).stderr
    assert world.snapshot() == before
    cli("move", "/w/old", "/w/new", "--force")
    assert [path.read_bytes() for path in profile.projects.glob("*/*.jsonl")] == [expected]
    cli("undo")
    assert world.snapshot() == before


def test_of_two_that_diverged_one_gets_a_new_id(profile, cli):
    old = add_session(profile, "/w/old", "shared")
    new = write(at(profile, "/w/new", old), old.read_bytes().replace(b"/w/old", b"/w/new"))
    add_turn(old, "/w/old", "old way")
    add_turn(new, "/w/new", "new way")
    write(old.with_suffix("") / "tool-results/x.txt", "output")
    write(profile.root / "file-history" / old.stem / "abc@v1", "checkpoint")
    output = cli("move", "/w/old", "/w/new", "--force").stdout
    (branch,) = set(new.parent.glob("*.jsonl")) - {new}
    assert (prompts(new), prompts(branch)) == (["shared", "new way"], ["shared", "old way"])
    assert {record["sessionId"] for record in records(branch)} == {branch.stem}
    assert branch.stem in output
    assert (branch.with_suffix("") / "tool-results/x.txt").read_text() == "output"
    assert (profile.root / "file-history" / branch.stem / "abc@v1").read_text() == "checkpoint"


def test_repeating_a_move_joins_the_half_written_since(profile, cli):
    old = add_session(profile, "/w/old", "one")
    last = records(old)[-1]["uuid"]
    cli("move", "/w/old", "/w/new")
    write(old, b"".join(map(line, turn(old.stem, "/w/old", "two", last))))
    cli("move", "/w/old", "/w/new")
    assert prompts(at(profile, "/w/new", old)) == ["one", "two"]
    assert not old.parent.exists()


@pytest.mark.parametrize("is_known", [True, False])
def test_a_folder_with_only_memory_is_listed_and_moves(profile, cli, is_known):
    write(profile.folder("/w/gone") / "memory/MEMORY.md", "- kept\n")
    if is_known:
        set_entry(profile, "/w/gone")
    (listed,) = cli("list", "--missing", "--json").json
    assert (listed["path"], listed["exists"], listed["sessions"]) == ("/w/gone", False, 0)
    cli("move", "/w/gone", "/w/new")
    assert os.listdir(profile.projects) == ["-w-new"]
    assert (profile.folder("/w/new") / "memory/MEMORY.md").read_text() == "- kept\n"


def test_memory_that_only_the_disk_can_place_follows_its_parent(profile, cli, home):
    add_session(profile, home / "old")
    write(profile.folder(f"{home}/old/my_lib") / "memory/MEMORY.md", "- lib\n")
    write(profile.folder(f"{home}/old-sibling") / "memory/MEMORY.md", "- sibling\n")
    (home / "new/my_lib").mkdir(parents=True)
    cli("move", "~/old", "new")
    assert (profile.folder(f"{home}/new/my_lib") / "memory/MEMORY.md").exists()
    assert (profile.folder(f"{home}/old-sibling") / "memory/MEMORY.md").exists()


@pytest.mark.parametrize("torn", [b'{"cwd":"/w/old","text":"to', '{"cwd":"/w/old","text":"é'.encode()[:-1]])
def test_odd_bytes_stay_and_every_record_changes(profile, cli, torn):
    odd = [
        '{"cwd":"CWD","text":"a\u2028b"}'.encode(),
        b'{"cwd":"CWD","text":"\\ud83d"}',
        b'{"text":"\xff\xfe","cwd":"CWD"}',
        b'{"cwd": "CWD", "type": "user"}\r',
        b'{"input":{"cwd":"/w/old"},"cwd":"CWD"}',
        b"not json /w/old",
        b"",
        torn,
    ]
    transcript = add_session(profile, "/w/old")
    write(transcript, b"\n".join(odd).replace(b"CWD", b"/w/old"))
    empty = write(transcript.with_name("empty.jsonl"), b"")
    cli("move", "/w/old", "/w/new")
    assert at(profile, "/w/new", transcript).read_bytes() == b"\n".join(odd).replace(b"CWD", b"/w/new")
    assert at(profile, "/w/new", empty).read_bytes() == b""


def test_links_stay_links(profile, cli, home, world):
    transcript = add_session(profile, "/w/old")
    for link in profile.config, profile.history, transcript:
        (home / "dotfiles").mkdir(exist_ok=True)
        link.symlink_to(link.rename(home / "dotfiles" / link.name))
    write(home / "dotfiles/memory/MEMORY.md", "- linked\n")
    (transcript.parent / "memory").symlink_to(home / "dotfiles/memory")
    before = world.snapshot()
    cli("move", "/w/old", "/w/new")
    moved = at(profile, "/w/new", transcript)
    assert all(path.is_symlink() for path in (profile.config, profile.history, moved, moved.parent / "memory"))
    assert list(read(home / "dotfiles/.claude.json")["projects"]) == ["/w/new"]
    assert folders(moved) == {"/w/new"}
    cli("undo")
    assert world.snapshot() == before


@pytest.mark.parametrize("linked", ["projects", "folder", "workaround"])
def test_linked_folders_under_the_profile(profile, cli, home, world, linked):
    transcript = add_session(profile, "/w/old")
    if linked == "workaround":
        profile.folder("/w/new").symlink_to(transcript.parent)
    else:
        link = profile.projects if linked == "projects" else transcript.parent
        link.symlink_to(link.rename(home / "disk"))
    before = world.snapshot()
    cli("move", "/w/old", "/w/new")
    assert folders(at(profile, "/w/new", transcript)) == {"/w/new"}
    assert linked == "workaround" or list((home / "disk").rglob("*.jsonl"))
    cli("undo")
    assert world.snapshot() == before


def test_a_symlink_left_at_the_old_path_is_not_followed(profile, cli, home):
    transcript = add_session(profile, home / "old")
    (home / "new").mkdir()
    (home / "old").symlink_to(home / "new")
    (home / "alias").symlink_to(home)
    cli("move", "old/", "alias/new")
    assert folders(at(profile, home / "new", transcript)) == {str(home / "new")}


def test_checkpoints_in_other_projects_follow(profile, cli):
    add_session(profile, "/w/lib")
    other = add_session(profile, "/w/app", "edit /w/lib/x")
    checkpoint = {"type": "file-history-delta", "trackingPath": "/w/lib/x", "backup": {"realParentDir": "/w/lib"}}
    write(other, (before := other.read_bytes()) + line(checkpoint))
    cli("move", "/w/lib", "/w/new")
    assert other.read_bytes() == before + line(checkpoint).replace(b"/w/lib", b"/w/new")


def test_the_last_relocation_decides_the_owner(profile, cli):
    came, left = add_session(profile, "/w/other"), add_session(profile, "/w/old")
    for transcript, project in (came, "/w/old"), (left, "/w/other"):
        write(at(profile, project, transcript), transcript.read_bytes() + line({"relocatedCwd": project}))
        transcript.unlink()
    cli("move", "/w/old", "/w/new")
    assert records(at(profile, "/w/new", came))[-1] == {"relocatedCwd": "/w/new"}
    assert folders(at(profile, "/w/other", left)) == {"/w/new"}


def test_a_renamed_home_takes_the_paths_into_the_profile_along(profile, cli, home):
    transcript = add_session(profile, "/home/before/app")
    memory = "/home/before/.claude/projects/-home-before-app/memory/MEMORY.md"
    write(transcript, transcript.read_bytes() + line({"trackingPath": memory}))
    cli("move", "/home/before", home)
    moved = at(profile, home / "app", transcript)
    assert records(moved)[-1] == {"trackingPath": str(moved.parent / "memory/MEMORY.md")}


def test_the_desktop_apps_records_follow_and_its_stores_are_reported(profile, cli, home):
    add_session(profile, "/w/old")
    desktop = home / ".config/Claude"
    record = write(desktop / "claude-code-sessions/a/o/local_1.json", {"cwd": "/w/old/x", "originCwd": "/w/old"})
    store = write(desktop / "Local Storage/leveldb/000003.log", b"\x00/w/old\x01")
    assert str(store.parent) in cli("move", "/w/old", "/w/new").stderr
    assert read(record) == {"cwd": "/w/new/x", "originCwd": "/w/new"}
    assert store.read_bytes() == b"\x00/w/old\x01"


@pytest.mark.parametrize("old", ["app/.claude/worktrees/w", "app"])
def test_one_session_is_filed_under_another_project(profile, cli, home, world, old):
    worktree = home / "app/.claude/worktrees/w"
    chosen, other = add_session(profile, worktree, "chosen"), add_session(profile, worktree, "other")
    state = {
        "type": "worktree-state",
        "worktreeSession": {"originalCwd": str(home / "app"), "worktreePath": str(worktree)},
    }
    write(chosen, chosen.read_bytes() + line(state))
    (home / "target").mkdir()
    before = world.snapshot()
    cli("move", old, "target", "--session", chosen.stem[:8])
    moved = at(profile, home / "target", chosen)
    assert folders(moved) == {str(home / "target")}
    assert records(moved)[-1]["worktreeSession"] is None
    assert os.listdir(other.parent) == [other.name]
    assert history(profile) == [("chosen", str(home / "target")), ("other", str(worktree))]
    assert list(entries(profile)) == [str(worktree)]
    cli("undo")
    assert world.snapshot() == before
