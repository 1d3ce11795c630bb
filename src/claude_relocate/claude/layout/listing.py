"""A quick look at a project's folder that opens no file: the transcripts in it, and what else holds conversation."""

import os
from typing import NamedTuple

from claude_relocate.claude.layout.session import (
    SAVED_OUTPUTS,
    SUBAGENT_PREFIX,
    TITLE_FILE,
    TRANSCRIPT_SUFFIX,
    Area,
    Role,
    part_at,
)
from claude_relocate.claude.paths import folder_name

_SUBAGENTS = "subagents"
_SUFFIX_LENGTH = len(TRANSCRIPT_SUFFIX)


class Listing(NamedTuple):
    # By file name without its ending, which is the ID if the file is a session's own.
    transcripts: dict[str, os.DirEntry[str]]
    # The other names. A session's side folder is named by its ID.
    others: set[str]
    # The paths of the transcripts that the client has put away, by session.
    set_aside: dict[str, list[str]]


def own_worktrees_prefix(folder: str) -> str:
    """How the folders of the worktrees that the client makes in a project are named, given the project's folder."""
    return folder + folder_name("/.claude/worktrees/")


def list_folder(folder: str, entries: list[os.DirEntry[str]] | None = None) -> Listing:
    """`entries` are the folder's, if they are at hand."""
    listing = Listing({}, set(), {})
    for entry in list(os.scandir(folder)) if entries is None else entries:
        name = entry.name
        if name[-_SUFFIX_LENGTH:] == TRANSCRIPT_SUFFIX and name[0] != ".":
            listing.transcripts[name[:-_SUFFIX_LENGTH]] = entry
        else:
            listing.others.add(name)
        if name.count(".") > 1 and is_set_aside(name):
            listing.set_aside.setdefault(name.partition(".")[0], []).append(os.path.join(folder, name))
    return listing


def is_set_aside(name: str) -> bool:
    part = part_at(Area.FOLDER, name, name.partition(".")[0])
    return part is not None and part.role is Role.SET_ASIDE


def is_transcript(name: str) -> bool:
    return name.endswith(TRANSCRIPT_SUFFIX) or is_set_aside(os.path.basename(name))


def is_transcript_file(entry: os.DirEntry[str]) -> bool:
    return entry.name.endswith(TRANSCRIPT_SUFFIX) and not entry.name.startswith(".") and entry.is_file()


def transcript_path(folder: str, session: str) -> str:
    return os.path.join(folder, session + TRANSCRIPT_SUFFIX)


def side_folder(transcript: str) -> str:
    return transcript.removesuffix(TRANSCRIPT_SUFFIX)


def transcript_id(transcript: str) -> str:
    return os.path.basename(side_folder(transcript))


def title_file(transcript: str) -> str:
    return os.path.join(side_folder(transcript), TITLE_FILE)


def subagent_transcripts(transcript: str) -> list[str]:
    """Those in its side folder. A workflow's lie a level or two deeper."""
    folders = os.walk(os.path.join(side_folder(transcript), _SUBAGENTS))
    return sorted(os.path.join(folder, name) for folder, _, names in folders for name in names if is_subagent(name))


def is_subagent(name: str) -> bool:
    return name.startswith(SUBAGENT_PREFIX) and name.endswith(TRANSCRIPT_SUFFIX)


def is_resumable_name(session: str) -> bool:
    """Whether the client opens a transcript of this name. A sync tool's copy has a dot or a space in it."""
    return "." not in session and " " not in session


def subagent_id(transcript: str) -> str:
    return transcript_id(transcript).removeprefix(SUBAGENT_PREFIX)


def holds_text(side_file: str) -> bool:
    """Whether a file in a side folder is a transcript, or a tool's output that is no picture or document."""
    is_output = os.path.basename(os.path.dirname(side_file)) == SAVED_OUTPUTS
    return side_file.endswith((".txt", ".json") if is_output else TRANSCRIPT_SUFFIX)
