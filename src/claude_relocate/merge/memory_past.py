"""Where a machine keeps the past of each memory folder: `relocate/pasts/`."""

import hashlib
import json
import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from claude_relocate.bundle.format import encode, is_safe_memory_name
from claude_relocate.bundle.past import Past
from claude_relocate.changes.exclusive import exclusive
from claude_relocate.claude.layout.memory import (
    MARKERS,
    MEMORY_INDEX,
    is_memory_file,
    memory_folder,
    usual_memory_folder,
)
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.paths.places import Form
from claude_relocate.errors import Refused
from claude_relocate.files import durable
from claude_relocate.files.folders import files_in, walk
from claude_relocate.merge.memory_sides import Side, observed
from claude_relocate.state import state_folder

if TYPE_CHECKING:
    from claude_relocate.merge.merger import Merger

FORMAT = 1
_MANY_NOTES = 4


class _Stored(msgspec.Struct):
    format: int
    past: Past


def past_path(profile: Profile, folder: Path) -> Path:
    """It is the same in a copy of the profile, and for every link to the folder."""
    real, root = Path(os.path.realpath(folder)), Path(os.path.realpath(profile.root))
    name = real.relative_to(root).as_posix() if real.is_relative_to(root) else str(real)
    return state_folder(profile) / "pasts" / f"{hashlib.sha256(os.fsencode(name)).hexdigest()[:32]}.json"


def stored_form(past: Past) -> bytes:
    return encode(_Stored(FORMAT, past))


def this_host() -> str:
    return platform.node() or "unnamed"


def read_past(profile: Profile, folder: Path) -> Past:
    """Without one, or with a damaged one, the files count as new: they may then conflict, but nothing is lost."""
    path = past_path(profile, folder)
    past = _parsed(path.read_bytes(), path) if path.is_file() else Past()
    return Past() if _is_wiped(past, folder) else past


def _parsed(content: bytes, path: Path) -> Past:
    try:
        fields = json.loads(content)
        if fields["format"] > FORMAT:
            raise Refused(f"{path} was written by a newer claude-relocate", hint="upgrade it")
        past = msgspec.convert(fields, _Stored).past
    except ValueError, KeyError, TypeError, RecursionError:
        return Past()
    return past if past.is_valid(is_safe_memory_name) else Past()


def _is_wiped(past: Past, folder: Path) -> bool:
    """Whether the folder was purged, moved or not mounted, as far as can be told. That must not spread as deletions."""
    files = {file for lineage in past.files.values() for file in lineage.heads.values() if file}
    if not folder.is_dir():
        return bool(files)
    notes = files - {MEMORY_INDEX}
    if notes == files or any(os.path.lexists(folder / file) for file in notes):
        return False
    if not (folder / MEMORY_INDEX).is_file():
        return True
    # A later session may have begun a new memory there. A few notes are more likely to have been replaced.
    return len(notes) >= _MANY_NOTES and any(name not in (MEMORY_INDEX, *MARKERS) for name, _ in files_in(folder))


def entries(profile: Profile, folder: Path) -> Iterator[tuple[str, bool]]:
    """Everything but the subfolders, and whether it is memory that can travel."""
    for name, entry in walk(folder):
        if not entry.is_dir(follow_symlinks=False):
            is_memory = entry.is_file() and is_memory_file(profile, folder, name) and entry.name != ".DS_Store"
            is_private = is_memory and entry.is_symlink() and profile.is_private(Path(entry.path))
            yield name, is_memory and is_safe_memory_name(name) and not is_private


def read_side(profile: Profile, folder: Path) -> Side:
    """The folder as it is now. This only reads."""
    past, found = read_past(profile, folder), dict(entries(profile, folder))
    files = {name: (folder / name).read_bytes() for name, travels in found.items() if travels}
    # What has become a link that leads nowhere was not deleted.
    hidden = found.keys() - files.keys()
    lineages = {name: one for name, one in past.files.items() if hidden.isdisjoint(one.heads.values())}
    return observed(Past(lineages, past.portable), files, this_host())


def remember(profile: Profile, folder: Path) -> Side:
    """The same, for a folder that is about to be sent. Later edits then follow the versions that the others get."""
    side = read_side(profile, folder)
    if is_stored(profile, folder, side.past):
        return side
    from claude_relocate.changes.recovery import recover  # slow to import, and each sync comes by here

    with suppress(OSError), exclusive(profile):  # a profile that cannot be written can still be exported
        recover(profile)
        side, path = read_side(profile, folder), past_path(profile, folder)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with durable.replacing(path) as file:
            file.write(stored_form(side.past))
    return side


def is_stored(profile: Profile, folder: Path, past: Past) -> bool:
    path = past_path(profile, folder)
    return _parsed(path.read_bytes(), path) == past if path.is_file() else not past.files


def forget_past(profile: Profile, project: str) -> None:
    """Erase that of the project's own memory. A folder that a setting chose for many projects keeps its past."""
    read = memory_folder(profile, project)
    for folder in usual_memory_folder(profile, project), *([read] if read.is_relative_to(project) else []):
        durable.remove(past_path(profile, folder))


def carry_past(merger: Merger, source: Path, target: Path, *, copy: bool) -> None:
    """Let it follow the files of a memory folder within the profile."""
    from claude_relocate.merge.arrival import Arrival

    profile = merger.plan.profile
    old, new = past_path(profile, source), past_path(profile, target)
    if old == new or not old.is_file():
        return
    arrival, there = Arrival.of(old, copy=copy), merger.present(new)
    if not there:
        merger.put(arrival, new)
    elif there.path == new and not there.edit and not read_past(profile, target).files:
        merger.supersede(arrival, new)
    else:
        arriving = _parsed(old.read_bytes(), old)
        merger.edit(new, Form.OTHER, lambda blocks: [stored_form(_joined(_parsed(b"".join(blocks), new), arriving))])
        merger.discard(arrival)


def _joined(present: Past, arriving: Past) -> Past:
    """Where both have a file of one name, the one that was there keeps that name, and so its past."""
    taken = {file for lineage in present.files.values() for file in lineage.heads.values() if file}
    added = {name: one for name, one in arriving.files.items() if taken.isdisjoint(one.heads.values())}
    return Past(added | present.files, present.portable or arriving.portable)
