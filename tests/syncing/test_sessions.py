"""Sessions and memory between machines, through a folder."""

import os
import shutil
import time

import pytest

from claude_relocate import (
    archive_sessions,
    export,
    import_archive,
    list_sessions,
    log,
    move,
    rename_session,
    restore_session,
    search_sessions,
    undo,
)
from claude_relocate.claude.paths import config_key
from claude_relocate.claude.transcript.ownership import read_owner

from support.machines import members, objects_in, opened, settle
from support.samples import add_prompt, add_session, line, read, records, write
from support.transcripts import Script, mark_live

DAY = 86400


def age(path, days):
    os.utime(path, (time.time() - days * DAY,) * 2)


def new_parcels(store, machine, before):
    return [members(data) for name, data in opened(store, machine).items() if name not in before and "parcels" in name]


def test_a_session_goes_round_and_comes_back_as_one(laptop, desktop, make_machine, store):
    third, session = make_machine(), laptop.begin("one")
    write(laptop.profile.root / "tasks" / session / "1.json", {"status": "pending"})
    write(laptop.profile.root / "file-history" / session / "abc@v1", "as it was")
    assert laptop.sync().sent == [session]
    assert desktop.sync().taken == [session]
    desktop.go_on(session, "two")
    write(desktop.profile.root / "tasks" / session / "1.json", {"status": "completed"})
    settle(desktop, third, rounds=1)
    third.go_on(session, "three")
    settle(third, laptop, desktop, rounds=1)

    for machine in laptop, desktop, third:
        assert machine.live() == {session: ["one", "two", "three"]}
        assert {record["cwd"] for record in records(machine.transcript(session))} == {str(machine.app)}
        assert read(machine.profile.root / "tasks" / session / "1.json") == {"status": "completed"}
        assert (machine.profile.root / "file-history" / session / "abc@v1").read_bytes() == b"as it was"
        prompts = [(prompt["display"], prompt["project"]) for prompt in records(machine.profile.history)]
        assert prompts == [(text, str(machine.app)) for text in ("one", "two", "three")]
    before = objects_in(store), laptop.world.snapshot(), desktop.world.snapshot()
    settle(laptop, desktop, third)
    assert (objects_in(store), laptop.world.snapshot(), desktop.world.snapshot()) == before


def test_a_turn_adds_only_that_turn_and_taking_sends_nothing_back(laptop, desktop, store):
    session = laptop.begin("FIRST")
    write(laptop.memory / "MEMORY.md", "- a fact\n")
    laptop.sync()
    before = objects_in(store)
    desktop.sync()
    desktop.go_on(session, "SECOND")
    desktop.sync()
    sent = b"".join(data for parcel in new_parcels(store, laptop, before) for data in parcel.values())
    assert b"SECOND" in sent and b"FIRST" not in sent and b"a fact" not in sent


def test_small_objects_are_folded_also_when_machines_take_turns(laptop, desktop, make_machine, store):
    session, prompts = laptop.begin("0"), ["0"]
    for number in range(1, 24):
        machine = (laptop, desktop)[number // 3 % 2]
        machine.sync()
        machine.go_on(session, str(number))
        prompts.append(str(number))
        machine.sync()
    assert len(objects_in(store)) <= 18
    (late := make_machine()).sync()
    assert late.live() == {session: prompts}
    assert [prompt["display"] for prompt in records(late.profile.history)] == prompts


@pytest.mark.parametrize("attempt", range(3))
def test_turns_on_both_give_one_branch_with_the_same_id_everywhere(laptop, desktop, make_machine, attempt):
    session = laptop.begin("start")
    rename_session(session, "auth", profile=laptop.profile)
    write(laptop.profile.root / "file-history" / session / "abc@v1", "shared")
    settle(laptop, desktop, rounds=1)
    laptop.go_on(session, "left")
    desktop.go_on(session, "right")
    settle(laptop, desktop, third := make_machine())

    assert laptop.live() == desktop.live() == third.live()
    assert sorted(laptop.live().values()) == [["start", "left"], ["start", "right"]]
    for machine in laptop, desktop, third:
        names = {one.id: one.name for one in list_sessions(None, profile=machine.profile)}
        assert names.pop(session) == "auth"
        ((branch, name),) = names.items()
        assert name.startswith("auth (from ")
        assert (machine.profile.root / "file-history" / branch / "abc@v1").read_bytes() == b"shared"


def test_the_last_name_and_deleted_tasks_arrive(laptop, desktop):
    session = laptop.begin()
    task = write(laptop.profile.root / "tasks" / session / "1.json", {"status": "pending"})
    settle(laptop, desktop, rounds=1)
    for machine, name in (laptop, "first"), (desktop, "second"), (laptop, "first"):
        rename_session(session, name, profile=machine.profile)
        settle(laptop, desktop)
        assert [one.name for side in (laptop, desktop) for one in list_sessions(None, profile=side.profile)] == [
            name
        ] * 2
    task.unlink()
    laptop.go_on(session, "all done")
    settle(laptop, desktop, rounds=1)
    assert not list(desktop.profile.root.glob("tasks/*/*"))


def test_sessions_that_both_had_before_are_not_sent_twice(laptop, desktop, world):
    session = laptop.begin("one")
    export(world.temp / "app.tar.gz", [laptop.app], profile=laptop.profile)
    import_archive(world.temp / "app.tar.gz", profile=desktop.profile)
    laptop.sync()
    result = desktop.sync()
    assert (result.sent, result.taken, desktop.live()) == ([], [], {session: ["one"]})


def test_memory_converges(laptop, desktop):
    write(laptop.memory / "MEMORY.md", "- [db](db.md)\n- [wrong](wrong.md)\n")
    write(laptop.memory / "db.md", "version 14\nport 5432\nhost a\nuser b\n")
    write(laptop.memory / "wrong.md", "the moon is cheese\n")
    laptop.begin()
    settle(laptop, desktop)
    write(laptop.memory / "db.md", "version 17\nport 5432\nhost a\nuser b\n")
    write(desktop.memory / "db.md", "version 14\nport 5432\nhost a\nuser c\n")
    (desktop.memory / "wrong.md").unlink()
    settle(laptop, desktop)
    wanted = {"MEMORY.md": b"- [db](db.md)\n", "db.md": b"version 17\nport 5432\nhost a\nuser c\n"}
    assert laptop.memory_files() == desktop.memory_files() == wanted


def test_an_open_session_is_sent_to_its_last_whole_line_and_never_changed(laptop, desktop):
    session = laptop.begin("one")
    whole = laptop.transcript(session).read_bytes()
    write(laptop.transcript(session), whole + b'{"type":"user","mess')
    mark_live(laptop.profile, session)
    settle(laptop, desktop, rounds=1)
    assert desktop.live() == {session: ["one"]}

    write(laptop.transcript(session), whole)
    desktop.go_on(session, "two")
    desktop.sync()
    assert "is open here" in laptop.sync().waiting[0]
    assert laptop.transcript(session).read_bytes() == whole
    shutil.rmtree(laptop.profile.registry)
    laptop.sync()
    assert laptop.live() == {session: ["one", "two"]}


def test_a_dry_run_says_what_would_happen_and_changes_nothing(laptop, desktop, store):
    sent, own = laptop.begin(), desktop.begin()
    laptop.sync()
    before = objects_in(store), desktop.world.snapshot()
    result = desktop.sync(dry_run=True)
    assert (result.taken, result.sent) == ([sent], [own])
    assert (objects_in(store), desktop.world.snapshot()) == before
    assert desktop.sync().taken == [sent]


def test_undo_takes_a_sync_back(laptop, desktop):
    session = laptop.begin("one")
    settle(laptop, desktop, rounds=1)
    before = desktop.world.snapshot()
    laptop.go_on(session, "two")
    settle(laptop, desktop, rounds=1)
    undo(profile=desktop.profile)
    assert desktop.world.snapshot() == before
    settle(desktop, laptop)
    assert laptop.live() == desktop.live() == {session: ["one", "two"]}


def test_grants_need_trust_and_schedules_never_travel(laptop, desktop, make_machine):
    script = Script(laptop.profile, laptop.app)
    script.user("hello", permissionMode="bypassPermissions")
    script.tool(
        "CronCreate", {"cron": "* * * * *"}, "ok", toolUseResult={"id": "ab12", "humanSchedule": "Every minute"}
    )
    write(laptop.profile.root / "jobs" / script.id[:8] / "state.json", {"sessionId": script.id})
    laptop.begin()
    laptop.sync()
    trusting = make_machine(trust=True)
    assert "the permission mode bypassPermissions" in desktop.sync().withheld and not trusting.sync().withheld

    for machine, is_trusted in (desktop, False), (trusting, True):
        text = machine.transcript(script.id).read_bytes()
        assert (b"bypassPermissions" in text) == is_trusted
        assert b"humanSchedule" not in text and not (machine.profile.root / "jobs").exists()
        entries = read(machine.profile.config)["projects"] if machine.profile.config.exists() else {}
        assert entries.get(config_key(str(machine.app)), {}).get("hasTrustDialogAccepted", False) == is_trusted


def test_a_map_works_both_ways_and_exclusions_neither_way(laptop, make_machine):
    shop = make_machine("other", "elsewhere/shop", mapping={})
    shop.join(laptop.world.root / "store", mapping={str(laptop.app): shop.app}, exclude=[shop.home / "work"])
    for machine in laptop, shop:
        (machine.home / "work").mkdir()
    first, second = laptop.begin("from the laptop"), shop.begin("from the shop")
    private, other = shop.begin(project=shop.home / "work"), laptop.begin(project=laptop.home / "work")
    settle(laptop, shop)
    assert laptop.live().keys() == {first, second, other} and shop.live().keys() == {first, second, private}
    for machine in laptop, shop:
        assert machine.transcript(first).parent == machine.transcript(second).parent == machine.memory.parent
        assert not machine.archived()


def test_the_git_remote_finds_a_project_at_another_path(laptop, make_machine):
    clone = make_machine("other", "src/clone")
    (clone.home / "code/app/api").mkdir(parents=True)
    for machine, remote in (
        (laptop, "git@example.invalid:acme/app.git"),
        (clone, "https://u:PASS@example.invalid/acme/app"),
    ):
        write(machine.app / ".git/config", f'[remote "origin"]\n\turl = {remote}\n')
        (machine.app / "api").mkdir()
    clone.begin()
    session = laptop.begin(project=laptop.app / "api")
    settle(laptop, clone)
    assert clone.transcript(session).parent == clone.profile.folder(str(clone.app / "api"))
    assert len(laptop.live()) == 2
    assert not any(b"PASS" in data for data in opened(laptop.world.root / "store", laptop).values())


def test_a_move_changes_no_path_elsewhere_and_sends_no_session_again(laptop, desktop):
    session = laptop.begin("one")
    write(laptop.memory / "db.md", "14\n")
    settle(laptop, desktop)
    move(laptop.app, laptop.home / "renamed", folder=True, profile=laptop.profile)
    laptop.app = laptop.home / "renamed"
    assert laptop.sync().sent == []
    laptop.go_on(session, "two")
    write(laptop.memory / "db.md", "17\n")
    laptop.begin("new here"), desktop.begin("new there")
    settle(laptop, desktop)
    assert laptop.live() == desktop.live() and len(laptop.live()) == 3
    for machine in laptop, desktop:
        assert {path.parent for path in machine.profile.projects.glob("*/*.jsonl")} == {machine.memory.parent}
        assert machine.memory_files()["db.md"] == b"17\n"


@pytest.mark.parametrize("project", ["/srv/app", r"\\server\share\app"])
def test_a_project_with_a_path_of_another_system_waits_in_the_archive_and_can_be_restored(laptop, desktop, project):
    script = Script(laptop.profile, project).turn("the narwhal")
    laptop.sync()
    assert desktop.sync().archived == [script.id]
    assert restore_session(script.id, profile=desktop.profile).project == project


def test_a_project_that_is_not_here_waits_in_the_archive(laptop, desktop):
    desktop.app.rmdir()
    script = Script(laptop.profile, laptop.app)
    script.user("the narwhal", permissionMode="bypassPermissions")
    write(laptop.memory / "db.md", "17\n")
    laptop.sync()
    assert desktop.sync().archived == [script.id] and not desktop.live()
    script.turn("again")
    settle(laptop, desktop)
    (hit,) = search_sessions("narwhal", profile=desktop.profile)
    assert hit.archived and hit.project == str(desktop.app)
    assert desktop.archived() == {script.id: ["the narwhal", "again"]}

    desktop.app.mkdir()
    assert desktop.sync().taken == [script.id]
    assert desktop.live() == laptop.live() and desktop.memory_files() == laptop.memory_files()


def test_what_is_restored_from_the_archive_was_screened_and_goes_on(laptop, desktop):
    script = Script(laptop.profile, laptop.app)
    script.user("old", permissionMode="bypassPermissions")
    age(script.path, 90)
    laptop.sync()
    assert desktop.sync().archived == [script.id] and not desktop.live()
    restore_session(script.id, profile=desktop.profile)
    assert b"bypassPermissions" not in desktop.transcript(script.id).read_bytes()
    desktop.go_on(script.id, "new")
    settle(desktop, laptop)
    assert laptop.live() == desktop.live() == {script.id: ["old", "new"]}


def test_the_clean_up_never_spreads_and_is_never_undone(laptop, desktop):
    session = laptop.begin("one")
    settle(laptop, desktop, rounds=1)
    laptop.transcript(session).unlink()
    settle(laptop, desktop)
    assert (laptop.live(), laptop.archived()) == ({}, {session: ["one"]})
    assert desktop.live() == {session: ["one"]}
    desktop.go_on(session, "two")
    settle(desktop, laptop, rounds=1)
    assert laptop.live() == {session: ["one", "two"]}


def test_a_fold_keeps_the_files_that_the_clean_up_took_here(laptop, make_machine):
    session = laptop.begin()
    checkpoint = write(laptop.profile.root / "file-history" / session / "abc@v1", "early")
    laptop.sync()
    checkpoint.unlink()
    for number in range(10):
        laptop.go_on(session, str(number))
        laptop.sync()
    (late := make_machine()).sync()
    assert (late.profile.root / "file-history" / session / "abc@v1").read_bytes() == b"early"
    assert not checkpoint.exists()


def test_a_pasted_text_travels_with_its_prompt(laptop, desktop):
    session = laptop.begin()
    prompt = {"display": "[Pasted]", "pastedContents": {"1": {"contentHash": "ab12"}}, "timestamp": 5}
    with laptop.profile.history.open("ab") as file:
        file.write(line(prompt | {"project": str(laptop.app), "sessionId": session}))
    add_prompt(laptop.profile, laptop.home, "of no session that is synced", "other")
    write(laptop.profile.root / "paste-cache/ab12.txt", "pasted")
    settle(laptop, desktop, rounds=1)
    assert (desktop.profile.root / "paste-cache/ab12.txt").read_bytes() == b"pasted"
    assert [entry.command for entry in log(profile=desktop.profile)] == ["sync"]


def test_what_only_the_archive_has_is_sent_too(laptop, desktop):
    session = laptop.begin("long ago")
    age(laptop.transcript(session), 90)
    archive_sessions(None, profile=laptop.profile)
    laptop.transcript(session).unlink()
    assert laptop.sync().sent == [session] == desktop.sync().archived
    settle(laptop, desktop)
    assert laptop.archived() == desktop.archived() == {session: ["long ago"]} and not laptop.live()


def test_trust_that_is_given_later_brings_the_entries(laptop, desktop, store):
    laptop.begin()
    settle(laptop, desktop, rounds=1)
    desktop.join(store, trust=True)
    desktop.sync()
    assert read(desktop.profile.config)["projects"][config_key(str(desktop.app))] == {"hasTrustDialogAccepted": True}


def test_any_id_and_any_file_name_travel_but_a_conflicted_copy_does_not(laptop, desktop):
    transcript = add_session(laptop.profile, laptop.app, "chosen by a program", session="nightly-42")
    long_name = "größer-" * 16 + ".txt"
    write(transcript.with_suffix("") / "tool-results" / long_name, "saved")
    session = laptop.begin("usual")
    shutil.copy(laptop.transcript(session), transcript.with_name(f"{session}-LAPTOP.jsonl"))
    settle(laptop, desktop, rounds=1)
    assert desktop.live() == {"nightly-42": ["chosen by a program"], session: ["usual"]}
    assert (desktop.transcript("nightly-42").with_suffix("") / "tool-results" / long_name).read_bytes() == b"saved"


def test_what_only_ends_like_a_transcript_is_no_session(laptop):
    session = laptop.begin("one")
    transcript = laptop.transcript(session)
    transcript.with_name(f"._{transcript.name}").write_bytes(b"\0\5\x16\7")  # macOS leaves these on a foreign disk
    write(transcript.with_name("notes.jsonl") / "a.txt", "a folder")
    synced = laptop.sync()
    assert (synced.sent, synced.notes, synced.waiting) == ([session], [], [])


@pytest.mark.slow
def test_real_transcripts_arrive_turn_by_turn_as_an_import_gives_them(laptop, make_machine, make_world, recent):
    """Each is sent in three pieces, cut anywhere. It must end up as it does when it is imported in one."""
    originals = {path.relative_to(recent): path.read_bytes() for path in sorted(recent.glob("projects/*/*.jsonl"))[::3]}
    owners = {read_owner(recent / name) for name in originals}
    other, judge = make_machine("other"), make_world("other")

    def mapping(home):
        return {owner: home / f"p{number}" for number, owner in enumerate(sorted(owners))}

    for folder in (*mapping(other.home).values(), *mapping(judge.home).values()):
        folder.mkdir()
    other.join(laptop.world.root / "store", mapping=mapping(other.home))
    for share in 0.3, 0.7, 1:
        for name, data in originals.items():
            write(laptop.profile.root / name, data[: int(len(data) * share)])
        laptop.sync()
        assert not other.sync().branched
    export(judge.temp / "all.tar.gz", everything=True, profile=laptop.profile)
    import_archive(judge.temp / "all.tar.gz", mapping=mapping(judge.home), profile=judge.profile)

    def turns(world):
        lines = {path.name: path.read_bytes().splitlines() for path in world.profile.projects.glob("*/*.jsonl")}
        root = world.root.name.encode()
        return {name: [one.replace(root, b"") for one in own if b'"parentUuid"' in one] for name, own in lines.items()}

    assert turns(other.world) == turns(judge) and len(turns(judge)) == len(originals)
    assert not other.sync().sent
