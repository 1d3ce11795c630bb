"""The scopes of Claude Code's settings, and which of them wins."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.errors import Refused
from claude_relocate.files.decoding import read_document

Settings = dict[str, Any]

# In a project. Only the first is the user's alone.
LOCAL_SETTINGS = ".claude/settings.local.json"
SHARED_SETTINGS = ".claude/settings.json"


def project_scopes(folder: str, repository: str) -> list[Path]:
    """For a session started in `folder`, the winner first. 2.1.358 takes only local settings from the repository."""
    return [Path(repository, LOCAL_SETTINGS), Path(folder, LOCAL_SETTINGS), Path(folder, SHARED_SETTINGS)]


def all_scopes(profile: Profile, folder: str, repository: str) -> list[Path]:
    """The same with the organisation's and the user's."""
    return [*managed_scopes(profile), *project_scopes(folder, repository), profile.settings]


def managed_scopes(profile: Profile) -> list[Path]:
    """What an organisation has set. It wins over all else."""
    return [profile.root / "remote-settings.json", *sorted(managed_files(), key=_drop_ins_first, reverse=True)]


def managed_folder(platform: str = sys.platform) -> str:
    folders = {"darwin": "/Library/Application Support/ClaudeCode", "win32": r"C:\Program Files\ClaudeCode"}
    return folders.get(platform, "/etc/claude-code")


def managed_files() -> list[Path]:
    folder = Path(managed_folder())
    drop_ins = folder.glob("managed-settings.d/[!.]*.json") if os.path.isdir(folder) else ()
    return [folder / "managed-settings.json", *drop_ins]


def values_of(key: str, scopes: Iterable[Path]) -> Iterator[Any]:
    """A setting in each scope that has it."""
    for settings in map(read_settings, dict.fromkeys(scopes)):
        if key in settings:
            yield settings[key]


def read_settings(path: Path) -> Settings:
    """Like the client, this passes over a file that it cannot read."""
    try:
        return read_document(path) if os.path.isfile(path) else {}
    except Refused, OSError, ValueError:
        return {}


def _drop_ins_first(path: Path) -> tuple[int, str]:
    return len(path.parts), path.name
