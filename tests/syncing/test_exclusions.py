"""What `--exclude` holds back stays here, whatever becomes of its folder."""

import shutil

import pytest

from claude_relocate import move, sync_status, undo
from claude_relocate.errors import RelocateError
from claude_relocate.files.birth import birth_time

from support.machines import Machine, opened, settle
from support.samples import write


def test_an_exclusion_stays_until_it_is_ended(world, store):
    machine = Machine(world)
    session = machine.begin("confidential")
    machine.join(store, exclude=[machine.app])
    assert machine.join(store, trust=True).excluded == [str(machine.app)]
    assert machine.sync().sent == []
    with pytest.raises(RelocateError, match="not one of the exclusions"):
        machine.join(store, include=[machine.app / "part"])
    machine.join(store, include=[machine.app])
    assert machine.sync().sent == [session]


@pytest.mark.parametrize("old", ["code", "code/app", "code/app/part"])
def test_an_exclusion_follows_a_move(world, store, old):
    machine = Machine(world)
    (machine.app / "part").mkdir()
    session = machine.begin("confidential", project=machine.app / "part")
    machine.join(store, exclude=[machine.app])
    move(machine.home / old, machine.home / "new", folder=True)
    move(machine.home / "new", machine.home / "newer", folder=True)
    assert machine.sync().sent == []
    (moved,) = [path for path in sync_status().excluded if "newer" in path]
    machine.join(store, include=[moved])
    assert machine.sync().sent == [session]


def test_an_exclusion_follows_an_undo(world, store):
    machine = Machine(world)
    machine.begin("confidential")
    move(machine.app, machine.home / "private", folder=True)
    machine.join(store, exclude=[machine.home / "private"])
    undo()
    assert machine.sync().sent == []


def work_in(machine, project):
    write(machine.profile.folder(str(project)) / "memory/plan.md", "confidential\n")
    return machine.begin("confidential", project=project)


def has_leaked(store, machine):
    return any(b"confidential" in data for data in opened(store, machine).values())


@pytest.mark.parametrize(("old", "below"), [("code", "app/part"), ("code/app", "part"), ("code/app/part", "")])
def test_an_exclusion_follows_a_plain_rename(world, store, old, below):
    machine = Machine(world)
    (machine.app / "part").mkdir()
    work_in(machine, machine.app / "part")
    machine.join(store, exclude=[machine.app])
    project = (machine.home / old).rename(machine.home / "new") / below
    session = work_in(machine, project)
    (found,) = [path for path in sync_status().excluded if path != str(machine.app)]
    public = machine.begin("public", project=machine.home)
    assert machine.sync().sent == [public] and not has_leaked(store, machine)
    machine.join(store, include=[found])
    assert machine.sync().sent == [session]


@pytest.mark.parametrize("is_deleted", [False, True])
def test_an_exclusion_follows_to_another_drive(world, store, is_deleted):
    """There, `mv` copies the folder and deletes it."""
    machine, other = Machine(world), world.home / "other"
    for name in "README.md", "main.py", "notes.md":
        for folder in machine.app, other:
            write(folder / name, f"of {folder.name}")
    machine.join(store, exclude=[machine.app])
    copy = shutil.copytree(machine.app, machine.home / "drive/new")
    if is_deleted:
        shutil.rmtree(machine.app)
        write(copy / "main.py", "edited")
    write(copy / "notes.md", "edited")
    (copy / "part").mkdir()
    session, public = work_in(machine, copy / "part"), machine.begin("public", project=other)
    synced = machine.sync()
    assert synced.sent == [public] and not has_leaked(store, machine) and str(copy) in synced.notes[0]
    machine.join(store, include=[copy])
    later = machine.begin("public", project=copy)
    assert set(machine.sync().sent) == {session, later}


def test_a_name_that_it_had_between_two_syncs_is_excluded(world, store):
    machine = Machine(world)
    long_gone = machine.begin("public", project=machine.home / "deleted")
    machine.join(store, exclude=[machine.app])
    work_in(machine, between := machine.app.rename(machine.home / "between"))
    work_in(machine, last := between.rename(machine.home / "last"))
    assert machine.sync().sent == [long_gone]
    shutil.rmtree(last)
    machine.begin("public", project=machine.home)
    assert len(machine.sync().sent) == 1 and not has_leaked(store, machine)


def test_a_folder_that_came_later_is_known_again_though_the_store_was_away(world, store):
    machine = Machine(world)
    machine.join(store, exclude=[machine.home / "later"])
    (machine.home / "later").mkdir()
    away = store.rename(world.root / "away")
    with pytest.raises(RelocateError, match="no store"):
        machine.sync()
    away.rename(store)
    work_in(machine, (machine.home / "later").rename(machine.home / "new"))
    assert machine.sync().sent == [] and not has_leaked(store, machine)


def test_nothing_arrives_in_a_renamed_folder(laptop, desktop, store):
    (laptop.home / "new").mkdir()
    laptop.begin(project=laptop.home / "new")
    desktop.join(store, exclude=[desktop.app])
    desktop.app.rename(desktop.home / "new")
    settle(laptop, desktop, rounds=1)
    assert not desktop.live() and not desktop.archived()


def test_a_new_folder_is_not_taken_for_a_deleted_one(world, store):
    machine = Machine(world)
    if birth_time(str(machine.app)) is None:
        pytest.skip("this file system keeps no time of birth")
    machine.join(store, exclude=[machine.app])
    machine.app.rmdir()
    (machine.home / "code/other").mkdir()
    session = machine.begin("public", project=machine.home / "code/other")
    assert machine.sync().sent == [session]
