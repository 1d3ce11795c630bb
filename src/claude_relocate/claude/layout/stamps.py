"""Tells which sessions have changed, from sizes and mtimes alone. It runs at every sync, so it opens no file."""

import os
from typing import NamedTuple
from zlib import crc32

from claude_relocate.claude.layout.listing import is_transcript_file
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.session import SUBAGENT_PREFIX, TRANSCRIPT_SUFFIX, Area, Role
from claude_relocate.files.folders import entries_if_any, walk

# The folders in the profile with a subfolder for each session.
_AREAS = [
    role.template.partition("/")[0]
    for role in Role
    if role.area is Area.PROFILE and "/{id}/" in role.template and not role.stays_here
]


class Stamped(NamedTuple):
    # Under `projects/`.
    folder: str
    size: int
    # Differs once its transcript, or a file in a folder named by its ID, has changed.
    stamp: str

    def transcript(self, session: str) -> str:
        return os.path.join(self.folder, session + TRANSCRIPT_SUFFIX)


class Stamps(NamedTuple):
    sessions: dict[str, Stamped]
    # The same for each other folder beside the transcripts, such as the memory.
    others: dict[str, str]


def read_stamps(profile: Profile) -> Stamps:
    """Of a session that is in two folders, the larger copy counts."""
    sessions: dict[str, Stamped] = {}
    folders = [entry for area in _AREAS for entry in entries_if_any(os.path.join(profile.root, area))]
    for project in sorted(entries_if_any(str(profile.projects)), key=lambda entry: (entry.is_symlink(), entry.name)):
        for entry in entries_if_any(project.path):
            if not is_transcript_file(entry):
                folders.append(entry)
            elif not entry.name.startswith(SUBAGENT_PREFIX) and (status := _status(entry)) and status.st_size:
                session = entry.name[: -len(TRANSCRIPT_SUFFIX)]
                if session not in sessions or sessions[session].size < status.st_size:
                    sessions[session] = Stamped(project.path, status.st_size, file_stamp(status))
    others = {}
    for entry in sorted(folders, key=lambda entry: entry.path):
        if found := sessions.get(entry.name):
            sessions[entry.name] = found._replace(stamp=found.stamp + folder_stamp(entry.path))
        else:
            others[entry.path] = folder_stamp(entry.path)
    return Stamps(sessions, others)


def file_stamp(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}"


def folder_stamp(folder: str) -> str:
    """Empty for a folder without files."""
    found = [
        f"{name}:{file_stamp(status)}" for name, entry in walk(folder) if entry.is_file() and (status := _status(entry))
    ]
    return f"+{crc32(ascii(found).encode()):x}" if found else ""


def _status(entry: os.DirEntry[str]) -> os.stat_result | None:
    try:
        return entry.stat()
    except FileNotFoundError:
        return None
