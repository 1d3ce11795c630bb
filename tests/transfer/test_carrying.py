"""Regular pushing and pulling, as users reported it going wrong."""

import json
import os
import socket

import pytest

from claude_relocate import import_archive, pull, push, rename_session
from claude_relocate.claude.layout.memory import MARKERS
from claude_relocate.claude.transcript import overlap
from claude_relocate.merge.memory_past import past_path
from claude_relocate.transfer import difference

from support.archives import conversations
from support.model import call
from support.samples import add_session, add_turn, read, records, write

INDEX = "- [DB](db.md)\n- [Tools](tools.md)\n"


def folder_of(world):
    return world.profile.folder(str(world.home / "app"))


def memory_of(world):
    return {path.name: path.read_text() for path in (folder_of(world) / "memory").iterdir() if path.name not in MARKERS}


@pytest.fixture
def memory(remote, world):
    """Of a project that is on both machines."""
    folder = add_session(world.profile, world.home / "app").parent / "memory"
    for name, text in {"MEMORY.md": INDEX, "db.md": "14\n", "tools.md": "pnpm\nwrong\n"}.items():
        write(folder / name, text)
    push("box", "app")
    return folder


def test_edits_that_are_pushed_one_by_one_stay_one_file(remote, world, memory):
    for version in "16\n", "17\n":
        write(memory / "db.md", version)
        push("box", "app")
    assert pull("box", "app").report.operation is None
    assert (
        memory_of(world)
        == memory_of(remote.world)
        == {"MEMORY.md": INDEX, "db.md": "17\n", "tools.md": "pnpm\nwrong\n"}
    )


def test_a_deleted_file_or_last_line_does_not_return(remote, world, memory):
    (memory / "db.md").unlink()
    write(memory / "tools.md", "pnpm\n")
    expected = {"MEMORY.md": "- [Tools](tools.md)\n", "tools.md": "pnpm\n"}
    pull("box", "app")
    assert memory_of(world) == expected
    push("box", "app")
    assert memory_of(remote.world) == expected


def test_a_dry_run_remembers_nothing_on_either_side(remote, world, memory):
    for side in world, remote.world:
        write(folder_of(side) / "memory/db.md", side.home.name)
    pasts = [past_path(side.profile, folder_of(side) / "memory") for side in (world, remote.world)]
    before = [path.read_bytes() for path in pasts]
    push("box", "app", dry_run=True), pull("box", "app", dry_run=True)
    assert [path.read_bytes() for path in pasts] == before


def test_push_says_what_changed_by_project(remote, world, memory, cli):
    for name in "app/api", "app/web":
        write(add_session(world.profile, world.home / name).parent / "memory/MEMORY.md", "- a note\n")
    push("box", "app")
    assert "memory" not in (idle := cli("push", "box", "--project", "app").stdout)
    assert idle.endswith("Nothing was changed.\n")
    (memory / "db.md").unlink()
    add_turn(next(world.profile.folder(str(world.home / "app/web")).glob("*.jsonl")), world.home / "app/web", "more")
    assert cli("push", "box", "--project", "app").stdout.splitlines()[1:5] == [
        f"project   {world.home}/app -> {remote.world.home}/app",
        "memory    updated MEMORY.md; deleted db.md",
        f"project   {world.home}/app/web -> {remote.world.home}/app/web",
        "sessions  1 continued",
    ]


def test_a_session_that_went_on_at_both_ends_is_still_resumed_by_its_name(remote, claude, make_claude, world):
    clients = claude, make_claude(remote.world)
    apps = [client.trust(client.world.home / "app") for client in clients]
    session = claude.ask(apps[0], "begin")
    rename_session(session, "auth")
    push("box", "app")
    for _ in range(2):
        for client, app in zip(clients, apps, strict=True):
            assert client.ask(app, f"go on at {client.world.home.name}", "--resume", "auth") == session
        pull("box", "app"), push("box", "app"), pull("box", "app")
    for client, app in zip(clients, apps, strict=True):
        titles = sorted(one["name"] for one in client.world.cli("sessions", "--hidden", "--json", cwd=app).json)
        assert [title.partition(" (from ")[0] for title in titles] == ["auth", "auth"] != titles
        assert client.ask(app, "once more", "--resume", "auth") == session
        (branch,) = {path.stem for path in folder_of(client.world).glob("*.jsonl")} - {session}
        assert client.ask(app, "and the branch", "--resume", titles[1]) == branch


def test_a_name_travels_although_only_the_end_of_a_session_does(remote, world, memory):
    (transcript,) = folder_of(world).glob("*.jsonl")
    rename_session(transcript.stem, "auth", profile=remote.world.profile)
    for prompt in "two", "three":
        add_turn(transcript, world.home / "app", prompt)
        push("box", "app")
    add_turn(transcript, world.home / "app", "four")
    pull("box", "app")
    assert records(transcript)[-1]["customTitle"] == "auth"
    assert read(transcript.with_suffix("") / "custom-title.json")["customTitle"] == "auth"
    push("box", "app")
    assert push("box", "app").report.operation is pull("box", "app").report.operation is None


@pytest.mark.parametrize("is_by_hand", [False, True])
def test_the_real_clients_edits_of_one_memory_file_are_joined(remote, claude, make_claude, world, is_by_hand):
    clients = claude, make_claude(remote.world)
    apps = [client.trust(client.world.home / "app") for client in clients]
    files = [folder_of(client.world) / "memory/db.md" for client in clients]
    note = "---\nname: db\ndescription: the database\nmetadata:\n  type: project\n---\n\npostgres 14\nport 5432\n"
    if is_by_hand:
        write(files[0], note)
    else:
        claude.ask(apps[0], call("Write", file_path=files[0], content=note))
    push("box", "app")
    for client, app, file, (old, new) in zip(
        clients, apps, files, [("s 14", "s 16"), ("t 5432", "t 6432")], strict=True
    ):
        steps = call("Read", file_path=file), call("Edit", file_path=file, old_string=old, new_string=new)
        client.ask(app, "\n".join(steps))
    pull("box", "app"), push("box", "app")
    assert memory_of(world) == memory_of(remote.world)
    assert memory_of(world).keys() == {"MEMORY.md", "db.md"}
    assert [files[0].read_text().count(key) for key in ("modified:", "originSessionId:")] == [1, 1]
    assert files[0].read_text().endswith("postgres 16\nport 6432\n")


def test_the_real_client_is_shown_both_versions_of_a_conflict_and_nothing_deleted(remote, claude, make_claude, world):
    clients = claude, make_claude(remote.world)
    apps = [client.trust(client.world.home / "app") for client in clients]

    def note(side, name, fact):
        path = folder_of(clients[side].world) / f"memory/{name}.md"
        content = f"---\nname: {name}\ndescription: {fact}\nmetadata:\n  type: project\n---\n\n{fact}\n"
        clients[side].ask(
            apps[side], "\n".join([call("Read", file_path=path), call("Write", file_path=path, content=content)])
        )
        return path

    note(0, "db", "postgres 14")
    wrong = note(0, "tools", "use yarn")
    push("box", "app")
    wrong.unlink()
    note(0, "db", "postgres 16"), note(1, "db", "postgres 17")
    pull("box", "app"), push("box", "app")
    files = memory_of(world)
    notes = files.keys() - {"MEMORY.md"}
    assert sorted(files[name].splitlines()[-1] for name in notes) == ["postgres 16", "postgres 17"]
    for client, app in zip(clients, apps, strict=True):
        client.ask(app, "what do you remember?")
        told = json.dumps(client.model.turns[-1])
        assert all(f"]({name})" in told for name in notes) and "use yarn" not in told
    pull("box", "app"), push("box", "app")
    assert memory_of(world) == memory_of(remote.world) == files


def test_a_deleted_task_goes_on_the_other_side_and_does_not_return(remote, world, memory):
    (transcript,) = folder_of(world).glob("*.jsonl")
    here, there = (side.profile.root / "tasks" / transcript.stem for side in (world, remote.world))
    for number in 1, 2:
        write(here / f"{number}.json", {"status": "open"})
    push("box", "app")
    (here / "1.json").unlink()
    os.utime(write(here / "2.json", {"status": "done"}), (1.7e9, 1.7e9))
    add_turn(transcript, world.home / "app", "drop the first task")
    pull("box", "app"), push("box", "app")
    assert os.listdir(here) == os.listdir(there) == ["2.json"]
    assert read(there / "2.json") == {"status": "done"}
    remote.world.cli("undo")
    assert read(there / "1.json") == {"status": "open"}


def test_an_idle_exchange_reads_each_branch_once(remote, world, monkeypatch):
    first = add_session(world.profile, world.home / "app")
    for number in range(30):
        name = overlap.derived_id(first.stem, str(number))
        branch = write(first.with_stem(name), first.read_bytes().replace(first.stem.encode(), name.encode()))
        add_turn(branch, world.home / "app", "another way")
    add_turn(first, world.home / "app", "this way")
    push("box", "app")
    read_files, chain_of = [], difference._chain_of
    monkeypatch.setattr(difference, "_chain_of", lambda path: read_files.append(path) or chain_of(path))
    assert pull("box", "app").report.totals["sessions already here"] == len(read_files) == 31


@pytest.mark.parametrize("command", ["push", "pull"])
def test_the_home_folder_needs_all(remote, world, command):
    sender, receiver = (world, remote.world) if command == "push" else (remote.world, world)
    for project in sender.home / "app", sender.home / "private", sender.root / "outside":
        add_session(sender.profile, project, project.name)
    refusal = world.cli(command, "box", code=2).stderr
    assert "2 projects" in refusal and "--all" in refusal
    assert os.listdir(receiver.home) == []
    assert "cannot go with a path" in world.cli(command, "box:x", "--all", code=2).stderr
    world.cli(command, "box", "--all")
    assert conversations(receiver) == [["app"], ["outside"], ["private"]]


def test_a_hosts_settings_for_logins_are_not_in_the_way(remote, profile, home):
    add_session(profile, home / "app", "one")
    with socket.create_server(("127.0.0.1", 0)) as busy, (remote.world.root / "ssh_config").open("a") as config:
        port = busy.getsockname()[1]
        config.write(f"RemoteCommand false\nRequestTTY force\nLocalForward 127.0.0.1:{port} 127.0.0.1:{port}\n")
        config.write(f"ExitOnForwardFailure yes\nPermitLocalCommand yes\nLocalCommand touch {home}/ran\n")
        config.flush()
        push("box", "app")
    assert conversations(remote.world) == [["one"]]
    assert not (home / "ran").exists()


def test_the_far_profile_is_named_and_can_be_chosen(remote, profile, home, cli):
    transcript, far = add_session(profile, home / "app"), remote.world
    usual = cli("push", "box", "--project", "app", "--dry-run")
    assert f"Profile on box: {far.profile.root}\n" in usual.stdout
    assert "--remote-profile" in usual.stderr
    chosen = ("box", "--project", "app", "--remote-profile", "~/work profile", "--json")
    assert cli("push", *chosen).json["remote_profile"] == str(far.home / "work profile")
    assert os.listdir(far.home) == ["work profile"]
    transcript.unlink()
    assert f"the profile there is {far.profile.root}" in cli("pull", "box", "--project", "app", code=1).stderr
    assert cli("pull", *chosen).json["remote_profile"] == str(far.home / "work profile")
    assert transcript.exists()


def test_a_default_name_never_replaces_an_export(profile, home, world, there, monkeypatch):
    from claude_relocate.cli import export

    monkeypatch.setattr(export.time, "strftime", lambda pattern: "same-second")
    for name in "abc":
        add_session(profile, home / name, name)
        export.command([name], standalone_mode=False)
    world.cli("export", "unknown", code=1)
    for archive in home.glob("*.tar.gz"):
        import_archive(archive, profile=there.profile)
    assert conversations(there) == [["a"], ["b"], ["c"]]
