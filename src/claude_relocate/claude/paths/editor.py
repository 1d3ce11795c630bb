"""Applies the table of places to parsed JSON. Values are never changed in place; unchanged ones are shared."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from claude_relocate.claude import paths
from claude_relocate.claude.paths import flags
from claude_relocate.claude.paths.commands import GUARDING_EVENTS, HookEditor, Shown, follow_program, show_change
from claude_relocate.claude.paths.grants import follow_grant
from claude_relocate.claude.paths.guards import Twins
from claude_relocate.claude.paths.places import GUARD_KEYS, PLACES, SERVERS_KEY, TRUST_KEY, Form, Holds, Place
from claude_relocate.claude.paths.rebase import Rebase
from claude_relocate.errors import Refused
from claude_relocate.files.decoding import parse_document, read_document
from claude_relocate.files.splice import dump, load, respell_document

Document = dict[str, Any]

# Counters and statistics of the last run: nobody misses the losing value.
_BOOKKEEPING = re.compile(r"last|has|example|projectOnboarding")


@dataclass
class Editor:
    rebase: Rebase
    # Whether trust, allow rules and commands follow too.
    trust: bool = True
    importing: bool = False
    # Old hash to new hash; see `way_back`.
    digests: dict[str, str] = field(default_factory=dict)
    # The project whose settings it edits, if they are a project's.
    project: str | None = None
    # The folder from which the sandbox's relative paths in them counted before the move.
    start: str | None = None
    # A label and a text for each changed command and each new twin.
    shown: Shown = field(default_factory=dict)
    # What a merge or a rule kept from following.
    remarks: dict[str, None] = field(default_factory=dict)

    def places(self, form: Form) -> list[Place]:
        return _places(form, self.trust, self.importing)

    def fields(self, form: Form) -> list[str]:
        """The fields that `edit` looks at."""
        return [place.field for place in self.places(form)]

    def context(self) -> list[str]:
        """The top-level fields of a record that `edit` reads besides, unless they are very long."""
        return []

    def admit(self, block: bytes) -> bytes:
        """Sees each block of a transcript before its records are edited, and may leave lines out."""
        return block

    def keeps_unreadable(self, line: bytes) -> bool:
        return True

    def edit(self, form: Form, document: Document) -> Document:
        for keys, change in _changes_of_places(form, self.trust, self.importing):
            if keys[0] == "*" or keys[0] in document:
                document = update(document, keys, partial(change, self))
        return document

    def changes(self, form: Form, path: Path) -> bool:
        """Whether it would change this file. One that does not parse is left as it is."""
        try:
            document = read_document(path)
        except Refused:
            return False
        return self.edit(form, document) != document

    def for_document(self, form: Form, path: Path) -> Callable[[Iterable[bytes]], list[bytes]]:
        """The edit of a whole JSON file. `path` names it in errors."""
        return lambda blocks: [edit_document(b"".join(blocks), path, partial(self.edit, form))]

    def twins(self, shared: Document, local: Document) -> Document:
        """`local` with a twin for each guard of the `shared` settings that holds at an old path."""
        for place in GUARD_PLACES:
            keys = place.field.split(".")
            for guards in select(shared, keys):
                if isinstance(guards, list) and (twins := self._new_twins(place.holds, guards, *select(local, keys))):
                    # A list of auto mode's takes the place of the built-in rules unless it names them.
                    is_first_list = place.holds is Holds.GUARD_TEXTS and not select(local, keys)
                    local = merge(local, _nested(keys, ["$defaults", *twins] if is_first_list else twins))
        hooks = self._hooks.twins(shared.get("hooks"), local.get("hooks"))
        return merge(local, {"hooks": hooks}) if hooks else local

    def guards_in(self, settings: Document) -> Document:
        """Only what restricts, with its twins. A hook runs something, so it counts only on trust."""
        edited, guards = self.edit(Form.SETTINGS, settings), Document()
        fields = [place.field for place in GUARD_PLACES]
        fields += [f"hooks.{event}" for event in GUARDING_EVENTS if self.trust]
        for keys in (name.split(".") for name in fields):
            for items in select(edited, keys):
                if items and isinstance(items, list):
                    guards = merge(guards, _nested(keys, items))
        return guards

    def twins_of(self, holds: Holds, guard: Any) -> list[Any]:
        kind, make = _TWINS[holds]
        return make(Twins(self.rebase, self.project, self.start), guard) if isinstance(guard, kind) else []

    def _new_twins(self, holds: Holds, guards: list[Any], others: Any = None) -> list[Any]:
        present = [*guards, *others] if isinstance(others, list) else guards
        found: list[Any] = []
        for twin in (twin for guard in guards for twin in self.twins_of(holds, guard)):
            if twin not in present and twin not in found:
                found.append(twin)
                self.shown["guard", twin if isinstance(twin, str) else _as_text(twin)] = None
        return found

    @property
    def _hooks(self) -> HookEditor:
        return HookEditor(self.rebase, Twins(self.rebase, self.project), self.trust, self.shown)

    def _command(self, command: str) -> str:
        return show_change(self.shown, command, self.rebase.command(command))

    def _allowed_command(self, pattern: str) -> str:
        return show_change(self.shown, pattern, follow_grant(self.rebase, Rebase.command, pattern))

    def _launcher(self, launcher: str) -> str:
        def moved(word: re.Match[str]) -> str:
            new = self.rebase.argument(old := word[0].replace('"', ""))
            return word[0] if new == old else f'"{new}"' if re.search(r"\s", new) else new

        try:
            words = load(launcher.encode("utf-8", "surrogateescape"))
        except ValueError, RecursionError:
            words = None
        if not isinstance(words, list):
            return show_change(self.shown, launcher, re.sub(r'(?:"[^"]*"|\S)+', moved, launcher))
        new = self.rebase.arguments(words)
        return launcher if new == words else show_change(self.shown, launcher, _as_text(new))

    def _flags(self, words: list[Any]) -> list[Any]:
        def with_twins(value: str) -> str:
            return ",".join([value, *self._new_twins(Holds.GUARD_RULES, flags.RULE.findall(value))])

        changes: dict[tuple[str, ...], flags.Change] = {
            flags.SETTINGS: flags.in_json(partial(self.edit, Form.SETTINGS), self.rebase.argument),
            flags.SERVERS: flags.in_json(partial(self.edit, Form.CONFIG), self.rebase.argument),
            flags.ALLOWED: partial(flags.RULE.sub, lambda rule: follow_grant(self.rebase, Rebase.rule, rule[0])),
            flags.ADDED_FOLDERS: partial(follow_grant, self.rebase, Rebase.argument),
            flags.DENIED: with_twins,
            flags.TEXT: str,
        }
        return flags.change_values(words, changes, self.rebase.argument)

    def _file_keys(self, files: Document) -> Document:
        if (names := list(map(self.rebase.file, files))) == list(files):
            return files
        result = {}
        for new, (old, value) in zip(names, files.items(), strict=True):
            # Where both names have a checkpoint, neither is given up.
            result[old if new in files or new in result else new] = value
        return result

    def _digests(self, table: Document) -> Document:
        swap = self.digests.get
        return {swap(key, key): swap(value, value) if isinstance(value, str) else value for key, value in table.items()}

    def _project_keys(self, projects: Document) -> Document:
        targets = {old: self.rebase.key(old) for old in projects if self.rebase.moves(old)}
        result: Document = {}
        arrivals = []
        for old, entry in projects.items():
            new = targets.get(old)
            if new is None or not isinstance(entry, dict):
                result[old] = entry
            elif not self.trust:
                # The entry waits at the old path for a move that the user types; only its restrictions go ahead.
                result[old] = entry
                if guards := {key: entry[key] for key in GUARD_KEYS if entry.get(key)}:
                    arrivals.append((old, new, guards))
            elif new in result or (new in projects and new not in targets):
                arrivals.append((old, new, self.without_wide_trust(new, entry)))
            else:
                result[new] = self.without_wide_trust(new, entry)
        for old, new, entry in arrivals:
            result[new] = self.merge_entries(result.get(new), entry, old)
        return result

    def without_wide_trust(self, project: str, entry: Document) -> Document:
        """Trust covers subfolders, so on the home folder or above it would cover everything."""
        if entry.get(TRUST_KEY) and self.rebase.home and paths.covers(project, self.rebase.home):
            self.remarks[f"Trust does not follow to {project}: it would cover your whole home folder."] = None
            return entry | {TRUST_KEY: False}
        return entry

    def merge_entries(self, present: Any, arriving: Document, origin: str) -> Document:
        """One project entry from two. Where one value must win, the present one does."""
        if not isinstance(present, dict):
            return arriving
        merged = dict(present)
        for key, value in arriving.items():
            if key == SERVERS_KEY and isinstance(value, dict) and isinstance(present.get(key), dict):
                # Half of one server's definition and half of another's would be neither.
                merged[key] = present[key] | {
                    name: server for name, server in value.items() if name not in present[key]
                }
                lost = [f"the MCP server {name!r}" for name, server in value.items() if merged[key][name] != server]
            elif key in present and _BOOKKEEPING.match(key):
                merged[key] = (present[key] or value) if key == TRUST_KEY else present[key]
                lost = []
            else:
                merged[key] = merge(present[key], value) if key in present else value
                lost = [] if isinstance(value, dict | list) or merged[key] == value else [f"{key} = {value!r}"]
            for what in lost:
                self.remarks[f"Kept the value that was already there instead of {what} from {origin}."] = None
        return merged


_Change = Callable[[Editor, Any], Any]
_TWINS: dict[Holds, tuple[type, Callable[[Twins, Any], list[Any]]]] = {
    Holds.GUARD_RULES: (str, Twins.rule),
    Holds.GUARD_PATHS: (str, Twins.sandbox_path),
    Holds.GUARD_GLOBS: (str, Twins.glob),
    Holds.GUARD_TEXTS: (str, Twins.text),
    Holds.GUARD_CREDENTIALS: (dict, Twins.credential),
    Holds.GUARD_SERVERS: (dict, Twins.server),
}
_EDITS: dict[Holds, tuple[type, _Change]] = {
    Holds.PATH: (str, lambda editor, path: editor.rebase.path(path)),
    Holds.FILE: (str, lambda editor, path: editor.rebase.file(path)),
    Holds.TEXT: (str, lambda editor, text: editor.rebase.text(text)),
    Holds.VALUE: (str, lambda editor, value: editor.rebase.argument(value)),
    Holds.COMMAND: (str, Editor._command),
    Holds.ALLOWED_COMMAND: (str, Editor._allowed_command),
    Holds.LAUNCHER: (str, Editor._launcher),
    Holds.PROGRAM: (dict, lambda editor, program: follow_program(program, editor.rebase, editor.shown)),
    Holds.HOOKS: (dict, lambda editor, events: editor._hooks.edit(events)),
    Holds.FILE_KEYS: (dict, Editor._file_keys),
    Holds.PROJECT_KEYS: (dict, Editor._project_keys),
    Holds.DIGESTS: (dict, Editor._digests),
    Holds.ARGUMENTS: (list, lambda editor, words: editor.rebase.arguments(words)),
    Holds.FLAGS: (list, Editor._flags),
    Holds.PATH_SET: (list, lambda editor, items: _follow(items, editor.rebase.path)),
    Holds.ALLOW_RULES: (list, lambda editor, items: _follow(items, partial(follow_grant, editor.rebase, Rebase.rule))),
    Holds.ALLOWED_PATH: (str, lambda editor, path: follow_grant(editor.rebase, Rebase.text, path)),
}
GUARD_PLACES = [place for place in PLACES if place.holds in _TWINS]


@cache
def _places(form: Form, trust: bool, importing: bool) -> list[Place]:
    return [
        place
        for place in PLACES
        if place.form is form and (trust or not place.grants) and (importing or not place.import_only)
    ]


@cache
def _changes_of_places(form: Form, trust: bool, importing: bool) -> list[tuple[list[str], _Change]]:
    return [(place.field.split("."), _change_of(place.holds)) for place in _places(form, trust, importing)]


def _change_of(holds: Holds) -> _Change:
    def with_twins(editor: Editor, guards: Any) -> Any:
        return guards + editor._new_twins(holds, guards)

    kind, edit = (list, with_twins) if holds in _TWINS else _EDITS[holds]
    return lambda editor, value: edit(editor, value) if isinstance(value, kind) else value


def edit_document(data: bytes, path: Path, change: Callable[[Document], Document]) -> bytes:
    old = parse_document(data, path)
    try:
        return respell_document(data, old, change(old))
    except RecursionError:
        raise Refused(f"{path} is nested too deeply to be edited", hint="repair that file, then try again") from None


def update(value: Any, keys: Sequence[str], change: Callable[[Any], Any]) -> Any:
    """`value` with `change` applied at a dotted field."""
    if not keys:
        return change(value)
    key, rest = keys[0], keys[1:]
    if isinstance(value, list) and key == "*":
        return [update(item, rest, change) for item in value]
    if not isinstance(value, dict):
        return value
    if key != "*":
        if key not in value or (new := update(value[key], rest, change)) is value[key]:
            return value
        return value | {key: new}
    # Each checkpoint lists all files again, so the many items that lack the field cost no call.
    field = rest[0] if rest and rest[0] != "*" else None
    holders = [name for name, item in value.items() if not field or (isinstance(item, dict) and field in item)]
    changes = {name: new for name in holders if (new := update(value[name], rest, change)) is not value[name]}
    return value | changes if changes else value


def select(value: Any, keys: Sequence[str]) -> list[Any]:
    """The values at a dotted field."""
    found: list[Any] = []
    update(value, keys, found.append)
    return found


def merge(present: Any, arriving: Any) -> Any:
    """Both sides' members and items. Otherwise `present` wins."""
    if isinstance(present, dict) and isinstance(arriving, dict):
        return present | {
            key: merge(present[key], value) if key in present else value for key, value in arriving.items()
        }
    if isinstance(present, list) and isinstance(arriving, list):
        return present + [item for item in arriving if item not in present]
    return arriving if present is None else present


def way_back(first: str, second: str) -> str:
    """A key (of a session and its worktree) or value (of the repository, twice) in `worktreeWaysBack`."""
    import hashlib

    return hashlib.sha256(dump([first, second])).hexdigest()[:32]


def _nested(keys: Sequence[str], value: Any) -> Any:
    return {keys[0]: _nested(keys[1:], value)} if keys else value


def _as_text(value: Any) -> str:
    return dump(value).decode("utf-8", "surrogateescape")


def _follow(items: list[Any], move: Callable[[str], str]) -> list[Any]:
    """Move each string, leaving out one that would only repeat another."""
    moved = [move(item) if isinstance(item, str) else item for item in items]
    staying = [old for old, new in zip(items, moved, strict=True) if old == new]
    return [new for old, new in zip(items, moved, strict=True) if old == new or new not in staying]
