"""The config file, `.claude.json`, and the client's own copies of it. Seen in 2.1.358."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.errors import Refused
from claude_relocate.files.decoding import parse_document, read_document
from claude_relocate.shell import join


def read_config(profile: Profile, *, may_be_empty: bool = False) -> dict[str, Any]:
    """A missing one is empty. One that a full disk has emptied is damaged: the client does not start with it."""
    try:
        data = profile.config.read_bytes()
    except FileNotFoundError, NotADirectoryError:
        return {}
    try:
        if may_be_empty or data.removeprefix(BOM_UTF8).strip():
            return parse_document(data, profile.config)
        problem = f"{profile.config} is empty"
    except Refused as error:
        problem = error.message
    if backup := newest_good_backup(profile):
        raise Refused(problem, hint=f"restore Claude Code's newest good backup: {restore_command(profile, backup)}")
    raise Refused(problem, hint="Claude Code has no good backup of it; repair or restore that file, or delete it")


def entries_in(config: dict[str, Any]) -> dict[str, Any]:
    """By the project's path, as it is spelled there."""
    entries = config.get("projects")
    return entries if isinstance(entries, dict) else {}


def with_entries(config: dict[str, Any], entries: dict[str, Any]) -> dict[str, Any]:
    return config | {"projects": entries}


def github_checkouts(config: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each `owner/name` with a path at which the client has seen it."""
    table = config.get("githubRepoPaths")
    for name, listed in table.items() if isinstance(table, dict) else ():
        yield from ((name, str(path)) for path in (listed if isinstance(listed, list) else ()))


def newest_good_backup(profile: Profile) -> Path | None:
    """Older clients kept theirs beside the file."""
    pattern = f"{profile.config.name}.backup*"
    backups = [path for folder in (profile.backups, profile.config.parent) for path in folder.glob(pattern)]
    for backup in sorted(filter(Path.is_file, backups), key=_time_of, reverse=True):
        with suppress(Refused, OSError):
            if read_document(backup):
                return backup
    return None


def restore_command(profile: Profile, backup: Path) -> str:
    return join(["cp", str(backup), str(profile.config)])  # PowerShell knows it too


def _time_of(backup: Path) -> float:
    milliseconds = backup.suffix[1:]
    return int(milliseconds) / 1000 if milliseconds.isdecimal() else backup.stat().st_mtime
