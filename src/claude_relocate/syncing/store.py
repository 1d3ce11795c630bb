"""The store: a folder or a bucket of objects that never change. It is stored data; see docs/formats.md.

An object's name holds its size and a hash of its start. So one that is still arriving is told from one that was
altered, and no object can pass for another.
"""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import suppress
from itertools import batched
from typing import NamedTuple

from claude_relocate.errors import Refused, RelocateError
from claude_relocate.files import durable
from claude_relocate.files.threads import Background
from claude_relocate.syncing.key import KEY_VARIABLE, Key

FORMAT = 1
MARKER = "store.json"
REPORTS = "reports"
PARCELS = "parcels"
_NAME = re.compile(r"(?:[0-9a-f]+\.){4}[0-9]+\.age")
_SYNC_THREADS = 16
_SYNC_BATCH = 32
_WRITE_OUT_INTERVAL = 16 << 20


class ObjectName(NamedTuple):
    """The parts of an object's name."""

    # Of a parcel, its session's tag. Of a report, the number of the first sync that it tells of.
    subject: str
    machine: str
    # The number of the sync, on that machine, that wrote it.
    number: int
    seal: str
    size: int

    @classmethod
    def parse(cls, path: str) -> ObjectName:
        subject, machine, number, seal, size, _ = path.rpartition("/")[2].split(".")
        return cls(subject, machine, int(number), seal, int(size))

    @property
    def step(self) -> tuple[str, int]:
        return self.machine, self.number

    def path(self, area: str) -> str:
        folder = area if area == REPORTS else f"{area}/{self.subject[:2]}"
        return f"{folder}/{self.subject}.{self.machine}.{self.number}.{self.seal}.{self.size}.age"


def is_object(path: str) -> bool:
    """Sync tools leave temporary files and conflicted copies, which are not ours."""
    return _NAME.fullmatch(path.rpartition("/")[2]) is not None


class Store(ABC):
    """Objects are read and written as local files, so that worker processes need no connection of their own."""

    # Whether each sync lists the parcels too. In a folder that is quick, and files come late there or come back.
    is_listed_whole = False

    def __init__(self, location: str) -> None:
        self.location = location

    @abstractmethod
    def read_marker(self) -> bytes | None: ...

    @abstractmethod
    def write_marker(self, content: bytes) -> None: ...

    @abstractmethod
    def listing(self, area: str) -> list[str]:
        """The paths of the objects in an area."""

    @abstractmethod
    def fetch(self, paths: Collection[str]) -> set[str]:
        """Make these readable at `file`. Returns those that are there whole."""

    @abstractmethod
    def file(self, path: str) -> str:
        """Where an object is read once it is fetched, and written before it is published."""

    def note_written(self, size: int) -> None:  # noqa: B027
        """An object of this size waits to be published."""

    @abstractmethod
    def publish(self, paths: Collection[str]) -> None:
        """Once this returns, they are durable."""

    @abstractmethod
    def delete(self, paths: Collection[str]) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def is_whole(self, path: str) -> bool:
        try:
            return os.stat(self.file(path)).st_size >= ObjectName.parse(path).size
        except FileNotFoundError:
            return False

    def create(self, key: Key) -> str:
        """Start an empty store, and return its ID."""
        name = os.urandom(12).hex()
        self.write_marker(json.dumps({"format": FORMAT, "id": name, "proof": key.tag(name)}).encode() + b"\n")
        return name

    def identify(self, key: Key) -> str:
        """The store's ID, if this release can read it with this key."""
        marker = self.read_marker()
        if marker is None:
            hint = "mount it, or wait for your sync tool. To start an empty store there, run `sync init` again"
            raise Refused(f"there is no store at {self.location}: it is not mounted, or has been emptied", hint=hint)
        try:
            fields = json.loads(marker)
            if fields["format"] > FORMAT:
                problem = f"the store at {self.location} has format {fields['format']}, and this release knows {FORMAT}"
                raise Refused(problem, hint="upgrade claude-relocate")
            name, proof = str(fields["id"]), fields["proof"]
        except ValueError, KeyError, TypeError:
            hint = "if it is still arriving, wait; else copy that file from another machine's folder"
            raise Refused(f"{MARKER} in {self.location} is cut off or was altered", hint=hint) from None
        if proof != key.tag(name):
            hint = f"run `sync init` with what `claude-relocate sync key` prints on another machine, in {KEY_VARIABLE}"
            raise Refused(f"the key does not open the store at {self.location}", hint=hint)
        return name


class FolderStore(Store):
    is_listed_whole = True

    def __init__(self, location: str) -> None:
        super().__init__(location)
        self._waiting_bytes, self._writer = 0, Background(1, 2, waits=True)

    def read_marker(self) -> bytes | None:
        with suppress(FileNotFoundError, NotADirectoryError), open(self.file(MARKER), "rb") as file:
            return file.read()
        return None

    def write_marker(self, content: bytes) -> None:
        if not os.path.isdir(parent := os.path.dirname(self.location)):
            raise RelocateError(f"the folder {parent} does not exist", hint="mount or create it first")
        os.makedirs(self.location, exist_ok=True)
        with durable.replacing(self.file(MARKER), 0o666) as file:
            file.write(content)

    def listing(self, area: str) -> list[str]:
        folders = [area] if area == REPORTS else [f"{area}/{name}" for name in self._names(area)]
        return [f"{folder}/{name}" for folder in folders for name in self._names(folder) if is_object(name)]

    def fetch(self, paths: Collection[str]) -> set[str]:
        return set(filter(self.is_whole, paths))

    def file(self, path: str) -> str:
        return f"{self.location}/{path}"

    def note_written(self, size: int) -> None:
        """The disk works while more is being packed, which leaves little to wait for at the end."""
        self._waiting_bytes += size
        if self._waiting_bytes >= _WRITE_OUT_INTERVAL:
            self._waiting_bytes = 0
            self._writer.submit(durable.write_out, self.location)

    def publish(self, paths: Collection[str]) -> None:
        if not paths:
            return
        files = list(map(self.file, paths))
        folders = {os.path.dirname(file) for file in files}
        syncer = Background(_SYNC_THREADS, 4 * _SYNC_THREADS, waits=True)
        try:
            if len(files) >= durable.MANY_FILES:
                durable.write_out(self.location)
            for batch in batched(files, _SYNC_BATCH, strict=False):
                syncer.submit(durable.sync_files, batch)
            for folder in folders | set(map(os.path.dirname, folders)) | {self.location}:
                syncer.submit(durable.sync_folder, folder)
            syncer.drain()
        finally:
            syncer.close()

    def delete(self, paths: Collection[str]) -> None:
        for path in paths:
            with suppress(FileNotFoundError):
                os.unlink(self.file(path))

    def close(self) -> None:
        self._writer.close()

    def _names(self, folder: str) -> list[str]:
        try:
            return os.listdir(self.file(folder))
        except FileNotFoundError, NotADirectoryError:
            return []


def is_bucket(location: str) -> bool:
    return re.match(r"\w\w+://", location) is not None
