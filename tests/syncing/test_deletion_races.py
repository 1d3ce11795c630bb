"""Deletions, forks, names and clean-ups on machines that have not heard of each other's."""

import pytest

from claude_relocate import (
    archive_sessions,
    delete_sessions,
    export,
    import_archive,
    list_sessions,
    rename_session,
    restore_session,
    undo,
)
from claude_relocate.bundle.archived import ArchiveFolder

from support.machines import archived_prompts, delayed, objects_in, opened, settle
from support.samples import records, write


def delete(machine, session):
    delete_sessions([session], profile=machine.profile)


def sync_unaware(machine, store, *others):
    """Syncs, and then each of the others does before what it wrote or deleted has reached them."""
    before = objects_in(store)
    machine.sync()
    after = objects_in(store)
    deleted = [write(store / name, before[name]) for name in before.keys() - after.keys()]
    with delayed(store / name for name in after.keys() - before.keys()):
        settle(*others, rounds=1)
    for path in deleted:
        path.unlink(missing_ok=True)


def clean_up(machine, session):
    machine.transcript(session).unlink()


def turns(machine):
    return sorted(machine.live().values())


def archived_ends(machine, session):
    """A state can be there twice, if another was the latest in between."""
    return {archived_prompts(path, session)[-1] for path in ArchiveFolder(machine.profile).parts(session)}


def is_at_rest(*machines):
    return not any(synced.waiting or synced.sent or synced.taken for synced in (one.sync() for one in machines))


@pytest.fixture
def session(laptop, desktop):
    session = laptop.begin("start")
    write(laptop.profile.root / "file-history" / session / "abc@v1", "early")
    settle(laptop, desktop, rounds=1)
    return session


def fork_against_deletion(laptop, desktop, store, session, deleted_rank, *unsent):
    """The desktop files a branch, while the laptop deletes its side and takes the desktop's as the session."""
    desktop.go_on(session, "kept", rank=5)
    laptop.go_on(session, "doomed", rank=deleted_rank)
    sync_unaware(laptop, store, desktop)
    for prompt in unsent:
        laptop.go_on(session, prompt)
    delete(laptop, session)
    sync_unaware(desktop, store, laptop)
    assert turns(desktop) == [["start", "doomed"], ["start", "kept"]] and turns(laptop) == [["start", "kept"]]


@pytest.mark.parametrize(("deleted_rank", "unsent"), [(0, []), (9, []), (9, ["only the laptop had this"])])
def test_one_session_is_left_of_a_fork_that_raced_a_deletion(laptop, desktop, store, session, deleted_rank, unsent):
    fork_against_deletion(laptop, desktop, store, session, deleted_rank, *unsent)
    settle(laptop, desktop, rounds=3)
    assert laptop.live() == desktop.live() and turns(laptop) == [["start", "kept"]]
    assert not any(b'"content":"doomed"' in data for data in opened(store, laptop).values())
    assert is_at_rest(laptop, desktop)


def test_of_two_with_the_kept_turns_the_one_that_went_on_stays(laptop, desktop, store, session):
    fork_against_deletion(laptop, desktop, store, session, 0)
    laptop.go_on(session, "further")
    settle(laptop, desktop, rounds=3)
    assert laptop.live() == desktop.live() == {session: ["start", "kept", "further"]}


def test_a_branch_of_deleted_turns_that_went_on_is_kept(laptop, desktop, store, session):
    fork_against_deletion(laptop, desktop, store, session, 9)
    (branch,) = desktop.live().keys() - {session}
    desktop.go_on(branch, "after all")
    settle(desktop, laptop)
    assert laptop.live() == desktop.live() and turns(laptop) == [["start", "doomed", "after all"], ["start", "kept"]]


def test_an_undo_brings_the_turns_back_under_any_id(laptop, desktop, store, session):
    laptop.go_on(session, "back again", rank=9)
    laptop.sync()
    delete(laptop, session)
    laptop.sync()
    undo(profile=laptop.profile)
    desktop.go_on(session, "kept", rank=0)
    settle(laptop, desktop, rounds=3)
    assert laptop.live() == desktop.live() and turns(laptop) == [["start", "back again"], ["start", "kept"]]


def test_an_undo_counts_also_when_the_session_has_arrived_again(laptop, desktop, session, monkeypatch):
    # The deletion names only the last turn, so the desktop's undo of the start leaves it in force.
    monkeypatch.setattr("claude_relocate.syncing.deleted_turns._MOST_RECORDS", 2)
    laptop.go_on(session, "back again", rank=9)
    deletion = delete_sessions([session], profile=laptop.profile).operation
    settle(laptop, desktop, rounds=1)
    undo(profile=desktop.profile)
    settle(desktop, laptop, rounds=1)
    assert laptop.live() == {session: ["start"]}
    undo(deletion, profile=laptop.profile)
    desktop.go_on(session, "kept", rank=0)
    settle(desktop, laptop)
    assert laptop.live() == desktop.live() and turns(laptop) == [["start", "back again"], ["start", "kept"]]


def test_a_copy_that_somebody_imported_is_not_deleted_with_its_original(laptop, desktop, session, world):
    (other := desktop.home / "other").mkdir()
    export(world.temp / "app.tar.gz", [laptop.app], profile=laptop.profile)
    import_archive(world.temp / "app.tar.gz", to=other, profile=desktop.profile)
    (copy,) = desktop.live().keys() - {session}
    delete(laptop, session)
    settle(laptop, desktop)
    assert desktop.live() == {copy: ["start"]}


def test_deleted_turns_leave_an_archive_that_has_both_ways(laptop, desktop, make_machine, store, session):
    (away := make_machine()).app.rmdir()
    laptop.go_on(session, "kept")
    desktop.go_on(session, "doomed")
    sync_unaware(desktop, store, laptop)
    away.sync()
    assert archived_ends(away, session) == {"kept", "doomed"}
    delete(desktop, session)
    settle(desktop, laptop, away)
    assert away.archived() == {session: ["start", "kept"]}
    assert archived_ends(away, session) == {"kept"}


@pytest.mark.parametrize("was_archived", [False, True])
def test_the_backup_completes_a_session_that_went_on(laptop, desktop, make_machine, store, session, was_archived):
    if was_archived:
        archive_sessions(None, profile=laptop.profile)
        clean_up(laptop, session)
    desktop.go_on(session, "went on")
    delete(laptop, session)
    sync_unaware(desktop, store, laptop)
    clean_up(desktop, session)
    settle(laptop, desktop, late := make_machine(), rounds=1)
    assert laptop.live() == late.live() == desktop.archived() == {session: ["start", "went on"]}
    assert (late.profile.root / "file-history" / session / "abc@v1").read_bytes() == b"early"
    assert was_archived or [prompt["display"] for prompt in records(late.profile.history)] == ["start", "went on"]
    assert not desktop.live() and is_at_rest(laptop, desktop, late)


@pytest.fixture
def without_start(laptop, desktop, store, session):
    """The session went on while it was deleted, and now only the laptop's backup has its start."""
    desktop.go_on(session, "went on")
    delete(laptop, session)
    sync_unaware(desktop, store, laptop)
    clean_up(desktop, session)


def test_turns_whose_start_is_gone_for_good_are_archived_and_can_go_on(laptop, desktop, session, without_start):
    for backup in laptop.profile.backups.iterdir():
        backup.unlink()
    settle(laptop, desktop, rounds=1)
    assert laptop.archived() == desktop.archived() == {session: ["went on"]} and is_at_rest(laptop, desktop)
    restore_session(session, profile=laptop.profile)
    laptop.go_on(session, "further")
    settle(laptop, desktop)
    assert laptop.live() == desktop.live() == {session: ["went on", "further"]} and is_at_rest(laptop, desktop)


def test_a_machine_that_has_the_start_still_brings_it(laptop, desktop, make_machine, session, without_start):
    settle(late := make_machine(), desktop)
    assert late.archived() == desktop.archived() == {session: ["went on"]}
    settle(laptop, desktop, late)
    assert laptop.live() == late.live() == desktop.archived() == {session: ["start", "went on"]}
    assert is_at_rest(laptop, desktop, late)


@pytest.mark.parametrize("deleter", ["laptop", "desktop"])
@pytest.mark.parametrize(("doomed", "kept"), [("left", "right"), ("right", "left")])
def test_prompts_are_deleted_with_their_turns_under_any_id(laptop, desktop, store, session, deleter, doomed, kept):
    laptop.go_on(session, "left", rank=0)
    desktop.go_on(session, "right", rank=9)
    settle(laptop, desktop)
    (name,) = [name for name, prompts in laptop.live().items() if doomed in prompts]
    delete({"laptop": laptop, "desktop": desktop}[deleter], name)
    settle(laptop, desktop)
    for machine in laptop, desktop:
        left = [prompt["display"] for prompt in records(machine.profile.history)]
        assert turns(machine) == [["start", kept]] and kept in left and doomed not in left
    assert not any(f'"{doomed}"'.encode() in data for data in opened(store, laptop).values())
    assert is_at_rest(laptop, desktop)


def test_an_archive_that_lags_completes_it_too(laptop, desktop, store, session):
    archive_sessions(None, profile=desktop.profile)
    desktop.go_on(session, "went on")
    delete(laptop, session)
    sync_unaware(desktop, store, laptop)
    clean_up(desktop, session)
    for backup in laptop.profile.backups.iterdir():
        backup.unlink()
    settle(desktop, laptop, rounds=1)
    assert laptop.live() == desktop.archived() == {session: ["start", "went on"]}


@pytest.mark.parametrize("is_deleted", [False, True])
def test_turns_that_only_the_archive_has_are_sent(laptop, desktop, session, is_deleted):
    desktop.go_on(session, "never sent")
    archive_sessions(None, profile=desktop.profile)
    clean_up(desktop, session)
    if is_deleted:
        delete(laptop, session)
    settle(laptop, desktop)
    assert laptop.live() == desktop.archived() == {session: ["start", "never sent"]}
    assert not desktop.live() and is_at_rest(laptop, desktop)


def test_two_that_merge_at_once_do_not_delete_what_the_other_builds_on(laptop, desktop, make_machine, store, session):
    rename_session(session, "auth", profile=laptop.profile)
    desktop.go_on(session, "right", rank=9)
    sync_unaware(laptop, store, desktop)
    laptop.go_on(session, "left", rank=0)
    rename_session(session, "login", profile=desktop.profile)
    sync_unaware(desktop, store, laptop)
    (late := make_machine()).sync()
    assert turns(late) == [["start", "left"], ["start", "right"]] and not late.sync().waiting


def test_a_name_stays_when_the_turns_after_it_become_a_branch(laptop, desktop, store, session):
    """The name is before the turn "shared" on one machine, and after it on the other."""
    desktop.go_on(session, "shared")
    desktop.sync()
    rename_session(session, "auth", profile=laptop.profile)
    settle(laptop, desktop, rounds=1)
    desktop.go_on(session, "right", rank=9)
    laptop.go_on(session, "left", rank=0)
    settle(desktop, laptop)
    for machine in laptop, desktop:
        assert {one.id: one.name for one in list_sessions(None, profile=machine.profile)}[session] == "auth"
