"""Memory between real profiles, through export and import."""

import gzip
import os
import random
import shutil

import pytest

from claude_relocate import forget, import_archive, move, undo
from claude_relocate.errors import Refused
from claude_relocate.merge import memory_exchange
from claude_relocate.merge.memory_past import past_path

from support.archives import exported, forge
from support.samples import add_session, write

INDEX = "- [DB](db.md)\n- [Tools](tools.md)\n"


class Machine:
    def __init__(self, world, project="app"):
        self.profile, self.home, self.project = world.profile, world.home, world.home / project
        self.project.mkdir()
        add_session(self.profile, self.project)

    @property
    def memory(self):
        return self.profile.folder(str(self.project)) / "memory"

    def files(self):
        found = (path for path in self.memory.rglob("*") if path.is_file())
        return {path.relative_to(self.memory).as_posix(): path.read_text("utf-8") for path in found}

    def write(self, **files):
        for name, text in files.items():
            write(self.memory / f"{name}.md", text)

    def export(self):
        return exported(self.project, profile=self.profile)

    def take(self, archive, **options):
        return import_archive(archive, to=self.project, profile=self.profile, **options)

    def move(self, name):
        move(self.project, self.home / name, folder=True, profile=self.profile)
        self.project = self.home / name


@pytest.fixture
def pair(world, there):
    laptop, desktop = Machine(world), Machine(there, "shop")
    laptop.write(MEMORY=INDEX, db="postgres 14\nport 5432\n", tools="pnpm\n")
    desktop.take(laptop.export())
    return laptop, desktop


def settled(laptop, desktop):
    """The files after an exchange, which a second one leaves as they are."""
    desktop.take(laptop.export())
    laptop.take(desktop.export())
    assert desktop.take(laptop.export()).operation is laptop.take(desktop.export()).operation is None
    assert laptop.files() == desktop.files()
    return laptop.files()


def test_edits_of_different_lines_both_hold(pair):
    laptop, desktop = pair
    laptop.write(db="postgres 16\nport 5432\n", MEMORY=INDEX + "- [A](a.md)\n", a="a\n")
    desktop.write(db="postgres 14\nport 6432\n", MEMORY=INDEX + "- [B](b.md)\n", b="b\n")
    files = settled(laptop, desktop)
    assert files["db.md"] == "postgres 16\nport 6432\n"
    assert sorted(files["MEMORY.md"].splitlines()) == ["- [A](a.md)", "- [B](b.md)", *INDEX.splitlines()]


def test_edits_of_one_line_are_both_kept_once_and_linked(pair):
    laptop, desktop = pair
    laptop.write(db="postgres 16\nport 5432\n")
    desktop.write(db="postgres 17\nport 5432\n")
    assert "cannot be merged" in desktop.take(laptop.export()).notes[0]
    files = settled(laptop, desktop)
    (copy,) = files.keys() - {"MEMORY.md", "db.md", "tools.md"}
    assert sorted(files[name][:11] for name in ("db.md", copy)) == ["postgres 16", "postgres 17"]
    assert files["MEMORY.md"] == f"- [DB](db.md)\n- [DB]({copy})\n- [Tools](tools.md)\n"


def test_a_deleted_file_goes_with_its_line_is_named_and_is_in_the_backup(pair):
    laptop, desktop = pair
    (laptop.memory / "db.md").unlink()
    imported = desktop.take(laptop.export())
    assert ("memory", "updated MEMORY.md; deleted db.md") in imported.summary
    with gzip.open(imported.backup) as backup:
        assert b"postgres 14" in backup.read()
    assert settled(laptop, desktop) == {"MEMORY.md": "- [Tools](tools.md)\n", "tools.md": "pnpm\n"}


def test_neither_an_export_nor_the_past_holds_deleted_text(pair):
    laptop, _ = pair
    laptop.write(db="port 5432\n")
    assert b"postgres" not in gzip.decompress(laptop.export()) + past_path(laptop.profile, laptop.memory).read_bytes()


def test_undo_takes_back_what_is_remembered(pair, there):
    laptop, desktop = pair
    laptop.write(db="postgres 16\nport 5432\n")
    (laptop.memory / "tools.md").unlink()
    desktop.write(db="postgres 14\nport 6432\n")
    archive, before = laptop.export(), there.snapshot()
    desktop.take(archive)
    after = desktop.files()
    desktop.export()
    undo(profile=desktop.profile)
    assert there.snapshot() == before
    desktop.take(archive)  # were the import still remembered, the undo would count as a later edit
    assert desktop.files() == after == settled(desktop, laptop)


def test_forget_erases_the_past_of_a_project_and_of_those_below_it(pair):
    laptop, desktop = pair
    for machine, path in (laptop, laptop.project), (desktop, desktop.home):
        forget(path, backups=True, profile=machine.profile)
        assert not past_path(machine.profile, machine.memory).exists()
    assert settled(laptop, desktop).keys() == {"MEMORY.md", "db.md", "tools.md"}


def test_a_dry_run_remembers_nothing(pair):
    laptop, desktop = pair
    laptop.write(db="postgres 16\n")
    past = past_path(desktop.profile, desktop.memory).read_bytes()
    assert ("memory", "updated db.md") in desktop.take(laptop.export(), dry_run=True).summary
    assert past_path(desktop.profile, desktop.memory).read_bytes() == past


@pytest.mark.parametrize("is_undone", [False, True])
def test_the_past_follows_a_move(pair, is_undone):
    laptop, desktop = pair
    old = laptop.project, past_path(laptop.profile, laptop.memory)
    laptop.move("renamed")
    assert not old[1].exists()
    laptop.write(db="postgres 16\nport 5432\n")
    desktop.write(db="postgres 14\nport 6432\n")
    if is_undone:
        laptop.export()
        undo(profile=laptop.profile)
        laptop.project = old[0]
    assert settled(laptop, desktop)["db.md"] == "postgres 16\nport 6432\n"


def test_the_past_follows_a_folder_that_a_setting_chose_inside_the_project(world, there):
    laptop, desktop = Machine(world), Machine(there)
    write(laptop.project / ".claude/settings.local.json", {"autoMemoryDirectory": str(laptop.project / "notes")})
    write(laptop.project / "notes/db.md", "14\n")
    desktop.take(laptop.export())
    laptop.move("renamed")
    write(laptop.project / "notes/db.md", "16\n")
    desktop.take(laptop.export())
    assert desktop.files() == {"db.md": "16\n"}


def test_two_projects_that_become_one_keep_both_pasts(pair, world):
    laptop, desktop = pair
    other = Machine(world, "other")
    other.write(other="x\n")
    other.export()
    move(laptop.project, other.project, force=True, profile=laptop.profile)
    other.write(db="postgres 16\nport 5432\n")
    assert settled(other, desktop).keys() == {"MEMORY.md", "db.md", "tools.md", "other.md"}


def test_a_file_that_is_renamed_only_in_case_is_renamed_there(pair):
    laptop, desktop = pair
    (laptop.memory / "db.md").rename(laptop.memory / "aside").rename(laptop.memory / "DB.md")
    assert settled(laptop, desktop).keys() == {"MEMORY.md", "DB.md", "tools.md"}


def test_a_past_that_began_after_a_move_follows_its_undo(world, there):
    laptop, desktop = Machine(world), Machine(there)
    laptop.write(db="14\n")
    laptop.move("renamed")
    desktop.take(laptop.export())
    undo(profile=laptop.profile)
    laptop.project = laptop.home / "app"
    laptop.write(db="16\n")
    assert settled(laptop, desktop) == {"db.md": "16\n"}


@pytest.mark.parametrize("is_made_again", [False, True])
def test_a_purged_folder_deletes_nothing_elsewhere(pair, is_made_again):
    laptop, desktop = pair
    before = laptop.files()
    shutil.rmtree(laptop.memory)
    if is_made_again:
        laptop.memory.mkdir()
    desktop.take(laptop.export())
    laptop.write(MEMORY="- [New](new.md)\n", new="new\n")
    assert settled(laptop, desktop).keys() == {*before, "new.md"}


def test_the_clients_markers_stay_here_and_do_not_make_a_purge_look_like_deletions(pair):
    laptop, desktop = pair
    before = desktop.files()
    for is_purged in False, True:
        if is_purged:
            shutil.rmtree(laptop.memory)
        for name in ".provider-account", ".other-provider", ".ask-before-move":
            write(laptop.memory / name, "")
        desktop.take(laptop.export())
        assert desktop.files() == before


@pytest.mark.parametrize("is_begun_anew", [False, True])
def test_losing_every_note_at_once_spreads_unless_a_new_memory_was_begun_there(pair, is_begun_anew):
    laptop, desktop = pair
    laptop.write(a="a\n", b="b\n")
    before = settled(laptop, desktop)
    shutil.rmtree(laptop.memory)
    laptop.write(MEMORY="", **({"new": "new\n"} if is_begun_anew else {}))
    assert settled(laptop, desktop).keys() == ({*before, "new.md"} if is_begun_anew else {"MEMORY.md"})


def test_a_damaged_past_loses_nothing_and_a_newer_one_is_refused(pair):
    laptop, desktop = pair
    write(past_path(desktop.profile, desktop.memory), '{"format": 99}')
    with pytest.raises(Refused, match="newer"):
        desktop.take(laptop.export())
    write(past_path(desktop.profile, desktop.memory), '{"form')
    assert settled(laptop, desktop).keys() == {"MEMORY.md", "db.md", "tools.md"}


def test_a_link_stays_a_link_and_one_that_leads_nowhere_is_no_deletion(pair):
    laptop, desktop = pair
    kept = (desktop.memory / "db.md").rename(desktop.home / "db.md")
    (desktop.memory / "db.md").symlink_to(kept)
    laptop.write(db="postgres 16\n")
    desktop.take(laptop.export())
    assert kept.read_text() == "postgres 16\n"
    kept.unlink()
    laptop.take(desktop.export())
    assert laptop.files()["db.md"] == "postgres 16\n"


def test_an_edit_between_plan_and_commit_is_merged_too(pair, monkeypatch):
    laptop, desktop = pair
    laptop.write(db="postgres 16\nport 5432\n")
    finish = memory_exchange.MemoryExchange.finish

    def edit_meanwhile(exchange):
        finish(exchange)
        if "6432" not in desktop.files()["db.md"]:
            desktop.write(db="postgres 14\nport 6432, now\n")

    monkeypatch.setattr(memory_exchange.MemoryExchange, "finish", edit_meanwhile)
    desktop.take(laptop.export())
    assert desktop.files()["db.md"] == "postgres 16\nport 6432, now\n"


@pytest.mark.parametrize("past", [{}, {"memory": {}}], ids=["format 1", "format 2"])
def test_names_from_linux_arrive_on_any_system(profile, home, past):
    names = {"todo: later.md": "todo_ later.md", "aux.md": "aux_.md"}
    files = {f"projects/0/memory/{name}": name.encode() for name in names}
    files["projects/0/memory/MEMORY.md"] = "".join(f"- [note]({name})\n" for name in names).encode()
    archive = forge(files, change=lambda manifest: manifest["projects"][0].update(past))
    import_archive(archive)
    memory, here = profile.folder(str(home / "app")) / "memory", list(names.values() if os.name == "nt" else names)
    assert [(memory / name).read_text() for name in here] == list(names)
    assert (memory / "MEMORY.md").read_text() == "".join(f"- [note]({name})\n" for name in here)
    assert import_archive(archive).operation is None


@pytest.mark.parametrize(
    "files",
    [
        {"../../settings.json": {"versions": [{"id": "a", "host": "h"}], "heads": {"a": ""}}},
        {"a.md": {"versions": [{"id": "a", "parents": ["a"], "host": "h"}], "heads": {"a": ""}}},
        {"a.md": {"versions": [{"id": str(number), "host": "h"} for number in range(50_001)]}},
        {"a.md": {"versions": [], "heads": {"a": "a.md"}}},
    ],
)
def test_an_invalid_past_is_refused(files):
    with pytest.raises(Refused, match="memory versions"):
        import_archive(forge({}, change=lambda manifest: manifest["projects"][0].update(memory={"files": files})))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))])
def test_three_machines_converge_through_moves_undos_copies_and_wrong_clocks(make_world, seed):
    chance, machines = random.Random(seed), [Machine(make_world(name)) for name in "abc"]
    last = [f"{number}: at first\n" for number in range(3)]
    machines[0].write(shared="".join(last), MEMORY="- [Shared](shared.md)\n")
    archives, notes = [machines[0].export()], {}
    for machine in machines:
        machine.take(archives[0])

    def edit(number, machine, step):
        text = f"{number}: {step}\n"
        machine.write(shared=machine.files()["shared.md"].replace(last[number], text))
        os.utime(machine.memory / "shared.md", (chance.randrange(10**9, 2 * 10**9),) * 2)
        last[number] = text

    def write_or_delete(number, machine, step):
        if notes.pop(name := f"note{number}.md", None):
            (machine.memory / name).unlink()
        else:
            notes[name] = chance.choice(["this\n", "that\n"])
            write(machine.memory / name, notes[name])

    def send(number, machine, step):
        archives.append(machine.export())

    def take(number, machine, step):
        if machine.take(chance.choice(archives)).operation and chance.random() < 0.3:
            undo(profile=machine.profile)

    def move_project(number, machine, step):
        machine.move(f"app{step}")

    def copy_profile(number, machine, step):
        machine.profile = type(machine.profile)(shutil.copytree(machine.profile.root, machine.home / f"copy{step}"))

    for step in range(40):
        number = chance.randrange(3)
        (action,) = chance.choices([edit, write_or_delete, send, take, move_project, copy_profile], [4, 4, 5, 6, 1, 1])
        action(number, machines[number], step)
    for machine in machines[1], machines[2], machines[1]:
        settled(machine, machines[0])
    for archive in archives[:3]:
        machines[2].take(archive)
    expected = {"MEMORY.md": "- [Shared](shared.md)\n", "shared.md": "".join(last), **notes}
    assert [machine.files() for machine in machines] == [expected] * 3
