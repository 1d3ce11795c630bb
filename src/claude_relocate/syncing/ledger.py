"""What the store holds, as the machines' reports tell it. Reports give the same ledger in any order.

A session's *version* is a list of *parcels*: the first holds the start of its transcript, and each later one what
follows the last record of the one before. Every machine numbers its syncs, and a version says up to which number it
includes each machine's work. A version that another includes is dropped, so two remain only where two machines did
not know of each other. No clock takes part in any of this.
"""

import json
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, Literal

import msgspec

# By machine: the number of its latest sync that is included.
Seen = dict[str, int]
# A machine, and the number of one of its syncs.
SyncStep = tuple[str, int]
NEVER: SyncStep = ("", 0)


class ProjectLocation(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A project on one machine, with what lets another machine find its own folder for it."""

    path: str
    home: str
    profile: str
    host: str
    remotes: tuple[str, ...] = ()
    # The folder within the repository.
    within: tuple[str, ...] = ()
    # The paths that it had before a move, or that `--map` gives it elsewhere.
    also: tuple[str, ...] = ()


class Parcel(msgspec.Struct, frozen=True, array_like=True, gc=False):
    path: str
    step: SyncStep
    # The UUID of the record that its piece of the transcript follows, and of the last one up to its end.
    after: str
    last: str
    # The bytes in it before compression, and those of the transcript that follow the last record.
    size: int
    trailing: int


class StoredVersion(msgspec.Struct, omit_defaults=True, gc=False):
    # A session's ID. For a project's memory and settings, a text that starts with `PROJECT`.
    subject: str
    step: SyncStep
    seen: Seen
    place: ProjectLocation | None = None
    parcels: list[Parcel] = []
    # The last record, and the sync that brought it. For a project, what stands for its content.
    last: str = ""
    grew: SyncStep = NEVER
    mtime_ns: int = 0
    # A forgotten session is erased from the store and the archives, and stays where Claude Code has it.
    erased: Literal["", "deleted", "forgotten"] = ""


PROJECT = "project:"


class Scrub(msgspec.Struct):
    """The order to erase some values everywhere."""

    fingerprints: list[Any]
    step: SyncStep


class Deletion(msgspec.Struct, gc=False):
    """The turns that a `delete` took. They are deleted under any ID that a fork gives them."""

    session: str
    step: SyncStep
    # A short hash of each record's UUID.
    records: str


class Machine(msgspec.Struct, omit_defaults=True):
    host: str
    profile: str
    # Of its latest report. The time is by its own clock, and is only shown.
    number: int
    time: float
    open: list[str] = []
    # By scrub: the first sync in which it masked those values.
    masks: dict[str, int] = {}
    # The reports that it had read.
    knows: Seen = {}


class Report(msgspec.Struct, omit_defaults=True):
    """What one machine did in a run of its syncs."""

    machine: Machine
    versions: list[StoredVersion] = []
    scrubs: dict[str, Scrub] = {}
    # By a parcel's path: the masked parcel that takes its place.
    masked: dict[str, Parcel] = {}
    deletions: dict[str, Deletion] = {}
    # By a deletion's name: the sync that found its turns brought back.
    undone: dict[str, SyncStep] = {}


class Ledger(msgspec.Struct):
    machines: dict[str, Machine] = {}
    versions: dict[str, list[StoredVersion]] = {}
    scrubs: dict[str, Scrub] = {}
    masked: dict[str, Parcel] = {}
    deletions: dict[str, Deletion] = {}
    undone: dict[str, SyncStep] = {}

    def read(self, machine: str, report: Report) -> None:
        self.machines[machine] = report.machine
        self.scrubs |= report.scrubs
        self.deletions |= report.deletions
        self.undone = report.undone | self.undone  # this machine goes on reporting its own
        for path, parcel in report.masked.items():
            self.replace(path, parcel)
        for version in report.versions:
            self.add(version)

    def add(self, version: StoredVersion) -> None:
        present = self.versions.get(version.subject, [])
        if not any(_voids(other, version) for other in present):
            kept = [other for other in present if not _voids(version, other)]
            self.versions[version.subject] = sorted([*kept, version], key=lambda one: one.step)

    def replace(self, path: str, parcel: Parcel) -> None:
        """Of two machines that masked the same parcel, all follow the same one."""
        self.masked[path] = min(parcel, self.masked.get(path, parcel), key=lambda one: one.path)

    def resolve(self, parcel: Parcel) -> Parcel:
        while parcel.path in self.masked:
            parcel = self.masked[parcel.path]
        return parcel

    def standing(self, subject: str) -> list[StoredVersion]:
        """The versions with content, but for those that were erased without having gone on."""
        versions = self.versions.get(subject, [])
        if len(versions) == 1 and not versions[0].erased:  # as nearly all are, and each sync asks of all
            return versions
        erasures = [version for version in versions if version.erased]
        return [one for one in versions if not one.erased and all(_outlives(one, other) for other in erasures)]

    def undermined(self, subject: str) -> list[StoredVersion]:
        """The versions that went on unaware of an erasure, which has taken their first parcels out of the store."""
        erasures = [version for version in self.versions.get(subject, []) if version.erased]
        return [one for one in self.standing(subject) if not all(includes(one.seen, other.step) for other in erasures)]

    def count_given_up(self, version: StoredVersion) -> int:
        """How many of its first parcels may never come, since another version knew the last of them and let it go."""
        others = [one for one in self.versions[version.subject] if one is not version]
        numbered = enumerate(version.parcels, 1)
        gone = (n for n, parcel in numbered if any(not surviving([parcel], one.seen, one.parcels) for one in others))
        return max(gone, default=0)

    def with_erasures(self, subject: str, seen: Seen) -> Seen:
        """For a version that outlives them knowingly, and so must stand on parcels of its own."""
        return reduce(seen_by_either, (one.seen for one in self.versions.get(subject, []) if one.erased), seen)

    def parcels(self, subjects: Iterable[str] | None = None) -> dict[str, Parcel]:
        """Those that are in use, by path."""
        chosen = self.versions if subjects is None else subjects
        used = (
            self.resolve(one) for subject in chosen for version in self.standing(subject) for one in version.parcels
        )
        return {parcel.path: parcel for parcel in used}

    def needless_since(self, *earlier: dict[str, list[StoredVersion]]) -> set[str]:
        """The parcels that these copies of `versions` named, of subjects that have changed, and that are not in use."""
        changed = {subject for subject, now in self.versions.items() if earlier[0].get(subject) is not now}
        versions = (one for known in earlier for subject in changed for one in known.get(subject, []))
        return {self.resolve(parcel).path for one in versions for parcel in one.parcels} - self.parcels(changed).keys()

    @property
    def is_complete(self) -> bool:
        """A machine leaves out of its reports what it knows to be outdated by another's, which may be late here."""
        seen = self.seen
        return all(includes(seen, step) for machine in self.machines.values() for step in machine.knows.items())

    @property
    def seen(self) -> Seen:
        return {name: machine.number for name, machine in self.machines.items()}


def includes(seen: Seen, step: SyncStep) -> bool:
    return seen.get(step[0], 0) >= step[1]


def seen_by_either(first: Seen, second: Seen) -> Seen:
    return {machine: max(first.get(machine, 0), second.get(machine, 0)) for machine in sorted({*first, *second})}


def _voids(later: StoredVersion, earlier: StoredVersion) -> bool:
    """An erasure stays when its session lives on, since some machine may still have the turns that were erased."""
    return includes(later.seen, earlier.step) and bool(later.erased or not earlier.erased)


def _outlives(version: StoredVersion, erasure: StoredVersion) -> bool:
    return includes(version.seen, erasure.step) or went_on(version.last, version.grew, erasure)


def went_on(last: str, grew: SyncStep, erasure: StoredVersion) -> bool:
    """Whether a copy has turns that the machine which erased the session did not know."""
    return last != erasure.last and not includes(erasure.seen, grew)


def surviving(parcels: Sequence[Parcel], seen: Seen, others: Sequence[Parcel]) -> list[Parcel]:
    """The start of a list of parcels, up to the first one that another version knew and did not keep."""
    kept = {parcel.step for parcel in others}
    for count, parcel in enumerate(parcels):
        if includes(seen, parcel.step) and parcel.step not in kept:
            return list(parcels[:count])
    return list(parcels)


def kept_unfolded(sizes: Sequence[int], new: int, most: int) -> int:
    """How many objects stay when one more is written; the rest are folded into it.

    Once there are `most`, the fold starts at the first that is no larger than all after it. So few remain, and each
    byte is written again only as often as the whole doubles.
    """
    if len(sizes) < most:
        return len(sizes)
    return next((count for count, size in enumerate(sizes) if size <= sum(sizes[count + 1 :]) + new), len(sizes))


def decoded[T](data: bytes, shape: type[T]) -> T:
    """Raises ValueError for anything else."""
    try:
        return msgspec.json.decode(data, type=shape)
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(data), shape)
