"""Puts a version's parcels together into a copy of its session, with this machine's paths, screened like an import."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from claude_relocate.bundle.format import File, Manifest, ProjectRole, part_of
from claude_relocate.changes.plan import Edit, Plan
from claude_relocate.claude.layout.session import TRANSCRIPT, Part, Role
from claude_relocate.claude.paths.places import Form
from claude_relocate.claude.paths.rewriter import Rewriter, changing_id
from claude_relocate.files.blocks import joined, whole_lines
from claude_relocate.files.workers import share_out
from claude_relocate.merge.arrival import Arrival
from claude_relocate.merge.sessions import Filed
from claude_relocate.syncing.ledger import Parcel, StoredVersion, SyncStep
from claude_relocate.syncing.parcels import OpenParcel
from claude_relocate.syncing.prompts import session_prompts
from claude_relocate.syncing.store import ObjectName
from claude_relocate.syncing.work import Work
from claude_relocate.transfer.bundle_arrivals import BundleArrivals
from claude_relocate.transfer.destination import Destination

_OPEN_PARCELS = 4
# Opening a parcel takes as long as reading this many bytes, beyond its own.
_OPENING_COST = 100_000


class ParcelMember(File):
    """A file that knows its parcel."""

    parcel: str = ""
    number: int = 0


class _Heading(NamedTuple):
    manifest: Manifest
    prompts: bytes


class SessionCopy(msgspec.Struct):
    """A session's files under any ID."""

    origin: str
    transcript: Callable[[str], Arrival]
    others: Callable[[str], dict[Part, Arrival]]
    # By a member's name: the sync whose parcel has it.
    carried: dict[str, SyncStep] = {}
    # The names of all the tasks that it has.
    tasks: list[str] = []
    prompts: list[bytes] = []
    pastes: dict[str, Arrival] = {}


class ParcelShelf:
    """The parcels of one sync. Their content is read when a plan runs, which may be in a worker."""

    def __init__(self, work: Work) -> None:
        self._open: Callable[[str], OpenParcel] = lru_cache(_OPEN_PARCELS)(partial(OpenParcel, work.objects))
        self._headings: dict[str, _Heading] = {}

    def read_ahead(self, paths: Iterable[str]) -> None:
        new = sorted(set(paths) - self._headings.keys())
        costs = [ObjectName.parse(path).size + _OPENING_COST for path in new]
        self._headings.update(zip(new, share_out(self._read_heading, new, costs), strict=True))

    def take_heading(self, path: str) -> _Heading:
        """It is seldom needed twice, and thousands would fill the memory."""
        return self._headings.pop(path, None) or self._read_heading(path)

    def lines(self, file: File) -> Iterator[bytes]:
        assert isinstance(file, ParcelMember)
        yield from self._open(file.parcel).member(file.number, file.size)

    def _read_heading(self, path: str) -> _Heading:
        parcel = self._open(path)
        files = [
            file for file in parcel.manifest.files if not file.session and part_of(file).role is ProjectRole.PROMPTS
        ]
        return _Heading(parcel.manifest, b"".join(block for file in files for block in parcel.lines(file)))


@dataclass
class _Bundle:
    """All the parcels that one project on one machine has sent."""

    manifest: Manifest
    shelf: ParcelShelf
    checked: dict[str, None] = field(default_factory=dict)

    def lines(self, file: File) -> Iterator[bytes]:
        return self.shelf.lines(file)


class _Arrivals(BundleArrivals):
    def file(self, file: File, form: Form = Form.OTHER, session: str = "") -> Arrival:
        """Unlike an import, a sync gives no file a new lease: the clean-up takes it here when it does there."""
        mode, mtime_ns = file.mode & 0o755 | 0o600, min(file.mtime_ns, time.time_ns())
        return Arrival(partial(self.bundle.lines, file), file.size, mode, mtime_ns, form, session=session)

    def rewriter(self, project: int, renamed: dict[str, str] | None) -> Edit:
        """Nobody counts its lines, so it need not take memory before and after it runs."""
        return lambda blocks: Rewriter(self.screens[project], session_ids=renamed)(blocks)


class Copier:
    def __init__(self, work: Work, shelf: ParcelShelf, plan: Plan) -> None:
        self._work, self._shelf, self._plan = work, shelf, plan
        self._arrivals: dict[tuple[str, ...], _Arrivals] = {}

    @property
    def withheld(self) -> list[str]:
        """Complete once the copies have been read."""
        screens = (screen for arrivals in self._arrivals.values() for screen in arrivals.screens)
        return [] if self._work.setup.trust else sorted({grant for screen in screens for grant in screen.grants})

    def copy(
        self, version: StoredVersion, parcels: Sequence[Parcel], project: str, start: Arrival | None = None
    ) -> SessionCopy:
        """`start` is what the first of these parcels follows."""
        session = version.subject
        pieces: list[Callable[[str], Arrival]] = []
        others: dict[str, tuple[_Arrivals, ParcelMember]] = {}
        copy = SessionCopy(
            "", lambda name: _joined(start, session, name, [piece(name) for piece in pieces]), partial(_others, others)
        )
        headings = [self._shelf.take_heading(parcel.path) for parcel in parcels]
        copy.tasks = [name for file in headings[-1].manifest.files for name in file.tasks or ()]
        for parcel, (manifest, lines) in zip(parcels, headings, strict=True):
            arrivals = self._arrivals_for(manifest, project)
            copy.origin = arrivals.origin
            if lines:
                copy.prompts.append(Rewriter(arrivals.editor, Form.HISTORY).block(lines))
            copy.carried |= dict.fromkeys((one.name for one in session_prompts([lines])), parcel.step)
            for number, file in enumerate(manifest.files):
                member = ParcelMember(**msgspec.structs.asdict(file), parcel=parcel.path, number=number)
                if (part := part_of(file)) == TRANSCRIPT:
                    member.size -= parcel.trailing if parcel is not parcels[-1] else 0
                    pieces.append(partial(arrivals.transcript, member))
                elif part.role is ProjectRole.PASTE:
                    copy.pastes[part.name] = arrivals.file(member)
                elif file.session and (part.role is not Role.TASK or part.name in copy.tasks):
                    others[file.name] = arrivals, member
                    copy.carried[file.name] = parcel.step
        return copy

    def _arrivals_for(self, manifest: Manifest, project: str) -> _Arrivals:
        key = manifest.host, manifest.home, manifest.profile, manifest.projects[0].path, project
        if key not in self._arrivals:
            destination = Destination(manifest, self._work.profile, project)
            bundle = _Bundle(manifest, self._shelf)
            arrivals = _Arrivals(self._plan, bundle, destination, vouched=self._work.setup.trust)
            for screen in arrivals.screens:
                screen.takes_schedules = False
            self._arrivals[key] = arrivals
        return self._arrivals[key]


def renamed(arrival: Arrival, old: str, new: str) -> Arrival:
    """A copy of a file that is here, for the session `new`."""
    copied = replace(arrival, path=None, session=new)
    is_renamed = old != new and arrival.form is Form.TRANSCRIPT
    return copied.then(changing_id(old, new)) if is_renamed else copied


def _joined(start: Arrival | None, session: str, name: str, pieces: list[Arrival]) -> Arrival:
    if start is None and len(pieces) == 1:
        return pieces[0]
    pieces = [renamed(start, session, name), *pieces] if start else pieces

    def read() -> Iterator[bytes]:
        return whole_lines(joined(*(piece.pieces() for piece in pieces)))

    return replace(pieces[-1], read=read, edit=None, size=sum(piece.size for piece in pieces))


def _others(members: dict[str, tuple[_Arrivals, ParcelMember]], name: str) -> dict[Part, Arrival]:
    found: dict[Part, Arrival] = {}
    for arrivals, member in members.values():
        found.update(arrivals.other_files([member], Filed(name), has_transcript=True))
    return found
