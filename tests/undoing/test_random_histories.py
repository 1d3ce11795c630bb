"""Random operations, undos of undos, later work and links: nothing that the user made ever vanishes."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from claude_relocate import Profile, RelocateError, export, import_archive, log, move, undo

from support.samples import add_prompt, add_session, add_turn, line, records, turn, write

PROJECTS = ["a", "b", "c", "a/sub"]
projects = st.sampled_from(PROJECTS)
picks = st.integers(0, 7)


def files_below(folder):
    """As Claude Code would find them, through links."""
    return sorted(
        path for top, _, names in os.walk(folder, followlinks=True) for path in map(Path(top).joinpath, names)
    )


def pick(items, number):
    return items[number % len(items)] if items else None


class Histories(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp()).resolve()
        self.profile = Profile(self.root / "profile")
        for name in [*PROJECTS, "vault"]:
            (self.root / name).mkdir()
        self.said, self.remembered = [], []
        # The sessions of which the test itself made a second copy.
        self.doubled = set()

    def folder(self, project):
        return self.profile.folder(str(self.root / project))

    def transcripts(self):
        return sorted(path for path in self.profile.projects.glob("*/*.jsonl") if path.exists())

    def prompt(self):
        self.said.append(f"prompt {len(self.said)}.")
        return self.said[-1]

    def can_write_in(self, folder):
        return all(path.exists() or not path.is_symlink() for path in (folder, folder.parent))

    @initialize()
    def begin(self):
        for project in "a", "b":
            self.start_session(project)
            self.remember(project, "MEMORY.md")
            self.remember(project, "notes.md")
        self.export_project("a")

    @rule(project=projects)
    def start_session(self, project):
        if self.can_write_in(self.folder(project)):
            session = f"{len(self.said):08}-0000-4000-8000-{len(self.said):012}"
            add_session(self.profile, self.root / project, self.prompt(), session=session)

    @rule(number=picks)
    def go_on(self, number):
        if transcript := pick(self.transcripts(), number):
            cwd = next(record["cwd"] for record in records(transcript) if "cwd" in record)
            add_turn(transcript, cwd, self.prompt())
            add_prompt(self.profile, cwd, self.said[-1], transcript.stem)

    @rule(number=picks, project=projects)
    def go_on_at_another_path(self, number, project):
        """As a session does that was moved while it was open."""
        transcript = pick(self.transcripts(), number)
        if transcript and self.can_write_in(self.folder(project)):
            second = self.folder(project) / transcript.name
            if not os.path.lexists(second):
                parent = next(record["uuid"] for record in reversed(records(transcript)) if "uuid" in record)
                write(second, b"".join(map(line, turn(second.stem, self.root / project, self.prompt(), parent))))
                add_prompt(self.profile, self.root / project, self.said[-1], second.stem)
                self.doubled.add(second.name)

    @rule(project=projects, name=st.sampled_from(["MEMORY.md", "notes.md"]))
    def remember(self, project, name):
        if self.can_write_in(memory := self.folder(project) / "memory"):
            memory.mkdir(parents=True, exist_ok=True)
            self.remembered.append(f"- fact {len(self.remembered)}.")
            with open(memory / name, "ab") as file:
                file.write(self.remembered[-1].encode() + b"\n")

    @rule(guest=projects, host=projects, part=st.sampled_from(["", "memory"]))
    def share(self, guest, host, part):
        link, target = self.folder(guest) / part, self.folder(host) / part
        if target.is_dir() and not os.path.lexists(link) and self.can_write_in(link):
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(target)

    @rule(number=picks, part=st.sampled_from(["transcript", "memory", "folder"]))
    def keep_elsewhere(self, number, part):
        if transcript := pick(self.transcripts(), number):
            path = {"transcript": transcript, "memory": transcript.parent / "memory", "folder": transcript.parent}[part]
            if path.exists() and not path.is_symlink():
                place = self.root / "vault" / str(len(os.listdir(self.root / "vault")))
                path.symlink_to(path.rename(place))

    @rule(old=projects, new=projects)
    def move_project(self, old, new):
        with suppress(RelocateError):
            move(self.root / old, self.root / new, force=True, profile=self.profile)

    @rule(number=picks, new=projects)
    def move_session(self, number, new):
        if transcript := pick(self.transcripts(), number):
            with suppress(RelocateError):
                move(self.root, self.root / new, sessions=[transcript.stem], force=True, profile=self.profile)

    @rule(project=projects)
    def export_project(self, project):
        with suppress(RelocateError):
            export(self.root / "export.tar.gz", [self.root / project], profile=self.profile)

    @rule(project=projects)
    def import_project(self, project):
        with suppress(RelocateError):
            import_archive(self.root / "export.tar.gz", to=self.root / project, profile=self.profile)

    @rule(number=st.integers(0, 3))
    def undo_any(self, number):
        if entry := pick([entry for entry in log(profile=self.profile) if entry.can_undo], number):
            with suppress(RelocateError):
                undo(entry.id, profile=self.profile)

    @rule()
    def undo_newest(self):
        self.undo_any(0)

    @invariant()
    def nothing_has_vanished(self):
        files = [path for path in files_below(self.profile.projects) if path.exists()]
        spoken = b"".join(path.read_bytes() for path in self.transcripts()).decode()
        memory = b"".join(path.read_bytes() for path in files if path.suffix == ".md").decode()
        history = [entry["display"] for entry in records(self.profile.history)]
        assert [prompt for prompt in self.said if prompt not in spoken] == []
        assert [prompt for prompt in self.said if prompt not in history] == []
        assert [fact for fact in self.remembered if fact not in memory] == []

    @invariant()
    def no_session_is_in_two_folders(self):
        places = {}
        for transcript in self.transcripts():
            places.setdefault(transcript.name, set()).add(transcript.resolve())
        assert {name for name, files in places.items() if len(files) > 1} <= self.doubled


@pytest.mark.needs("symlinks")
@pytest.mark.parametrize("heir", ["is renamed with its folder", "is purged"])
def test_a_merge_that_is_redone_loses_no_memory_once_the_heir_is_gone(heir):
    state = Histories()
    state.begin()
    state.move_project(old="b", new="a")
    state.keep_elsewhere(number=0, part="folder")
    undone = undo(profile=state.profile).operation
    if heir == "is purged":
        shutil.rmtree(state.folder("a") / "memory")
        del state.remembered[:2]
        assert "MEMORY.md stays" in "".join(undo(undone, profile=state.profile).notes)
    else:
        state.move_project(old="a", new="c")
        with pytest.raises(RelocateError, match="builds on"):
            undo(undone, profile=state.profile)
    state.nothing_has_vanished()


@pytest.mark.needs("symlinks")
def test_a_join_that_is_redone_loses_no_turn_if_the_heir_has_changed():
    state = Histories()
    state.begin()
    state.go_on_at_another_path(number=1, project="a")
    state.move_project(old="b", new="a")
    state.go_on_at_another_path(number=1, project="b")
    state.undo_newest()
    state.go_on(number=1)
    state.undo_newest()
    state.nothing_has_vanished()


def test_a_merge_that_is_redone_builds_on_the_import_that_has_its_lines():
    state = Histories()
    state.begin()
    state.move_project(old="b", new="c")
    state.move_project(old="a", new="c")
    undone = undo(profile=state.profile).operation
    state.import_project(project="c")
    imported = undo(undo(profile=state.profile).operation, profile=state.profile).operation
    undo(undone, profile=state.profile)
    with pytest.raises(RelocateError, match="builds on"):
        undo(imported, profile=state.profile)
    state.nothing_has_vanished()


def test_a_branch_made_by_a_move_takes_no_id_that_an_import_has_given():
    state = Histories()
    state.begin()
    state.move_session(number=0, new="a/sub")
    state.go_on_at_another_path(number=0, project="a")
    state.go_on_at_another_path(number=0, project="c")
    state.import_project(project="c")
    state.go_on(number=1)
    state.move_project(old="a/sub", new="a")
    assert len({path.name for path in state.transcripts()}) == 4
    state.no_session_is_in_two_folders()


FOUND_AT_RANDOM = {
    "a transcript is joined by its first half before its own turn to move": [
        ("move_session", 1, "a"),
        ("share", "a/sub", "b", ""),
        ("go_on_at_another_path", 1, "a/sub"),
        ("move_project", "a", "b"),
    ],
    "a redone import finds a moved project's memory": [
        ("import_project", "c"),
        ("undo_any", 0),
        ("move_project", "a", "c"),
        ("undo_any", 1),
        ("undo_any", 2),
    ],
    "a redone import finds linked memory": [
        ("import_project", "c"),
        ("undo_any", 0),
        ("share", "c", "a", ""),
        ("undo_any", 0),
        ("undo_any", 1),
    ],
    "a redone merge is undone through a link": [
        ("move_project", "a", "b"),
        ("undo_any", 0),
        ("undo_any", 0),
        ("share", "a", "b", "memory"),
        ("undo_any", 0),
    ],
    "a move relies on what was imported through a link": [
        ("share", "c", "b", ""),
        ("import_project", "c"),
        ("move_project", "a", "b"),
        ("undo_any", 1),
    ],
}


@pytest.mark.needs("symlinks")
@pytest.mark.parametrize("case", FOUND_AT_RANDOM)
def test_nothing_vanishes_when(case):
    state = Histories()
    state.begin()
    for name, *arguments in FOUND_AT_RANDOM[case]:
        getattr(state, name)(*arguments)
        state.nothing_has_vanished()


@pytest.mark.needs("symlinks")
def test_a_move_makes_no_link_lead_to_itself():
    state = Histories()
    state.begin()
    state.share(guest="c", host="b", part="")
    state.share(guest="a/sub", host="c", part="memory")
    with pytest.raises(RelocateError, match="lead to itself"):
        move(state.root / "b", state.root / "a/sub", profile=state.profile)


@pytest.mark.slow
@pytest.mark.needs("symlinks")
def test_nothing_vanishes_and_no_session_is_in_two_folders():
    run_state_machine_as_test(Histories, settings=settings(max_examples=120, stateful_step_count=25))
