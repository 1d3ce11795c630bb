"""Situations from users' reports about other machines."""

import gzip
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from claude_relocate import import_archive, list_projects, restore_snapshot, snapshot
from claude_relocate.bundle import format
from claude_relocate.transfer.destination import drive_pairs

from support import oracle
from support.archives import carry, checkpoint, conversations, exported, forge, session_with
from support.needs import WINDOWS
from support.samples import add_prompt, add_session, add_turn, entries, line, read, records, set_entry, write
from support.world import in_json

DAY = 86400


@pytest.mark.parametrize(("home_there", "separator"), [("/Users/a", "/"), ("C:\\Users\\a", "\\")])
def test_macos_and_windows_paths_arrive_as_this_systems(profile, home, home_there, separator):
    def spelled(*parts):
        return separator.join([home_there, *parts])

    name = spelled("app").replace(":", "-").replace(separator, "-")
    files = session_with(
        {"cwd": spelled("app", "src")},
        checkpoint(separator.join(["src", "x.py"]), realParentDir=spelled("app", "src")),
        checkpoint(spelled(".claude", "projects", name, "memory", "MEMORY.md")),
        cwd=spelled("app"),
    )
    files |= {
        "history/0.jsonl": line({"display": "hi", "project": spelled("app")}),
        "projects/0/memory/MEMORY.md": b"m",
    }
    imported = import_archive(forge(files, project=spelled("app"), home=home_there))
    folder = profile.folder(str(home / "app"))
    assert imported.projects == {spelled("app"): str(home / "app")}
    assert records(folder / "s1.jsonl") == [
        {"cwd": str(home / "app"), "uuid": "u1"},
        {"cwd": str(home / "app/src")},
        checkpoint(os.path.join("src", "x.py"), realParentDir=str(home / "app/src")),
        checkpoint(str(folder / "memory/MEMORY.md")),
    ]
    assert records(profile.history) == [{"display": "hi", "project": str(home / "app")}]
    assert (folder / "memory/MEMORY.md").exists()


def test_drives_convert_between_windows_and_wsl():
    assert drive_pairs("D:\\code\\app", "linux") == [("D:\\", "/mnt/d")]
    assert drive_pairs("\\\\wsl.localhost\\Debian\\home\\a", "linux") == [("\\\\wsl.localhost\\Debian", "/")]
    assert drive_pairs("/mnt/d/code", "win32") == [("/mnt/d", "D:\\")]
    assert drive_pairs("/mnt/data", "win32") == drive_pairs("/srv", "linux") == []
    imported = import_archive(forge(session_with(cwd="D:\\app"), project="D:\\app", home="C:\\Users\\a"), dry_run=True)
    assert imported.projects == {"D:\\app": "D:\\app" if WINDOWS else "/mnt/d/app"}


def test_side_files_travel_and_login_data_never_does(profile, home, world, there):
    transcript = add_session(profile, home / "app")
    add_session(profile, home / "app-2", "OTHER-SECRET")
    session = transcript.stem
    write(transcript, transcript.read_bytes() + line({"slug": "my-plan"}))
    paste = {"display": "p", "project": f"{home}/app", "pastedContents": {"1": {"contentHash": "ab12"}}}
    write(profile.history, profile.history.read_bytes() + line(paste))
    own = [f"file-history/{session}/a@v1", f"tasks/{session}/1.json", "plans/my-plan.md", "paste-cache/ab12.txt"]
    beside = [f"{session}/subagents/agent-1.jsonl", f"{session}/tool-results/x.txt", "memory/MEMORY.md"]
    for path in [*(profile.root / name for name in own), *(transcript.parent / name for name in beside)]:
        write(path, "{}\n")
    for name in ".credentials.json", "sessions/1.key", "daemon/control.key", "plans/other.md", "paste-cache/cd.txt":
        write(profile.root / name, "SECRET")
    (transcript.parent / "memory/link.md").symlink_to(profile.root / ".credentials.json")
    write(profile.root / f"jobs/{session[:8]}/state.json", {"sessionId": session, "providerEnv": {"KEY": "SECRET"}})
    set_entry(profile, home / "app", mcpServers={"s": {"command": "run", "env": {"TOKEN": "MCP-SECRET"}}})
    write(profile.config, read(profile.config) | {"oauthAccount": "SECRET", "primaryApiKey": "SECRET"})

    carry(world, there)
    archive = world.temp / "carried.tar.gz"
    assert b"SECRET" not in gzip.decompress(archive.read_bytes())
    assert archive.stat().st_mode & 0o777 == 0o600
    folder = there.profile.folder(f"{there.home}/app")
    assert all(
        path.exists() for path in [*(there.profile.root / name for name in own), *(folder / name for name in beside)]
    )
    assert b"MCP-SECRET" in gzip.decompress(exported("app", with_mcp=True))


def test_a_snapshot_is_two_calls(profile, there):
    chosen, _ = add_session(profile, "/w/app", "chosen"), add_session(profile, "/w/app", "not chosen")
    data = snapshot(chosen.stem)
    assert b"not chosen" not in gzip.decompress(data)
    assert restore_snapshot(data, "/jobs/7", profile=there.profile) == chosen.stem
    assert records(there.profile.folder("/jobs/7") / chosen.name)[0]["cwd"] == "/jobs/7"


def test_old_sessions_get_fresh_mtimes_in_their_order(profile, home, world, there):
    transcripts = [add_session(profile, home / "app") for _ in range(3)]
    output = write(transcripts[0].with_suffix("") / "tool-results/x.txt", "x")
    recent = add_session(profile, home / "app/recent")
    for path, days in zip([*transcripts, output, recent], [90, 60, 2, 90, 3], strict=True):
        os.utime(path, (time.time() - days * DAY,) * 2)
    carry(world, there)
    times = {path.name: path.stat().st_mtime for path in there.profile.projects.rglob("*")}
    assert time.time() - 60 < times[transcripts[0].name] < times[transcripts[1].name] < times[transcripts[2].name]
    assert times[output.name] > time.time() - 60
    assert times[recent.name] == recent.stat().st_mtime


def test_there_and_back_gives_one_session_with_all_turns(profile, home, world, there):
    transcript = add_session(profile, home / "app", "one")
    task = write(profile.root / "tasks" / transcript.stem / "1.json", '{"status":"open"}')
    carry(world, there)
    (far,) = there.profile.projects.glob("*/*.jsonl")
    add_turn(far, there.home / "app", "two")
    add_prompt(there.profile, there.home / "app", "two")
    write(there.profile.root / task.relative_to(profile.root), '{"status":"done"}')
    before = world.snapshot()
    assert "1 session continued" in carry(there, world).stdout
    assert transcript.read_bytes() == far.read_bytes().replace(in_json(there.home).encode(), in_json(home).encode())
    assert [entry["display"] for entry in records(profile.history)] == ["one", "two"]
    assert read(task) == {"status": "done"}
    after = world.snapshot()
    assert "Backup" not in carry(there, world).stdout
    assert world.snapshot() == after
    world.cli("undo")
    assert world.snapshot() == before


def test_when_both_went_on_both_are_kept_and_named(profile, home, world, there):
    transcript = add_session(profile, home / "app", "one")
    carry(world, there)
    (far,) = there.profile.projects.glob("*/*.jsonl")
    add_turn(far, there.home / "app", "desktop")
    add_turn(transcript, home / "app", "laptop")
    output = carry(there, world).stdout
    assert all(path.stem in output for path in transcript.parent.glob("*.jsonl"))
    for _ in range(2):
        add_turn(far, there.home / "app", "more")
        carry(world, there)
        carry(there, world)
    assert conversations(world) == conversations(there) == [["one", "desktop", "more", "more"], ["one", "laptop"]]


def test_a_new_name_travels_without_a_new_turn(profile, home, world, there):
    transcript = add_session(profile, home / "app")
    carry(world, there)
    names = [
        {"type": "custom-title", "customTitle": name, "sessionId": transcript.stem}
        for name in ("auth", "login", "auth")
    ]
    for named in names:
        write(transcript, transcript.read_bytes() + line(named))
        for _ in range(2):
            import_archive(exported("app"), profile=there.profile)
    assert records(next(there.profile.projects.glob("*/*.jsonl")))[2:] == names


def test_a_copy_in_the_same_profile_gets_the_same_new_id_each_time(profile, world):
    transcript = add_session(profile, "/w/app")
    write(profile.root / "file-history" / transcript.stem / "a@v1", "checkpoint")
    data = exported("/w/app")
    copy = import_archive(data, to="/w/copy").sessions[transcript.stem]
    after = world.snapshot()
    assert import_archive(data, to="/w/copy").sessions == {transcript.stem: copy}
    assert world.snapshot() == after
    assert {record["sessionId"] for record in records(profile.folder("/w/copy") / f"{copy}.jsonl")} == {copy}
    assert copy != transcript.stem
    assert (profile.root / "file-history" / copy / "a@v1").exists()


def test_memory_and_plans_that_differ_are_both_kept(profile, home, world, there):
    for side in world, there:
        transcript = add_session(side.profile, side.home / "app")
        write(transcript, transcript.read_bytes() + line({"slug": "plan"}))
        for path in transcript.parent / "memory/notes.md", side.profile.root / "plans/plan.md":
            write(path, side.home.name)
    for _ in range(2):
        carry(world, there)
    for folder in transcript.parent / "memory", there.profile.root / "plans":
        assert sorted(path.read_text() for path in folder.glob("[np]*")) == ["dev", "other"]
    assert (there.profile.root / "plans/plan.md").read_text() == "other"


@pytest.mark.parametrize("name", ["notes.md", "lessons-from-prod.md"])
def test_without_a_past_a_kept_copy_does_not_come_back_to_its_original(profile, home, world, there, name):
    def carry(source, target):
        folder = source.profile.folder(str(source.home / "app")) / "memory"
        files = {f"projects/0/memory/{path.name}": path.read_bytes() for path in folder.iterdir()}
        import_archive(forge(files), profile=target.profile)

    here = add_session(profile, home / "app").parent / "memory"
    write(here / "MEMORY.md", f"- [tools]({name})\n")
    write(here / name, "use npm\n")
    carry(world, there)
    far = there.profile.folder(f"{there.home}/app") / "memory"
    write(far / name, "use pnpm\n")
    for _ in range(2):
        carry(there, world)
        carry(world, there)
    for memory, texts in (here, ["use npm\n", "use pnpm\n"]), (far, ["use pnpm\n", "use npm\n"]):
        links = re.findall(r"\((.*)\)", (memory / "MEMORY.md").read_text())
        assert [(memory / link).read_text() for link in links] == texts
        assert sorted(os.listdir(memory)) == sorted(["MEMORY.md", *links])


def test_undo_keeps_an_imported_session_that_went_on(profile, home, world, there):
    used, unused = add_session(profile, home / "app", "used"), add_session(profile, home / "app", "unused")
    for transcript in used, unused:
        write(profile.root / "file-history" / transcript.stem / "a@v1", "checkpoint")
    carry(world, there)
    add_turn(there.profile.folder(f"{there.home}/app") / used.name, there.home / "app", "later")
    there.cli("undo")
    assert conversations(there) == [["used", "later"]]
    assert os.listdir(there.profile.root / "file-history") == [used.stem]


def test_undo_keeps_the_prompts_and_the_memory_of_later_work(profile, home, world, there):
    used, _ = add_session(profile, home / "app", "used"), add_session(profile, home / "app", "unused")
    for name in "MEMORY.md", "notes.md":
        write(used.parent / "memory" / name, name)
    carry(world, there)
    folder = there.profile.folder(f"{there.home}/app")
    add_turn(folder / used.name, there.home / "app", "later")
    write(folder / "memory/notes.md", "later")
    there.cli("undo")
    assert [entry["display"] for entry in records(there.profile.history)] == ["used"]
    assert sorted(os.listdir(folder / "memory")) == ["MEMORY.md", "notes.md"]


def test_a_session_and_its_continued_copy_stay_two(profile, home, world, there):
    add_session(profile, home / "app", "one")
    carry(world, there)
    carry(world, world, "--to", "copy")
    add_turn(next(profile.folder(f"{home}/copy").glob("*.jsonl")), home / "copy", "more")
    world.cli("move", "copy", "app")
    carry(world, there)
    assert conversations(there) == [["one"], ["one", "more"]]


def test_a_session_that_left_its_worktree_is_continued(profile, home, world, there):
    first = add_session(profile, home / "app/.claude/worktrees/w", "one")
    carry(world, there)
    moved = write(
        profile.folder(f"{home}/app") / first.name,
        first.read_bytes() + line({"relocatedCwd": f"{home}/app", "type": "relocated"}),
    )
    first.unlink()
    add_turn(moved, home / "app", "two")
    carry(there, world)
    carry(world, there)
    assert conversations(world) == conversations(there) == [["one", "two"]]
    assert (there.profile.folder(f"{there.home}/app") / first.name).exists()
    assert len(records(profile.history)) == len(records(there.profile.history)) == 1


def test_a_subfolders_session_takes_its_repositorys_memory(profile, home, world, there):
    for side in world, there:
        (side.home / "app/src").mkdir(parents=True)
        side.git(side.home / "app", "init", "-q")
    write(profile.folder(f"{home}/app") / "memory/MEMORY.md", "- fact\n")
    restore_snapshot(
        snapshot(add_session(profile, home / "app/src").stem), there.home / "app/src", profile=there.profile
    )
    assert (there.profile.folder(f"{there.home}/app") / "memory/MEMORY.md").read_text() == "- fact\n"


def test_an_updated_plan_keeps_the_one_that_was_here(profile, home, world, there):
    transcript = add_session(profile, home / "app")
    write(transcript, transcript.read_bytes() + line({"slug": "plan"}))
    write(profile.root / "plans/plan.md", "first")
    carry(world, there)
    os.utime(write(there.profile.root / "plans/plan.md", "edited here"), (time.time() - 60,) * 2)
    write(profile.root / "plans/plan.md", "second")
    add_turn(transcript, home / "app", "go on")
    carry(world, there)
    plans = {path.name: path.read_text() for path in (there.profile.root / "plans").iterdir()}
    assert plans == {"plan.md": "second", "plan-earlier.md": "edited here"}


def test_an_old_session_does_not_displace_a_later_one_here(profile, home, world, there):
    old, mine = add_session(profile, home / "app"), add_session(there.profile, there.home / "app")
    for path, age in (old, 90 * DAY), (mine, 3600):
        os.utime(path, (time.time() - age,) * 2)
    write(there.profile.settings, '{"cleanupPeriodDays": 30}')
    carry(world, there)
    assert time.time() - DAY < mine.with_name(old.name).stat().st_mtime < mine.stat().st_mtime


def test_small_faults_on_either_side_are_named(profile, home, world, there, cli):
    transcript = add_session(profile, home / "app")
    write(profile.root / "jobs" / transcript.stem[:8] / "state.json", "{")
    archive = world.temp / "a.tar.gz"
    assert "A background job is left out" in cli("export", "app", "-o", archive).stderr
    assert "no project at or below" in there.cli("import", archive, "--map", "~/ap=~/x", code=2).stderr
    write(there.profile.settings, '{"cleanupPeriodDays": 1e300}')
    there.cli("export", "app", "-o", there.cli("import", archive, "--json").json["backup"], code=3)


def test_a_stream_a_mapping_and_a_dry_run(profile, home, world, there):
    for project in home / "a", "/srv/b=c":
        add_session(profile, project)
    data = subprocess.run(["claude-relocate", "export", "--all", "-o", "-"], capture_output=True, check=True).stdout
    assert "--map" in there.cli("import", write(world.temp / "all.tgz", data), "--to", "x", code=2).stderr
    command = ["claude-relocate", "import", "-", "--map", "/srv/b=c=~/b", "--map", "~/a=/elsewhere/a"]
    subprocess.run([*command, "--dry-run"], input=data, env=there.environment, check=True, capture_output=True)
    assert os.listdir(there.home) == []
    subprocess.run(command, input=data, env=there.environment, check=True, capture_output=True)
    assert {project.path for project in list_projects(profile=there.profile)} == {"/elsewhere/a", str(there.home / "b")}


def test_export_never_replaces_another_kind_of_file(profile, cli, home):
    add_session(profile, home / "app")
    assert "not an earlier export" in cli("export", "app", "-o", write(home / "notes.txt", "mine"), code=3).stderr
    assert "nearest" in cli("export", "apq", code=1).stderr


@pytest.mark.parametrize("save", [gzip.decompress, lambda data: gzip.compress(gzip.decompress(data))])
def test_an_archive_that_was_unpacked_or_packed_again_is_the_same(profile, there, save):
    add_session(profile, "/w/app", "one")
    import_archive(save(exported("/w/app")), to="/w/app", profile=there.profile)
    assert conversations(there) == [["one"]]


@pytest.mark.parametrize("fixture", sorted(Path(__file__).parent.glob("format-*.tar.gz")), ids=lambda path: path.name)
def test_each_released_format_still_imports(profile, home, fixture):
    imported = import_archive(fixture, trust=True)
    (session,) = imported.sessions.values()
    folder = profile.folder(str(home / "app"))
    assert [record["cwd"] for record in records(folder / f"{session}.jsonl")[:2]] == [str(home / "app")] * 2
    assert (folder / "memory/MEMORY.md").read_text() == "- a note\n"
    assert [entry["project"] for entry in records(profile.history)] == [str(home / "app")]
    assert entries(profile) == {str(home / "app"): {"hasTrustDialogAccepted": True}}
    assert len([path for path in profile.root.rglob("*") if path.is_file() and session[:8] in str(path)]) == 6


def test_format_2_brings_a_named_task_list_and_tells_of_the_archive(profile):
    imported = import_archive(Path(__file__).with_name("format-2.tar.gz"))
    assert b'"subject":"ship"' in (profile.root / "tasks/shared/1.json").read_bytes()
    assert any("The archive on laptop kept 1 session" in note for note in imported.notes)


def test_the_current_format_has_a_fixture():
    assert Path(__file__).with_name(f"format-{format.VERSION}.tar.gz").exists()


@pytest.mark.needs("posix-paths")
def test_real_transcripts_go_from_macos_to_linux_and_back(public, profile, there, make_world):
    shutil.copytree(public / "projects", profile.projects)
    originals = {path.name: path.read_bytes() for path in profile.projects.rglob("*.jsonl")}
    import_archive(exported(everything=True), mapping={"/Users/dain": "/home/b"}, trust=True, profile=there.profile)
    linux = {path.name: path.read_bytes() for path in there.profile.projects.rglob("*.jsonl")}
    assert linux.keys() == originals.keys()
    assert sum(oracle.check(originals[name], linux[name], [("/Users/dain", "/home/b")]) for name in linux) > 100
    back = make_world("third").profile
    data = exported(everything=True, profile=there.profile)
    import_archive(data, mapping={"/home/b": "/Users/dain"}, trust=True, profile=back)
    assert {path.name: path.read_bytes() for path in back.projects.rglob("*.jsonl")} == originals
