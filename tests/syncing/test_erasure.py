"""The store's side of `delete`, `forget` and `scrub`."""

import base64

import pytest

from claude_relocate import archive_sessions, delete_sessions, forget, move, scrub, undo
from claude_relocate.syncing.key import Key

from support.machines import delayed, objects_in, opened, settle
from support.samples import write

SECRET = "sk-live-4fJq9ZxT72mBvK0w"


@pytest.fixture(autouse=True)
def quick_fingerprints(monkeypatch):
    monkeypatch.setattr("claude_relocate.redaction.fingerprints._ROUNDS", 1)


def parcels_of(store, machine, session):
    return list(store.glob(f"parcels/*/{Key.of(machine.profile).tag(session)}.*"))


def revive(store, objects):
    for name, data in objects.items():
        write(store / name, data)


def holders(store, *machines):
    files = [path for machine in machines for path in machine.home.rglob("*") if path.is_file()]
    found = [path for path in files if SECRET.encode() in path.read_bytes()]
    return found + [name for name, data in opened(store, machines[0]).items() if SECRET.encode() in data]


def test_a_deletion_reaches_all_and_stays_when_old_objects_return(laptop, desktop, make_machine, store):
    session, kept = laptop.begin("gone"), laptop.begin("kept")
    settle(laptop, desktop)
    old = objects_in(store)
    delete_sessions([session], profile=desktop.profile)
    assert desktop.sync().erased_there == [session] and not parcels_of(store, laptop, session)
    revive(store, old)
    (late := make_machine()).sync()
    assert laptop.sync().erased_here == [session]
    assert laptop.live() == desktop.live() == late.live() == {kept: ["kept"]}
    assert not laptop.archived() and not parcels_of(store, laptop, session)

    undo(profile=desktop.profile)
    settle(desktop, laptop, late, rounds=1)
    assert laptop.live()[session] == late.live()[session] == ["gone"]


@pytest.mark.parametrize("was_sent", [False, True])
def test_a_session_that_went_on_meanwhile_is_kept(laptop, desktop, make_machine, was_sent):
    session = laptop.begin("one")
    settle(laptop, desktop)
    desktop.go_on(session, "two")
    if was_sent:
        desktop.sync()
    delete_sessions([session], profile=laptop.profile)
    settle(laptop, desktop, late := make_machine())
    assert laptop.live() == desktop.live() == late.live() == {session: ["one", "two"]}


def test_deleted_turns_stay_gone_when_the_session_went_another_way_elsewhere(laptop, desktop, make_machine):
    session, third = laptop.begin("one"), make_machine()
    settle(laptop, desktop)
    laptop.go_on(session, "deleted")
    settle(laptop, third)
    desktop.go_on(session, "kept")
    delete_sessions([session], profile=laptop.profile)
    settle(laptop, desktop, third)
    assert laptop.live() == desktop.live() == third.live() == {session: ["one", "kept"]}


def test_a_move_does_not_count_as_going_on(laptop, desktop, store):
    session = laptop.begin("one")
    settle(laptop, desktop)
    laptop.go_on(session, "two")
    laptop.sync()
    move(desktop.app, desktop.home / "moved", folder=True, profile=desktop.profile)
    with delayed(store.glob("parcels/*/*")):
        assert desktop.sync().waiting
    delete_sessions([session], profile=laptop.profile)
    settle(laptop, desktop)
    assert laptop.live() == desktop.live() == {}


def test_the_archive_gives_back_what_a_deletion_took_from_a_session_that_went_on(laptop, desktop, store):
    session = laptop.begin("one")
    settle(laptop, desktop)
    desktop.go_on(session, "two")
    before = objects_in(store)
    desktop.sync()
    archive_sessions(None, profile=desktop.profile)
    desktop.transcript(session).unlink()
    delete_sessions([session], profile=laptop.profile)
    with delayed(store / name for name in objects_in(store).keys() - before.keys()):
        laptop.sync()
    settle(desktop, laptop)
    assert laptop.live() == desktop.archived() == {session: ["one", "two"]} and not desktop.live()
    assert not laptop.sync().waiting and not desktop.sync().sent


def test_a_forgotten_session_leaves_store_and_archives_until_it_goes_on(laptop, desktop, store):
    session = laptop.begin("one")
    settle(laptop, desktop)
    for machine in laptop, desktop:
        archive_sessions(None, profile=machine.profile)
    forget(session, profile=laptop.profile)
    settle(laptop, desktop)
    assert not desktop.archived() and desktop.live() and not parcels_of(store, laptop, session)
    desktop.go_on(session, "two")
    settle(desktop, laptop)
    assert laptop.live() == {session: ["one", "two"]}


def test_a_scrubbed_value_leaves_every_object_and_never_returns(laptop, desktop, make_machine, store):
    session, lost = laptop.begin(f"use {SECRET}"), make_machine("lost")
    write(laptop.profile.root / "file-history" / session / "abc@v1", f"KEY={SECRET}")
    write(laptop.memory / "keys.md", f"the key is {SECRET}\n")
    only_there = lost.begin(f"a machine that never syncs again had {SECRET}")
    settle(laptop, desktop, rounds=1)
    lost.sync()
    old = objects_in(store)
    desktop.go_on(session, f"not yet sent: {SECRET}")

    scrub([SECRET], profile=laptop.profile)
    laptop.sync()
    assert holders(store, laptop) == []
    revive(store, old)
    (late := make_machine()).sync()
    settle(desktop, laptop, late)
    assert holders(store, laptop, desktop, late) == []
    assert laptop.live() == desktop.live() == late.live() and late.live().keys() == {session, only_there}
    assert len(late.live()[session]) == 2 and not list(late.profile.root.glob("file-history/*/*"))
    assert laptop.memory_files() == desktop.memory_files() == late.memory_files()
    assert list(late.memory_files()) == ["keys.md"]

    desktop.go_on(session, f"pasted again: {SECRET}")
    settle(desktop, laptop)
    assert holders(store, laptop) == []


def test_a_value_that_is_only_there_in_base64_leaves_the_store_and_every_machine(laptop, desktop, store):
    encoded = base64.b64encode(SECRET.encode()).decode()
    session = laptop.begin(f"data:\n  key: {encoded}")
    settle(laptop, desktop, rounds=1)
    scrub([SECRET], profile=laptop.profile)
    settle(laptop, desktop)
    assert laptop.live() == desktop.live() == {session: [f"data:\n  key: {'redacted':X<32}"]}
    assert not any(encoded[:12].encode() in data for data in opened(store, laptop).values())


def test_what_was_sent_unaware_of_a_scrub_is_masked_before_it_is_taken(laptop, desktop, store):
    session = laptop.begin(f"use {SECRET}")
    settle(laptop, desktop)
    before = objects_in(store)
    desktop.go_on(session, f"again {SECRET}")
    desktop.sync()
    late = {name: data for name, data in objects_in(store).items() if name not in before}
    for name in late:
        (store / name).unlink()
    revive(store, before)
    scrub([SECRET], profile=laptop.profile)
    laptop.sync()
    revive(store, late)
    laptop.sync()
    assert len(laptop.live()[session]) == 2 and holders(store, laptop) == []
