"""This tool's own folder in a profile, `relocate/`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from claude_relocate.claude.layout.profile import Profile

if TYPE_CHECKING:
    from claude_relocate.claude.layout.session_files import SessionFiles

Phase = Literal["staging", "applying", "done"]
PHASES: tuple[Phase, ...] = ("done", "applying", "staging")


def state_folder(profile: Profile) -> Path:
    return profile.root / "relocate"


def make_state_folder(profile: Profile) -> Path:
    profile.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    state_folder(profile).mkdir(mode=0o700, exist_ok=True)
    return state_folder(profile)


def session_files(profile: Profile) -> SessionFiles:
    """Finds the files of sessions. Ours are not among them, although their names hold IDs too."""
    from claude_relocate.claude.layout.session_files import SessionFiles  # every command imports this module

    return SessionFiles(profile, ignoring=[state_folder(profile)])


def archived_projects_path(profile: Profile) -> Path:
    """The project of each archived session; see `bundle.archived`."""
    return state_folder(profile) / "archive" / "projects.json"


def journal_path(profile: Profile, phase: Phase) -> Path:
    """The record of an operation that is in this phase; see `changes.journal`."""
    return state_folder(profile) / f"journal.{phase}"


def has_unfinished_operation(profile: Profile) -> bool:
    """Here and not in `changes`, so that a command that only reads need not import that."""
    return any(os.path.exists(journal_path(profile, phase)) for phase in PHASES)
