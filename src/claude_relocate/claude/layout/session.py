"""The model of a stored session: its ID, its owner, and its files by role. Seen in 2.1.358, or in the vendor's docs.

A file is a `Part`: a role and a name, neither of which holds the session's ID or folder. So the same part can be
located under another ID, in another project or on another machine. `session_files.py` finds the parts that exist.
"""

import os
import re
import sys
from enum import Enum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from claude_relocate.claude.layout.profile import Profile

TRANSCRIPT_SUFFIX = ".jsonl"
SUBAGENT_PREFIX = "agent-"
TITLE_FILE = "custom-title.json"
SAVED_OUTPUTS = "tool-results"
JOB_STATE = "state.json"

UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_UUID = re.compile(UUID)
# What may name a session. The SDK lets a program choose.
ANY_ID = r"(?!(?i:memory)(?:$|/))[A-Za-z0-9][A-Za-z0-9_-]{0,127}"


class Area(Enum):
    FOLDER = "the project's folder under `projects/`"
    PROFILE = "the profile's root"
    TEMPORARY = "the project's folder among the client's temporary files"


class Role(Enum):
    """What a file is to its session: its area, its path there, and the names that it may have."""

    TRANSCRIPT = Area.FOLDER, "{id}.jsonl", ""
    # An earlier transcript that the client put away.
    SET_ASIDE = Area.FOLDER, "{id}{name}", r"\.jsonl\.superseded-[^/]+|\.orphaned-[^/]+\.jsonl"
    # Subagents, saved tool output, the name.
    SIDE_FILE = Area.FOLDER, "{id}/{name}", ".+"
    # Clients before 2.1 wrote these beside the sessions.
    OLD_SUBAGENT = Area.FOLDER, "{name}", r"agent-[\w-]+\.jsonl"
    # A fork points to the saved output of its parent.
    BORROWED = Area.FOLDER, "{name}", f"{ANY_ID}/{SAVED_OUTPUTS}/[^/]+"
    CHECKPOINT = Area.PROFILE, "file-history/{id}/{name}", ".+"
    TASK = Area.PROFILE, "tasks/{id}/{name}", ".+"
    TEAM_TASK = Area.PROFILE, "tasks/session-{short}/{name}", ".+"
    CACHED_IMAGE = Area.PROFILE, "image-cache/{id}/{name}", ".+"
    UPLOAD = Area.PROFILE, "uploads/{id}/{name}", ".+"
    # Code that the session wrote, and that the client loads into it.
    MOD = Area.PROFILE, "dev-mods/{id}/{name}", ".+"
    PLAN = Area.PROFILE, "plans/{name}", r"[^/]+\.md"
    JOB = Area.PROFILE, "jobs/{short}/{name}", r"state\.json|timeline\.jsonl"
    PASTED_IMAGE = Area.TEMPORARY, "{id}/images/{name}", ".+"
    # Logs and the state of a process, which are of no use to another.
    DEBUG_LOG = Area.PROFILE, "debug/{id}.txt", ""
    ENVIRONMENT = Area.PROFILE, "session-env/{id}/{name}", ".+"
    TEAM = Area.PROFILE, "teams/session-{short}/{name}", ".+"
    # The recorded system prompt names this folder, so it stays where it is.
    SCRATCH = Area.TEMPORARY, "{id}/scratchpad/{name}", ".+"
    # Whatever else carries the ID. Its name is its whole path in the area, with `{id}` for the ID.
    UNKNOWN_BESIDE = Area.FOLDER, "{name}", r"\{id\}.*"
    UNKNOWN = Area.PROFILE, "{name}", r".*\{id\}.*"

    def __init__(self, area: Area, template: str, names: str) -> None:
        self.area, self.template, self.names = area, template, names

    @property
    def is_unknown(self) -> bool:
        return self in (Role.UNKNOWN_BESIDE, Role.UNKNOWN)

    @property
    def stays_here(self) -> bool:
        """Whether it belongs to this machine, so that no copy of the session has it."""
        return self in (Role.DEBUG_LOG, Role.ENVIRONMENT, Role.TEAM, Role.SCRATCH)

    @property
    def is_shared(self) -> bool:
        """Whether other sessions may use the same file."""
        return self in (Role.BORROWED, Role.PLAN)


class Part(NamedTuple):
    role: Role
    name: str = ""

    def path_in_area(self, session: str) -> str:
        """With forward slashes."""
        name = self.name.replace("{id}", session) if self.role.is_unknown else self.name
        return self.role.template.format(id=session, short=session[:8], name=name)

    @property
    def is_state(self) -> bool:
        """Whether the session rewrites or deletes it as it goes on. Other files, once written, only grow."""
        is_document = self.role is Role.SIDE_FILE and self.name.endswith(".json")
        return is_document or self.role in (Role.TASK, Role.TEAM_TASK, Role.PLAN, Role.MOD)


TRANSCRIPT = Part(Role.TRANSCRIPT)
TITLE = Part(Role.SIDE_FILE, TITLE_FILE)


class StoredSession(NamedTuple):
    id: str
    # Under `projects/`.
    folder: Path
    # The project's path, or None if no record names one.
    owner: str | None = None
    # The names in `folder` that are its own.
    entries: tuple[str, ...] = ()

    @property
    def transcript(self) -> Path:
        return self.folder / f"{self.id}{TRANSCRIPT_SUFFIX}"

    def path_of(self, part: Part, profile: Profile) -> Path:
        if part.role.area is Area.TEMPORARY:
            return temporary_root() / self.folder.name / part.path_in_area(self.id)
        return (self.folder if part.role.area is Area.FOLDER else profile.root) / part.path_in_area(self.id)


def part_at(area: Area, path: str, session: str) -> Part | None:
    """What a path in an area, with forward slashes, is to a session. None if it is nothing of that session's."""
    if area is Area.FOLDER and path == session + TRANSCRIPT_SUFFIX:  # by far the most common
        return TRANSCRIPT
    neutral = path.replace(session, "{id}")
    for role in _roles_in(area):
        before, has_name, _ = role.template.partition("{name}")
        start = before.format(id=session, short=session[:8]) if "{" in before else before
        if path.startswith(start) and (has_name or path == start):
            name = neutral if role.is_unknown else path[len(start) :]
            if re.fullmatch(role.names, name, re.S):
                return Part(role, name)
    return None


@cache
def _roles_in(area: Area) -> list[Role]:
    return [role for role in Role if role.area is area]


def temporary_root() -> Path:
    """The client's folder for temporary files, which has one folder for each under `projects/`."""
    if sys.platform == "win32":
        return Path(os.environ.get("CLAUDE_CODE_TMPDIR") or os.environ.get("TEMP", ""), "claude")
    usual = None if sys.platform == "darwin" else os.environ.get("TMPDIR")
    return Path(os.environ.get("CLAUDE_CODE_TMPDIR") or usual or "/tmp", f"claude-{os.getuid()}")


def session_of(name: str) -> str:
    """The session that a name in a project's folder belongs to, as far as the name tells."""
    return start[0] if (start := _UUID.match(name)) else name.removesuffix(TRANSCRIPT_SUFFIX)


def is_session_id(text: str) -> bool:
    return _UUID.fullmatch(text) is not None
