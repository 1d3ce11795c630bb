"""Where a project's memory is. Claude Code 2.1.358 keeps one for a repository, with its subfolders and worktrees."""

import os
from collections.abc import Iterator
from pathlib import Path

from claude_relocate.claude import paths
from claude_relocate.claude.layout import settings
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.paths.rebase import Rebase
from claude_relocate.files import git
from claude_relocate.files.folders import files_in

MEMORY = "memory"
MEMORY_INDEX = "MEMORY.md"
# Markdown in these folders of a profile gives Claude Code orders or tools.
_STEERING = ("agents", "commands", "output-styles", "plugins", "rules", "skills")
# Empty files about how this machine signs in. The client adds them to a memory folder when it starts (2.1.361).
MARKERS = frozenset({".provider-account", ".other-provider", ".ask-before-move"})
_NO_MOVES = Rebase([])


def memory_folder(profile: Profile, project: str, moves: Rebase = _NO_MOVES) -> Path:
    """The folder that a session started in `project` reads, once the folders that `moves` maps have moved."""
    owner = memory_owner(project, moves)
    here, repository = _on_disk(project, moves), _on_disk(owner, moves)
    for scope in dict.fromkeys(settings.all_scopes(profile, here, repository)):
        if folder := _chosen_folder(settings.read_settings(scope).get("autoMemoryDirectory"), profile):
            is_strangers = scope == Path(here, settings.SHARED_SETTINGS) and scope != profile.settings
            if not (is_strangers and _holds_other_notes(folder, repository)):
                return Path(moves.path(folder))
    return usual_memory_folder(profile, owner)


def usual_memory_folder(profile: Profile, owner: str) -> Path:
    return profile.folder(owner) / MEMORY


def memory_owner(project: str, moves: Rebase = _NO_MOVES) -> str:
    """The project's repository, or for a worktree the main one, or else the project itself."""
    root = project
    while not git.is_checkout(_on_disk(root, moves)):
        if (parent := os.path.dirname(root)) == root:
            return project
        root = parent
    private = git.follow_link(os.path.join(_on_disk(root, moves), ".git"))
    is_linked = private and (os.path.isdir(private) or os.path.isdir(moves.path(private)))
    main = git.main_checkout(private) if private and is_linked else None
    if not private or not main:
        return root
    # A folder that is there without this worktree's records is another one, and the repository stays.
    is_another = os.path.isdir(moves.path(main)) and not os.path.isdir(moves.path(private))
    return main if is_another else moves.path(main)


def memory_files(profile: Profile, folder: Path) -> Iterator[tuple[str, Path]]:
    """By their names in the folder."""
    return ((name, path) for name, path in files_in(folder) if is_memory_file(profile, folder, name))


def own_memory_files(project_folder: str | Path) -> Iterator[Path]:
    """What a folder under `projects/` holds as memory."""
    return (path for name, path in files_in(os.path.join(project_folder, MEMORY)) if name not in MARKERS)


def is_memory_file(profile: Profile, folder: Path, name: str) -> bool:
    """A folder that a setting chose can hold anything else besides, so only its Markdown counts."""
    if folder.is_relative_to(profile.projects):
        return name not in MARKERS
    return name.endswith(".md") and not any(part.startswith(".") for part in name.split("/"))


def _on_disk(folder: str, moves: Rebase) -> str:
    """Where a folder is now, if it has yet to be moved there."""
    if not moves or os.path.isdir(folder):
        return folder
    return moves.backward().path(folder)


def _holds_other_notes(folder: str, repository: str) -> bool:
    """Markdown outside the repository that has no index is the user's own, and must not travel as memory."""
    if paths.covers(repository, folder) or os.path.isfile(os.path.join(folder, MEMORY_INDEX)):
        return False
    return any(name.endswith(".md") for name, _ in files_in(folder))


def _chosen_folder(value: object, profile: Profile) -> str | None:
    """A cloned repository's settings can name any folder, so one that could not just be memory does not count."""
    if not isinstance(value, str) or "\0" in value:
        return None
    folder = os.path.normpath(profile.home / value[2:] if value.startswith(("~/", "~\\")) else value)
    if not os.path.isabs(folder):  # the client ignores it
        return None
    real, root = os.path.realpath(folder), os.path.realpath(profile.root)
    is_too_wide = paths.covers(real, os.path.realpath(profile.home)) or paths.covers(real, root)
    steers = any(paths.covers(os.path.join(root, name), real) for name in _STEERING)
    return None if is_too_wide or steers else folder
