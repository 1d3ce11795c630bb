"""A session that goes between Linux and Windows, with the real client of each as the judge."""

import json

import pytest

from claude_relocate.claude.layout.memory import MARKERS
from claude_relocate.claude.paths import folder_name

from support.samples import write
from support.wine import WindowsMachine, as_windows

pytestmark = pytest.mark.needs("wine")
PROJECT = "mein Büro"


@pytest.fixture
def pc(make_world):
    machine = WindowsMachine(make_world("Jörg K"))
    yield machine
    machine.model.close()


@pytest.fixture
def begun(pc, home):
    """A session with memory on Windows, and the project's folder on both machines."""
    for machine in pc.home, home:
        (machine / PROJECT).mkdir()
    session = pc.ask(pc.home / PROJECT, "the word is pelican")
    filed = pc.world.profile.projects / folder_name(as_windows(pc.home / PROJECT))
    write(filed / "memory" / "MEMORY.md", "- the port is 8417\r\n")
    return session


def knows(model, *words):
    return all(word in json.dumps(model.turns[-1]) for word in words)


def test_export_and_import_to_linux_and_back(pc, begun, claude, cli, home, world):
    there, back = world.temp / "there.tar.gz", world.temp / "back.tar.gz"
    pc.cli("export", PROJECT, "-o", there)
    cli("import", there)
    assert claude.ask(home / PROJECT, "and then heron", "--continue") == begun
    assert knows(claude.model, "pelican", "8417")

    write(world.profile.folder(str(home / PROJECT)) / "memory" / "todo: later.md", "- a name that Windows forbids\n")
    cli("export", PROJECT, "-o", back)
    pc.cli("import", back)
    assert pc.ask(pc.home / PROJECT, "which words?", "--continue") == begun
    assert knows(pc.model, "pelican", "heron", "8417")
    assert len(list(pc.world.profile.projects.glob("*/*.jsonl"))) == 1
    names = [path.name for path in pc.world.profile.projects.glob("*/memory/todo*")]
    assert len(names) == 1 and ":" not in names[0]


def test_sync_with_a_linux_profile(pc, begun, claude, cli, home, world):
    pc.cli("sync", "init", world.root / "store")
    pc.cli("sync")
    cli("sync", "init", world.root / "store", env={"CLAUDE_RELOCATE_KEY": pc.cli("sync", "key").stdout.strip()})
    cli("sync")
    assert claude.ask(home / PROJECT, "and then heron", "--continue") == begun
    assert knows(claude.model, "pelican", "8417")

    write(world.profile.folder(str(home / PROJECT)) / "memory" / "MEMORY.md", "- the port is 9528\n")
    cli("sync")
    pc.cli("sync")
    assert pc.ask(pc.home / PROJECT, "which words?", "--continue") == begun
    assert knows(pc.model, "pelican", "heron", "9528")
    memory = [path for path in pc.world.profile.projects.glob("*/memory/*") if path.name not in MARKERS]
    assert [path.read_bytes() for path in memory] == [b"- the port is 9528\n"]
    assert len(list(pc.world.profile.projects.glob("*/*.jsonl"))) == 1
