"""Erases secret values from a profile, and from every copy that this tool keeps. It ends by checking that."""

import os
from collections.abc import Callable, Collection, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field

from claude_relocate.catalogue.index import Index, forget_in_index
from claude_relocate.changes.apply import Progress, apply
from claude_relocate.changes.exclusive import exclusive
from claude_relocate.changes.plan import Plan
from claude_relocate.changes.recovery import recover
from claude_relocate.claude.layout.contents import Content
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.live.running import refuse_if_any, running
from claude_relocate.erasing.looking import Sighting, look_through
from claude_relocate.erasing.profile_files import ProfileFile, ProfileFiles
from claude_relocate.erasing.scrub_plan import ScrubPlanner
from claude_relocate.errors import Refused
from claude_relocate.files import durable
from claude_relocate.redaction.given import values_in
from claude_relocate.redaction.values import Values
from claude_relocate.syncing.orders import note_scrubbed
from claude_relocate.syncing.setup import is_set_up, key_path


@dataclass
class Scrubbed:
    """What was erased, or with `dry_run` would be. It holds no value."""

    sessions: list[str] = field(default_factory=list)
    # The files in which the values are masked, and the checkpoints that are removed.
    masked: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    # Settings, logins and unknown files that hold a value. They are not edited.
    reported: list[str] = field(default_factory=list)
    # The operations that can no longer be undone, since their backups hold such a file.
    cannot_undo: list[str] = field(default_factory=list)
    # The values that no file held, by their numbers from 1.
    not_found: list[int] = field(default_factory=list)
    # What the closing check still found or could not read. The scrub is complete only if this is empty.
    failures: list[str] = field(default_factory=list)
    # Whether sync is set up, so that the next one erases them from the store and the other machines.
    awaits_sync: bool = False
    dry_run: bool = False
    # What was done about an interrupted operation first.
    recovered: list[str] = field(default_factory=list)

    def hide(self, values: Values) -> None:
        """A file's name, or an operation's title, can hold a value too."""
        for texts in self.masked, self.removed, self.reported, self.failures, self.recovered:
            texts[:] = [os.fsdecode(values.masked(os.fsencode(text))) for text in texts]


def scrub(
    values: str | Iterable[str],
    *,
    dry_run: bool = False,
    confirm: Callable[[Scrubbed], bool] | None = None,
    progress: Progress | None = None,
    profile: Profile | None = None,
) -> Scrubbed:
    """Erase these values, one a line, for good: there is no backup and no undo. Their sessions still resume.

    `confirm` is asked with what would be done. Check `failures` and `reported` in the result.
    """
    profile = profile or Profile()
    given = values_in([values] if isinstance(values, str) else values)
    profile.must_exist()
    wanted = Values(value for group in given.values() for value in group)
    with nullcontext() if dry_run else exclusive(profile):
        recovered = [] if dry_run else recover(profile)
        scrubbing = Scrubbing(profile, wanted)
        result = scrubbing.result
        result.recovered, result.dry_run, result.awaits_sync = recovered, dry_run, is_set_up(profile)
        result.not_found = [number for number, group in given.items() if scrubbing.found.isdisjoint(group)]
        result.hide(wanted)
        scrubbing.refuse_if_open()
        if dry_run:
            return result
        if confirm and not confirm(result):
            raise Refused("the scrub was not confirmed")
        _tell_sync(profile, wanted)
        scrubbing.run(progress)
    return result


class Scrubbing:
    """One scrub, planned. The files of the sessions in `sparing` stay as they are."""

    def __init__(self, profile: Profile, values: Values, sparing: Collection[str] = ()) -> None:
        self._profile, self._values, self._sparing = profile, values, sparing
        self._index_folder = os.path.realpath(Index(profile).root) + os.sep
        self._files = files = ProfileFiles(profile)
        sightings = self._look_through(files.all)
        self._clean = set(files.all) - {one.file for one in sightings}
        self.found = {value for one in sightings for value in one.found}
        self.result = Scrubbed()
        self._disposable: list[str] = []
        self._plan = self._make_plan(files, sightings)

    def refuse_if_open(self) -> None:
        """An open session remembers the value, and would write it again."""
        hint = "close it, then run this command again; rotate the secret now"
        refuse_if_any(running(self._profile, None, set(self.result.sessions) - set(self._sparing)), hint)

    def run(self, progress: Progress | None = None) -> None:
        # The index has each word in other forms too, which no search for the value finds. So it goes first, in case
        # of a kill, and again afterwards, in case of a search in between.
        self._leave_index()
        self._plan.guard = self.refuse_if_open
        apply(self._plan, progress)
        files = self._files.again()
        if any(file.path.startswith(self._index_folder) for file in set(files.all) - self._clean):
            self._leave_index()
            files = self._files.again()
        self._check(files)
        self.result.hide(self._values)

    def _leave_index(self) -> None:
        forget_in_index(self._profile, self.result.sessions)
        for path in self._disposable:
            durable.remove(path)

    def _look_through(self, files: list[ProfileFile]) -> list[Sighting[str]]:
        return look_through(files, lambda block, is_json: self._values.found_in(block, is_json=is_json), self._values)

    def _make_plan(self, files: ProfileFiles, sightings: list[Sighting[str]]) -> Plan:
        planner, result = ScrubPlanner(self._profile, files, self._values), self.result
        holding = [one for one in sightings if one.found]
        for one in sorted(holding, key=lambda one: one.file.path):
            file = one.file
            if file.content is Content.OWN:
                result.reported.append(file.path)
            elif self._is_disposable(file):
                self._disposable.append(file.path)
            elif not one.problem and file.session not in self._sparing:
                planner.add(file)
                (result.removed if file.content is Content.CHECKPOINT else result.masked).append(file.path)
        plan = planner.finish()
        sessions = {one.file.session for one in holding if one.file.content is not Content.OWN}
        result.sessions = sorted({session for session in sessions if session} | planner.prompted)
        result.cannot_undo = sorted(planner.ruled_out)
        return plan

    def _is_disposable(self, file: ProfileFile) -> bool:
        """A part of the index, or a draft that a killed process left."""
        return file.path.startswith(self._index_folder) or (file.is_ours and file.name.endswith(".tmp"))

    def _check(self, files: ProfileFiles) -> None:
        """Look again at every file but those that were clean and have not changed since."""
        sightings = self._look_through([file for file in files.all if file not in self._clean])
        self.result.reported = sorted(one.file.path for one in sightings if one.found and _is_own(one))
        named = self._values.found_in("\n".join(file.name for file in files.all).encode("utf-8", "surrogateescape"))
        problems = [*files.problems, *(one.problem for one in sightings if one.problem)]
        self.result.failures = [
            *(f"{one.file.path} still holds a value" for one in sightings if one.found and not _is_own(one)),
            *(f"a file's name in {self._profile.root} holds a value, so rename it" for _ in named),
            *(f"could not check {problem}" for problem in problems),
        ]


def _is_own(sighting: Sighting[str]) -> bool:
    return sighting.file.content is Content.OWN


def _tell_sync(profile: Profile, values: Values) -> None:
    if key_path(profile).exists():  # a fingerprint takes a while, by design
        from claude_relocate.redaction.fingerprints import fingerprint

        note_scrubbed(profile, map(fingerprint, values.all))
