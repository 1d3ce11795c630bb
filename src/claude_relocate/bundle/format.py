"""The format of a bundle. Bundles are stored data: every later release must import each version.

A bundle is a `.tar.gz` that holds `manifest.json`, then each file that the manifest lists, then `checksums.json`.
A member's name says where it goes, and only the names that `member_name` gives exist.
"""

import json
import re
import sys
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from claude_relocate.bundle.past import Past
from claude_relocate.claude import paths
from claude_relocate.claude.layout.history import is_paste_hash, paste_name
from claude_relocate.claude.layout.memory import MEMORY
from claude_relocate.claude.layout.session import ANY_ID, Area, Part, part_at
from claude_relocate.claude.layout.task_lists import is_task_path
from claude_relocate.claude.paths.places import Form, form_in_folder
from claude_relocate.claude.transcript.schemas.titles import SessionName
from claude_relocate.files.encoding import to_json
from claude_relocate.files.tarball import Damaged

VERSION = 2
MANIFEST = "manifest.json"
CHECKSUMS = "checksums.json"

MOST_BYTES = 200 * 10**9
MOST_FILES = 1_000_000
MOST_DEPTH = 64
MOST_NAME_LENGTH = 1024
MOST_MANIFEST_BYTES = 512 * 10**6

SESSION_ID = re.compile(ANY_ID)
# Before the name of a file that only carries its session's ID. Only archived sessions have such members.
_UNKNOWN = "unknown/"
_TASK_LISTS = "task-lists/"
_AREAS = (Area.FOLDER, Area.TEMPORARY, Area.PROFILE)


class BundledProject(msgspec.Struct, omit_defaults=True):
    path: str
    # Its entry in `.claude.json`, cut down to the keys that travel.
    entry: dict[str, Any] = {}
    # Other paths of the same project, whose sessions share its folder through a link.
    aliases: list[str] = []
    # Where its memory files come from, and which were deleted. Format 1 has none.
    memory: Past | None = None


class Base(msgspec.Struct, omit_defaults=True):
    """The start of a transcript that the receiver has under the ID `session`, so that only the rest is sent."""

    session: str
    records: int
    digest: str
    # The sender's start may have other title records than the receiver's.
    name: SessionName | None = None


class File(msgspec.Struct, omit_defaults=True):
    name: str
    size: int
    mode: int
    mtime_ns: int
    # An index into the manifest's projects.
    project: int
    session: str = ""
    base: Base | None = None
    # Of a session's transcript: the names of all its task files, where some may have been deleted.
    tasks: list[str] | None = None
    # Of a session's transcript: only the sender's archive still had it.
    archived: bool = False

    @property
    def is_transcript(self) -> bool:
        """A session's or a subagent's."""
        folder, _, name = self.name.partition(f"/{self.project}/")
        return folder == "projects" and form_in_folder(name) is Form.TRANSCRIPT


class Manifest(msgspec.Struct, kw_only=True):
    format: int
    created: str
    # Of the machine that wrote it.
    host: str
    home: str
    profile: str
    # The folder that `import --to` stands for, if one covers all the projects.
    root: str | None
    projects: list[BundledProject]
    files: list[File]

    def by_session(self) -> dict[tuple[int, str], list[File]]:
        """The files by project and session. Those of no session have an empty ID."""
        groups: dict[tuple[int, str], list[File]] = {}
        for file in self.files:
            groups.setdefault((file.project, file.session), []).append(file)
        return groups


class ProjectRole(Enum):
    """What a member is that belongs to a project and to no session."""

    MEMORY = "a memory file"
    PROMPTS = "the project's prompts"
    PASTE = "pasted text of a prompt"
    TASK = "a task of a named list"


class ProjectPart(NamedTuple):
    role: ProjectRole
    name: str = ""


def member_name(part: Part | ProjectPart, project: int, session: str = "") -> str:
    if isinstance(part, Part):
        name = _area_name(part.role.area, project) + part.path_in_area(session)
        return _UNKNOWN + name if part.role.is_unknown else name
    if part.role is ProjectRole.MEMORY:
        return f"{_area_name(Area.FOLDER, project)}{MEMORY}/{part.name}"
    if part.role is ProjectRole.TASK:
        return _TASK_LISTS + part.name
    return f"history/{project}.jsonl" if part.role is ProjectRole.PROMPTS else paste_name(part.name)


def part_of(file: File) -> Part | ProjectPart:
    """What a member is. A name that `member_name` never gives makes the whole bundle invalid."""
    part = _part_named(file.name, file.project, file.session)
    if part is None:
        raise Damaged(f"it holds {file.name!r}, which belongs to no session")
    return part


@lru_cache(maxsize=1 << 16)
def _part_named(name: str, project: int, session: str) -> Part | ProjectPart | None:
    candidates: list[Part | ProjectPart | None] = []
    if session:
        path = name.removeprefix(_UNKNOWN)
        area = next(area for area in _AREAS if path.startswith(_area_name(area, project)))
        part = part_at(area, path.removeprefix(_area_name(area, project)), session)
        candidates.append(None if part and part.role.stays_here else part)
    else:
        candidates.append(ProjectPart(ProjectRole.MEMORY, name.split("/", 3)[-1]))
        candidates.append(ProjectPart(ProjectRole.PROMPTS))
        if is_task_path(task := name.removeprefix(_TASK_LISTS)):
            candidates.append(ProjectPart(ProjectRole.TASK, task))
        if is_paste_hash(digest := name.rpartition("/")[2].partition(".")[0]):
            candidates.append(ProjectPart(ProjectRole.PASTE, digest))
    return next((part for part in candidates if part and member_name(part, project, session) == name), None)


def _area_name(area: Area, project: int) -> str:
    if area is Area.FOLDER:
        return f"projects/{project}/"
    return "temporary/" if area is Area.TEMPORARY else ""


def is_safe_name(name: str, platform: str = sys.platform) -> bool:
    """Whether a relative path with forward slashes stays below the folder that it is joined to."""
    forbidden = r'[\0\\:*?"<>|]|[. ](?:/|$)' if platform == "win32" else r"[\0\\\ud800-\udc7f\udd00-\udfff]"
    is_plain = not re.search(forbidden, name) and {"", ".", ".."}.isdisjoint(parts := name.split("/"))
    return is_plain and len(parts) <= MOST_DEPTH and len(name) <= MOST_NAME_LENGTH


def is_safe_memory_name(name: str) -> bool:
    """A memory file gets another name where the system cannot hold its own."""
    return is_safe_name(name, "linux")


def is_safe_path(path: str) -> bool:
    is_clean = not re.search(r"[\0\ud800-\udc7f\udd00-\udfff]", path) and len(path) < 4096
    return is_clean and paths.is_absolute(path) and {".", ".."}.isdisjoint(paths.components(path))


def encode(value: object) -> bytes:
    return to_json(value) + b"\n"


def decode_manifest(data: bytes) -> Manifest:
    """A manifest whose every name, path and number has been checked."""
    try:
        fields = json.loads(data)
        if fields["format"] > VERSION:
            raise Damaged(f"it has format {fields['format']}, and this claude-relocate knows {VERSION}; upgrade it")
        manifest = msgspec.convert(fields, Manifest)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise Damaged(f"its manifest is invalid ({error})") from None
    if len(manifest.files) > MOST_FILES:
        raise Damaged(f"it holds more than {MOST_FILES:,} files, which is the limit")
    if sum(file.size for file in manifest.files) > MOST_BYTES:
        raise Damaged(f"it holds more than {MOST_BYTES // 10**9} GB, which is the limit")
    _check_projects(manifest)
    for file in manifest.files:
        _check_file(file, manifest)
    if len({file.name for file in manifest.files}) < len(manifest.files):
        raise Damaged("its manifest lists a file twice")
    return manifest


def _check_projects(manifest: Manifest) -> None:
    projects = [project.path for project in manifest.projects]
    aliases = [alias for project in manifest.projects for alias in project.aliases]
    for path in manifest.home, manifest.profile, manifest.root or "/", *projects, *aliases:
        if not is_safe_path(path):
            raise Damaged(f"its manifest has the invalid path {path!r}")
    if manifest.root and not all(paths.covers(manifest.root, path) for path in projects):
        raise Damaged("its manifest has a project outside its root")
    if not all(project.memory.is_valid(is_safe_memory_name) for project in manifest.projects if project.memory):
        raise Damaged("its manifest has an invalid list of memory versions")


def _check_file(file: File, manifest: Manifest) -> None:
    is_memory = file.name.startswith(member_name(ProjectPart(ProjectRole.MEMORY), file.project))
    has_valid_name = is_safe_memory_name(file.name) if is_memory else is_safe_name(file.name)
    has_valid_session = not file.session or SESSION_ID.fullmatch(file.session)
    has_valid_base = not file.base or SESSION_ID.fullmatch(file.base.session)
    has_valid_numbers = file.size >= 0 and 0 <= file.project < len(manifest.projects)
    if not (has_valid_name and has_valid_session and has_valid_base and has_valid_numbers):
        raise Damaged(f"its manifest has the invalid entry {file.name!r}")
    part_of(file)
