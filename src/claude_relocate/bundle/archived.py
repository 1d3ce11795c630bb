"""The archived sessions, in `relocate/archive/`. It is stored data: every later release must read it.

    <id>.tar.gz      A session, in the export format.
    <id>.<n>.tar.gz  An earlier state of it, with records that the session no longer had when it was archived again.
    projects.json    Each session's project, which a move changes like any other place, and what was archived of it.

The archives say which sessions exist. Without its entry in `projects.json`, one is described by its manifest.
"""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, TYPE_CHECKING

import msgspec

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.errors import Refused, RelocateError
from claude_relocate.files.decoding import read_document
from claude_relocate.state import archived_projects_path

if TYPE_CHECKING:
    from claude_relocate.bundle.format import File
    from claude_relocate.bundle.reading import Bundle

FORMAT = 1
SUFFIX = ".tar.gz"
_MOST_IN_MEMORY = 1 << 24


class ArchivedState(msgspec.Struct, array_like=True, gc=False):
    """A transcript when it was archived."""

    size: int
    modified: float
    # Differs once the file has changed in any way.
    stamp: str = ""


class Register(msgspec.Struct):
    format: int = FORMAT
    projects: dict[str, str] = {}
    sessions: dict[str, ArchivedState] = {}
    # The size of each transcript that Claude Code still had when it was forgotten. It stays out until it changes.
    forgotten: dict[str, int] = {}
    # And its mtime, since a move keeps that but not the size.
    forgotten_mtimes: dict[str, float] = {}

    def keeps_out(self, session: str, size: int, modified: float) -> bool:
        """Whether the session was forgotten, and has not gone on since."""
        return self.forgotten.get(session) == size or self.forgotten_mtimes.get(session) == modified


class ArchiveFolder:
    """Whatever writes to it holds `changes.exclusive`."""

    def __init__(self, profile: Profile) -> None:
        self._register_path = archived_projects_path(profile)
        self.folder = str(self._register_path.parent)

    @cached_property
    def _names(self) -> list[str]:
        try:
            return os.listdir(self.folder)
        except FileNotFoundError, NotADirectoryError:
            return []

    @cached_property
    def ids(self) -> set[str]:
        stems = [name[: -len(SUFFIX)] for name in self._names if name.endswith(SUFFIX)]
        return {stem for stem in stems if "." not in stem and " " not in stem}

    @cached_property
    def register(self) -> Register:
        try:
            fields = read_document(self._register_path)
            if fields.get("format", FORMAT) > FORMAT:
                raise RelocateError(f"a newer claude-relocate wrote {self.folder}", hint="upgrade claude-relocate")
            return msgspec.convert(fields, Register)
        except (msgspec.ValidationError, TypeError, Refused) as error:
            raise RelocateError(
                f"{self._register_path} is damaged ({error})",
                hint="delete that file: no session is lost, but each is listed under the path it was archived from",
            ) from None

    def path(self, session: str, part: int = 0) -> str:
        return os.path.join(self.folder, f"{session}.{part}{SUFFIX}" if part else session + SUFFIX)

    def parts(self, session: str) -> list[str]:
        """A session's archives, the earliest first."""
        earlier: list[str] = []
        while os.path.exists(path := self.path(session, len(earlier) + 1)):
            earlier.append(path)
        latest = self.path(session)
        return [*earlier, latest] if os.path.exists(latest) else earlier

    def files(self, session: str) -> list[str]:
        """The same with any drafts that a killed process left, and a sync tool's copies."""
        return [os.path.join(self.folder, name) for name in self._by_session.get(session, [])]

    @cached_property
    def _by_session(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self._names:
            found.setdefault(name.partition(".")[0].partition(" ")[0], []).append(name)
        return found

    def holds(self, session: str, size: int) -> bool:
        """Whether it has all of a transcript of this size."""
        state = self.register.sessions.get(session) if session in self.ids else None
        return state is not None and state.size == size

    def describe(self, session: str) -> tuple[str, ArchivedState]:
        """A session's present project, and the state in which it was archived."""
        register = self.register
        if session not in register.projects or session not in register.sessions:
            with open_archived_bundle(self.path(session)) as archive:
                file = transcript_in(archive)
                register.projects.setdefault(session, archive.manifest.projects[file.project].path)
                register.sessions[session] = ArchivedState(file.size, file.mtime_ns / 1e9)
        return register.projects[session], register.sessions[session]

    def make_folder(self) -> None:
        os.makedirs(self.folder, 0o700, exist_ok=True)

    def save(self) -> None:
        from claude_relocate.files.durable import replacing

        self.make_folder()
        with replacing(self._register_path) as file:
            file.write(json.dumps(msgspec.to_builtins(self.register), separators=(",", ":")).encode())


def is_archive(path: str) -> bool:
    return path.endswith(SUFFIX)


@contextmanager
def open_archived_bundle(path: str) -> Iterator[Bundle]:
    """A damaged one raises OSError, like any other file that cannot be read."""
    from claude_relocate.bundle.reading import Bundle

    with open(path, "rb") as file:
        try:
            archive = Bundle(file, "it")
        except Refused as error:
            raise OSError(None, f"it is damaged ({error.message.partition(': ')[2]})", path) from None
        with archive:
            yield archive


def transcript_in(archive: Bundle) -> File:
    from claude_relocate.bundle.format import part_of
    from claude_relocate.claude.layout.session import TRANSCRIPT

    for file in archive.manifest.files:
        if part_of(file) == TRANSCRIPT:
            return file
    raise OSError(None, "it holds no session")


def open_archived_transcript(path: str) -> IO[bytes]:
    """The transcript in an archive. A large one waits on disk, under no name."""
    from tempfile import TemporaryFile

    with open_archived_bundle(path) as archive:
        file = transcript_in(archive)
        if file.size < _MOST_IN_MEMORY:
            return io.BytesIO(b"".join(archive.lines(file)))
        spool = TemporaryFile()  # noqa: SIM115
        spool.writelines(archive.lines(file))
    spool.seek(0)
    return spool


@contextmanager
def unpacked(transcript: str) -> Iterator[str]:
    """The path of a transcript with its side files around it. An archive's are in a private temporary folder."""
    if not is_archive(transcript):
        yield transcript
        return
    from tempfile import TemporaryDirectory

    from claude_relocate.bundle.format import part_of
    from claude_relocate.claude.layout.session import Area, Part

    with open_archived_bundle(transcript) as archive, TemporaryDirectory(prefix="claude-relocate-") as folder:
        main = transcript_in(archive)
        for file in archive.manifest.files:
            if isinstance(part := part_of(file), Part) and part.role.area is Area.FOLDER:
                os.makedirs(os.path.dirname(path := os.path.join(folder, file.name)), exist_ok=True)
                with open(path, "wb") as output:
                    output.writelines(archive.lines(file))
        yield os.path.normpath(os.path.join(folder, main.name))
