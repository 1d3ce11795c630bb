"""Memory that is filed under a folder inside a repository, where Claude Code 2.1.358 reads only the repository's."""

import os
from collections.abc import Collection, Iterator

from claude_relocate.claude import paths
from claude_relocate.claude.layout.memory import (
    MEMORY,
    memory_folder,
    memory_owner,
    own_memory_files,
    usual_memory_folder,
)
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.files.folders import matching


def projects_with_unread_memory(profile: Profile, projects: Collection[str]) -> Iterator[str]:
    """Those of the profile's `projects` whose memory belongs in their repository's, and that no other project reads."""
    for project in projects:
        own = usual_memory_folder(profile, project)
        if not any(own_memory_files(own.parent)) or not os.path.isdir(project):
            continue
        owner = memory_owner(project)
        # A home folder under git holds many projects, which have nothing to do with each other.
        if owner == project or paths.covers(owner, paths.resolve(profile.home)):
            continue
        is_replaced = memory_folder(profile, project) == usual_memory_folder(profile, owner) != own
        if is_replaced and not _is_shared(profile, project, projects):
            yield project


def _is_shared(profile: Profile, project: str, projects: Collection[str]) -> bool:
    """Through a link, or with a path that gives the same folder name."""
    own = usual_memory_folder(profile, project)
    if own.is_symlink() or any(other != project and profile.folder(other) == own.parent for other in projects):
        return True
    return any(other != own and other.resolve() == own.resolve() for other in matching(profile.projects, f"*/{MEMORY}"))
