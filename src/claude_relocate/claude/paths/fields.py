"""Which paths a transcript holds in the places that Claude Code acts on, and in fields that we know nothing of."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from claude_relocate.claude import paths
from claude_relocate.claude.paths.editor import Document, select, update
from claude_relocate.claude.paths.old_paths import OldPaths
from claude_relocate.claude.paths.places import PLACES, Form, Holds
from claude_relocate.claude.transcript.soundness import RawRecord, Soundness
from claude_relocate.claude.transcript.summary import moment
from claude_relocate.files.decoding import Reader

# What was said, and copies of it. Paths there stay as they are on purpose; see places.py.
_TEXT = {
    *("message", "toolUseResult", "attachment", "rendered", "content", "input", "data", "display", "pastedContents"),
    *("lastPrompt", "summary", "customTitle", "aiTitle", "agentName", "tag", "commandRun", "hookInfos", "hookErrors"),
    *("shape", "params", "error", "mcpMeta", "planContent", "intent", "detail", "wireToolInputs"),
}
# On nearly every record and never a path. Naming them only saves time.
_ENVELOPE = {
    *("type", "uuid", "parentUuid", "isSidechain", "timestamp", "sessionId", "version", "gitBranch", "userType"),
    *("entrypoint", "requestId", "promptId", "slug", "sourceToolAssistantUUID"),
}
_USUAL = _TEXT | _ENVELOPE | {"cwd"}
_STARTS_PATH = re.compile(rb'"(?:\\?/|[A-Za-z]:[\\/])').search
_ENVIRONMENT = re.compile(rb'\{\s*"type":\s*"environment"').match
_SAMPLES = 3
# Records that are copies of what the model was sent.
_REQUESTS = "api-request"
_END = 1 << 15
_LARGEST_DOCUMENT = 1 << 20

_read = Reader(RawRecord)
_read_value: Reader[Any] = Reader(object)
_PATH_PLACES = [place for place in PLACES if place.form is Form.TRANSCRIPT and not place.import_only]


class Fields(msgspec.Struct, array_like=True, gc=False):
    project: str | None = None
    # Each `cwd` outside the project, and each whole path that Claude Code acts on.
    folders: list[str] = []
    placed: list[str] = []
    # Where the session first ran, if something has rewritten its `cwd` since.
    origin: str | None = None
    # The UUID and the time of the first record, and the time of the last one in the project.
    root: str | None = None
    started: float | None = None
    ended: float | None = None
    # A few of the paths in each field that the table of places lacks.
    unknown: dict[str, list[str]] = {}
    may_be_damaged: bool = False


def read_fields(blocks: Iterable[bytes], project: str | None) -> Fields:
    reading, soundness = _Reading(project), Soundness()
    for block in blocks:
        reading.add(soundness.read(block))
    return reading.finish(may_be_damaged=soundness.is_in_doubt)


class _Reading:
    def __init__(self, project: str | None) -> None:
        self._found, self._placed = Fields(project), set[str]()
        # By a folder's spelling, the time of the last record in it.
        self._last_times: dict[bytes, float | None] = {}
        self._has_environment = False

    def add(self, records: list[RawRecord]) -> None:
        found, latest = self._found, {}
        for record in records:
            if (cwd := record.get("cwd")) is not None:
                latest[bytes(cwd)] = record
                if found.root is None:
                    found.root, found.started = str(_value(record, "uuid")), moment(_value(record, "timestamp"))
                if not self._has_environment and "attachment" in record and _ENVIRONMENT(record["attachment"]):
                    self._has_environment, found.origin = True, _origin(record)
            if not record.keys() <= _USUAL:
                self._add_unusual(record)
        self._last_times |= {cwd: moment(_value(record, "timestamp")) for cwd, record in latest.items()}

    def _add_unusual(self, record: RawRecord) -> None:
        if rest := {key: _value(record, key) for key in record.keys() - _USUAL if _STARTS_PATH(record[key])}:
            self._placed.update(_placed_paths(rest))
            _note_unknown(self._found, str(_value(record, "type")), rest)

    def finish(self, *, may_be_damaged: bool) -> Fields:
        found = self._found
        for spelled, time in self._last_times.items():
            if isinstance(folder := _read_value(spelled), str):
                self._placed.add(folder)
                if found.project and paths.covers(found.project, folder):
                    found.ended = max(found.ended or 0, time or 0) or None
                else:
                    found.folders.append(folder)
        found.placed, found.may_be_damaged = sorted(self._placed), may_be_damaged
        return found


def unknown_paths(form: Form, document: Document) -> Iterator[tuple[str, str]]:
    """The dotted field and the value of each whole path that lies in none of this form's places."""
    for place in PLACES:
        if place.form is form:
            document = update(document, place.field.split("."), _without_keys if _has_keys(place.holds) else _nothing)
    return _paths_in(document, "")


def unknown_in_file(path: str, form: Form, old_paths: OldPaths) -> Iterator[tuple[str, str]]:
    """Each field that the table of places lacks, with the old path in it. Of a long file, only the ends are read."""
    with open(path, "rb") as file:
        data = file.read(_END if form.has_lines else _LARGEST_DOCUMENT)
        if form.has_lines:
            file.seek(max(len(data), os.fstat(file.fileno()).st_size - _END))
            data += file.read() if file.tell() == len(data) else b"\n" + file.read()
    for line in filter(old_paths.may_be_in, data.split(b"\n") if form.has_lines else [data]):
        record = _read(line) or {}
        rest = {key: _value(record, key) for key in record.keys() - _USUAL - {"project"} if _STARTS_PATH(record[key])}
        kind = str(_value(record, "type")) if rest and form is Form.TRANSCRIPT else ""
        for field, value in unknown_paths(form, rest) if rest and not kind.startswith(_REQUESTS) else ():
            if old_paths.find(value):
                yield f"{field} of {kind} records" if kind else field, value


def _has_keys(holds: Holds) -> bool:
    return holds in (Holds.FILE_KEYS, Holds.PROJECT_KEYS)


def _without_keys(value: Any) -> Any:
    # Still an object, so that the places below it are found.
    return dict(enumerate(value.values())) if isinstance(value, dict) else value


def _nothing(value: Any) -> None:
    return None


def _paths_in(value: Any, field: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        if paths.is_absolute(value) and "\n" not in value:
            yield field[1:], value
    elif isinstance(value, list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            is_name = isinstance(key, str) and not paths.is_absolute(key)
            if not is_name:
                yield from _paths_in(key, f"{field}.*")
            if key not in _TEXT:
                yield from _paths_in(item, f"{field}.{key if is_name else '*'}")


def _value(record: RawRecord, key: str) -> Any:
    return _read_value(bytes(record[key])) if key in record else None


def _origin(record: RawRecord) -> str | None:
    for folder in select(_value(record, "attachment"), ["snapshot", "workingDirectory"]):
        if isinstance(folder, str) and folder != _value(record, "cwd"):
            return folder
    return None


def _placed_paths(record: Document) -> Iterator[str]:
    for place in _PATH_PLACES:
        for value in select(record, place.field.split(".")):
            for path in value if isinstance(value, dict) and _has_keys(place.holds) else [value]:
                if isinstance(path, str) and paths.is_absolute(path):
                    yield path


def _note_unknown(found: Fields, kind: str, record: Document) -> None:
    if kind.startswith(_REQUESTS):
        return
    for field, path in unknown_paths(Form.TRANSCRIPT, record):
        samples = found.unknown.setdefault(f"{field} of {kind} records", [])
        is_own = found.project and paths.covers(found.project, path)
        if path not in samples:
            samples.insert(0 if is_own else len(samples), path)
            del samples[_SAMPLES:]
