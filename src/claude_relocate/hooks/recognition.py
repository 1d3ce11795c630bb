"""The start hook's slow path: whether a folder that it meets for the first time is a project that has moved."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from claude_relocate.claude import paths
from claude_relocate.claude.layout.memory import own_memory_files
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.projects import KnownPaths, read_folder
from claude_relocate.errors import RelocateError

if TYPE_CHECKING:
    from claude_relocate.doctor.tracing import Trace

# The session waits for the hook. `doctor` is there for what takes longer.
_PATIENCE_SECONDS = 2


def former_paths(root: str, folder: str) -> list[str]:
    """The lost projects that `doctor` would place here, were there no other candidate."""
    from threading import Thread

    traces: list[Trace] = []

    def search() -> None:
        with suppress(RelocateError, OSError):
            traces.extend(trace_among(Profile(root), [folder]))

    (thread := Thread(target=search, daemon=True)).start()
    thread.join(_PATIENCE_SECONDS)
    return [one.lost.path for one in traces if one.placed and one.placed.path == folder]


def trace_among(profile: Profile, folders: list[str]) -> list[Trace]:
    """Weigh only these folders, and read only their sessions and those of lost projects."""
    from claude_relocate.doctor.survey import Survey
    from claude_relocate.doctor.tracing import trace

    def may_matter(filed: str, known: KnownPaths) -> bool:
        projects = known.naming(filed)
        return not projects or any(project in folders or not os.path.isdir(project) for project in projects)

    return trace(Survey(profile, write_cache=True, on_error=lambda problem: None, only=may_matter), among=folders)


def holds_state_of(filed: str, old: str, new: str) -> bool:
    """Whether a folder under `projects/` has a session of `old`, or memory that `new` does not see."""
    if not paths.names_folder(new, os.path.basename(filed)) and any(own_memory_files(filed)):
        return True
    return old in read_folder(filed).owners
